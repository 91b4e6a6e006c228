//! Runs kernels on the CPU, one coroutine per CUDA thread, and stops at the first fault.
//!
//! This module is `host`'s back end and not a stable interface: launch through `host::Context`.
//!
//! All coroutines of a launch run on the calling thread. What they share is in `Cell`s and
//! `RefCell`s that are never borrowed across a switch.

mod copies;
mod fault;
mod memory;
mod options;
mod pending;
mod products;
mod schedule;
mod shadow;
pub(crate) mod tensor;
mod thread;

pub use fault::Fault;
pub use memory::{Memory, Use};
pub use options::{Grid, Options};
pub(crate) use pending::{Format, Left};
pub use schedule::launch;
pub(crate) use thread::current;
