//! The Cholesky factorization: choose a [`Tier`], prepare a plan, drive its launches, return the factor.

mod blocked;
mod drive;
mod jitter;
mod logdet;
mod persistent;
mod plan;
mod result;
mod tune;

pub use drive::CholeskyPlan;
pub use jitter::Jitter;
pub use logdet::LogdetPlan;
#[cfg(feature = "unstable")]
pub use plan::Blocking;
pub use plan::Tier;
pub use result::CholeskyFactor;

use crate::device::lock;
use crate::error::require;
use crate::triangular::{self, Operator};
use crate::view::require_square;
use crate::{
    Batch, Buffer, Context, Input, InversePlan, Precision, Result, Scalar, Side, Solution, SolvePlan,
    Triangle, View, bracket,
};
use gpu_kernels::bracket::Loss;
use gpu_kernels::tile::BLOCK;
use plan::Shape;
use std::collections::HashMap;
use std::sync::Mutex;

/// The tiers that the tuner has found best on a context's device.
pub(crate) type Tuned = Mutex<HashMap<Shape, Tier>>;

/// The Cholesky factorization `A = L·Lᵀ` of symmetric positive definite matrices.
///
/// Only one triangle of A is read. L has a positive diagonal, and zeros in its other triangle. A
/// matrix that fails gets a [`Status`](crate::Status) and a factor of NaN, and harms no other.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Cholesky<'a> {
    ctx: &'a Context,
    triangle: Triangle,
    precision: Precision,
    jitter: Option<Jitter>,
    loss: Loss,
    tier: Option<Tier>,
    chunk_limit: usize,
}

impl<'a> Cholesky<'a> {
    /// The factorization of the lower triangle, in [`Precision::Accurate`].
    pub fn new(ctx: &'a Context) -> Self {
        Self {
            ctx,
            triangle: Triangle::Lower,
            precision: Precision::Accurate,
            jitter: None,
            loss: Loss::Matrix,
            tier: None,
            chunk_limit: usize::MAX,
        }
    }

    /// Chooses the triangle that is read and that holds the factor. The upper one is `U = Lᵀ`.
    pub fn triangle(self, triangle: Triangle) -> Self {
        Self { triangle, ..self }
    }

    /// Chooses the arithmetic of the large products. For f64 it must be [`Precision::Accurate`].
    pub fn precision(self, precision: Precision) -> Self {
        Self { precision, ..self }
    }

    /// Has [`run`](Self::run) retry the matrices that are not positive definite with a growing shift.
    /// It then waits for the device. Plans, which never wait and may work in place, refuse this option.
    pub fn jitter(self, jitter: Jitter) -> Self {
        Self { jitter: Some(jitter), ..self }
    }

    /// In a solve, has a column of B that is not finite, or whose solution overflows, turn only its own column of X
    /// to NaN. By default all of X is. The matrix's status is the same either way.
    pub fn independent_columns(self, independent: bool) -> Self {
        Self { loss: bracket::loss(independent), ..self }
    }

    /// Enqueues the factorization on the context's stream, and returns without waiting. The input, a
    /// [`&Batch`](Batch) or a [`View`](crate::View), which may be [shifted](crate::View::shifted), is left as it is.
    pub fn run<'b, T: Scalar>(self, a: impl Into<Input<'b, T>>) -> Result<CholeskyFactor<T>> {
        let (a, plain) = (a.into(), Self { jitter: None, ..self });
        let shape = a.view.shape();
        let plan = plain.prepare(shape)?;
        let (mut l, mut status) =
            (Batch::unwritten(self.ctx, shape)?, Buffer::unwritten(self.ctx, shape[0])?);
        let mut workspace = Buffer::unwritten(self.ctx, plan.workspace_bytes())?;
        let retry = self
            .jitter
            .map(|jitter| jitter.retry(Self { tier: Some(plan.tier), ..plain }, &a))
            .transpose()?;
        plan.enqueue(self.ctx.stream(), a, &mut l, &mut workspace, &mut status)?;
        let jitter = retry.map(|retry| retry.run((&mut l).into(), (&mut status).into())).transpose()?;
        Ok(CholeskyFactor { l, status, triangle: self.triangle, loss: self.loss, jitter })
    }

    /// Enqueues the solution of `A·X = B` without keeping the factor. For n ≤ 32, as many matrices as
    /// right-hand sides and no jitter, that is one launch.
    pub fn solve<'b, T: Scalar>(
        self,
        a: impl Into<Input<'b, T>>,
        b: impl Into<View<'b, T>>,
    ) -> Result<Solution<T>> {
        let (a, b) = (a.into(), b.into());
        let [count, n, _] = a.view.shape();
        triangular::require_fit(a.view.shape(), b.shape(), Side::Left)?;
        if n > BLOCK as usize || count != b.shape()[0] || self.jitter.is_some() {
            return self.run(a)?.solve(b);
        }
        self.prepare_factor_and_solve(b.shape())?.run(a, b)
    }

    /// A plan that factors matrices of order n ≤ 32 and solves with them in one launch, for right-hand
    /// sides of `shape`, which is `[count, n, columns]`. It stores no factor and needs no workspace.
    pub fn prepare_factor_and_solve<T: Scalar>(self, shape: [usize; 3]) -> Result<SolvePlan<T>> {
        self.shape::<T>([shape[0], shape[1], shape[1]])?;
        SolvePlan::fused(self.ctx, self.triangle, self.loss, shape)
    }

    /// A plan that solves `A·X = B` with A's factor, for right-hand sides of `shape`, which is `[count, n, columns]`.
    pub fn prepare_solve<T: Scalar>(self, shape: [usize; 3]) -> Result<SolvePlan<T>> {
        SolvePlan::new(self.ctx, Operator::Cholesky(self.triangle), self.loss, shape)
    }

    /// A plan that turns factors of `shape` into `A⁻¹`, both triangles of it.
    pub fn prepare_inverse<T: Scalar>(self, shape: [usize; 3]) -> Result<InversePlan<T>> {
        InversePlan::new(self.ctx, Operator::Cholesky(self.triangle), shape)
    }

    /// A plan that computes `ln det A` from factors of `shape`.
    pub fn prepare_logdet<T: Scalar>(self, shape: [usize; 3]) -> Result<LogdetPlan<T>> {
        LogdetPlan::new(self.ctx, shape)
    }

    /// Loads all that matrices of `shape`, which is `[count, n, n]`, need.
    pub fn prepare<T: Scalar>(self, shape: [usize; 3]) -> Result<CholeskyPlan<T>> {
        let shape = self.shape::<T>(shape)?;
        let tuned = || lock(&self.ctx.tuned.cholesky).get(&shape).copied();
        let tier = self.tier.or_else(tuned).unwrap_or_else(|| shape.choose(self.ctx.properties()));
        CholeskyPlan::new(self.ctx, shape, self.triangle, tier, self.chunk_limit)
    }

    fn shape<T: Scalar>(self, [count, rows, columns]: [usize; 3]) -> Result<Shape> {
        let (is_f64, precision) = (size_of::<T>() == 8, self.precision);
        require_square([count, rows, columns], "Cholesky")?;
        require!(self.jitter.is_none(), "jitter waits for the device, so only `run` and `solve` take it");
        precision.require_for::<T>()?;
        Ok(Shape { count, n: rows as u32, is_f64, precision })
    }
}

#[cfg(feature = "unstable")]
#[doc(hidden)]
impl Cholesky<'_> {
    /// Uses this tier, whatever is best.
    pub fn force_tier(self, tier: Tier) -> Self {
        Self { tier: Some(tier), ..self }
    }

    /// Does at most this many matrices at a time.
    pub fn limit_chunk(self, chunk_limit: usize) -> Self {
        Self { chunk_limit, ..self }
    }

    /// Retries the failures in the `l` and `status` that a plan has finished making of `a`, writes what
    /// each matrix got to `added`, and waits.
    pub fn retry<T: Scalar>(
        self,
        jitter: Jitter,
        a: View<'_, T>,
        l: crate::ViewMut<'_, T>,
        (mut added, status): (crate::SpanMut<'_, T>, crate::SpanMut<'_, i32>),
    ) -> Result<()> {
        let tier = Some(self.prepare::<T>(a.shape())?.tier);
        l.0.require(self.ctx, a.shape(), "output")?;
        require!(status.len == a.shape()[0], "there must be one status for each matrix");
        added.write(&jitter.retry(Self { tier, ..self }, &a.into())?.run(l, status)?)
    }
}
