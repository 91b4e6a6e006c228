//! The result of a factorization.

use crate::{Batch, Buffer, Error, Result, Scalar, Status};

/// The factors of a batch, on the device. They may still be being computed.
#[derive(Debug)]
#[must_use = "a matrix may have failed: call `check`"]
pub struct CholeskyFactor<T> {
    l: Batch<T>,
    status: Buffer<i32>,
}

impl<T: Scalar> CholeskyFactor<T> {
    pub(super) fn new(l: Batch<T>, status: Buffer<i32>) -> Self {
        Self { l, status }
    }

    /// The factors: L, or `U = Lᵀ` if the upper triangle was asked for. A failed matrix's is NaN.
    pub fn l(&self) -> &Batch<T> {
        &self.l
    }

    /// The factors, without their statuses.
    pub fn into_l(self) -> Batch<T> {
        self.l
    }

    /// Waits, and returns each matrix's status.
    pub fn statuses(&self) -> Result<Vec<Status>> {
        let read =
            |code| Status::from_code(code).ok_or_else(|| Error::Device(format!("{code} is no status code")));
        self.status.to_vec()?.into_iter().map(read).collect()
    }

    /// Waits, and returns [`Error::Failed`] for the first matrix that failed, if any did.
    pub fn check(&self) -> Result<()> {
        let statuses = self.statuses()?;
        match statuses.iter().position(|&status| status != Status::Ok) {
            None => Ok(()),
            Some(index) => Err(Error::Failed {
                index,
                count: statuses.len(),
                status: statuses[index],
                in_f64: size_of::<T>() == 8,
            }),
        }
    }
}
