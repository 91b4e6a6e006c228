//! The singular value decomposition `A = U·Σ·Vᵀ`, of matrices that are not wide: the host transposes those.
//!
//! A small matrix takes one kernel, [`jacobi`]. For a large one the host finds V as the eigenvectors of a symmetric
//! matrix, and then U and Σ from the QR factorization of `A·V`. The other families do most of that, and these the rest:
//!
//! | kernel | LAPACK | job |
//! |---|---|---|
//! | [`norm`] | `lange` | the size of each matrix |
//! | [`scale`] | `lascl` | scaled copies, with any change of type |
//! | [`angles`] | | a correction to V |
//! | [`finish`] | | order, signs and statuses |
//! | [`weigh`] | | products with Σ or its pseudo-inverse, and the rank |

pub mod angles;
pub mod finish;
pub mod jacobi;
pub mod norm;
pub mod scale;
pub mod weigh;

use crate::Matrices;
use crate::status::Inherited;
use simt::Global;

/// A batch to decompose, of m × n with m ≥ n.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Problem<T> {
    /// The input.
    pub a: Matrices<T>,
    /// The left singular vectors, as columns. It has no rows if they are not wanted.
    pub u: Matrices<T>,
    /// A row of descending singular values for each matrix.
    pub values: Matrices<T>,
    /// The right singular vectors, as columns, if the left ones are wanted.
    pub v: Matrices<T>,
    /// The statuses of the input.
    pub inherited: Inherited,
    /// A [`status`](crate::status) for each matrix.
    pub status: Global<i32>,
    /// The number of matrices.
    pub count: u32,
}

impl<T> Problem<T> {
    /// Whether the vectors are wanted.
    #[inline(always)]
    pub fn has_vectors(&self) -> bool {
        self.v.first.rows > 0
    }
}
