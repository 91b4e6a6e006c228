//! Householder QR (`geqrf`), and products with its Q (`ormqr`, `orgqr`).
//!
//! The result is LAPACK's: R on and above the diagonal, and below it the reflectors `I − τ·v·vᵀ`, each
//! without the leading 1 of its v. Q is their product, first to last.
//!
//! | kernel | for |
//! |---|---|
//! | [`tiny`] | large batches of matrices that one thread can do |
//! | [`small`], [`small_apply`] | matrices whose columns each fit in a thread's registers |
//! | [`fused`] | small batches of those, with the whole of any operation in one launch |
//! | [`narrow`] | matrices with up to 8 columns and 2048 rows |
//! | [`on_chip`] | matrices that fit in a block's registers |
//! | [`block_column`] | all others, 32 columns at a time on the tensor cores |
//! | [`larfb`] | products with the Q of a tall matrix |
//! | [`wide`] | products with Q in f32 on Hopper, 128 reflectors at a time |
//! | [`equilibrate`], [`explicit`] | the blocked driver, whose products are GEMMs |
//! | [`stack`] | the tree of factorizations for a tall matrix |
//! | [`upper`] | R alone |
//! | [`condition`] | telling whether a least-squares problem is singular |
//!
//! A NaN or an infinity in the input always reaches the output, and is looked for there.

#[cfg(any(feature = "qr-factor", feature = "qr-apply"))]
pub mod block_column;
#[cfg(feature = "qr-small")]
pub mod condition;
#[cfg(feature = "qr-drivers")]
pub mod equilibrate;
#[cfg(feature = "qr-drivers")]
pub mod explicit;
#[cfg(feature = "qr-small")]
pub mod fused;
#[cfg(feature = "qr-small")]
pub mod job;
#[cfg(feature = "qr-small")]
pub mod larfb;
#[cfg(feature = "qr-small")]
pub mod narrow;
#[cfg(feature = "qr-small")]
pub mod on_chip;
mod scaling;
#[cfg(feature = "qr-small")]
pub mod small;
#[cfg(feature = "qr-small")]
pub mod small_apply;
#[cfg(feature = "qr-drivers")]
pub mod stack;
#[cfg(feature = "qr-small")]
pub mod tiny;
#[cfg(feature = "qr-small")]
pub mod upper;
#[cfg(feature = "qr-drivers")]
pub mod wide;

use crate::{Factored, Failures, Matrices};
use simt::Global;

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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Product {
    /// `X = Q·B`.
    Q,
    /// The same for a B that is upper triangular.
    QOfTriangle,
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
