//! The public plans of the singular value decomposition.

use crate::plan::{AnyPlan, public_plan};
use crate::runtime::{Input, Result, Scalar, Span, SpanMut, Stream, View, ViewMut, require};

public_plan! {
    /// The singular value decomposition of one shape, with its kernels loaded.
    ///
    /// As for a [`CholeskyPlan`](crate::CholeskyPlan), enqueueing never allocates, loads or waits. `values` gets
    /// min(m, n) singular values for each matrix, and `status` a [`Status`](crate::Status) code.
    pub struct SvdPlan with workspace;
}

impl<T: Scalar> SvdPlan<T> {
    /// Enqueues the decomposition of `a`, into U, the singular values and Vᵀ.
    pub fn enqueue<'a>(
        &self,
        stream: Stream<'_>,
        a: impl Into<View<'a, T>>,
        (u, values, vt): (impl Into<ViewMut<'a, T>>, impl Into<SpanMut<'a, T>>, impl Into<ViewMut<'a, T>>),
        workspace: impl Into<SpanMut<'a, u8>>,
        status: impl Into<SpanMut<'a, i32>>,
    ) -> Result<()> {
        require!(self.has_vectors(), "the plan is one without singular vectors; call `enqueue_values`");
        self.0.call(
            stream,
            &[a.into().into(), u.into().into(), values.into().into(), vt.into().into()],
            workspace,
            status,
        )
    }

    /// Enqueues the singular values alone, for a plan that was prepared [without vectors](crate::Svd::vectors).
    pub fn enqueue_values<'a>(
        &self,
        stream: Stream<'_>,
        a: impl Into<View<'a, T>>,
        values: impl Into<SpanMut<'a, T>>,
        workspace: impl Into<SpanMut<'a, u8>>,
        status: impl Into<SpanMut<'a, i32>>,
    ) -> Result<()> {
        require!(!self.has_vectors(), "the plan is one with singular vectors; call `enqueue`");
        self.0.call(stream, &[a.into().into(), values.into().into()], workspace, status)
    }

    fn has_vectors(&self) -> bool {
        self.0.signature().outputs.len() > 1
    }
}

public_plan! {
    /// Least squares of any rank, from the factors that an [`SvdPlan`] gave.
    pub struct LeastNormPlan with workspace;
}

impl<T: Scalar> LeastNormPlan<T> {
    /// Enqueues `X = A⁺·B`, from U, the singular values and Vᵀ. U may come [with statuses](View::with_statuses).
    pub fn enqueue<'a>(
        &self,
        stream: Stream<'_>,
        (u, values, vt): (impl Into<Input<'a, T>>, impl Into<Span<'a, T>>, impl Into<View<'a, T>>),
        b: impl Into<View<'a, T>>,
        x: impl Into<ViewMut<'a, T>>,
        workspace: impl Into<SpanMut<'a, u8>>,
        status: impl Into<SpanMut<'a, i32>>,
    ) -> Result<()> {
        let u = self.0.first_input(u.into())?;
        self.0.call(
            stream,
            &[u, values.into().into(), vt.into().into(), b.into().into(), x.into().into()],
            workspace,
            status,
        )
    }
}

public_plan! {
    /// The pseudo-inverse, from the factors that an [`SvdPlan`] gave.
    pub struct PseudoinversePlan with workspace;
}

impl<T: Scalar> PseudoinversePlan<T> {
    /// Enqueues `X = A⁺`, from U, the singular values and Vᵀ. U may come [with statuses](View::with_statuses).
    pub fn enqueue<'a>(
        &self,
        stream: Stream<'_>,
        (u, values, vt): (impl Into<Input<'a, T>>, impl Into<Span<'a, T>>, impl Into<View<'a, T>>),
        x: impl Into<ViewMut<'a, T>>,
        workspace: impl Into<SpanMut<'a, u8>>,
        status: impl Into<SpanMut<'a, i32>>,
    ) -> Result<()> {
        let u = self.0.first_input(u.into())?;
        self.0.call(stream, &[u, values.into().into(), vt.into().into(), x.into().into()], workspace, status)
    }
}
