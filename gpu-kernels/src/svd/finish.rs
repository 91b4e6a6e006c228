//! The last launch for a large matrix: a [`team`] for each 32 singular values.
//!
//! `A·V = Q·R`, and R is diagonal up to rounding. So the singular values are the magnitudes on its diagonal, and U is Q
//! with their signs. They come nearly in order, and rounding may have swapped close ones, so each finds its place by
//! counting those that are larger.

use super::Problem;
use super::norm::Norms;
use crate::tile::team::{self, MAX_WARPS};
use crate::tile::{Bits, Sign, precedes, sqrt_from_inverse};
use crate::{Matrices, Matrix, status};
use simt::Global;
use simt::warp::{WARP_SIZE, warp_id};

/// The argument of the kernel.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// Receives the results.
    pub problem: Problem<T>,
    /// Q.
    pub q: Matrices<T>,
    /// R's diagonal, as a row.
    pub diagonal: Matrices<T>,
    /// V, with any signs.
    pub v: Matrices<T>,
    /// What A has been scaled by.
    pub largest: Norms,
    /// The statuses of the eigendecomposition that V is from.
    pub found: Global<i32>,
    /// Whether `diagonal` has the eigenvalues of `−AᵀA` instead.
    pub are_squares: bool,
}

family! {
    /// The grid has a block for each 32 of the [`columns`] of each matrix.
    pub fn svd_finish<T: f32 | f64>(Args<T>) = finish, max_threads = MAX_WARPS * WARP_SIZE, min_blocks = 2;
}

/// The columns of U, or without it the singular values.
#[inline(always)]
pub fn columns<T>(problem: &Problem<T>) -> u32 {
    problem.u.first.columns.max(problem.values.first.columns)
}

fn finish<T: Bits>(Args { problem, q, diagonal, v, largest, found, are_squares }: Args<T>) {
    let (n, (matrix, own)) = (diagonal.first.columns, team::own_column(columns(&problem)));
    let entry = |j: u32| diagonal.get(matrix).at(0, j).load();
    let value = |j: u32| match entry(j) {
        entry if !are_squares => entry.magnitude(),
        entry if entry < T::ZERO => sqrt_from_inverse(-entry, (-entry).inverse_sqrt()),
        _ => T::ZERO,
    };

    let (own_value, mut before, mut first) = (if own < n { value(own) } else { T::ZERO }, T::ZERO, T::ZERO);
    team::each_four(
        n,
        [-T::ONE; 4],
        |j| [value(j); 4],
        |start, records| {
            for (i, [other, ..]) in records.into_iter().enumerate() {
                before +=
                    if precedes((-other, start + i as u32), (-own_value, own)) { T::ONE } else { T::ZERO };
                first = first.larger(other);
            }
        },
    );
    let (before, first) = (team::across_warps(before, |a, b| a + b), team::across_warps(first, T::larger));

    let unscaled = |value: T| T::from_f64(value.to_f64() * f64::power_of_two(largest.exponent(matrix)));
    let status = match (problem.inherited.get(matrix), found.at(matrix).load()) {
        (status::OK, status::OK) if !unscaled(first).is_finite() => status::OVERFLOW,
        (status::OK, found) => found,
        (inherited, _) => inherited,
    };
    let one_or_nan = if status == status::OK { T::ONE } else { T::NAN };
    let place = if status == status::OK && own < n { before.to_f64() as u32 } else { own };
    let is_first_warp = warp_id() == 0;
    if is_first_warp && own < n {
        problem.values.get(matrix).at(0, place).store(unscaled(own_value) * one_or_nan);
    }
    if is_first_warp && own == 0 {
        problem.status.at(matrix).store(status);
    }

    let move_column = |from: Matrix<T>, to: Matrix<T>, factor: T| {
        team::write_columns(to, place, |row| from.at(row, own).load() * factor);
    };
    let (from, to) = (v.get(matrix), problem.v.get(matrix));
    let sign = Sign::by_team(team::own_rows(to, own), |row| from.at(row, own).load()).factor() * one_or_nan;
    move_column(from, to, sign);
    move_column(
        q.get(matrix),
        problem.u.get(matrix),
        if own < n && entry(own) < T::ZERO { -sign } else { sign },
    );
}
