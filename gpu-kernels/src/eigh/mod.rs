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
mod sorted;
mod square;
pub mod stedc;
pub mod tiny;
pub mod triangle;
pub mod tridiagonal;

use crate::tile::Bits;
use crate::{Matrices, Matrix};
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
    /// A [status](crate::status) for each matrix.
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

/// Whether an entry off the diagonal of a scaled matrix can stay. All of a column's together are then
/// worth a few eps.
#[inline(always)]
fn is_negligible<T: Bits>(entry: T) -> bool {
    entry.magnitude() <= T::EPSILON * T::from_f64(0.125)
}
