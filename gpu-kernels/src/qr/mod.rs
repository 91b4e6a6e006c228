//! Householder QR, and what uses its result.
//!
//! The result is LAPACK's: R on and above the diagonal, and below it the reflectors `I − τ·v·vᵀ`, each
//! without the leading 1 of its v. Q is their product, first to last.
//!
//! | kernel | for |
//! |---|---|
//! | [`tiny`] | large batches of matrices that one thread can do |
//! | [`small`], [`small_apply`] | matrices whose columns each fit in a thread's registers |
//! | [`strips`] | all others, 32 columns at a time on the tensor cores |
//! | [`upper`] | R alone |
//! | [`condition`] | telling whether a least-squares problem is singular |
//!
//! No branch depends on the data, so a matrix takes the same time whatever its rank. A NaN or an
//! infinity in the input always reaches the output, and is looked for there.

pub mod condition;
mod scaling;
pub mod small;
pub mod small_apply;
pub mod strips;
pub mod tiny;
pub mod upper;

use crate::{Failures, Matrices};
use simt::Global;

/// Matrices in the form of the result.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Factored<T> {
    /// R and the reflectors.
    pub raw: Matrices<T>,
    /// One row for each matrix, with a τ for each reflector.
    pub tau: Matrices<T>,
}

impl<T: Copy> Factored<T> {
    /// The number of reflectors.
    #[inline(always)]
    pub fn reflectors(&self) -> u32 {
        self.tau.first.columns
    }

    /// The batch without its first `count` matrices.
    pub fn skip(self, count: i64) -> Self {
        Self { raw: self.raw.skip(count), tau: self.tau.skip(count) }
    }
}

/// A batch that one launch factors. It is not empty.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Problem<T> {
    /// The input, which may be the same memory as the result.
    pub a: Matrices<T>,
    /// The result.
    pub factored: Factored<T>,
    /// A [`status`](crate::status) for each matrix.
    pub status: Global<i32>,
    /// The number of matrices.
    pub count: u32,
}

/// What is multiplied by Q.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Product {
    /// `X = Q·B`.
    Q,
    /// `X = Qᵀ·B`.
    QTransposed,
    /// The identity, so that X is the first columns of Q.
    Identity,
}

/// A batch of products with Q. `b` and `x` may be the same memory.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Application<T> {
    /// Q.
    pub factored: Factored<T>,
    /// B. Rows that it lacks count as zero.
    pub b: Matrices<T>,
    /// X, which has as many rows as Q.
    pub x: Matrices<T>,
    /// Where failures are recorded.
    pub failures: Failures,
    /// Which product.
    pub product: Product,
    /// The number of matrices.
    pub count: u32,
}
