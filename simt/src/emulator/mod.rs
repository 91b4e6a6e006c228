//! Runs kernels on the CPU, one coroutine per CUDA thread, and stops at the first fault.
//!
//! This module is `host`'s back end and not a stable interface: launch through `host::Context`.
//!
//! All coroutines of a launch run on the calling thread. What they share is in `Cell`s and
//! `RefCell`s that are never borrowed across a switch.

mod copies;
mod memory;
mod products;
mod schedule;
mod shadow;
pub(crate) mod tensor;
mod thread;

pub use memory::{Memory, Use};
pub(crate) use products::Format;
pub use schedule::launch;
pub(crate) use thread::current;

use crate::Architecture;
use std::fmt;

/// The GPU that is emulated.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Which instructions exist.
    pub architecture: Architecture,
    /// How many blocks run at a time.
    pub resident_blocks: u32,
    /// With a seed, blocks and warps run in a shuffled order, and blocks at uneven speeds.
    pub seed: Option<u64>,
}

impl Default for Options {
    fn default() -> Self {
        Self { architecture: Architecture::Sm90a, resident_blocks: 4, seed: None }
    }
}

/// The size of a launch.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    /// The number of blocks.
    pub blocks: u32,
    /// The threads in each, a multiple of 32.
    pub threads: u32,
    /// The shared memory of each.
    pub shared_bytes: u32,
}

/// What stopped a launch, and where.
#[derive(Clone, Debug)]
pub struct Fault {
    block: u32,
    thread: u32,
    cause: String,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "block {}, thread {}: {}", self.block, self.thread, self.cause)
    }
}

impl std::error::Error for Fault {}

/// Stops the running thread's launch. Unlike a panic, this prints nothing.
#[cold]
fn fault(cause: fmt::Arguments<'_>) -> ! {
    std::panic::resume_unwind(Box::new(cause.to_string()))
}
