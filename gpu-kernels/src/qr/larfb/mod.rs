//! LAPACK's `larfb` for tall matrices: applies a block of reflectors V to B by matrix products, in which no warp waits for
//! another.
//!
//! ```text
//!   project   G = VᵀV and P = VᵀB, for each of many ranges of rows;
//!   sum       adds those up, and multiplies row i by τᵢ;
//!             a triangular solve, whose matrix is a triangle of that G with ones on the diagonal, turns P into W;
//!   update    X = B − V·W.
//! ```
//!
//! That is the UT transform of Joffrain and others (2006). It needs no T factor, and a τ of zero does no harm.
//!
//! All arithmetic is in f64, on the tensor cores. So f32 input needs no scaling.
//! Operands come straight from global memory, where the warps of a block find each other's in L1.

pub mod project;
pub mod sum;
mod trapezoid;
pub mod update;

pub use trapezoid::Trapezoid;

use crate::tile::{FULL_PRECISION, Quad, SplitOperand, warps_in_block};
use core::array::from_fn;
use simt::Real;
use simt::thread::block_idx_x;
use simt::warp::warp_id;

/// The most threads in a block of a kernel with 32×32 tiles. They have all the registers of a multiprocessor.
pub const MAX_THREADS: u32 = 384;
/// The most columns in a thin tile.
pub const THIN: u32 = 8;

/// This warp's task.
#[inline(always)]
fn own_task() -> u32 {
    block_idx_x() * warps_in_block() + warp_id()
}

/// A lane's part of `ROWS × COLUMNS` patches of 8×8 sums: two neighbours from each.
type Sums<const ROWS: usize, const COLUMNS: usize> = [[[f64; 2]; COLUMNS]; ROWS];

/// `sums += A·Bᵀ`, over `4·TERMS` terms.
#[inline(always)]
fn add_product<A: Real, B: Real, const ROWS: usize, const COLUMNS: usize, const TERMS: usize>(
    sums: &mut Sums<ROWS, COLUMNS>,
    a: [[A; TERMS]; ROWS],
    b: [[B; TERMS]; COLUMNS],
) {
    for k in 0..TERMS / 2 {
        for i in 0..ROWS / 2 {
            let left: Quad<f64> = from_fn(|row| from_fn(|e| a[2 * i + row][2 * k + e].to_f64()));
            for j in 0..COLUMNS {
                let (sum, right) =
                    ([sums[2 * i][j], sums[2 * i + 1][j]], from_fn(|e| b[j][2 * k + e].to_f64()));
                [sums[2 * i][j], sums[2 * i + 1][j]] = f64::add_product::<FULL_PRECISION>(sum, left, right);
            }
        }
    }
}
