//! The sum of magnitudes in each row, plain and weighted: one warp per row. For a symmetric matrix the
//! largest is the 1-norm.

use crate::Matrices;
use crate::tile::all_reduce;
use simt::thread::block_idx_x;
use simt::warp::{WARP_SIZE, lane_id, warp_id};
use simt::{Global, Real};

/// The rows in a block.
pub const WARPS: u32 = 8;

/// The argument of the kernel.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args {
    /// The matrices to sum.
    pub matrices: Matrices<f64>,
    /// Unless null, one row for each matrix. Element (i, j) is weighted by `1/√(dᵢ·dⱼ)`.
    pub diagonals: Matrices<f64>,
    /// Receives both sums for each row of each matrix.
    pub sums: Global<[f64; 2]>,
    /// The rows of all matrices together.
    pub rows: u32,
}

family! {
    /// Errors are measured in f64.
    pub fn measure_row_sums<T: f64>(Args) = row_sums, max_threads = WARPS * WARP_SIZE;
}

fn row_sums(Args { matrices, diagonals, sums, rows }: Args) {
    let (index, n) = (block_idx_x() * WARPS + warp_id(), matrices.first.rows.max(1));
    if index >= rows {
        return;
    }
    let (matrix, diagonal, row) = (matrices.get(index / n), diagonals.get(index / n), index % n);
    let weight =
        |i: u32| if diagonals.first.start.is_null() { 1.0 } else { diagonal.at(0, i).load().inverse_sqrt() };

    let (mut plain, mut weighted, mut column) = (0.0, 0.0, lane_id());
    while column < matrix.columns {
        let magnitude = matrix.at(row, column).load().abs();
        plain += magnitude;
        weighted += magnitude * weight(column);
        column += WARP_SIZE;
    }
    let [plain, weighted] = [plain, weighted].map(|sum| all_reduce(sum, |a, b| a + b));
    if lane_id() == 0 {
        sums.at(index).store([plain, weighted * weight(row)]);
    }
}
