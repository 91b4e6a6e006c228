//! The public plans of the factorization and of the log-determinant.

use crate::plan::{AnyPlan, public_plan};
use crate::runtime::{Input, InputMut, Result, Scalar, SpanMut, Stream, View, ViewMut};

public_plan! {
    /// The Cholesky factorization of one shape, with its kernels loaded.
    ///
    /// Enqueueing never allocates, loads or waits, so even the first call can be captured in a CUDA graph.
    /// Streams that run at the same time each need their own plan, workspace and statuses.
    ///
    /// ```
    /// use host::{Batch, Buffer, Cholesky, Context};
    ///
    /// let ctx = &Context::auto()?;
    /// let mut batch = Batch::from_slice(ctx, [2, 1, 1], &[9.0f64, -1.0])?;
    /// let plan = Cholesky::new(ctx).prepare(batch.shape())?;
    /// let mut workspace = Buffer::zeros(ctx, plan.workspace_bytes())?;
    /// let mut status = Buffer::zeros(ctx, 2)?;
    /// plan.enqueue_in_place(ctx.stream(), &mut batch, &mut workspace, &mut status)?;
    /// assert_eq!(batch.to_vec()?[0], 3.0);
    /// assert_eq!(status.to_vec()?, [0, 1]);
    /// # Ok::<(), host::Error>(())
    /// ```
    pub struct CholeskyPlan with workspace;
}

impl<T: Scalar> CholeskyPlan<T> {
    /// Enqueues the factorization of `a` into `l`, with a [`Status`](crate::Status) code for each matrix.
    pub fn enqueue<'a>(
        &self,
        stream: Stream<'_>,
        a: impl Into<Input<'a, T>>,
        l: impl Into<ViewMut<'a, T>>,
        workspace: impl Into<SpanMut<'a, u8>>,
        status: impl Into<SpanMut<'a, i32>>,
    ) -> Result<()> {
        self.0.call(stream, &[self.0.first_input(a.into())?, l.into().into()], workspace, status)
    }

    /// Enqueues the factorization of `a` into its own memory, with the other triangle zeroed. A matrix
    /// that fails is lost: it becomes NaN.
    pub fn enqueue_in_place<'a>(
        &self,
        stream: Stream<'_>,
        a: impl Into<InputMut<'a, T>>,
        workspace: impl Into<SpanMut<'a, u8>>,
        status: impl Into<SpanMut<'a, i32>>,
    ) -> Result<()> {
        let a = self.0.first_input(a.into().0)?;
        self.0.call(stream, &[a, a], workspace, status)
    }
}

public_plan! {
    /// `ln det A` from the Cholesky factors of one shape. Enqueueing never allocates, loads or waits.
    pub struct LogdetPlan;
}

impl<T: Scalar> LogdetPlan<T> {
    /// Enqueues a value for each factor, summed in f64. A factor that failed gives NaN.
    pub fn enqueue<'a>(
        &self,
        stream: Stream<'_>,
        l: impl Into<View<'a, T>>,
        values: impl Into<SpanMut<'a, T>>,
    ) -> Result<()> {
        // SAFETY: the output is a `SpanMut`.
        unsafe { self.0.enqueue(stream, &[l.into().into(), values.into().into()], None, None) }
    }
}
