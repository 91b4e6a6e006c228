//! The builder of the symmetric eigendecomposition, and its result.

use super::EighPlan;
use super::check::eigh_error;
use super::launch::Syev;
use super::select::{EighTier, Shape};
use crate::plan::random::random_symmetric;
use crate::plan::{Bound, Plan, Precision, Select, Triangle, Tuning};
use crate::runtime::{Batch, Buffer, Context, Result, Scalar, Status, View, require_square};
use gpu_kernels::Typed;

/// The eigendecomposition `A = V·Λ·Vᵀ` of symmetric matrices, of which one triangle is read.
///
/// Eigenvalues ascend. In each eigenvector the entry of largest magnitude, or the first of those, is
/// positive. A matrix that fails gets a [`Status`](crate::Status) and results of NaN, and harms no other.
///
/// ```
/// use host::{Batch, Context, Eigh};
///
/// let ctx = &Context::auto()?;
/// let a = &Batch::from_slice(ctx, [1, 2, 2], &[5.0, 0.0, 0.0, -2.0])?;
/// let eigen = Eigh::new(ctx).run(a)?;
/// eigen.check()?;
/// assert_eq!(eigen.values().to_vec()?, [-2.0, 5.0]);
/// assert_eq!(eigen.vectors().unwrap().to_vec()?, [0.0, 1.0, 1.0, 0.0]);
/// # Ok::<(), host::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Eigh<'a> {
    ctx: &'a Context,
    triangle: Triangle,
    vectors: bool,
    precision: Precision,
    tier: Option<EighTier>,
    chunk_limit: usize,
}

impl<'a> Eigh<'a> {
    /// Eigenvalues and eigenvectors, from the lower triangle, in [`Precision::Accurate`].
    pub fn new(ctx: &'a Context) -> Self {
        let (triangle, precision) = Default::default();
        Self { ctx, triangle, vectors: true, precision, tier: None, chunk_limit: usize::MAX }
    }

    /// Chooses the triangle that is read.
    pub fn triangle(self, triangle: Triangle) -> Self {
        Self { triangle, ..self }
    }

    /// Chooses whether eigenvectors are computed. Eigenvalues alone may differ from those with vectors in their last
    /// bits.
    pub fn vectors(self, vectors: bool) -> Self {
        Self { vectors, ..self }
    }

    /// Allows a larger residual. Only [`Precision::Fast`] makes use of that, and its eigenvectors are as orthogonal as
    /// ever. For f64 it must be [`Precision::Accurate`].
    pub fn precision(self, precision: Precision) -> Self {
        Self { precision, ..self }
    }

    /// Enqueues the decomposition of a [`&Batch`](Batch) or a [`View`] on the context's stream, and returns
    /// without waiting. The input is left as it is.
    pub fn run<'b, T: Scalar>(self, a: impl Into<View<'b, T>>) -> Result<Eigen<T>> {
        let a = a.into();
        let EighPlan(plan) = self.prepare::<T>(a.shape())?;
        let (values, vectors, status) = if self.vectors {
            plan.run(&[a.into()])
                .map(|([values, vectors], status)| (values, Some(vectors.into_batch()), status))
        } else {
            plan.run(&[a.into()]).map(|([values], status)| (values, None, status))
        }?;
        Ok(Eigen { values: values.into_buffer(), vectors, status })
    }

    /// Loads all that matrices of `shape`, which is `[count, n, n]`, need.
    pub fn prepare<T: Scalar>(self, shape: [usize; 3]) -> Result<EighPlan<T>> {
        let shape = self.shape::<T>(shape)?;
        let syev =
            Syev::load(self.ctx, shape, self.triangle, shape.select::<T::Device>(self.ctx, self.tier)?)?;
        Ok(EighPlan(Plan::in_chunks_of(self.chunk_limit, self.ctx, Box::new(syev))))
    }

    /// Times the plans for `shape` on random matrices, and has the context use the best, as
    /// [`Cholesky::tune`](crate::Cholesky::tune) does.
    pub fn tune<T: Scalar>(self, shape: [usize; 3]) -> Result<Tuning> {
        let (key, [count, n, _]) = (self.shape::<T>(shape)?, shape);
        let a = random_symmetric::<T>(self.ctx, count, n)?;
        let with = |tier| Self { tier: Some(tier), ..self };
        let errors = |tier, eigen: Eigen<T>| {
            // Eigenvalues alone are checked against the same tier's vectors.
            let whole = with(tier).vectors(true).run(&a)?;
            Ok(eigh_error(a.view(), &eigen.values, whole.vectors().map_or(a.view(), Batch::view))?.into())
        };
        let [accurate, own] = [Precision::Accurate, self.precision].map(|mode| Bound::on_any_input(mode, n));
        let bound =
            if key.rounds_products() { Bound { residual: own.residual, ..accurate } } else { accurate };
        key.tune::<T::Device, _>(self.ctx, |tier| with(tier).run(&a), errors, bound)
    }

    fn shape<T: Scalar>(self, shape @ [count, n, _]: [usize; 3]) -> Result<Shape> {
        require_square(shape, "an eigendecomposition")?;
        self.precision.require_for(T::Device::DTYPE)?;
        Ok(Shape { count, n: n as u32, vectors: self.vectors, precision: self.precision })
    }
}

#[cfg(feature = "unstable")]
#[doc(hidden)]
impl Eigh<'_> {
    /// Uses this tier, whatever is best.
    pub fn force_tier(self, tier: EighTier) -> Self {
        Self { tier: Some(tier), ..self }
    }

    /// Does at most this many matrices at a time.
    pub fn limit_chunk(self, chunk_limit: usize) -> Self {
        Self { chunk_limit, ..self }
    }
}

/// The eigenvalues and eigenvectors of a batch, on the device. They may still be being computed.
#[derive(Debug)]
#[must_use = "a matrix may have failed: call `check`"]
pub struct Eigen<T> {
    values: Buffer<T>,
    vectors: Option<Batch<T>>,
    status: Buffer<i32>,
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
        self.status.statuses()
    }

    /// Waits, and returns [`Error::Failed`](crate::Error::Failed) for the first matrix that failed, if any did.
    pub fn check(&self) -> Result<()> {
        self.status.check(T::Device::DTYPE)
    }
}
