//! The result of a factorization, and what can be done with it.

use crate::{
    Batch, Buffer, Cholesky, Input, Result, Scalar, Side, Solution, Status, Triangle, View, status,
    triangular,
};
use gpu_kernels::bracket::Loss;

/// The factors of a batch, on the device. They may still be being computed.
#[derive(Debug)]
#[must_use = "a matrix may have failed: call `check`"]
pub struct CholeskyFactor<T> {
    pub(super) l: Batch<T>,
    pub(super) status: Buffer<i32>,
    pub(super) triangle: Triangle,
    pub(super) loss: Loss,
    pub(super) jitter: Option<Vec<T>>,
}

impl<T: Scalar> CholeskyFactor<T> {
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
        status::read(&self.status)
    }

    /// Waits, and returns [`Error::Failed`](crate::Error::Failed) for the first matrix that failed, if any did.
    pub fn check(&self) -> Result<()> {
        status::check::<T>(&self.status)
    }

    /// If [jitter](Cholesky::jitter) was asked for, what it added to each matrix's diagonal: zero if
    /// nothing was needed, and the last amount that was tried if nothing helped.
    pub fn jitter(&self) -> Option<&[T]> {
        self.jitter.as_deref()
    }

    /// Enqueues the solution of `A·X = B`, for B of shape `[count, n, columns]`. A single factor serves
    /// any count. Where the factorization failed, the solution is NaN and has the same status.
    pub fn solve<'b>(&self, b: impl Into<View<'b, T>>) -> Result<Solution<T>> {
        let b = b.into();
        triangular::require_fit(self.l.shape(), b.shape(), Side::Left)?;
        self.cholesky().prepare_solve(b.shape())?.run(self.input(), b)
    }

    /// Enqueues `A⁻¹`, which is exactly symmetric.
    pub fn inverse(&self) -> Result<Solution<T>> {
        self.cholesky().prepare_inverse(self.l.shape())?.run(self.input())
    }

    /// Enqueues `ln det A` for each matrix. It is NaN where the factorization failed.
    pub fn logdet(&self) -> Result<Buffer<T>> {
        let ctx = self.status.context();
        let mut values = Buffer::unwritten(ctx, self.status.len())?;
        self.cholesky().prepare_logdet(self.l.shape())?.enqueue(ctx.stream(), &self.l, &mut values)?;
        Ok(values)
    }

    fn cholesky(&self) -> Cholesky<'_> {
        Cholesky { loss: self.loss, ..Cholesky::new(self.status.context()).triangle(self.triangle) }
    }

    fn input(&self) -> Input<'_, T> {
        self.l.view().with_statuses(&self.status)
    }
}
