//! The result of a factorization, and what can be done with it.

use super::least_squares::Source;
use super::{LeastSquaresPlan, Qr, QrTier, factored};
use crate::error::require;
use crate::{Batch, Buffer, Input, Result, Scalar, Solution, Span, Status, View, status};
use gpu_kernels::bracket::Loss;

/// The factors of a batch of m × n matrices, on the device. They may still be being computed.
///
/// Each method enqueues its work and returns. Where the factorization failed, every result is NaN.
#[derive(Debug)]
#[must_use = "a matrix may have failed: call `check`"]
pub struct QrFactor<T> {
    pub(super) raw: Batch<T>,
    pub(super) tau: Buffer<T>,
    pub(super) status: Buffer<i32>,
    pub(super) loss: Loss,
    pub(super) forced: (Option<QrTier>, usize),
}

impl<T: Scalar> QrFactor<T> {
    /// The result in the form of LAPACK's `geqrf`: R on and above the diagonal, and below it in column j
    /// the vector v of the reflector `Hⱼ = I − τⱼ·v·vᵀ`, without its leading 1. Q is `H₁·H₂·…`.
    pub fn raw(&self) -> &Batch<T> {
        &self.raw
    }

    /// The min(m, n) values of τ of each matrix, one matrix after the other.
    pub fn tau(&self) -> &Buffer<T> {
        &self.tau
    }

    /// The raw form and τ, without their statuses.
    pub fn into_raw(self) -> (Batch<T>, Buffer<T>) {
        (self.raw, self.tau)
    }

    /// Waits, and returns each matrix's status.
    pub fn statuses(&self) -> Result<Vec<Status>> {
        status::read(&self.status)
    }

    /// Waits, and returns [`Error::Failed`](crate::Error::Failed) for the first matrix that failed, if any did.
    pub fn check(&self) -> Result<()> {
        status::check::<T>(&self.status)
    }

    /// R, with min(m, n) rows.
    pub fn r(&self) -> Result<Batch<T>> {
        self.rows_of_r(self.raw.shape()[1].min(self.raw.shape()[2]))
    }

    /// R with m rows, which goes with the complete Q.
    pub fn complete_r(&self) -> Result<Batch<T>> {
        self.rows_of_r(self.raw.shape()[1])
    }

    /// The first min(m, n) columns of Q.
    pub fn q(&self) -> Result<Batch<T>> {
        self.columns_of_q(self.raw.shape()[1].min(self.raw.shape()[2]))
    }

    /// All m columns of Q.
    pub fn complete_q(&self) -> Result<Batch<T>> {
        self.columns_of_q(self.raw.shape()[1])
    }

    /// `Q·B` with the complete Q, which is not formed. B has m rows, and a single factor serves any count of it.
    pub fn apply_q<'b>(&self, b: impl Into<View<'b, T>>) -> Result<Solution<T>> {
        self.apply(b.into(), false)
    }

    /// `Qᵀ·B`, in the same way.
    pub fn apply_q_transposed<'b>(&self, b: impl Into<View<'b, T>>) -> Result<Solution<T>> {
        self.apply(b.into(), true)
    }

    /// [`Qr::solve`] with these factors, for m ≥ n.
    pub fn solve<'b>(&self, b: impl Into<View<'b, T>>) -> Result<Solution<T>> {
        let (b, shape @ [_, m, n]) = (b.into(), self.raw.shape());
        require!(
            m >= n,
            "a solve with matrices of {m} × {n} needs the factors of their transposes; use `Qr::solve`, which makes them"
        );
        let source =
            Source::Factors(factored(self.raw.view(), &Span::from(&self.tau).0)?, self.status.global());
        LeastSquaresPlan::new(self.qr(), shape, b.shape(), false)?.run(source, b)
    }

    fn qr(&self) -> Qr<'_> {
        Qr {
            loss: self.loss,
            tier: self.forced.0,
            chunk_limit: self.forced.1,
            ..Qr::new(self.status.context())
        }
    }

    fn factor(&self) -> (Input<'_, T>, &Buffer<T>) {
        (self.raw.view().with_statuses(&self.status), &self.tau)
    }

    fn rows_of_r(&self, rows: usize) -> Result<Batch<T>> {
        let (ctx, shape @ [count, _, n]) = (self.status.context(), self.raw.shape());
        let mut r = Batch::unwritten(ctx, [count, rows, n])?;
        self.qr().prepare_r(shape, rows)?.enqueue(ctx.stream(), &self.raw, &mut r)?;
        Ok(r)
    }

    fn columns_of_q(&self, columns: usize) -> Result<Batch<T>> {
        let (ctx, shape @ [count, m, _]) = (self.status.context(), self.raw.shape());
        let plan = self.qr().prepare_q(shape, columns)?;
        let (mut q, mut workspace) =
            (Solution::unwritten(ctx, [count, m, columns])?, Buffer::unwritten(ctx, plan.workspace_bytes())?);
        plan.enqueue(ctx.stream(), self.factor(), &mut q.x, &mut workspace, &mut q.status)?;
        Ok(q.x)
    }

    fn apply(&self, b: View<'_, T>, transpose: bool) -> Result<Solution<T>> {
        let (ctx, plan) =
            (self.status.context(), self.qr().prepare_apply(self.raw.shape(), b.shape(), transpose)?);
        let (mut product, mut workspace) =
            (Solution::unwritten(ctx, b.shape())?, Buffer::unwritten(ctx, plan.workspace_bytes())?);
        plan.enqueue(ctx.stream(), self.factor(), b, &mut product.x, &mut workspace, &mut product.status)?;
        Ok(product)
    }
}
