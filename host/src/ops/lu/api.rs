//! The builder of the LU factorization, and its results.

use super::check::lu_error;
use super::launch::Gesv;
use super::select::{LuTier, Shape};
use super::task::{Goal, Options, Source, Task};
use super::{LuInversePlan, LuPlan, LuSolvePlan, SlogdetPlan};
use crate::ops::qr;
use crate::ops::triangular::{InversePlan, Solution, SolvePlan, require_fit};
use crate::plan::random::random_normal;
use crate::plan::{Argument, Bound, Plan, Precision, Select, Side, Tuning, loss};
use crate::runtime::{Batch, Buffer, Context, Result, Scalar, Span, Status, View, require, require_square};
use gpu_kernels::Typed;
use gpu_kernels::tile::Element;

/// The factorization `P·A = L·U` with partial pivoting, and solves, inverses and determinants of general matrices.
///
/// The factors and the pivots are LAPACK's. A singular matrix gets the status [`ZeroPivot`](Status::ZeroPivot), and
/// harms no other. Its factors and its determinant are still valid, and its solutions and its inverse are NaN.
///
/// ```
/// use host::{Batch, Context, Lu};
///
/// let ctx = &Context::auto()?;
/// let a = &Batch::from_slice(ctx, [1, 2, 2], &[1.0, 3.0, 2.0, 2.0])?;
/// let lu = Lu::new(ctx).run(a)?;
/// lu.check()?;
/// assert_eq!((lu.raw().to_vec()?, lu.pivots().to_vec()?), (vec![2.0, 2.0, 0.5, 2.0], vec![2, 2]));
/// assert_eq!(lu.inverse()?.x().to_vec()?, [-0.5, 0.75, 0.5, -0.25]);
///
/// let b = &Batch::from_slice(ctx, [1, 2, 1], &[7.0, 6.0])?;
/// assert_eq!(Lu::new(ctx).solve(a, b)?.x().to_vec()?, [1.0, 2.0]);
/// # Ok::<(), host::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Lu<'a> {
    ctx: &'a Context,
    settings: Settings,
}

#[derive(Clone, Copy, Debug)]
struct Settings {
    options: Options,
    tier: Option<LuTier>,
    chunk_limit: usize,
}

impl<'a> Lu<'a> {
    /// Its solves are `A·X = B`.
    pub fn new(ctx: &'a Context) -> Self {
        Self { ctx, settings: Settings { options: Options::default(), tier: None, chunk_limit: usize::MAX } }
    }

    /// Chooses between `A·X = B` and `X·A = B`, for all solves.
    pub fn side(mut self, side: Side) -> Self {
        self.settings.options.side = side;
        self
    }

    /// Has all solves use Aᵀ in the place of A.
    pub fn transpose(mut self, transpose: bool) -> Self {
        self.settings.options.transpose = transpose;
        self
    }

    /// As [`Triangular::independent_columns`](crate::Triangular::independent_columns).
    pub fn independent_columns(mut self, independent: bool) -> Self {
        self.settings.options.loss = loss(independent);
        self
    }

    /// Enqueues the factorization of a [`&Batch`](Batch) or a [`View`] of any shape on the context's stream, and returns
    /// without waiting. The input is left as it is.
    pub fn run<'b, T: Scalar>(self, a: impl Into<View<'b, T>>) -> Result<LuFactor<T>> {
        let a = a.into();
        let ([raw, pivots], status) = self.prepare::<T>(a.shape())?.0.run(&[a.into()])?;
        Ok(LuFactor { raw: raw.into_batch(), pivots: pivots.into_buffer(), status, settings: self.settings })
    }

    /// Enqueues a solve that keeps no factors. A single matrix A serves any count of B.
    pub fn solve<'b, T: Scalar>(
        self,
        a: impl Into<View<'b, T>>,
        b: impl Into<View<'b, T>>,
    ) -> Result<Solution<T>> {
        let (a, b) = (a.into(), b.into());
        Solution::of_lu(&self.prepare_factor_and_solve::<T>(a.shape(), b.shape())?.0, &[a.into(), b.into()])
    }

    /// Enqueues an inversion that keeps no factors.
    pub fn inverse<'b, T: Scalar>(self, a: impl Into<View<'b, T>>) -> Result<Solution<T>> {
        let a = a.into();
        Solution::of_lu(&self.prepare_factor_and_invert::<T>(a.shape())?.0, &[a.into()])
    }

    /// Enqueues determinants, and keeps no factors.
    pub fn slogdet<'b, T: Scalar>(self, a: impl Into<View<'b, T>>) -> Result<Slogdet<T>> {
        let a = a.into();
        Slogdet::of(&self.plan(a.shape(), Source::Discarded, Goal::Slogdet)?, &[a.into()])
    }

    /// Loads all that the factorization of matrices of `shape`, which is `[count, m, n]`, needs.
    pub fn prepare<T: Scalar>(self, shape: [usize; 3]) -> Result<LuPlan<T>> {
        self.plan(shape, Source::Kept, Goal::Nothing).map(LuPlan)
    }

    /// A plan that solves with factors of shape `a`, for right-hand sides of shape `b`.
    pub fn prepare_solve<T: Scalar>(self, a: [usize; 3], b: [usize; 3]) -> Result<LuSolvePlan<T>> {
        self.plan(a, Source::Given, Goal::Solution(b)).map(LuSolvePlan)
    }

    /// A plan for the inverses of matrices of `shape`, from their factors.
    pub fn prepare_inverse<T: Scalar>(self, shape: [usize; 3]) -> Result<LuInversePlan<T>> {
        self.plan(shape, Source::Given, Goal::Inverse).map(LuInversePlan)
    }

    /// A plan for their determinants, from their factors.
    pub fn prepare_slogdet<T: Scalar>(self, shape: [usize; 3]) -> Result<SlogdetPlan<T>> {
        self.plan(shape, Source::Given, Goal::Slogdet).map(SlogdetPlan)
    }

    /// A plan for [`solve`](Self::solve), which takes the matrices themselves. Its codes are [LU's](Status::from_lu_code).
    pub fn prepare_factor_and_solve<T: Scalar>(self, a: [usize; 3], b: [usize; 3]) -> Result<SolvePlan<T>> {
        self.plan(a, Source::Discarded, Goal::Solution(b)).map(SolvePlan)
    }

    /// The same for [`inverse`](Self::inverse).
    pub fn prepare_factor_and_invert<T: Scalar>(self, shape: [usize; 3]) -> Result<InversePlan<T>> {
        self.plan(shape, Source::Discarded, Goal::Inverse).map(InversePlan)
    }

    /// Times the plans that factor `shape` on random matrices, and has the context use the best, as
    /// [`Cholesky::tune`](crate::Cholesky::tune) does.
    pub fn tune<T: Scalar>(self, shape: [usize; 3]) -> Result<Tuning> {
        let (key, a) = (self.shape::<T::Device>(shape)?, random_normal::<T>(self.ctx, shape)?);
        let run = |tier| Self { settings: Settings { tier: Some(tier), ..self.settings }, ..self }.run(&a);
        let errors = |_, lu: LuFactor<T>| lu_error(a.view(), lu.raw.view(), &lu.pivots);
        key.tune::<T::Device, _>(
            self.ctx,
            run,
            errors,
            Bound::on_any_input(Precision::Accurate, key.steps() as usize),
        )
    }

    fn shape<T: Element>(self, shape @ [count, m, n]: [usize; 3]) -> Result<Shape> {
        qr::Settings::new(self.ctx).require_size::<T>(shape)?;
        Ok(Shape { count, m: m as u32, n: n as u32 })
    }

    pub(crate) fn plan<T: Element>(self, a: [usize; 3], source: Source, goal: Goal) -> Result<Plan<T>> {
        let Settings { options, tier, chunk_limit } = self.settings;
        match goal {
            Goal::Nothing => (),
            Goal::Solution(b) => {
                require_fit(a, b, options.side)?;
                require!(source != Source::Kept || a[0] == b[0], "each right-hand side needs its own matrix");
            }
            Goal::Inverse => require_square(a, "an inverse")?,
            _ => require_square(a, "a determinant")?,
        }
        let shape = self.shape::<T>(a)?;
        let gesv =
            Gesv::load(self.ctx, Task { shape, source, goal, options }, shape.select::<T>(self.ctx, tier)?)?;
        Ok(Plan::in_chunks_of(chunk_limit, self.ctx, Box::new(gesv)))
    }
}

#[cfg(feature = "unstable")]
#[doc(hidden)]
impl Lu<'_> {
    /// Uses this tier, whatever is best.
    pub fn force_tier(mut self, tier: LuTier) -> Self {
        self.settings.tier = Some(tier);
        self
    }

    /// Does at most this many matrices at a time.
    pub fn limit_chunk(mut self, chunk_limit: usize) -> Self {
        self.settings.chunk_limit = chunk_limit;
        self
    }

    /// Has the statuses be LAPACK's `info`, which tells only of zero pivots.
    pub(crate) fn positive_statuses(mut self, positive: bool) -> Self {
        self.settings.options.gives_infos = positive;
        self
    }
}

/// The LU factors of a batch, on the device. They may still be being computed.
#[derive(Debug)]
#[must_use = "a matrix may have failed: call `check`"]
pub struct LuFactor<T> {
    raw: Batch<T>,
    pivots: Buffer<i32>,
    status: Buffer<i32>,
    settings: Settings,
}

impl<T: Scalar> LuFactor<T> {
    /// U on and above the diagonal, and L below it. L's own diagonal is ones.
    pub fn raw(&self) -> &Batch<T> {
        &self.raw
    }

    /// Each matrix's min(m, n) pivots, one matrix after the other. Step k swapped row k with the row that pivot k
    /// names, both counted from one.
    pub fn pivots(&self) -> &Buffer<i32> {
        &self.pivots
    }

    /// The factors and the pivots, without their statuses.
    pub fn into_parts(self) -> (Batch<T>, Buffer<i32>) {
        (self.raw, self.pivots)
    }

    /// Waits, and returns each matrix's status.
    pub fn statuses(&self) -> Result<Vec<Status>> {
        self.status.statuses_by(Status::from_lu_code)
    }

    /// Waits, and returns [`Error::Failed`](crate::Error::Failed) for the first matrix that failed or is singular.
    pub fn check(&self) -> Result<()> {
        Status::check(&self.statuses()?, T::Device::DTYPE)
    }

    /// Enqueues a solve, of the form that the builder chose. A single matrix serves any count of B.
    pub fn solve<'b>(&self, b: impl Into<View<'b, T>>) -> Result<Solution<T>> {
        let (b, [raw, pivots]) = (b.into(), self.arguments()?);
        Solution::of_lu(&self.lu().prepare_solve::<T>(raw.shape(), b.shape())?.0, &[raw, pivots, b.into()])
    }

    /// Enqueues `A⁻¹`.
    pub fn inverse(&self) -> Result<Solution<T>> {
        Solution::of_lu(&self.lu().prepare_inverse::<T>(self.raw.shape())?.0, &self.arguments()?)
    }

    /// Enqueues the determinants.
    pub fn slogdet(&self) -> Result<Slogdet<T>> {
        Slogdet::of(&self.lu().prepare_slogdet::<T>(self.raw.shape())?.0, &self.arguments()?)
    }

    fn lu(&self) -> Lu<'_> {
        Lu { ctx: self.status.context(), settings: self.settings }
    }

    fn arguments(&self) -> Result<[Argument<'_>; 2]> {
        let raw = Argument::factors(self.raw.view().with_statuses(&self.status))?;
        Ok([raw, Argument::integers(Span::from(&self.pivots).0)])
    }
}

/// Determinants as `sign·exp(logarithm)`, which no matrix overflows. They may still be being computed.
///
/// A singular matrix has 0 and −∞. One that has failed in any other way has NaN for both.
#[derive(Debug)]
#[must_use = "a matrix may have failed: call `check`"]
pub struct Slogdet<T> {
    signs: Buffer<T>,
    logarithms: Buffer<T>,
    status: Buffer<i32>,
}

impl<T: Scalar> Slogdet<T> {
    fn of(plan: &Plan<T::Device>, inputs: &[Argument<'_>]) -> Result<Self> {
        let ([signs, logarithms], status) = plan.run(inputs)?;
        Ok(Self { signs: signs.into_buffer(), logarithms: logarithms.into_buffer(), status })
    }

    /// −1, 0 or 1 for each matrix.
    pub fn signs(&self) -> &Buffer<T> {
        &self.signs
    }

    /// The natural logarithm of each determinant's magnitude.
    pub fn logarithms(&self) -> &Buffer<T> {
        &self.logarithms
    }

    /// Waits, and returns each matrix's status.
    pub fn statuses(&self) -> Result<Vec<Status>> {
        self.status.statuses_by(Status::from_lu_code)
    }

    /// Waits, and returns [`Error::Failed`](crate::Error::Failed) for the first matrix that has no determinant. A zero
    /// pivot is no failure here.
    pub fn check(&self) -> Result<()> {
        let pardon = |status| if let Status::ZeroPivot { .. } = status { Status::Ok } else { status };
        Status::check(&self.statuses()?.into_iter().map(pardon).collect::<Vec<_>>(), T::Device::DTYPE)
    }
}
