//! The symmetric eigendecomposition: choose an [`EighTier`], prepare a plan, drive its launches, return the result.

mod conquer;
mod drive;
mod on_chip;
mod plan;
mod reduce;
mod reducer;
mod result;

pub use drive::EighPlan;
pub use plan::EighTier;
#[cfg(feature = "unstable")]
pub use plan::{Reduce, Team};
pub use result::Eigen;

use crate::device::lock;
use crate::measure::{eigh_error, random_symmetric};
use crate::tuning::rank;
use crate::view::require_square;
use crate::{Batch, Buffer, Context, Precision, Result, Scalar, Triangle, Tuning, View};
use plan::Shape;
use std::collections::HashMap;
use std::sync::Mutex;

/// The tiers that the tuner has found best on a context's device.
pub(crate) type Tuned = Mutex<HashMap<Shape, EighTier>>;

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

    /// Chooses whether eigenvectors are computed. Eigenvalues alone may differ from those with vectors in their last bits.
    pub fn vectors(self, vectors: bool) -> Self {
        Self { vectors, ..self }
    }

    /// Allows a larger error, which the built-in plans do not use: all of their large products make eigenvectors,
    /// and with 11 bits those would be less orthogonal than the reduced modes promise. For f64 it must be
    /// [`Precision::Accurate`].
    pub fn precision(self, precision: Precision) -> Self {
        Self { precision, ..self }
    }

    /// Enqueues the decomposition of a [`&Batch`](Batch) or a [`View`] on the context's stream, and returns
    /// without waiting. The input is left as it is.
    pub fn run<'b, T: Scalar>(self, a: impl Into<View<'b, T>>) -> Result<Eigen<T>> {
        let (ctx, a) = (self.ctx, a.into());
        let (plan, [count, n, _]) = (self.prepare(a.shape())?, a.shape());
        let vectors = self.vectors.then(|| Batch::unwritten(ctx, a.shape())).transpose()?;
        let (mut values, mut status) =
            (Buffer::unwritten(ctx, count.saturating_mul(n))?, Buffer::unwritten(ctx, count)?);
        let mut workspace = Buffer::unwritten(ctx, plan.workspace_bytes())?;
        let outputs = ((&mut values).into(), vectors.as_ref().map(Batch::view));
        plan.enqueue_views(ctx.stream(), a, outputs, (&mut workspace).into(), (&mut status).into())?;
        Ok(Eigen { values, vectors, status })
    }

    /// Loads all that matrices of `shape`, which is `[count, n, n]`, need.
    pub fn prepare<T: Scalar>(self, shape: [usize; 3]) -> Result<EighPlan<T>> {
        let shape = self.shape::<T>(shape)?;
        let tuned = || lock(&self.ctx.tuned.eigh).get(&shape).copied();
        let tier =
            self.tier.or_else(tuned).unwrap_or_else(|| shape.choose::<T::Device>(self.ctx.properties()));
        EighPlan::new(self.ctx, shape, self.triangle, tier, self.chunk_limit)
    }

    /// Times the plans for `shape` on random matrices, and has the context use the best, as
    /// [`Cholesky::tune`](crate::Cholesky::tune) does.
    pub fn tune<T: Scalar>(self, shape: [usize; 3]) -> Result<Tuning> {
        let (key, [count, n, _]) = (self.shape::<T>(shape)?, shape);
        let a = random_symmetric::<T>(self.ctx, count, n)?;
        let run = |tier| Ok((tier, Self { tier: Some(tier), ..self }.run(&a)?));
        let error = |(tier, eigen): (EighTier, Eigen<T>)| {
            // Eigenvalues alone are checked against the same tier's vectors.
            let whole = Self { tier: Some(tier), ..self }.vectors(true).run(&a)?;
            let error = eigh_error(a.view(), eigen.values(), whole.vectors().map_or(a.view(), Batch::view))?;
            Ok(if error.orthogonality <= (2.0 * n as f64).max(40.0) { error.residual } else { f64::INFINITY })
        };
        let tiers = key.candidates::<T::Device>(self.ctx.properties());
        let (best, tuning) = rank(self.ctx, tiers, run, (error, (4.0 * (n as f64).sqrt()).max(20.0)))?;
        lock(&self.ctx.tuned.eigh).insert(key, best);
        Ok(tuning)
    }

    fn shape<T: Scalar>(self, shape @ [count, n, _]: [usize; 3]) -> Result<Shape> {
        require_square(shape, "an eigendecomposition")?;
        self.precision.require_for::<T>()?;
        Ok(Shape { count, n: n as u32, is_f64: size_of::<T>() == 8, vectors: self.vectors })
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
