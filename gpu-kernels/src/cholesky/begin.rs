//! Readies the workspace of a factorization that spans many blocks: a thread to a row.
//!
//! It chooses the [`Scales`], clears the [`Failures`], and zeroes the persistent kernel's counters.

use super::{Failures, Shift};
use crate::Matrices;
use crate::tile::{Element, Scales, TILE};
use simt::thread::{block_idx_x, grid_dim_x, thread_idx_x};
use simt::{Global, kernel};

/// The threads in a block. The grid has a block for each row of tiles of each matrix.
pub const THREADS: u32 = TILE;

/// The argument of the kernel.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// The input.
    pub a: Matrices<T>,
    /// What is added to its diagonal.
    pub shift: Shift<T>,
    /// Receives a scale for each row, and for the padding after the last.
    pub scales: Scales<T>,
    /// Is cleared.
    pub failures: Failures,
    /// Are zeroed.
    pub counters: Global<u32>,
    /// How many counters there are.
    pub counter_count: u32,
}

kernel! {
    /// For f32.
    pub const CHOLESKY_BEGIN_F32: Kernel<Args<f32>> = begin, max_threads = THREADS;
    /// For f64.
    pub const CHOLESKY_BEGIN_F64: Kernel<Args<f64>> = begin, max_threads = THREADS;
}

fn begin<T: Element>(args: Args<T>) {
    let n = args.a.first.rows;
    let tiles = n.div_ceil(TILE).max(1);
    let (matrix, row) = (block_idx_x() / tiles, block_idx_x() % tiles * TILE + thread_idx_x());
    let shift = args.shift.get(matrix);
    let diagonal = if row < n { args.a.get(matrix).at(row, row).load() + shift } else { T::ONE };
    args.scales.from(matrix, 0).choose(row, diagonal);
    if row == 0 {
        args.failures.clear(matrix);
        if !shift.is_finite() {
            args.failures.not_finite(matrix);
        }
    }

    let mut counter = block_idx_x() * THREADS + thread_idx_x();
    while counter < args.counter_count {
        args.counters.at(counter).store(0);
        counter += grid_dim_x() * THREADS;
    }
}
