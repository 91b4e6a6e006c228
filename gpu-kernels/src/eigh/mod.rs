//! The symmetric eigendecomposition `A = V·Λ·Vᵀ`.
//!
//! | kernel | LAPACK | job |
//! |---|---|---|
//! | [`tiny`], [`jacobi`] | | all of it by Jacobi rotations, with one thread or one block per matrix |
//! | [`ql`] | `syev` | all of it by reduction and QL iterations, with one thread per matrix |
//! | [`triangle`] | `sytd2` | `A = Q·T·Qᵀ` with a tridiagonal T, with A's lower triangle on the chip. QR's kernels multiply by Q |
//! | [`resident`] | `sytd2` | the same with whole rows, which takes twice the room and has shorter steps |
//! | [`reduce`] | `sytrd` | the first steps of that, until what is left of A fits on the chip |
//! | [`band`] | `sytrd_2stage` | the same for the largest orders, by way of a band matrix |
//! | [`bisect`] | `stebz` | T's eigenvalues alone |
//! | [`stedc`] | `stedc` | its eigenvectors too, by divide and conquer |
//! | [`finish`] | | signs, scales and statuses |
//!
//! Each matrix is scaled so that its largest entry is about one. One that is not finite is noted and replaced with
//! zeros, so no iteration ever sees a NaN.

pub mod band;
pub mod bisect;
pub mod finish;
pub mod jacobi;
pub mod ql;
pub mod reduce;
pub mod resident;
mod rotation;
mod sorted;
mod square;
pub mod stedc;
pub mod team;
pub mod tiny;
pub mod triangle;
pub mod tridiagonal;

use crate::tile::Bits;
use crate::{Matrices, Matrix, status};
use core::hint::select_unpredictable;
use simt::Global;

/// A batch to decompose. `a` and `vectors` may be the same memory.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Problem<T> {
    /// The input, of which the lower triangle is read.
    pub a: Matrices<T>,
    /// A row of ascending eigenvalues for each matrix.
    pub values: Matrices<T>,
    /// The eigenvectors, as columns. It has no rows if they are not wanted.
    pub vectors: Matrices<T>,
    /// A [`status`] for each matrix.
    pub status: Global<i32>,
    /// The number of matrices.
    pub count: u32,
}

impl<T> Problem<T> {
    /// The order of the matrices.
    #[inline(always)]
    pub fn n(&self) -> u32 {
        self.a.first.rows
    }

    /// Whether eigenvectors are wanted.
    #[inline(always)]
    pub fn has_vectors(&self) -> bool {
        self.vectors.first.rows > 0
    }
}

/// Entry (i, j) of a matrix of which the lower triangle is read, and zero past its order.
#[inline(always)]
fn symmetric_entry<T: Bits>(a: Matrix<T>, i: u32, j: u32) -> T {
    if i.max(j) < a.rows { a.at(i.max(j), i.min(j)).load() } else { T::ZERO }
}

/// The power of two that brings a matrix's largest entry to about one.
#[derive(Clone, Copy)]
struct Scale<T> {
    forth: T,
    back: T,
    is_finite: bool,
}

impl<T: Bits> Scale<T> {
    /// An entry's magnitude, or infinity for a NaN, which a maximum would ignore.
    #[inline(always)]
    fn size(entry: T) -> T {
        select_unpredictable(entry.is_finite(), entry.magnitude(), T::from_f64(f64::INFINITY))
    }

    #[inline(always)]
    fn new(largest: T) -> Self {
        let exponent = largest.exponent().clamp(1 - T::MAX_EXPONENT, T::MAX_EXPONENT - 1);
        Self {
            forth: T::power_of_two(-exponent),
            back: T::power_of_two(exponent),
            is_finite: largest.is_finite(),
        }
    }

    #[inline(always)]
    fn apply(self, entry: T) -> T {
        select_unpredictable(self.is_finite, entry * self.forth, T::ZERO)
    }

    /// The status of a matrix whose scaled eigenvalues are at most this large.
    #[inline(always)]
    fn status(self, converged: bool, largest: T) -> i32 {
        match (self.is_finite, converged, (largest * self.back).is_finite()) {
            (false, ..) => status::NOT_FINITE,
            (_, false, _) => status::NOT_CONVERGED,
            (.., false) => status::OVERFLOW,
            _ => status::OK,
        }
    }
}

/// Finds the sign of an eigenvector: its entry of largest magnitude, or the first of those, is positive.
#[derive(Clone, Copy)]
struct Sign<T>(T);

impl<T: Bits> Sign<T> {
    const UNKNOWN: Self = Self(T::ZERO);

    #[inline(always)]
    fn see(self, entry: T) -> Self {
        Self(select_unpredictable(entry.magnitude() > self.0.magnitude(), entry, self.0))
    }

    #[inline(always)]
    fn factor(self) -> T {
        select_unpredictable(self.0 < T::ZERO, -T::ONE, T::ONE)
    }
}

/// Whether `value`, at `index`, comes before `other`, at `other_index`. Equal values keep their order.
#[inline(always)]
fn precedes<T: Bits>((value, index): (T, u32), (other, other_index): (T, u32)) -> bool {
    (value < other) | ((value == other) & (index < other_index))
}
