//! The builder of the singular value decomposition, and its result.

use super::check::{svd_error, svdvals_error};
use super::launch::Gesvd;
use super::pinv::{self, Pinv};
use super::select::{Shape, SvdTier};
use super::{LeastNormPlan, PseudoinversePlan, SvdPlan};
use crate::ops::qr::{self, require_fit};
use crate::ops::triangular::Solution;
use crate::plan::random::random_normal;
use crate::plan::{Argument, Bound, Operation, Plan, Precision, Select, Tuning, loss};
use crate::runtime::{Batch, Buffer, Context, Error, Result, Scalar, Span, Status, View, require};
use gpu_kernels::Typed;
use gpu_kernels::svd::weigh::Cutoff;
use gpu_kernels::tile::Element;
use simt::Real;
#[cfg(feature = "unstable")]
use {super::Use, super::composed::Composed, super::polar::Polar, crate::runtime::require_square};

/// The singular value decomposition `A = U·Σ·Vᵀ` of matrices of any shape and rank.
///
/// Singular values descend. In each row of Vᵀ the entry of largest magnitude, or the first of those, is positive; for a
/// wide matrix, in each column of U. A matrix that fails gets a [`Status`] and results of NaN, and harms no other.
///
/// ```
/// use host::{Batch, Context, Svd};
///
/// let ctx = &Context::auto()?;
/// let a = &Batch::from_slice(ctx, [1, 3, 2], &[2.0, 0.0, 0.0, -5.0, 0.0, 0.0])?;
/// let svd = Svd::new(ctx).run(a)?;
/// svd.check()?;
/// assert_eq!(svd.values().to_vec()?, [5.0, 2.0]);
/// assert_eq!(svd.vt().unwrap().to_vec()?, [0.0, 1.0, 1.0, 0.0]);
/// assert_eq!(svd.pseudoinverse()?.x().to_vec()?, [0.5, 0.0, 0.0, 0.0, -0.2, 0.0]);
/// # Ok::<(), host::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Svd<'a> {
    ctx: &'a Context,
    options: Options,
}

#[derive(Clone, Copy, Debug)]
struct Options {
    vectors: bool,
    complete: bool,
    tolerance: Option<f64>,
    absolute_tolerance: f64,
    independent_columns: bool,
    tier: Option<SvdTier>,
    chunk_limit: usize,
}

impl<'a> Svd<'a> {
    /// The singular values, and as many vectors on each side.
    pub fn new(ctx: &'a Context) -> Self {
        let options = Options {
            vectors: true,
            complete: false,
            tolerance: None,
            absolute_tolerance: 0.0,
            independent_columns: false,
            tier: None,
            chunk_limit: usize::MAX,
        };
        Self { ctx, options }
    }

    /// Chooses whether U and Vᵀ are computed. Values alone may differ from those with vectors by a few eps of the largest.
    pub fn vectors(mut self, vectors: bool) -> Self {
        self.options.vectors = vectors;
        self
    }

    /// Chooses whether U and Vᵀ are square. Otherwise they are m × k and k × n, with k = min(m, n).
    pub fn complete(mut self, complete: bool) -> Self {
        self.options.complete = complete;
        self
    }

    /// Has solves, pseudo-inverses and ranks count a singular value as zero if it is at most this share of the largest.
    /// By default that is max(m, n)·eps.
    pub fn tolerance(mut self, tolerance: f64) -> Self {
        self.options.tolerance = Some(tolerance);
        self
    }

    /// As [`Cholesky::independent_columns`](crate::Cholesky::independent_columns).
    pub fn independent_columns(mut self, independent: bool) -> Self {
        self.options.independent_columns = independent;
        self
    }

    /// Enqueues the decomposition of a [`&Batch`](Batch) or a [`View`] on the context's stream, and returns
    /// without waiting. The input is left as it is.
    pub fn run<'b, T: Scalar>(self, a: impl Into<View<'b, T>>) -> Result<SvdFactors<T>> {
        let a = a.into();
        let SvdPlan(plan) = self.prepare::<T>(a.shape())?;
        let (values, vectors, status) = if self.options.vectors {
            plan.run(&[a.into()])
                .map(|([u, values, vt], status)| (values, Some([u.into_batch(), vt.into_batch()]), status))
        } else {
            plan.run(&[a.into()]).map(|([values], status)| (values, None, status))
        }?;
        Ok(SvdFactors {
            shape: a.shape(),
            values: values.into_buffer(),
            vectors,
            status,
            options: self.options,
        })
    }

    /// Loads all that matrices of `shape`, which is `[count, m, n]`, need.
    pub fn prepare<T: Scalar>(self, shape: [usize; 3]) -> Result<SvdPlan<T>> {
        Ok(SvdPlan(self.plan(self.gesvd(shape)?)))
    }

    /// A plan that solves with the factors of matrices of shape `a`, for right-hand sides of shape `b`.
    pub fn prepare_solve<T: Scalar>(self, a: [usize; 3], b: [usize; 3]) -> Result<LeastNormPlan<T>> {
        Ok(LeastNormPlan(self.plan(self.pinv(a, Some(b))?)))
    }

    /// A plan for the pseudo-inverses of matrices of `shape`, from their factors.
    pub fn prepare_pseudoinverse<T: Scalar>(self, shape: [usize; 3]) -> Result<PseudoinversePlan<T>> {
        Ok(PseudoinversePlan(self.plan(self.pinv(shape, None)?)))
    }

    /// Times the plans for `shape` on random matrices, and has the context use the best, as
    /// [`Cholesky::tune`](crate::Cholesky::tune) does.
    pub fn tune<T: Scalar>(self, shape: [usize; 3]) -> Result<Tuning> {
        let (key, a) = (self.shape::<T::Device>(shape)?, random_normal::<T>(self.ctx, shape)?);
        let run = |tier| Self { options: Options { tier: Some(tier), ..self.options }, ..self }.run(&a);
        let errors = |_, svd: SvdFactors<T>| match svd.views() {
            Ok(views) if !key.complete => svd_error(a.view(), views, &svd.values),
            _ => svdvals_error(a.view(), &svd.values),
        };
        key.tune::<T::Device, _>(
            self.ctx,
            run,
            errors,
            Bound::on_any_input(Precision::Accurate, key.n as usize),
        )
    }

    fn shape<T: Element>(self, shape @ [count, m, n]: [usize; 3]) -> Result<Shape> {
        self.cutoff::<T>(shape)?;
        let (Options { vectors, complete, .. }, long) = (self.options, m.max(n));
        let complete = vectors && complete && m != n;
        qr::Settings::new(self.ctx).require_size::<T>(if complete { [count, long, long] } else { shape })?;
        Ok(Shape { count, m: long as u32, n: m.min(n) as u32, vectors, complete })
    }

    fn cutoff<T: Element>(self, [_, m, n]: [usize; 3]) -> Result<Cutoff<T>> {
        let relative = self.options.tolerance.unwrap_or(m.max(n) as f64 * T::EPSILON.to_f64());
        for tolerance in [relative, self.options.absolute_tolerance] {
            require!((0.0..).contains(&tolerance), "a tolerance must be zero or more, but is {tolerance}");
        }
        Ok(Cutoff { relative: T::from_f64(relative), absolute: T::from_f64(self.options.absolute_tolerance) })
    }

    fn gesvd<T: Element>(self, shape: [usize; 3]) -> Result<Gesvd<T>> {
        let key = self.shape::<T>(shape)?;
        Gesvd::load(self.ctx, key, shape[1] < shape[2], key.select::<T>(self.ctx, self.options.tier)?)
    }

    fn pinv<T: Element>(self, a: [usize; 3], b: Option<[usize; 3]>) -> Result<Pinv<T>> {
        self.shape::<T>(a)?;
        if let Some(b) = b {
            require_fit(a, b)?;
            qr::Settings::new(self.ctx).require_size::<T>([b[0], a[1].max(a[2]), b[2]])?;
        }
        let (Options { complete, independent_columns, .. }, cutoff) = (self.options, self.cutoff(a)?);
        Pinv::load(self.ctx, a, b, pinv::Settings { complete, cutoff, loss: loss(independent_columns) })
    }

    fn plan<T: Element>(self, operation: impl Operation<T> + 'static) -> Plan<T> {
        Plan::in_chunks_of(self.options.chunk_limit, self.ctx, Box::new(operation))
    }
}

#[cfg(feature = "unstable")]
#[doc(hidden)]
impl Svd<'_> {
    /// Uses this tier, whatever is best.
    pub fn force_tier(mut self, tier: SvdTier) -> Self {
        self.options.tier = Some(tier);
        self
    }

    /// Does at most this many matrices at a time.
    pub fn limit_chunk(mut self, chunk_limit: usize) -> Self {
        self.options.chunk_limit = chunk_limit;
        self
    }

    /// Also counts a singular value as zero if it is at most `absolute`.
    pub(crate) fn tolerances(mut self, relative: Option<f64>, absolute: f64) -> Self {
        (self.options.tolerance, self.options.absolute_tolerance) = (relative, absolute);
        self
    }

    /// A plan that decomposes matrices of shape `a`, and uses the factors without giving them.
    pub(crate) fn prepare_use<T: Element>(self, a: [usize; 3], what: Use) -> Result<Plan<T>> {
        let svd = self.complete(false);
        let gesvd = svd.gesvd(a)?;
        let then: Box<dyn Operation<T>> = match what {
            Use::Pseudoinverse { is_symmetric } => {
                is_symmetric.then(|| require_square(a, "a symmetric pseudo-inverse")).transpose()?;
                Box::new(svd.pinv(a, None)?)
            }
            Use::LeastSquares(b) => Box::new(svd.pinv(a, Some(b))?),
            Use::Polar => {
                qr::Settings::new(self.ctx).require_size::<T>([a[0], a[2], a[2]])?;
                Box::new(Polar::load(self.ctx, a)?)
            }
        };
        Ok(self.plan(Composed::load(self.ctx, gesvd, then, what, self.cutoff(a)?)?))
    }
}

/// The singular values and vectors of a batch, on the device. They may still be being computed.
#[derive(Debug)]
#[must_use = "a matrix may have failed: call `check`"]
pub struct SvdFactors<T> {
    shape: [usize; 3],
    values: Buffer<T>,
    /// U and Vᵀ.
    vectors: Option<[Batch<T>; 2]>,
    status: Buffer<i32>,
    options: Options,
}

impl<T: Scalar> SvdFactors<T> {
    /// The left singular vectors as columns, unless [none were asked for](Svd::vectors).
    pub fn u(&self) -> Option<&Batch<T>> {
        self.vectors.as_ref().map(|[u, _]| u)
    }

    /// Each matrix's min(m, n) singular values in descending order, one matrix after the other. A failed matrix's are NaN.
    pub fn values(&self) -> &Buffer<T> {
        &self.values
    }

    /// The right singular vectors as rows, unless none were asked for.
    pub fn vt(&self) -> Option<&Batch<T>> {
        self.vectors.as_ref().map(|[_, vt]| vt)
    }

    /// The values, and U and Vᵀ, without their statuses.
    pub fn into_parts(self) -> (Buffer<T>, Option<[Batch<T>; 2]>) {
        (self.values, self.vectors)
    }

    /// Waits, and returns each matrix's status.
    pub fn statuses(&self) -> Result<Vec<Status>> {
        self.status.statuses()
    }

    /// Waits, and returns [`Error::Failed`] for the first matrix that failed, if any did.
    pub fn check(&self) -> Result<()> {
        self.status.check(T::Device::DTYPE)
    }

    /// Waits, and returns the number of each matrix's singular values that are above the [tolerance](Svd::tolerance).
    /// That of a failed matrix is zero.
    pub fn ranks(&self) -> Result<Vec<usize>> {
        let ([count, m, n], cutoff) = (self.shape, self.svd().cutoff::<T::Device>(self.shape)?);
        let values: Vec<_> =
            self.values.to_vec()?.into_iter().map(|value| T::Device::from_f64(value.into())).collect();
        let rank = |own: &[T::Device]| own.iter().filter(|&&value| cutoff.keeps(value, own[0])).count();
        Ok((0..count).map(|index| rank(&values[index * m.min(n)..][..m.min(n)])).collect())
    }

    /// Enqueues the X of least norm among those that make `‖A·X − B‖` least. A single matrix serves any count of B.
    pub fn solve<'b>(&self, b: impl Into<View<'b, T>>) -> Result<Solution<T>> {
        let (b, [u, values, vt]) = (b.into(), self.arguments()?);
        Solution::of(&self.svd().prepare_solve::<T>(self.shape, b.shape())?.0, &[u, values, vt, b.into()])
    }

    /// Enqueues the Moore–Penrose inverse, which is n × m.
    pub fn pseudoinverse(&self) -> Result<Solution<T>> {
        Solution::of(&self.svd().prepare_pseudoinverse::<T>(self.shape)?.0, &self.arguments()?)
    }

    fn svd(&self) -> Svd<'_> {
        Svd { ctx: self.status.context(), options: self.options }
    }

    /// U and Vᵀ.
    pub(super) fn views(&self) -> Result<[View<'_, T>; 2]> {
        let missing =
            || Error::InvalidInput("this needs the singular vectors; leave out `vectors(false)`".into());
        Ok(self.vectors.as_ref().ok_or_else(missing)?.each_ref().map(Batch::view))
    }

    fn arguments(&self) -> Result<[Argument<'_>; 3]> {
        let [u, vt] = self.views()?;
        Ok([Argument::factors(u.with_statuses(&self.status))?, Span::from(&self.values).into(), vt.into()])
    }
}
