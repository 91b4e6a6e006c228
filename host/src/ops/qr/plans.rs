//! The public plans of the factorization, and of all that uses it.

use crate::plan::{AnyPlan, Argument, public_plan};
use crate::runtime::{Input, Result, Scalar, Span, SpanMut, Stream, View, ViewMut};

public_plan! {
    /// The QR factorization of one shape, with its kernels loaded.
    ///
    /// As for a [`CholeskyPlan`](crate::CholeskyPlan), enqueueing never allocates, loads or waits.
    pub struct QrPlan with workspace;
}

impl<T: Scalar> QrPlan<T> {
    /// Enqueues the factorization of `a` into the [raw form](crate::QrFactor::raw). `tau` gets min(m, n)
    /// values for each matrix, and `status` a [`Status`](crate::Status) code.
    pub fn enqueue<'a>(
        &self,
        stream: Stream<'_>,
        a: impl Into<View<'a, T>>,
        raw: impl Into<ViewMut<'a, T>>,
        tau: impl Into<SpanMut<'a, T>>,
        workspace: impl Into<SpanMut<'a, u8>>,
        status: impl Into<SpanMut<'a, i32>>,
    ) -> Result<()> {
        self.0.call(stream, &[a.into().into(), raw.into().into(), tau.into().into()], workspace, status)
    }

    /// Enqueues the factorization of `a` into its own memory. A matrix that fails is lost: it becomes NaN.
    pub fn enqueue_in_place<'a>(
        &self,
        stream: Stream<'_>,
        a: impl Into<ViewMut<'a, T>>,
        tau: impl Into<SpanMut<'a, T>>,
        workspace: impl Into<SpanMut<'a, u8>>,
        status: impl Into<SpanMut<'a, i32>>,
    ) -> Result<()> {
        let a = a.into();
        self.enqueue(stream, a.0, a, tau, workspace, status)
    }
}

public_plan! {
    /// Copies R out of the raw form of one shape. It needs no workspace.
    pub struct RPlan;
}

impl<T: Scalar> RPlan<T> {
    /// Enqueues the copy. The R of a matrix that failed is NaN.
    pub fn enqueue<'a>(
        &self,
        stream: Stream<'_>,
        raw: impl Into<View<'a, T>>,
        r: impl Into<ViewMut<'a, T>>,
    ) -> Result<()> {
        // SAFETY: the output is a `ViewMut`.
        unsafe { self.0.enqueue(stream, &[raw.into().into(), r.into().into()], None, None) }
    }
}

public_plan! {
    /// Forms the first columns of Q from the raw form of one shape.
    ///
    /// As for a [`CholeskyPlan`](crate::CholeskyPlan), enqueueing never allocates, loads or waits.
    pub struct QPlan with workspace;
}

impl<T: Scalar> QPlan<T> {
    /// Enqueues Q into `q`, with a [`Status`](crate::Status) code for each matrix. `factor` is the raw form,
    /// perhaps [with statuses](View::with_statuses), and its τ.
    pub fn enqueue<'a>(
        &self,
        stream: Stream<'_>,
        factor: (impl Into<Input<'a, T>>, impl Into<Span<'a, T>>),
        q: impl Into<ViewMut<'a, T>>,
        workspace: impl Into<SpanMut<'a, u8>>,
        status: impl Into<SpanMut<'a, i32>>,
    ) -> Result<()> {
        let (raw, tau) = (Argument::factors(factor.0.into())?, factor.1.into().into());
        self.0.call(stream, &[raw, tau, q.into().into()], workspace, status)
    }
}

public_plan! {
    /// Multiplies by Q or Qᵀ without forming it, for factors and matrices of one shape each.
    ///
    /// As for a [`CholeskyPlan`](crate::CholeskyPlan), enqueueing never allocates, loads or waits.
    pub struct ApplyPlan with workspace;
}

impl<T: Scalar> ApplyPlan<T> {
    /// Enqueues the product with `b` into `x`, with a [`Status`](crate::Status) code for each matrix of `b`.
    /// `factor` is the raw form, perhaps [with statuses](View::with_statuses), and its τ.
    pub fn enqueue<'a>(
        &self,
        stream: Stream<'_>,
        factor: (impl Into<Input<'a, T>>, impl Into<Span<'a, T>>),
        b: impl Into<View<'a, T>>,
        x: impl Into<ViewMut<'a, T>>,
        workspace: impl Into<SpanMut<'a, u8>>,
        status: impl Into<SpanMut<'a, i32>>,
    ) -> Result<()> {
        let (raw, tau) = (Argument::factors(factor.0.into())?, factor.1.into().into());
        self.0.call(stream, &[raw, tau, b.into().into(), x.into().into()], workspace, status)
    }

    /// Enqueues the product into the memory of `b`. A matrix whose product fails is lost: it becomes NaN.
    pub fn enqueue_in_place<'a>(
        &self,
        stream: Stream<'_>,
        factor: (impl Into<Input<'a, T>>, impl Into<Span<'a, T>>),
        b: impl Into<ViewMut<'a, T>>,
        workspace: impl Into<SpanMut<'a, u8>>,
        status: impl Into<SpanMut<'a, i32>>,
    ) -> Result<()> {
        let b = b.into();
        self.enqueue(stream, factor, b.0, b, workspace, status)
    }
}

public_plan! {
    /// Factors matrices of one shape and solves least-squares problems with them.
    ///
    /// As for a [`CholeskyPlan`](crate::CholeskyPlan), enqueueing never allocates, loads or waits.
    pub struct LeastSquaresPlan with workspace;
}

impl<T: Scalar> LeastSquaresPlan<T> {
    /// Enqueues the solve into `x`, with a [`Status`](crate::Status) code for each matrix of `b`.
    pub fn enqueue<'a>(
        &self,
        stream: Stream<'_>,
        a: impl Into<View<'a, T>>,
        b: impl Into<View<'a, T>>,
        x: impl Into<ViewMut<'a, T>>,
        workspace: impl Into<SpanMut<'a, u8>>,
        status: impl Into<SpanMut<'a, i32>>,
    ) -> Result<()> {
        self.0.call(stream, &[a.into().into(), b.into().into(), x.into().into()], workspace, status)
    }
}
