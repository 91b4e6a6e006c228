//! The plan of an inversion: a solve for the identity, which skips the work that zeros and symmetry spare.

use super::drive::Driver;
use super::{Operator, Solution};
use crate::view::require_square;
use crate::{Buffer, Context, Input, Result, Scalar, SpanMut, Stream, ViewMut};
use gpu_kernels::bracket::Loss;
use std::fmt;

/// An inversion of matrices of one shape, with its kernels loaded.
///
/// [`Triangular`](crate::Triangular) and [`Cholesky`](crate::Cholesky) prepare one, and say what its
/// matrices are. As for a [`CholeskyPlan`](crate::CholeskyPlan), enqueueing never allocates, loads or waits.
pub struct InversePlan<T: Scalar>(Driver<T>);

impl<T: Scalar> InversePlan<T> {
    pub(crate) fn new(ctx: &Context, operator: Operator, shape: [usize; 3]) -> Result<Self> {
        require_square(shape, "an inverse")?;
        Driver::new(ctx, operator, Loss::Matrix, shape).map(Self)
    }

    /// The workspace that a call needs. It need not be aligned or cleared.
    pub fn workspace_bytes(&self) -> usize {
        self.0.chunks.workspace_bytes
    }

    /// Enqueues the inversion into `inverse`, with a [`Status`](crate::Status) code for each matrix.
    pub fn enqueue<'a>(
        &self,
        stream: Stream<'_>,
        a: impl Into<Input<'a, T>>,
        inverse: impl Into<ViewMut<'a, T>>,
        workspace: impl Into<SpanMut<'a, u8>>,
        status: impl Into<SpanMut<'a, i32>>,
    ) -> Result<()> {
        self.0.enqueue(stream, a.into(), (None, inverse.into().0), workspace.into(), status.into())
    }

    /// Allocates the outputs, and enqueues on the context's stream.
    pub(crate) fn run(&self, a: Input<'_, T>) -> Result<Solution<T>> {
        let ctx = &self.0.ctx;
        let (mut inverse, mut workspace) =
            (Solution::unwritten(ctx, a.view.shape())?, Buffer::unwritten(ctx, self.workspace_bytes())?);
        self.enqueue(ctx.stream(), a, &mut inverse.x, &mut workspace, &mut inverse.status)?;
        Ok(inverse)
    }
}

/// How the plan works, in words that may change between releases.
impl<T: Scalar> fmt::Debug for InversePlan<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0.tier)
    }
}
