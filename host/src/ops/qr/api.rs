//! The builder of the QR factorization and of least squares, and the factorization's result.

use super::check::qr_error;
use super::gels::{Extras, Gels, Source};
use super::launch::Geqrf;
use super::tier::QrTier;
use super::upper::Upper;
use super::{ApplyPlan, LeastSquaresPlan, Ormqr, QPlan, QrPlan, RPlan, Settings};
use crate::ops::triangular::Solution;
use crate::plan::random::random_normal;
use crate::plan::{Argument, Bound, Operation, Plan, Precision, Select, Tuning, loss};
use crate::runtime::{Batch, Buffer, Context, Result, Scalar, Span, Status, View, require};
use gpu_kernels::Typed;
use gpu_kernels::status::Loss;
use gpu_kernels::tile::Element;
#[cfg(feature = "unstable")]
use {super::select_product::ProductShape, crate::plan::Array, gpu_kernels::qr::Product};

/// The Householder factorization `A = Q·R` of any matrices, and least squares.
///
/// Signs are LAPACK's: a diagonal entry of R has the opposite sign of the entry that it replaces, unless all
/// below that is zero already. A matrix that is not finite gets a [`Status`](crate::Status) and a
/// result of NaN, and harms no other. One that lacks full rank factors like any other.
///
/// ```
/// use host::{Batch, Context, Qr};
///
/// let ctx = &Context::auto()?;
/// let a = &Batch::from_slice(ctx, [1, 2, 1], &[3.0, 4.0])?;
/// let qr = Qr::new(ctx).run(a)?;
/// qr.check()?;
/// assert_eq!(qr.r()?.to_vec()?, [-5.0]);
/// assert_eq!(qr.q()?.shape(), [1, 2, 1]);
/// # Ok::<(), host::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Qr<'a> {
    pub(crate) settings: Settings<'a>,
    /// Whether least squares refuses a matrix that is too ill-conditioned.
    estimates_condition: bool,
    chunk_limit: usize,
}

impl<'a> Qr<'a> {
    /// The factorization in [`Precision::Accurate`].
    pub fn new(ctx: &'a Context) -> Self {
        Self { settings: Settings::new(ctx), estimates_condition: true, chunk_limit: usize::MAX }
    }

    /// Chooses the arithmetic of the factorization's large products. For f64 it must be [`Precision::Accurate`].
    pub fn precision(self, precision: Precision) -> Self {
        Self { settings: Settings { precision, ..self.settings }, ..self }
    }

    /// In a solve or a product with Q, has a column of B that is not finite, or whose result overflows, turn only
    /// its own column of the result to NaN. By default all of it is. The matrix's status is the same either way.
    pub fn independent_columns(self, independent: bool) -> Self {
        Self { settings: Settings { loss: loss(independent), ..self.settings }, ..self }
    }

    /// Enqueues the factorization of a [`&Batch`](Batch) or a [`View`] on the context's stream, and returns
    /// without waiting. The input is left as it is.
    pub fn run<'b, T: Scalar>(self, a: impl Into<View<'b, T>>) -> Result<QrFactor<T>> {
        let (a, Settings { loss, tier, .. }) = (a.into(), self.settings);
        let ([raw, tau], status) = self.prepare::<T>(a.shape())?.0.run(&[a.into()])?;
        Ok(QrFactor {
            raw: raw.into_batch(),
            tau: tau.into_buffer(),
            status,
            loss,
            forced: (tier, self.chunk_limit),
        })
    }

    /// Enqueues the X that makes `‖A·X − B‖` least, column by column; for a wide A, the one of least norm.
    /// B has A's rows, and a single A serves any count of it.
    ///
    /// A matrix is [singular](crate::Status::Singular) if, with its columns scaled to unit norm (a wide one's
    /// rows), its estimated condition number is past 0.1/eps.
    pub fn solve<'b, T: Scalar>(
        self,
        a: impl Into<View<'b, T>>,
        b: impl Into<View<'b, T>>,
    ) -> Result<Solution<T>> {
        let (a, b) = (a.into(), b.into());
        Solution::of(&self.prepare_solve::<T>(a.shape(), b.shape())?.0, &[a.into(), b.into()])
    }

    /// Loads all that matrices of `shape`, which is `[count, m, n]`, need.
    pub fn prepare<T: Scalar>(self, shape: [usize; 3]) -> Result<QrPlan<T>> {
        Ok(QrPlan(self.plan(Box::new(Geqrf::load(self.settings, shape)?))))
    }

    /// A plan that copies the first `rows` rows of R out of factors of `shape`.
    pub fn prepare_r<T: Scalar>(self, shape: [usize; 3], rows: usize) -> Result<RPlan<T>> {
        Ok(RPlan(self.plan(Box::new(Upper::load(self.settings, shape, rows)?))))
    }

    /// A plan that forms the first `columns` columns of Q from factors of `shape`.
    pub fn prepare_q<T: Scalar>(self, shape: [usize; 3], columns: usize) -> Result<QPlan<T>> {
        Ok(QPlan(self.plan(Box::new(Ormqr::orgqr(self.settings, (shape, usize::MAX), columns)?))))
    }

    /// A plan that multiplies matrices of shape `b` by the Q of factors of `shape`, or by its transpose.
    pub fn prepare_apply<T: Scalar>(
        self,
        shape: [usize; 3],
        b: [usize; 3],
        transpose: bool,
    ) -> Result<ApplyPlan<T>> {
        Ok(ApplyPlan(self.plan(Box::new(Ormqr::left(self.settings, shape, b, transpose)?))))
    }

    /// A plan for [`solve`](Self::solve) with matrices of shape `a` and right-hand sides of shape `b`.
    pub fn prepare_solve<T: Scalar>(self, a: [usize; 3], b: [usize; 3]) -> Result<LeastSquaresPlan<T>> {
        Ok(LeastSquaresPlan(self.prepare_gels([a, b], false)?))
    }

    pub(crate) fn prepare_gels<T: Element>(
        self,
        shapes: [[usize; 3]; 2],
        keeps_rest: bool,
    ) -> Result<Plan<T>> {
        let extras = Extras { estimates: self.estimates_condition, keeps_rest };
        Ok(self.plan(Gels::load(self.settings, shapes, Source::Matrices, extras)?))
    }

    /// Times the plans for `shape` on random matrices, and has the context use the best, as
    /// [`Cholesky::tune`](crate::Cholesky::tune) does.
    pub fn tune<T: Scalar>(self, shape: [usize; 3]) -> Result<Tuning> {
        let (Settings { ctx, precision, .. }, key) =
            (self.settings, self.settings.shape::<T::Device>(shape)?);
        let (a, order) = (random_normal::<T>(ctx, shape)?, key.reflectors() as usize);
        let run = |tier| self.with_tier(Some(tier)).run(&a);
        let errors = |_, qr: QrFactor<T>| Ok(qr_error(a.view(), qr.raw.view(), &qr.tau, None)?.into());
        let residual = Bound::on_benchmark(precision, order).residual;
        key.tune::<T::Device, _>(
            ctx,
            run,
            errors,
            Bound { residual, ..Bound::on_any_input(precision, order) },
        )
    }

    fn with_tier(self, tier: Option<QrTier>) -> Self {
        Self { settings: Settings { tier, ..self.settings }, ..self }
    }

    pub(crate) fn plan<T: Element>(self, operation: Box<dyn Operation<T>>) -> Plan<T> {
        Plan::in_chunks_of(self.chunk_limit, self.settings.ctx, operation)
    }
}

#[cfg(feature = "unstable")]
#[doc(hidden)]
impl Qr<'_> {
    /// Uses this tier, whatever is best.
    pub fn force_tier(self, tier: QrTier) -> Self {
        self.with_tier(Some(tier))
    }

    /// With `false`, least squares solves with any R that has no zero on its diagonal, as LAPACK's `gels` does.
    pub fn estimate_condition(self, estimates_condition: bool) -> Self {
        Self { estimates_condition, ..self }
    }

    /// Does at most this many matrices at a time.
    pub fn limit_chunk(self, chunk_limit: usize) -> Self {
        Self { chunk_limit, ..self }
    }

    /// [`tune`](Self::tune), for forming the first min(m, n) columns of Q.
    pub(crate) fn tune_q<T: Scalar>(self, shape @ [count, m, n]: [usize; 3]) -> Result<Tuning> {
        let (ctx, k) = (self.settings.ctx, m.min(n));
        let x = self.settings.shape::<T::Device>([count, m, k])?;
        let key = ProductShape { x, reflectors: x.n, product: Product::Identity, allows_products: true };
        let a = random_normal::<T>(ctx, shape)?;
        let factor = self.run(&a)?;
        let run =
            |tier| Ok(self.with_tier(Some(tier)).prepare_q::<T>(shape, k)?.0.run(&factor.factors()?)?.0);
        let errors = |_, [q]: [Array; 1]| {
            Ok(qr_error(a.view(), factor.raw.view(), &factor.tau, Some(q.into_batch().view()))?.into())
        };
        key.tune::<T::Device, _>(ctx, run, errors, Bound::on_any_input(self.settings.precision, k))
    }

    /// A plan for R with `rank` rows, and if it is wanted, for Q before it.
    pub(crate) fn prepare_unpacked<T: Element>(
        self,
        shape: [usize; 3],
        rank: usize,
        with_q: bool,
    ) -> Result<Plan<T>> {
        Ok(self.plan(super::unpacked::Unpacked::load(self.settings, shape, rank, with_q)?))
    }
}

/// The factors of a batch of m × n matrices, on the device. They may still be being computed.
///
/// Each method enqueues its work and returns. Where the factorization failed, every result is NaN.
#[derive(Debug)]
#[must_use = "a matrix may have failed: call `check`"]
pub struct QrFactor<T> {
    raw: Batch<T>,
    tau: Buffer<T>,
    status: Buffer<i32>,
    loss: Loss,
    forced: (Option<QrTier>, usize),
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
        self.status.statuses()
    }

    /// Waits, and returns [`Error::Failed`](crate::Error::Failed) for the first matrix that failed, if any did.
    pub fn check(&self) -> Result<()> {
        self.status.check(T::Device::DTYPE)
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
        let (qr, [raw, tau]) = (self.qr(), self.factors()?);
        let gels = Gels::load(
            qr.settings,
            [shape, b.shape()],
            Source::Factors,
            Extras { estimates: true, keeps_rest: false },
        )?;
        Solution::of(&qr.plan(gels), &[raw, tau, b.into()])
    }

    fn qr(&self) -> Qr<'_> {
        let (qr, (tier, chunk_limit)) = (Qr::new(self.status.context()), self.forced);
        Qr { settings: Settings { loss: self.loss, tier, ..qr.settings }, chunk_limit, ..qr }
    }

    fn factors(&self) -> Result<[Argument<'_>; 2]> {
        Ok([Argument::factors(self.raw.view().with_statuses(&self.status))?, Span::from(&self.tau).into()])
    }

    fn rows_of_r(&self, rows: usize) -> Result<Batch<T>> {
        let ([r], _) = self.qr().prepare_r::<T>(self.raw.shape(), rows)?.0.run(&[self.raw.view().into()])?;
        Ok(r.into_batch())
    }

    fn columns_of_q(&self, columns: usize) -> Result<Batch<T>> {
        let ([q], _) = self.qr().prepare_q::<T>(self.raw.shape(), columns)?.0.run(&self.factors()?)?;
        Ok(q.into_batch())
    }

    fn apply(&self, b: View<'_, T>, transpose: bool) -> Result<Solution<T>> {
        let [raw, tau] = self.factors()?;
        Solution::of(
            &self.qr().prepare_apply::<T>(self.raw.shape(), b.shape(), transpose)?.0,
            &[raw, tau, b.into()],
        )
    }
}
