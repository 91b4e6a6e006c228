//! Factors and solves in one launch, as LAPACK's `posv` does, for n ≤ 32, without storing L.
//!
//! The factorization is that of [`tiny`] or of [`warp`]. The right-hand sides
//! then go through it one at a time.

use super::tiny::{self, SMALL};
use super::warp;
use crate::status::{Loss, diagnose};
use crate::tile::{Staging, TILE, Tile, Walk, unrolled};
use crate::{Matrices, Matrix, Shift, Typed, status};
use core::array::from_fn;
use simt::thread::block_idx_x;
use simt::warp::{WARP_SIZE, lane_id, warp_vote_ballot};
use simt::{Global, Real};

/// The largest order for which a thread has the registers to solve too.
pub const fn max_tiny_order<T: Typed>() -> usize {
    if T::DTYPE.is_double() { 8 } else { 12 }
}

/// The argument of the kernels. `b` and `x` may be the same memory.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// The matrices, of which the lower triangle is read.
    pub a: Matrices<T>,
    /// What is added to their diagonals.
    pub shift: Shift<T>,
    /// The right-hand sides, as columns.
    pub b: Matrices<T>,
    /// The solutions.
    pub x: Matrices<T>,
    /// A [`status`] for each matrix.
    pub status: Global<i32>,
    /// What a failure turns to NaN.
    pub loss: Loss,
    /// The order of `a`.
    pub order: Walk,
    /// The number of matrices.
    pub count: u32,
}

family! {
    /// With the grid of the tiny kernels, for n ≤ [`SMALL`].
    pub fn posv_tiny_small<T: f32 | f64>(Args<T>) = by_thread::<T, SMALL>,
        max_threads = tiny::WARPS * WARP_SIZE;
    /// The same for n ≤ [`max_tiny_order`].
    pub fn posv_tiny_large<T: f32 | f64>(Args<T>) = by_thread::<T, { max_tiny_order::<T>() }>,
        max_threads = tiny::WARPS * WARP_SIZE;
    /// With the grid of the warp kernel.
    pub fn posv_warp<T: f32 | f64>(Args<T>) = by_warp,
        max_threads = WARP_SIZE, min_blocks = if T::DTYPE.is_double() { 12 } else { 24 };
}

/// The shared memory of a block whose threads each have a system of order `n`.
pub const fn shared_bytes<T: Real>(n: u32) -> u32 {
    Staging::<T>::shared_bytes(n * n)
}

/// A failed factorization comes first, then a right-hand side that is not finite, then an overflow.
#[inline(always)]
fn verdict(factored: i32, b_is_finite: bool, x_is_finite: bool) -> i32 {
    match (factored, b_is_finite, x_is_finite) {
        (status::OK, false, _) => status::NOT_FINITE,
        (status::OK, true, false) => status::SINGULAR,
        _ => factored,
    }
}

/// Whether the finite columns of a solution become NaN too. The others are NaN already.
#[inline(always)]
fn loses_all(loss: Loss, factored: i32, status: i32) -> bool {
    factored != status::OK || (status != status::OK && loss == Loss::Matrix)
}

fn by_thread<T: Real, const MAX: usize>(args: Args<T>) {
    let (n, columns) = (args.a.first.rows, args.b.first.columns);
    let staging = Staging::<T>::new(n * n, args.count);
    let index = staging.own().0;
    let load = |column: u32| -> [T; MAX] {
        let wanted = |i: usize| index.filter(|_| (i as u32) < n && column < columns);
        from_fn(|i| wanted(i).map_or(T::ZERO, |index| args.b.get(index).at(i as u32, column).load()))
    };

    // The first right-hand side travels along with the matrices.
    let mut v = load(0);
    let (slot, [down, right]) = staging.fetch_lower(args.a, args.order);
    let Some(index) = index else { return };
    let at = |row: u32, column: u32| slot.at(row * down + column * right);
    let (l, factored) = tiny::factor::<T, MAX>(at, |_, _| (), n, args.shift.get(index));

    let (mut b_is_finite, mut x_is_finite) = (true, true);
    for column in 0..columns {
        b_is_finite &= all_finite(v);
        substitute(&l, &mut v);
        if !all_finite(v) {
            (x_is_finite, v) = (false, [T::NAN; MAX]);
        }
        unrolled(MAX, n, |i| args.x.get(index).at(i as u32, column).store(v[i]));
        v = load(column + 1);
    }

    let status = verdict(factored, b_is_finite, x_is_finite);
    args.status.at(index).store(status);
    if loses_all(args.loss, factored, status) {
        (0..n).for_each(|row| fill_row(args.x.get(index), row));
    }
}

#[inline(always)]
fn all_finite<T: Real, const N: usize>(values: [T; N]) -> bool {
    let mut finite = true;
    for i in 0..N {
        finite &= values[i].is_finite();
    }
    finite
}

/// Solves with L and then with Lᵀ. The diagonal of `l` holds reciprocals, and its unused rows zeros.
#[inline(always)]
fn substitute<T: Real, const MAX: usize>(l: &[[T; MAX]; MAX], v: &mut [T; MAX]) {
    for j in 0..MAX {
        v[j] *= l[j][j];
        for i in 0..MAX {
            if i > j {
                v[i] = (-l[i][j]).mul_add(v[j], v[i]);
            }
        }
    }
    for step in 0..MAX {
        let j = MAX - 1 - step;
        v[j] *= l[j][j];
        for i in 0..MAX {
            if i < j {
                v[i] = (-l[j][i]).mul_add(v[j], v[i]);
            }
        }
    }
}

#[inline(always)]
fn fill_row<T: Real>(x: Matrix<T>, row: u32) {
    (0..x.columns).for_each(|column| x.at(row, column).store(T::NAN));
}

fn by_warp<T: Real>(args: Args<T>) {
    let index = block_idx_x();
    let (a, shift) = (args.a.get(index), args.shift.get(index));
    let (tile, failed_pivot) = warp::fetch_and_factor(a, shift);
    let factored = failed_pivot.map_or(status::OK, |pivot| diagnose(a, shift, pivot));

    // The matrix sits in the bottom right corner of the tile, so the first lanes have no row.
    let (padding, b, x) = (TILE - a.rows, args.b.get(index), args.x.get(index));
    let row = lane_id().checked_sub(padding);
    let (mut b_is_finite, mut x_is_finite) = (true, true);
    for column in 0..b.columns {
        let given = row.map_or(T::ZERO, |row| b.at(row, column).load());
        let solved = substitute_by_lanes(tile, padding, given);
        let is_finite = warp_vote_ballot(!solved.is_finite()) == 0;
        (b_is_finite, x_is_finite) = (b_is_finite & given.is_finite(), x_is_finite & is_finite);
        if let Some(row) = row {
            x.at(row, column).store(if is_finite { solved } else { T::NAN });
        }
    }

    let status = verdict(factored, warp_vote_ballot(!b_is_finite) == 0, x_is_finite);
    if lane_id() == 0 {
        args.status.at(index).store(status);
    }
    if let Some(row) = row.filter(|_| loses_all(args.loss, factored, status)) {
        fill_row(x, row);
    }
}

/// Solves with L and then with Lᵀ, for a vector of which each lane holds one entry.
#[inline(always)]
fn substitute_by_lanes<T: Real>(l: Tile<T>, padding: u32, mut value: T) -> T {
    let lane = lane_id();
    let scale = T::ONE / l.at(lane, lane).load();
    for j in padding..TILE {
        let solved = (value * scale).shuffle(j);
        value = if lane > j { (-l.at(lane, j).load()).mul_add(solved, value) } else { value };
    }
    value *= scale;
    for j in (padding..TILE).rev() {
        let solved = (value * scale).shuffle(j);
        value = if lane < j { (-l.at(j, lane).load()).mul_add(solved, value) } else { value };
    }
    value * scale
}
