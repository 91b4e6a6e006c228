//! The last launch after a reduction: one thread per eigenpair.
//!
//! It undoes the scaling, fixes each vector's sign, and writes the statuses. It stands in for the common
//! [epilogue](crate::status::epilogue), which would be one launch more.

use super::tridiagonal::Tridiagonals;
use super::{Problem, Scale, Sign};
use crate::tile::{Bits, in_eights, own_item};
use crate::{Failures, Matrices, status};

/// The threads in a block.
pub const THREADS: u32 = 64;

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
    /// The grid has a thread for each eigenvalue.
    pub fn eigh_finish<T: f32 | f64>(Args<T>) = finish,
        max_threads = THREADS, min_blocks = 8;
}

fn finish<T: Bits>(Args { problem, values, vectors, tridiagonals, failures }: Args<T>) {
    let n = problem.n().max(1);
    let (matrix, own) = own_item(THREADS, n);
    if matrix >= problem.count {
        return;
    }
    let (value, seen) = (|j: u32| values.get(matrix).at(0, j).load(), failures.status(matrix));
    let scale =
        Scale { forth: T::ONE, back: tridiagonals.back(matrix), is_finite: seen != status::NOT_FINITE };
    let status = scale.status(seen == status::OK, value(0).magnitude().larger(value(n - 1).magnitude()));
    let one_or_nan = if status == status::OK { T::ONE } else { T::NAN };
    problem.values.get(matrix).at(0, own).store(value(own) * scale.back * one_or_nan);
    if own == 0 {
        problem.status.at(matrix).store(status);
    }

    let (to, entry) = (problem.vectors.get(matrix), |row: u32| vectors.get(matrix).at(row, own).load());
    let mut sign = Sign::UNKNOWN;
    in_eights(0..to.rows, entry, |_, entry| sign = sign.see(entry));
    in_eights(0..to.rows, entry, |row, entry| to.at(row, own).store(entry * (sign.factor() * one_or_nan)));
}
