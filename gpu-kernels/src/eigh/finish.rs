//! The last launch after a reduction: a [`team`] for each 32 eigenpairs.
//!
//! It undoes the scaling and any reversal, fixes each vector's sign, and writes the statuses. It stands in for the common
//! [epilogue](crate::status::epilogue), which would be one launch more.

use super::Problem;
use super::tridiagonal::Tridiagonals;
use crate::tile::team::{self, MAX_WARPS};
use crate::tile::{Bits, Scale, Sign};
use crate::{Failures, Matrices, Matrix, status};
use simt::warp::{WARP_SIZE, warp_id};

/// The argument of the kernel.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// Receives the results.
    pub problem: Problem<T>,
    /// The scaled eigenvalues.
    pub values: Matrices<T>,
    /// The eigenvectors, with any signs.
    pub vectors: Matrices<T>,
    /// Has the scales.
    pub tridiagonals: Tridiagonals<T>,
    /// Input that was not finite, or an iteration that did not converge.
    pub failures: Failures,
}

family! {
    /// The grid has a block for each 32 eigenvalues of each matrix.
    pub fn eigh_finish<T: f32 | f64>(Args<T>) = finish,
        max_threads = MAX_WARPS * WARP_SIZE, min_blocks = 2;
}

fn finish<T: Bits>(Args { problem, values, vectors, tridiagonals, failures }: Args<T>) {
    let n = problem.n().max(1);
    let ((matrix, own), warp) = (team::own_column(n), warp_id());
    let (value, seen) = (|j: u32| values.get(matrix).at(0, j).load(), failures.status(matrix));
    let scale =
        Scale { forth: T::ONE, back: tridiagonals.back(matrix), is_finite: seen != status::NOT_FINITE };
    let status = scale.status(seen == status::OK, value(0).magnitude().larger(value(n - 1).magnitude()));
    let one_or_nan = if status == status::OK { T::ONE } else { T::NAN };
    if warp == 0 && own < n {
        problem.values.get(matrix).at(0, own).store(value(own) * scale.back * one_or_nan);
    }
    if warp == 0 && own == 0 {
        problem.status.at(matrix).store(status);
    }

    let (to, mut from) = (problem.vectors.get(matrix), vectors.get(matrix));
    if tridiagonals.is_reversed(matrix) {
        // The rows past n are padding.
        from = Matrix { rows: n, ..from }.rows_reversed();
    }
    let entry = |row: u32| from.at(row, own).load();
    let factor = Sign::by_team(team::own_rows(to, own), entry).factor() * one_or_nan;
    team::write_columns(to, own, |row| entry(row) * factor);
}
