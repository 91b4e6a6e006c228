//! Spreading work over the threads and warps of a launch.

use simt::thread::{block_dim_x, block_idx_x, thread_idx_x};
use simt::warp::WARP_SIZE;

/// The warps in this block.
#[inline(always)]
pub fn warps_in_block() -> u32 {
    block_dim_x() / WARP_SIZE
}

/// A strided loop: calls `work` on `worker`, `worker + workers`, … below `count`.
#[inline(always)]
pub fn strided(worker: u32, workers: u32, count: u32, mut work: impl FnMut(u32)) {
    let mut item = worker;
    while item < count {
        work(item);
        item += workers;
    }
}

/// This thread's matrix and item, in a grid with one thread per item of each matrix and `threads` in a block.
/// The spare threads of the last block get a matrix that does not exist.
#[inline(always)]
pub fn own_item(threads: u32, per_matrix: u32) -> (u32, u32) {
    let (thread, per_matrix) = (block_idx_x() * threads + thread_idx_x(), per_matrix.max(1));
    (thread / per_matrix, thread % per_matrix)
}
