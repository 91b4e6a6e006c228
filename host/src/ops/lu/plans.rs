//! The public plans of LU.

use crate::plan::{Argument, public_plan};
use crate::runtime::{Input, Result, Scalar, Span, SpanMut, Stream, View, ViewMut};

public_plan! {
    /// The LU factorization of one shape, with its kernels loaded.
    ///
    /// As for a [`CholeskyPlan`](crate::CholeskyPlan), enqueueing never allocates, loads or waits. `pivots` gets
    /// min(m, n) pivots for each matrix, and `status` a code for [`Status::from_lu_code`](crate::Status::from_lu_code).
    pub struct LuPlan with workspace;
}

impl<T: Scalar> LuPlan<T> {
    /// Enqueues the factorization of `a`, into L and U as one matrix, and the pivots.
    pub fn enqueue<'a>(
        &self,
        stream: Stream<'_>,
        a: impl Into<View<'a, T>>,
        (raw, pivots): (impl Into<ViewMut<'a, T>>, impl Into<SpanMut<'a, i32>>),
        workspace: impl Into<SpanMut<'a, u8>>,
        status: impl Into<SpanMut<'a, i32>>,
    ) -> Result<()> {
        self.0.call(
            stream,
            &[a.into().into(), raw.into().into(), Argument::integers(pivots.into())],
            workspace,
            status,
        )
    }

    /// Enqueues the factorization into the memory of `a`. A matrix that is not finite is lost: it becomes NaN.
    pub fn enqueue_in_place<'a>(
        &self,
        stream: Stream<'_>,
        a: impl Into<ViewMut<'a, T>>,
        pivots: impl Into<SpanMut<'a, i32>>,
        workspace: impl Into<SpanMut<'a, u8>>,
        status: impl Into<SpanMut<'a, i32>>,
    ) -> Result<()> {
        let a = a.into();
        self.enqueue(stream, a.0, (a, pivots), workspace, status)
    }
}

public_plan! {
    /// A solve with the factors that an [`LuPlan`] gave, or LAPACK. They may come [with statuses](View::with_statuses).
    pub struct LuSolvePlan with workspace;
}

impl<T: Scalar> LuSolvePlan<T> {
    /// Enqueues the solve for `b` into `x`.
    pub fn enqueue<'a>(
        &self,
        stream: Stream<'_>,
        (raw, pivots): (impl Into<Input<'a, T>>, impl Into<Span<'a, i32>>),
        b: impl Into<View<'a, T>>,
        x: impl Into<ViewMut<'a, T>>,
        workspace: impl Into<SpanMut<'a, u8>>,
        status: impl Into<SpanMut<'a, i32>>,
    ) -> Result<()> {
        let (raw, pivots) = (self.0.first_input(raw.into())?, Argument::integers(pivots.into().0));
        self.0.call(stream, &[raw, pivots, b.into().into(), x.into().into()], workspace, status)
    }
}

public_plan! {
    /// The inverse, from such factors.
    pub struct LuInversePlan with workspace;
}

impl<T: Scalar> LuInversePlan<T> {
    /// Enqueues the inversion into `inverse`.
    pub fn enqueue<'a>(
        &self,
        stream: Stream<'_>,
        (raw, pivots): (impl Into<Input<'a, T>>, impl Into<Span<'a, i32>>),
        inverse: impl Into<ViewMut<'a, T>>,
        workspace: impl Into<SpanMut<'a, u8>>,
        status: impl Into<SpanMut<'a, i32>>,
    ) -> Result<()> {
        let (raw, pivots) = (self.0.first_input(raw.into())?, Argument::integers(pivots.into().0));
        self.0.call(stream, &[raw, pivots, inverse.into().into()], workspace, status)
    }
}

public_plan! {
    /// The determinant's sign and the logarithm of its magnitude, from such factors.
    pub struct SlogdetPlan with workspace;
}

impl<T: Scalar> SlogdetPlan<T> {
    /// Enqueues one of each for each matrix.
    pub fn enqueue<'a>(
        &self,
        stream: Stream<'_>,
        (raw, pivots): (impl Into<Input<'a, T>>, impl Into<Span<'a, i32>>),
        (signs, logarithms): (impl Into<SpanMut<'a, T>>, impl Into<SpanMut<'a, T>>),
        workspace: impl Into<SpanMut<'a, u8>>,
        status: impl Into<SpanMut<'a, i32>>,
    ) -> Result<()> {
        let (raw, pivots) = (self.0.first_input(raw.into())?, Argument::integers(pivots.into().0));
        self.0.call(stream, &[raw, pivots, signs.into().into(), logarithms.into().into()], workspace, status)
    }
}
