//! The last launch of an operation that spans many blocks. It turns the [`Failures`] into statuses, and fills the
//! results of the matrices that failed with NaN.
//!
//! A large matrix has a few warps, which share the filling, and small ones in a large batch share a warp. For a healthy
//! matrix, one lane reads one word.

use super::failures::{diagonal_is_finite, lower_is_finite};
use super::{Failures, Inherited, Loss, NOT_FINITE, OK};
use crate::tile::{TILE, Window, in_eights, strided};
use crate::{Matrices, Matrix};
use simt::thread::block_idx_x;
use simt::warp::{WARP_SIZE, lane_id, warp_id, warp_vote_ballot};
use simt::{Global, Real};

/// The threads in a block.
pub const THREADS: u32 = 256;

/// As [`Args::breakdown`], has a failed pivot's index be the status.
pub const PIVOT_INDEX: i32 = 0;

/// The argument of the kernel.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// The results, which become NaN where a matrix has failed. The second may be empty.
    pub results: [Matrices<T>; 2],
    /// A lower triangle of input that the kernels have not checked, such as a solve's L. It may be empty.
    pub triangle: Matrices<T>,
    /// What the kernels saw.
    pub failures: Failures,
    /// The statuses of the input.
    pub inherited: Inherited,
    /// Receives the statuses, unless it is null.
    pub status: Global<i32>,
    /// The status of a matrix that failed though all its input is finite.
    pub breakdown: i32,
    /// The status of one whose input is not finite.
    pub not_finite: i32,
    /// What becomes NaN.
    pub loss: Loss,
    /// The number of matrices.
    pub count: u32,
    /// The warps that each matrix has.
    pub warps: u32,
    /// The matrices that have the same warps, up to 32.
    pub per_warp: u32,
}

family! {
    /// The grid has [`Args::warps`] warps for each [`Args::per_warp`] matrices.
    pub fn epilogue<T: f32 | f64>(Args<T>) = report, max_threads = THREADS;
}

fn report<T: Real>(args: Args<T>) {
    let (item, warps) = (block_idx_x() * (THREADS / WARP_SIZE) + warp_id(), args.warps.max(1));
    let (first, warp) = (item / warps * args.per_warp, item % warps);
    let (own, mut has_failed) = (first + lane_id(), false);
    if lane_id() < args.per_warp && own < args.count {
        has_failed = args.inherited.get(own) != OK || args.failures.status(own) != OK;
        if warp == 0 && !has_failed && !args.status.is_null() {
            args.status.at(own).store(OK);
        }
    }
    let mut failed = warp_vote_ballot(has_failed);
    while failed != 0 {
        report_failure(args, first + failed.trailing_zeros(), warp, warps);
        failed &= failed - 1;
    }
}

/// Has one of a matrix's warps do its part.
#[inline(always)]
fn report_failure<T: Real>(args: Args<T>, matrix: u32, warp: u32, warps: u32) {
    let (inherited, triangle) = (args.inherited.get(matrix), args.triangle.get(matrix));
    if warp == 0 && !args.status.is_null() {
        let status = match (inherited, args.failures.status(matrix)) {
            (OK, seen) if seen == NOT_FINITE || !lower_is_finite(triangle) => args.not_finite,
            (OK, pivot) if args.breakdown == PIVOT_INDEX => pivot,
            (OK, _) => args.breakdown,
            _ => inherited,
        };
        if lane_id() == 0 {
            args.status.at(matrix).store(status);
        }
    }
    // Off the diagonal, an entry of the triangle that is not finite has reached every column already.
    if args.loss.keeps_columns(inherited) && diagonal_is_finite(triangle) {
        let x = args.results[0].get(matrix);
        strided(warp * WARP_SIZE + lane_id(), warps * WARP_SIZE, x.columns, |j| fill_unless_finite(x, j));
    } else {
        fill_with_nan(args.results[0].get(matrix), warp, warps);
        fill_with_nan(args.results[1].get(matrix), warp, warps);
    }
}

/// Has a thread fill a column with NaN, unless all of it is finite.
#[inline(always)]
fn fill_unless_finite<T: Real>(x: Matrix<T>, column: u32) {
    let mut is_finite = true;
    in_eights(0..x.rows, |row| x.at(row, column).load(), |_, entry: T| is_finite &= entry.is_finite());
    if !is_finite {
        (0..x.rows).for_each(|row| x.at(row, column).store(T::NAN));
    }
}

/// Has one of several warps fill its tiles of a matrix.
#[inline(always)]
fn fill_with_nan<T: Real>(x: Matrix<T>, warp: u32, warps: u32) {
    let columns = x.columns.div_ceil(TILE);
    strided(warp, warps, x.rows.div_ceil(TILE) * columns, |tile| {
        Window::new(x, tile / columns.max(1), tile % columns.max(1), 0).fill(T::NAN);
    });
}
