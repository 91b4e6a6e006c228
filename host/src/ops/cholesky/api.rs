//! The builder of the Cholesky factorization, and its result.

use super::check::cholesky_error;
use super::launch::{Potrf, Settings};
use super::logdet::Summarize;
use super::posv::Posv;
use super::select::{CholeskyTier, Shape};
use super::{CholeskyPlan, Jitter, LogdetPlan};
use crate::ops::triangular::{InversePlan, Operator, Solution, Solve, SolvePlan, require_fit};
use crate::plan::random::random_spd;
use crate::plan::{Argument, Bound, Plan, Precision, Select, Side, Triangle, Tuning, loss};
use crate::runtime::{Batch, Buffer, Context, Input, Result, Scalar, Status, View, require, require_square};
use gpu_kernels::Typed;
use gpu_kernels::status::{self, Loss};
use gpu_kernels::tile::TILE;
use gpu_kernels::triangular::diagonal::Summary;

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
    tier: Option<CholeskyTier>,
    not_finite: i32,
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
            not_finite: status::NOT_FINITE,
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
        Self { loss: loss(independent), ..self }
    }

    /// Enqueues the factorization on the context's stream, and returns without waiting. The input, a
    /// [`&Batch`](Batch) or a [`View`](crate::View), which may be [shifted](crate::View::shifted), is left as it is.
    pub fn run<'b, T: Scalar>(self, a: impl Into<Input<'b, T>>) -> Result<CholeskyFactor<T>> {
        let a = a.into();
        let settings = Self { jitter: None, ..self }.settings::<T>(a.view.shape())?;
        let plan = Plan::new(self.ctx, Potrf::<T::Device>::load(self.ctx, settings)?);
        let input = Argument::to_factor(&a, settings.shape.count)?;
        let retry = self.jitter.map(|jitter| jitter.retry(settings, a.view, input.shift())).transpose()?;
        let ([l], mut status) = plan.run(&[input])?;
        let l = l.into_batch();
        let jitter = retry.map(|retry| retry.run(l.view(), (&mut status).into())).transpose()?;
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
        require_fit(a.view.shape(), b.shape(), Side::Left)?;
        if n > TILE as usize || count != b.shape()[0] || self.jitter.is_some() {
            return self.run(a)?.solve(b);
        }
        Solution::of(
            &self.prepare_factor_and_solve::<T>(b.shape())?.0,
            &[Argument::to_factor(&a, count)?, b.into()],
        )
    }

    /// A plan that factors matrices of order n ≤ 32 and solves with them in one launch, for right-hand
    /// sides of `shape`, which is `[count, n, columns]`. It stores no factor and needs no workspace.
    pub fn prepare_factor_and_solve<T: Scalar>(self, shape: [usize; 3]) -> Result<SolvePlan<T>> {
        self.shape::<T>([shape[0], shape[1], shape[1]])?;
        Ok(SolvePlan(Plan::new(self.ctx, Posv::load(self.ctx, self.triangle, self.loss, shape)?)))
    }

    /// A plan that solves `A·X = B` with A's factor, for right-hand sides of `shape`, which is `[count, n, columns]`.
    pub fn prepare_solve<T: Scalar>(self, shape: [usize; 3]) -> Result<SolvePlan<T>> {
        let solve = Solve::load(self.ctx, Operator::Cholesky(self.triangle), self.loss, shape)?;
        Ok(SolvePlan(Plan::new(self.ctx, solve)))
    }

    /// A plan that turns factors of `shape` into `A⁻¹`, both triangles of it.
    pub fn prepare_inverse<T: Scalar>(self, shape: [usize; 3]) -> Result<InversePlan<T>> {
        Ok(InversePlan(Plan::new(
            self.ctx,
            Solve::inverse(self.ctx, Operator::Cholesky(self.triangle), shape)?,
        )))
    }

    /// A plan that computes `ln det A` from factors of `shape`.
    pub fn prepare_logdet<T: Scalar>(self, shape: [usize; 3]) -> Result<LogdetPlan<T>> {
        Ok(LogdetPlan(Plan::new(self.ctx, Summarize::load(self.ctx, shape, Summary::LogDeterminant)?)))
    }

    /// Loads all that matrices of `shape`, which is `[count, n, n]`, need.
    pub fn prepare<T: Scalar>(self, shape: [usize; 3]) -> Result<CholeskyPlan<T>> {
        Ok(CholeskyPlan(Plan::new(self.ctx, Potrf::load(self.ctx, self.settings::<T>(shape)?)?)))
    }

    /// Times the plans for `shape` on random matrices, and has the context and its clones use the best
    /// one for that shape, type and precision from now on. Results may then differ in their last bits.
    ///
    /// This waits for the device, takes from a fraction of a second to a minute, and needs room for the
    /// batch twice and for two matrices in f64. Nothing else ever tunes.
    pub fn tune<T: Scalar>(self, shape: [usize; 3]) -> Result<Tuning> {
        let (key, [count, n, _]) = (self.shape::<T>(shape)?, shape);
        let a = random_spd::<T>(self.ctx, count, n)?;
        let run = |tier| Self { tier: Some(tier), ..self }.run(&a);
        let errors = |_, factor: CholeskyFactor<T>| {
            let l = factor.l.view();
            Ok(cholesky_error(a.view(), if self.triangle == Triangle::Upper { l.transposed() } else { l })?
                .into())
        };
        key.tune::<T::Device, _>(self.ctx, run, errors, Bound::on_benchmark(self.precision, n))
    }

    fn shape<T: Scalar>(self, shape @ [count, n, _]: [usize; 3]) -> Result<Shape> {
        require_square(shape, "Cholesky")?;
        require!(self.jitter.is_none(), "jitter waits for the device, so only `run` and `solve` take it");
        self.precision.require_for(T::Device::DTYPE)?;
        Ok(Shape { count, n: n as u32, precision: self.precision })
    }

    fn settings<T: Scalar>(self, shape: [usize; 3]) -> Result<Settings> {
        let (shape, Self { triangle, not_finite, chunk_limit, .. }) = (self.shape::<T>(shape)?, self);
        let tier = shape.select::<T::Device>(self.ctx, self.tier)?;
        Ok(Settings { shape, tier, triangle, not_finite, chunk_limit })
    }
}

#[cfg(feature = "unstable")]
#[doc(hidden)]
impl Cholesky<'_> {
    /// Uses this tier, whatever is best.
    pub fn force_tier(self, tier: CholeskyTier) -> Self {
        Self { tier: Some(tier), ..self }
    }

    /// Does at most this many matrices at a time.
    pub fn limit_chunk(self, chunk_limit: usize) -> Self {
        Self { chunk_limit, ..self }
    }

    /// Gives a matrix that is not finite the status of one that fails at its first pivot, as LAPACK's `info` has
    /// no other way to say so.
    pub(crate) fn positive_statuses(self, positive: bool) -> Self {
        Self { not_finite: if positive { 1 } else { status::NOT_FINITE }, ..self }
    }

    /// Retries the failures in the `l` and `status` that a plan has finished making of `a`, and waits. Returns what
    /// each matrix got.
    pub(crate) fn retry<T: Scalar>(
        self,
        jitter: Jitter,
        [a, l]: [View<'_, T>; 2],
        status: crate::runtime::SpanMut<'_, i32>,
    ) -> Result<Vec<T>> {
        jitter.retry(self.settings::<T>(a.shape())?, a, gpu_kernels::Shift::NONE)?.run(l, status)
    }
}

/// The factors of a batch, on the device. They may still be being computed.
#[derive(Debug)]
#[must_use = "a matrix may have failed: call `check`"]
pub struct CholeskyFactor<T> {
    l: Batch<T>,
    status: Buffer<i32>,
    triangle: Triangle,
    loss: Loss,
    jitter: Option<Vec<T>>,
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
        self.status.statuses()
    }

    /// Waits, and returns [`Error::Failed`](crate::Error::Failed) for the first matrix that failed, if any did.
    pub fn check(&self) -> Result<()> {
        self.status.check(T::Device::DTYPE)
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
        require_fit(self.l.shape(), b.shape(), Side::Left)?;
        Solution::of(&self.cholesky().prepare_solve::<T>(b.shape())?.0, &[self.input()?, b.into()])
    }

    /// Enqueues `A⁻¹`, which is exactly symmetric.
    pub fn inverse(&self) -> Result<Solution<T>> {
        Solution::of(&self.cholesky().prepare_inverse::<T>(self.l.shape())?.0, &[self.input()?])
    }

    /// Enqueues `ln det A` for each matrix. It is NaN where the factorization failed.
    pub fn logdet(&self) -> Result<Buffer<T>> {
        let ([values], _) =
            self.cholesky().prepare_logdet::<T>(self.l.shape())?.0.run(&[self.l.view().into()])?;
        Ok(values.into_buffer())
    }

    fn cholesky(&self) -> Cholesky<'_> {
        Cholesky { loss: self.loss, ..Cholesky::new(self.status.context()).triangle(self.triangle) }
    }

    fn input(&self) -> Result<Argument<'_>> {
        Argument::factors(self.l.view().with_statuses(&self.status))
    }
}
