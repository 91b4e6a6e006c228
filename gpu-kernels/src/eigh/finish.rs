//! The last launch after a reduction: a thread to an eigenvalue and its vector.

use super::tridiagonal::Tridiagonals;
use super::{Problem, Scale, Sign};
use crate::tile::{Bits, in_eights, own_item};
use crate::{Failures, Matrices, status};
use simt::kernel;

/// The threads in a block. The grid has one for each eigenvalue.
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

kernel! {
    /// For f32.
    pub const EIGH_FINISH_F32: Kernel<Args<f32>> = finish, max_threads = THREADS, min_blocks = 8;
    /// For f64.
    pub const EIGH_FINISH_F64: Kernel<Args<f64>> = finish, max_threads = THREADS, min_blocks = 8;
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
    let spoil = if status == status::OK { T::ONE } else { T::NAN };
    problem.values.get(matrix).at(0, own).store(value(own) * scale.back * spoil);
    if own == 0 {
        problem.status.at(matrix).store(status);
    }

    let (to, entry) = (problem.vectors.get(matrix), |row: u32| vectors.get(matrix).at(row, own).load());
    let mut sign = Sign::UNKNOWN;
    in_eights(0..to.rows, entry, |_, entry| sign = sign.see(entry));
    in_eights(0..to.rows, entry, |row, entry| to.at(row, own).store(entry * (sign.factor() * spoil)));
}
