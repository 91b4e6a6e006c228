//! Ends a factorization that spans many blocks: writes each status, and fills failed matrices with NaN.
//!
//! The grid has a block for each row of tiles of each matrix. For a healthy one it only reads a word.

use super::{Failures, Problem};
use crate::status;
use crate::tile::{BLOCK, TILE, Window};
use simt::thread::{block_idx_x, thread_idx_x};
use simt::warp::warp_id;
use simt::{Real, kernel};

/// The threads in a block: a warp for each 32 rows.
pub const THREADS: u32 = TILE;

/// The argument of the kernel.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// The batch that was factored.
    pub problem: Problem<T>,
    /// What went wrong with it.
    pub failures: Failures,
}

kernel! {
    /// For f32.
    pub const CHOLESKY_FINISH_F32: Kernel<Args<f32>> = finish, max_threads = THREADS;
    /// For f64.
    pub const CHOLESKY_FINISH_F64: Kernel<Args<f64>> = finish, max_threads = THREADS;
}

fn finish<T: Real>(Args { problem, failures }: Args<T>) {
    let tiles = problem.n().div_ceil(TILE).max(1);
    let (matrix, tile_row) = (block_idx_x() / tiles, block_idx_x() % tiles);
    let status = failures.status(matrix);
    if tile_row == 0 && thread_idx_x() == 0 {
        problem.report(matrix, status);
    }
    if status != status::OK {
        let row = 2 * tile_row + warp_id();
        for column in 0..problem.n().div_ceil(BLOCK) {
            Window::new(problem.l.get(matrix), row, column, 0).fill(T::NAN);
        }
    }
}
