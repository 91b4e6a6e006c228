//! One number from each matrix's diagonal, computed in f64: one warp per matrix.

use crate::Matrices;
use crate::tile::{all_reduce, logarithm};
use simt::thread::block_idx_x;
use simt::warp::{WARP_SIZE, lane_id, warp_id};
use simt::{Global, Real};

/// The matrices in a block.
pub const WARPS: u32 = 8;

/// What is computed.
#[repr(u32)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Summary {
    /// The mean of the entries.
    Mean,
    /// Twice the sum of their logarithms: for a Cholesky factor, the log-determinant of `L·Lᵀ`.
    LogDeterminant,
}

/// The argument of the kernel.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// The batch.
    pub matrices: Matrices<T>,
    /// Receives a number for each matrix.
    pub results: Global<T>,
    /// Which number.
    pub summary: Summary,
    /// The number of matrices.
    pub count: u32,
}

family! {
    /// The grid has a warp for each matrix.
    pub fn diagonal_summary<T: f32 | f64>(Args<T>) = summarize, max_threads = WARPS * WARP_SIZE;
}

fn summarize<T: Real>(Args { matrices, results, summary, count }: Args<T>) {
    let index = block_idx_x() * WARPS + warp_id();
    if index >= count {
        return;
    }
    let matrix = matrices.get(index);
    let (weight, mut sum, mut i) = (1.0 / f64::from(matrix.rows), 0.0, lane_id());
    while i < matrix.rows {
        let entry = matrix.at(i, i).load().to_f64();
        sum += if summary == Summary::Mean { entry * weight } else { 2.0 * logarithm(entry) };
        i += WARP_SIZE;
    }
    let sum = all_reduce(sum, |a, b| a + b);
    if lane_id() == 0 {
        results.at(index).store(T::from_f64(sum));
    }
}
