//! The result of a solve or an inversion.

use crate::{Batch, Buffer, Context, Result, Scalar, Status, status};

/// Solutions, inverses or products with Q, on the device. They may still be being computed.
#[derive(Debug)]
#[must_use = "a matrix may have failed: call `check`"]
pub struct Solution<T> {
    pub(crate) x: Batch<T>,
    pub(crate) status: Buffer<i32>,
}

impl<T: Scalar> Solution<T> {
    pub(crate) fn unwritten(ctx: &Context, shape: [usize; 3]) -> Result<Self> {
        Ok(Self { x: Batch::unwritten(ctx, shape)?, status: Buffer::unwritten(ctx, shape[0])? })
    }

    /// The results. A failed one is NaN.
    pub fn x(&self) -> &Batch<T> {
        &self.x
    }

    /// The results, without their statuses.
    pub fn into_x(self) -> Batch<T> {
        self.x
    }

    /// Waits, and returns each result's status.
    pub fn statuses(&self) -> Result<Vec<Status>> {
        status::read(&self.status)
    }

    /// Waits, and returns [`Error::Failed`](crate::Error::Failed) for the first result that failed, if any did.
    pub fn check(&self) -> Result<()> {
        status::check::<T>(&self.status)
    }
}
