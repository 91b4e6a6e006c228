//! Triangular solves, and what surrounds them.
//!
//! The solving kernels know one problem: `L·x = b` for a lower triangular L, where each x and b is a *row* of its
//! matrix. The host turns every other form into this one with strides alone: it transposes the right-hand sides for a
//! solve from the left, and reverses all indices for an upper triangle.
//!
//! | kernel | for |
//! |---|---|
//! | [`small`] | systems up to order 48 |
//! | [`trsv`] | few right-hand sides, of any length |
//! | [`trsm`] | many, of any length |
//! | [`copy`] | the operands of cuBLAS in a blocked solve, and the first and last steps of an inversion |
//! | [`diagonal`] | the log-determinant, and the mean of a diagonal |
//!
//! A zero on the diagonal, or a NaN or an infinity in L, always leaves the solution not finite. So the solving kernels
//! watch only for that, and the cause is looked for afterwards. What is not finite reaches all later unknowns, so a block
//! that has a whole solution need only look at the last to know whether to fill it with NaN.

pub mod copy;
pub mod diagonal;
pub mod small;
pub mod trsm;
pub mod trsv;

use crate::{Failures, Matrices};
use simt::Real;

/// A batch of systems. `b` and `x` may be the same memory.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Systems<T> {
    /// L, of which the lower triangle is read.
    pub l: Matrices<T>,
    /// The right-hand sides, as rows.
    pub b: Matrices<T>,
    /// The solutions, as rows.
    pub x: Matrices<T>,
    /// Where failures are recorded, unless that is null.
    pub failures: Failures,
    /// Whether L's diagonal is taken as ones.
    pub unit_diagonal: bool,
    /// Whether `b` is the caller's, and not the result of an earlier step.
    pub b_is_input: bool,
}

impl<T: Real> Systems<T> {
    /// The reciprocal of a row's entry on the diagonal, which `read` gives. It is NaN if the entry is not finite. Past
    /// the end of L it is one.
    #[inline(always)]
    fn inverse_diagonal(&self, row: u32, read: impl FnOnce() -> T) -> T {
        let entry = if self.unit_diagonal || row >= self.l.first.rows { T::ONE } else { read() };
        T::ONE / if entry.is_finite() { entry } else { T::NAN }
    }

    /// Records what a thread has seen of the right-hand sides and of the solutions.
    #[inline(always)]
    fn report(&self, matrix: u32, b_is_finite: bool, x_is_finite: bool) {
        self.failures.observe(matrix, b_is_finite || !self.b_is_input, x_is_finite);
    }
}
