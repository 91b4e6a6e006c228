//! The plan of a solve.

use super::drive::Driver;
use super::fused::Fused;
use super::{Operator, Solution};
use crate::{Buffer, Context, Input, Result, Scalar, SpanMut, Stream, Triangle, View, ViewMut};
use gpu_kernels::bracket::Loss;
use std::fmt;

/// A solve for right-hand sides of one shape, with its kernels loaded.
///
/// [`Triangular`](crate::Triangular) and [`Cholesky`](crate::Cholesky) prepare one, and say what its
/// matrices are. As for a [`CholeskyPlan`](crate::CholeskyPlan), enqueueing never allocates, loads or waits.
pub struct SolvePlan<T: Scalar>(Kind<T>);

enum Kind<T: Scalar> {
    Passes(Box<Driver<T>>),
    Fused(Fused<T>),
}

impl<T: Scalar> SolvePlan<T> {
    pub(crate) fn new(ctx: &Context, operator: Operator, loss: Loss, shape: [usize; 3]) -> Result<Self> {
        Ok(Self(Kind::Passes(Box::new(Driver::new(ctx, operator, loss, shape)?))))
    }

    pub(crate) fn fused(ctx: &Context, triangle: Triangle, loss: Loss, shape: [usize; 3]) -> Result<Self> {
        Ok(Self(Kind::Fused(Fused::new(ctx, triangle, loss, shape)?)))
    }

    /// The workspace that a call needs, which may be none. It need not be aligned or cleared.
    pub fn workspace_bytes(&self) -> usize {
        match &self.0 {
            Kind::Passes(driver) => driver.chunks.workspace_bytes,
            Kind::Fused(_) => 0,
        }
    }

    /// Enqueues the solve for `b` into `x`, with a [`Status`](crate::Status) code for each matrix of `b`.
    /// `a` has as many matrices, or one for all.
    pub fn enqueue<'a>(
        &self,
        stream: Stream<'_>,
        a: impl Into<Input<'a, T>>,
        b: impl Into<View<'a, T>>,
        x: impl Into<ViewMut<'a, T>>,
        workspace: impl Into<SpanMut<'a, u8>>,
        status: impl Into<SpanMut<'a, i32>>,
    ) -> Result<()> {
        let (a, b, x) = (a.into(), b.into(), x.into().0);
        match &self.0 {
            Kind::Passes(driver) => driver.enqueue(stream, a, (Some(b), x), workspace.into(), status.into()),
            Kind::Fused(driver) => driver.enqueue(stream, a, [b, x], status.into()),
        }
    }

    /// Enqueues the solve into the memory of `b`. A right-hand side whose solve fails is lost: it becomes NaN.
    pub fn enqueue_in_place<'a>(
        &self,
        stream: Stream<'_>,
        a: impl Into<Input<'a, T>>,
        b: impl Into<ViewMut<'a, T>>,
        workspace: impl Into<SpanMut<'a, u8>>,
        status: impl Into<SpanMut<'a, i32>>,
    ) -> Result<()> {
        let b = b.into();
        self.enqueue(stream, a, b.0, b, workspace, status)
    }

    /// Allocates the outputs, and enqueues on the context's stream.
    pub(crate) fn run(&self, a: Input<'_, T>, b: View<'_, T>) -> Result<Solution<T>> {
        let ctx = match &self.0 {
            Kind::Passes(driver) => &driver.ctx,
            Kind::Fused(driver) => &driver.ctx,
        };
        let (mut solution, mut workspace) =
            (Solution::unwritten(ctx, b.shape())?, Buffer::unwritten(ctx, self.workspace_bytes())?);
        self.enqueue(ctx.stream(), a, b, &mut solution.x, &mut workspace, &mut solution.status)?;
        Ok(solution)
    }
}

/// How the plan works, in words that may change between releases.
impl<T: Scalar> fmt::Debug for SolvePlan<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Kind::Passes(driver) => write!(f, "{}", driver.tier),
            Kind::Fused(_) => f.write_str("fused"),
        }
    }
}
