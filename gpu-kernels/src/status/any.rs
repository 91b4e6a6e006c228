//! Tells whether any status is a failure, so that the host need not fetch them all.

use super::OK;
use crate::tile::in_steps;
use simt::Global;
use simt::thread::{block_idx_x, grid_dim_x, thread_idx_x};

/// The threads in a block.
pub const THREADS: u32 = 256;

/// The argument of the kernel.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args {
    /// The statuses.
    pub statuses: Global<i32>,
    /// Becomes one if there is a failure, and else stays as it is.
    pub answer: Global<u32>,
    /// The number of statuses, up to 2³⁰.
    pub count: u32,
}

family! {
    /// The grid may have any number of blocks.
    pub fn any_failure<T: f32>(Args) = look, max_threads = THREADS;
}

fn look(Args { statuses, answer, count }: Args) {
    let (first, mut has_failed) = (block_idx_x() * THREADS + thread_idx_x(), false);
    let read = |index| statuses.at(index).load();
    in_steps(first..count, grid_dim_x() * THREADS, read, |_, status| has_failed |= status != OK);
    if has_failed {
        answer.store(1);
    }
}
