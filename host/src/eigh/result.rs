//! The result of an eigendecomposition.

use crate::{Batch, Buffer, Result, Scalar, Status, status};

/// The eigenvalues and eigenvectors of a batch, on the device. They may still be being computed.
#[derive(Debug)]
#[must_use = "a matrix may have failed: call `check`"]
pub struct Eigen<T> {
    pub(super) values: Buffer<T>,
    pub(super) vectors: Option<Batch<T>>,
    pub(super) status: Buffer<i32>,
}

impl<T: Scalar> Eigen<T> {
    /// Each matrix's n eigenvalues in ascending order, one matrix after the other. A failed matrix's are NaN.
    pub fn values(&self) -> &Buffer<T> {
        &self.values
    }

    /// The eigenvectors as columns, in the order of their values, unless [none were asked for](crate::Eigh::vectors).
    pub fn vectors(&self) -> Option<&Batch<T>> {
        self.vectors.as_ref()
    }

    /// The values and the vectors, without their statuses.
    pub fn into_parts(self) -> (Buffer<T>, Option<Batch<T>>) {
        (self.values, self.vectors)
    }

    /// Waits, and returns each matrix's status.
    pub fn statuses(&self) -> Result<Vec<Status>> {
        status::read(&self.status)
    }

    /// Waits, and returns [`Error::Failed`](crate::Error::Failed) for the first matrix that failed, if any did.
    pub fn check(&self) -> Result<()> {
        status::check::<T>(&self.status)
    }
}
