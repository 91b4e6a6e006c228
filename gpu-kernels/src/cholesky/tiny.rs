//! Cholesky (`potrf`) for tiny matrices: one thread per matrix, all of it in registers.
//!
//! [`Staging`] brings each lane the packed lower triangle of its matrix, and takes the factor away:
//!
//! ```text
//!   lane 0: a00 a10 a11 a20 a21 a22 ·   lane 1: a00 a10 …
//! ```
//!
//! A warp barrier stands on either side of the arithmetic, because a lane moves other lanes' elements.

use super::Problem;
use crate::tile::{STAGING_WARPS, Staging, Walk, packed_lower, sqrt_from_inverse};
use crate::{Typed, status};
use simt::warp::{WARP_SIZE, warp_vote_ballot};
use simt::{Real, Shared};

/// The warps in a block.
pub const WARPS: u32 = STAGING_WARPS;
/// The largest order of the kernels that use few registers.
pub const SMALL: usize = 6;

/// The largest order whose triangle fits in a thread's registers.
pub const fn max_order<T: Typed>() -> usize {
    if T::DTYPE.is_double() { 12 } else { 16 }
}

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

family! {
    /// For n ≤ [`SMALL`].
    pub fn cholesky_tiny_small<T: f32 | f64>(Args<T>) = cholesky::<T, SMALL>, max_threads = WARPS * WARP_SIZE;
    /// For n ≤ [`max_order`].
    pub fn cholesky_tiny_large<T: f32 | f64>(Args<T>) = cholesky::<T, { max_order::<T>() }>,
        max_threads = WARPS * WARP_SIZE;
}

/// The shared memory of a block.
pub const fn shared_bytes<T: Real>(n: u32) -> u32 {
    Staging::<T>::shared_bytes(packed_lower(n, 0))
}

/// The layout of a slot.
#[inline(always)]
fn lower(row: u32, column: u32) -> Option<u32> {
    (column <= row).then_some(packed_lower(row, column))
}

fn cholesky<T: Real, const MAX: usize>(Args { problem, input_order, output_order }: Args<T>) {
    let staging = Staging::new(packed_lower(problem.n(), 0), problem.count);
    staging.fetch(problem.a, input_order, lower);
    let mut status = status::OK;
    if let (Some(index), triangle) = staging.own() {
        let at = |row: u32, column: u32| triangle.at(packed_lower(row, column));
        (_, status) =
            factor::<T, MAX>(at, |at, entry| at.store(entry), problem.n(), problem.shift.get(index));
        problem.report(index, status);
    }
    staging.store(problem.l, output_order, lower, warp_vote_ballot(status != status::OK));
}

/// Factors a triangle row by row. `at(row, column)` is an entry's address, and `keep(address, value)` receives each
/// entry of L. Returns L, with reciprocals on its diagonal and zeros past row n, and its status.
#[inline(always)]
pub(super) fn factor<T: Real, const MAX: usize>(
    at: impl Fn(u32, u32) -> Shared<T>,
    keep: impl Fn(Shared<T>, T),
    n: u32,
    shift: T,
) -> ([[T; MAX]; MAX], i32) {
    let mut l = [[T::ZERO; MAX]; MAX];
    let (mut status, mut finite) = (status::OK, shift.is_finite());
    for i in 0..MAX {
        if i as u32 >= n {
            break;
        }
        let row = |j: usize| at(i as u32, j as u32);
        for j in 0..MAX {
            if j <= i {
                l[i][j] = row(j).load();
                finite &= l[i][j].is_finite();
            }
        }
        for j in 0..MAX {
            if j < i {
                let scale = l[j][j];
                l[i][j] *= scale;
                keep(row(j), l[i][j]);
                for k in 0..MAX {
                    if j < k && k <= i {
                        l[i][k] = (-l[i][j]).mul_add(l[k][j], l[i][k]);
                    }
                }
            }
        }
        let pivot = l[i][i] + shift;
        l[i][i] = pivot.inverse_sqrt();
        keep(row(i), sqrt_from_inverse(pivot, l[i][i]));
        if status == status::OK && !l[i][i].is_finite() {
            status = i as i32 + 1;
        }
    }
    (l, if finite { status } else { status::NOT_FINITE })
}
