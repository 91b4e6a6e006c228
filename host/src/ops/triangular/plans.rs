//! The public plans of solves and inversions.

use crate::plan::public_plan;
use crate::runtime::{Input, Result, Scalar, SpanMut, Stream, View, ViewMut};

public_plan! {
    /// A solve for right-hand sides of one shape, with its kernels loaded.
    ///
    /// [`Triangular`](crate::Triangular), [`Cholesky`](crate::Cholesky) and [`Lu`](crate::Lu) prepare one, and say what its
    /// matrices are. As for a [`CholeskyPlan`](crate::CholeskyPlan), enqueueing never allocates, loads or waits.
    pub struct SolvePlan with workspace;
}

impl<T: Scalar> SolvePlan<T> {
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
        let a = self.0.first_input(a.into())?;
        self.0.call(stream, &[a, b.into().into(), x.into().into()], workspace, status)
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
}

public_plan! {
    /// An inversion of matrices of one shape, with its kernels loaded.
    ///
    /// [`Triangular`](crate::Triangular), [`Cholesky`](crate::Cholesky) and [`Lu`](crate::Lu) prepare one, and say what its
    /// matrices are. As for a [`CholeskyPlan`](crate::CholeskyPlan), enqueueing never allocates, loads or waits.
    pub struct InversePlan with workspace;
}

impl<T: Scalar> InversePlan<T> {
    /// Enqueues the inversion into `inverse`, with a [`Status`](crate::Status) code for each matrix.
    pub fn enqueue<'a>(
        &self,
        stream: Stream<'_>,
        a: impl Into<Input<'a, T>>,
        inverse: impl Into<ViewMut<'a, T>>,
        workspace: impl Into<SpanMut<'a, u8>>,
        status: impl Into<SpanMut<'a, i32>>,
    ) -> Result<()> {
        self.0.call(stream, &[self.0.first_input(a.into())?, inverse.into().into()], workspace, status)
    }
}
