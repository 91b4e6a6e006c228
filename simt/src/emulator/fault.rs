//! How a launch stops when a kernel breaks a rule.

use std::fmt;

/// What stopped a launch, and where.
#[derive(Clone, Debug)]
pub struct Fault {
    pub(super) block: u32,
    pub(super) thread: u32,
    pub(super) cause: String,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "block {}, thread {}: {}", self.block, self.thread, self.cause)
    }
}

impl std::error::Error for Fault {}

/// Stops the running thread's launch. Unlike a panic, this prints nothing.
#[cold]
pub(super) fn fault(cause: fmt::Arguments<'_>) -> ! {
    std::panic::resume_unwind(Box::new(cause.to_string()))
}
