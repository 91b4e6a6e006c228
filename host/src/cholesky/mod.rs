//! The Cholesky factorization: choose a [`Tier`], prepare a plan, drive its launches, return the factor.

mod blocked;
mod drive;
mod persistent;
mod plan;
mod result;
mod tune;

pub use drive::CholeskyPlan;
pub use plan::{Blocking, Tier};
pub use result::CholeskyFactor;
pub use tune::{Candidate, Tuning};

use crate::device::lock;
use crate::error::require;
use crate::{Batch, Buffer, Context, Precision, Result, Scalar, Triangle, View};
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

    /// Enqueues the factorization on the context's stream, and returns without waiting. The input, a
    /// [`&Batch`](Batch) or a [`View`], is left as it is.
    pub fn run<'b, T: Scalar>(self, a: impl Into<View<'b, T>>) -> Result<CholeskyFactor<T>> {
        let a = a.into();
        let plan = self.prepare(a.shape())?;
        let mut l = Batch::unwritten(self.ctx, a.shape())?;
        let mut status = Buffer::unwritten(self.ctx, a.shape()[0])?;
        let mut workspace = Buffer::unwritten(self.ctx, plan.workspace_bytes())?;
        plan.enqueue(self.ctx.stream(), a, &mut l, &mut workspace, &mut status)?;
        Ok(CholeskyFactor::new(l, status))
    }

    /// Loads all that matrices of `shape`, which is `[count, n, n]`, need.
    pub fn prepare<T: Scalar>(self, shape: [usize; 3]) -> Result<CholeskyPlan<T>> {
        let shape = self.shape::<T>(shape)?;
        let tuned = || lock(&self.ctx.tuned).get(&shape).copied();
        let tier = self.tier.or_else(tuned).unwrap_or_else(|| shape.choose(self.ctx.device().properties()));
        CholeskyPlan::new(self.ctx, shape, self.triangle, tier, self.chunk_limit)
    }

    fn shape<T: Scalar>(self, [count, rows, columns]: [usize; 3]) -> Result<Shape> {
        let (is_f64, precision) = (size_of::<T>() == 8, self.precision);
        require!(rows == columns, "Cholesky needs square matrices, but these are {rows} × {columns}");
        require!(rows <= plan::MAX_ORDER, "order {rows} is past the limit of {}", plan::MAX_ORDER);
        require!(
            !is_f64 || precision == Precision::Accurate,
            "precision {precision:?} is for f32 only; use Accurate for f64, or convert the matrices to f32"
        );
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
}
