//! The work of a kernel that does the whole of any QR operation in one launch, statuses included.

use super::Product;
use crate::status::{Inherited, Loss};
use crate::{Factored, Matrices};
use simt::Global;

/// What a launch does.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Job {
    /// Factors A, and writes the raw form and τ.
    Factor,
    /// Factors A, writes R in the place of the raw form, and Q as X.
    Unpack,
    /// Reads the raw form, which is A, and τ. Writes the product as X.
    Multiply,
    /// Factors A, and writes the least-squares solution as X. Any rows below that get the rest of `Qᵀ·B`.
    /// With [`Product::Q`], which only [`fused`](super::fused) takes, X is the solution of least norm for Aᵀ.
    Solve,
}

/// The argument of such a kernel. What a job does not use is empty.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// A.
    pub a: Matrices<T>,
    /// The raw form and τ.
    pub factored: Factored<T>,
    /// B. Rows that it lacks count as zero.
    pub b: Matrices<T>,
    /// X, which may be the same memory as B.
    pub x: Matrices<T>,
    /// A's statuses.
    pub inherited: Inherited,
    /// Receives the statuses.
    pub status: Global<i32>,
    /// What is done.
    pub job: Job,
    /// What is multiplied by Q.
    pub product: Product,
    /// What a failure turns to NaN in X.
    pub loss: Loss,
    /// The number of matrices.
    pub count: u32,
    /// The threads that share a matrix.
    pub team_size: u32,
}
