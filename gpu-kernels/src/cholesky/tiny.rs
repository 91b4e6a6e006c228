//! Cholesky for tiny matrices: a thread to a matrix, all of it in registers.
//!
//! A warp takes 32 neighbouring matrices. It reads and writes them in the order of memory, and shared
//! memory sorts the elements into one packed lower triangle for each lane:
//!
//! ```text
//!   lane 0: a00 a10 a11 a20 a21 a22 ·   lane 1: a00 a10 …
//! ```
//!
//! Triangles are an odd number of elements apart, so the lanes hit different banks. A warp barrier
//! stands on either side of the arithmetic, where elements change hands.

use super::Problem;
use crate::status;
use crate::tile::{Place, Walk, sqrt_from_inverse};
use simt::thread::block_idx_x;
use simt::warp::{WARP_SIZE, lane_id, sync_warp, warp_id, warp_vote_ballot};
use simt::{Real, Shared, copy, kernel};

/// The warps in a block. Two keep the largest size within 48 KiB of shared memory.
pub const WARPS: u32 = 2;
/// The largest order of the kernels that use few registers.
pub const SMALL: usize = 6;
/// The largest order whose f32 triangle fits in registers.
pub const LARGE_F32: usize = 16;
/// The largest order whose f64 triangle does.
pub const LARGE_F64: usize = 12;

/// The argument of the tiny kernels.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    problem: Problem<T>,
    input_order: Walk,
    output_order: Walk,
}

impl<T: Real> Args<T> {
    /// The argument for a problem.
    pub fn new(problem: Problem<T>) -> Self {
        let order = |matrices| Walk::over(matrices, problem.count);
        Self { problem, input_order: order(problem.a), output_order: order(problem.l) }
    }
}

kernel! {
    /// For n ≤ [`SMALL`].
    pub const CHOLESKY_TINY_SMALL_F32: Kernel<Args<f32>> = cholesky::<f32, SMALL>, max_threads = WARPS * WARP_SIZE;
    /// For n ≤ [`SMALL`].
    pub const CHOLESKY_TINY_SMALL_F64: Kernel<Args<f64>> = cholesky::<f64, SMALL>, max_threads = WARPS * WARP_SIZE;
    /// For n ≤ [`LARGE_F32`].
    pub const CHOLESKY_TINY_LARGE_F32: Kernel<Args<f32>> = cholesky::<f32, LARGE_F32>, max_threads = WARPS * WARP_SIZE;
    /// For n ≤ [`LARGE_F64`].
    pub const CHOLESKY_TINY_LARGE_F64: Kernel<Args<f64>> = cholesky::<f64, LARGE_F64>, max_threads = WARPS * WARP_SIZE;
}

/// The shared memory of a block.
pub const fn shared_bytes<T>(n: u32) -> u32 {
    WARPS * WARP_SIZE * stride(n) * size_of::<T>() as u32
}

const fn packed(row: u32, column: u32) -> u32 {
    row * (row + 1) / 2 + column
}

const fn stride(n: u32) -> u32 {
    packed(n, 0) | 1
}

fn cholesky<T: Real, const MAX: usize>(Args { problem, input_order, output_order }: Args<T>) {
    let (warp, lane, n) = (warp_id(), lane_id(), problem.n());
    let first = (block_idx_x() * WARPS + warp) * WARP_SIZE;
    let count = problem.count.saturating_sub(first).min(WARP_SIZE);
    let (a, l) = (problem.a.skip(first.into()), problem.l.skip(first.into()));
    let triangles = Shared::<T>::base().at(warp * WARP_SIZE * stride(n));
    let staged = |place: Place| triangles.at(place.matrix * stride(n) + packed(place.row, place.column));

    for pass in 0..n * n {
        let place = input_order.place(pass * WARP_SIZE + lane);
        if (place.matrix < count) & (place.column <= place.row) {
            copy::start(staged(place), place.of(a));
        }
    }
    copy::wait_all();
    sync_warp();

    let mut status = status::OK;
    if lane < count {
        status = factor::<T, MAX>(triangles.at(lane * stride(n)), n);
        problem.status.at(first + lane).store(status);
    }
    let failed = warp_vote_ballot(status != status::OK);
    sync_warp();

    for pass in 0..n * n {
        let place = output_order.place(pass * WARP_SIZE + lane);
        if place.matrix < count {
            let value = if place.column <= place.row { staged(place).load() } else { T::ZERO };
            place.of(l).store(if failed >> place.matrix & 1 == 0 { value } else { T::NAN });
        }
    }
}

/// Factors a packed triangle in place, row by row, and returns its status.
#[inline(always)]
fn factor<T: Real, const MAX: usize>(triangle: Shared<T>, n: u32) -> i32 {
    // The diagonal of `l` holds reciprocals.
    let mut l = [[T::ZERO; MAX]; MAX];
    let (mut status, mut finite) = (status::OK, true);
    for i in 0..MAX {
        if i as u32 >= n {
            break;
        }
        let row = triangle.at(packed(i as u32, 0));
        for j in 0..MAX {
            if j <= i {
                l[i][j] = row.at(j as u32).load();
                finite &= l[i][j].is_finite();
            }
        }
        for j in 0..MAX {
            if j < i {
                l[i][j] = l[i][j] * l[j][j];
                row.at(j as u32).store(l[i][j]);
                for k in 0..MAX {
                    if j < k && k <= i {
                        l[i][k] = (-l[i][j]).mul_add(l[k][j], l[i][k]);
                    }
                }
            }
        }
        let pivot = l[i][i];
        l[i][i] = pivot.inverse_sqrt();
        row.at(i as u32).store(sqrt_from_inverse(pivot, l[i][i]));
        if status == status::OK && !l[i][i].is_finite() {
            status = i as i32 + 1;
        }
    }
    if finite { status } else { status::NOT_FINITE }
}
