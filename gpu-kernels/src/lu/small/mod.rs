//! Matrices up to order 32, for which one launch factors and then solves, inverts or takes the determinant (`gesv`).
//! The factors reach global memory only if they are wanted.
//!
//! With `P·A = L·U`, a solve is `x = U⁻¹·L⁻¹·P·b`. With Aᵀ it is `x = Pᵀ·L⁻ᵀ·U⁻ᵀ·b`: the same two substitutions with the
//! factors transposed, where the first divides and the permutation comes last.

mod storage;
pub mod tiny;
pub mod warp;

use super::Determinants;
use super::diagonal::Statuses;
use super::pivot::Divisor;
use super::substitution::{backward, by_one, forward};
use crate::Matrices;
use crate::status::{Inherited, Loss, NOT_FINITE, OK, OVERFLOW, SINGULAR};
use crate::tile::Bits;

/// What is done with a batch. Matrices that are not given, or not wanted, are empty.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Job<T> {
    /// The matrices, or their factors.
    pub a: Matrices<T>,
    /// Receives the factors.
    pub lu: Matrices<T>,
    /// A row for each matrix. They come with the factors, in or out.
    pub pivots: Matrices<i32>,
    /// The right-hand sides, as columns. Without them, X is the inverse.
    pub b: Matrices<T>,
    /// Receives the solutions. It may be `b`.
    pub x: Matrices<T>,
    /// Receives the determinants.
    pub determinants: Determinants<T>,
    /// The statuses of given factors.
    pub inherited: Inherited,
    /// Receives the statuses.
    pub statuses: Statuses,
    /// What a right-hand side that fails turns to NaN.
    pub loss: Loss,
    /// The number of matrices.
    pub count: u32,
    /// Whether `a` holds factors.
    pub is_factored: bool,
    /// Whether the solves are with Aᵀ.
    pub is_transposed: bool,
}

impl<T: Bits> Job<T> {
    /// Whether the factors are among the results.
    #[inline(always)]
    pub fn keeps_factors(&self) -> bool {
        self.lu.first.rows > 0
    }

    /// Whether X is an inverse.
    #[inline(always)]
    pub fn inverts(&self) -> bool {
        self.b.first.rows == 0
    }

    /// A matrix's status before its diagonal is looked at.
    #[inline(always)]
    fn first_status(&self, matrix: u32, input_is_finite: bool, factors_are_finite: bool) -> i32 {
        match self.inherited.get(matrix) {
            OK if !input_is_finite => NOT_FINITE,
            OK if !factors_are_finite => OVERFLOW,
            inherited => inherited,
        }
    }

    /// Turns a right-hand side into its solution, or into NaN, and returns its status. `run` reads the factors,
    /// transposed if the solve is, and `divisor` prepares entry i of their diagonal.
    #[inline(always)]
    fn solve<const N: usize, const R: usize>(
        &self,
        x: &mut [T; N],
        run: impl Fn(usize, usize) -> [T; R] + Copy,
        divisor: impl Fn(usize, T) -> Divisor<T>,
    ) -> i32 {
        let b_is_finite = is_finite(x);
        let (n, divide) = (self.a.first.rows, |entry, i, diagonal| divisor(i, diagonal).divide(entry));
        match self.is_transposed {
            true => forward(x, n, run, divide),
            false => forward(x, n, run, by_one),
        }
        match self.is_transposed {
            true => backward(x, n, run, by_one),
            false => backward(x, n, run, divide),
        }
        if is_finite(x) {
            return OK;
        }
        *x = [T::NAN; N];
        if b_is_finite { SINGULAR } else { NOT_FINITE }
    }
}

#[inline(always)]
fn is_finite<T: Bits, const N: usize>(values: &[T; N]) -> bool {
    let mut is_finite = true;
    for i in 0..N {
        is_finite &= values[i].is_finite();
    }
    is_finite
}
