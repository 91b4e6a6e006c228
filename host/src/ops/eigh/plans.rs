//! The public plan of the eigendecomposition.

use crate::plan::{AnyPlan, public_plan};
use crate::runtime::{Result, Scalar, SpanMut, Stream, View, ViewMut, require};

public_plan! {
    /// The eigendecomposition of one shape, with its kernels loaded.
    ///
    /// As for a [`CholeskyPlan`](crate::CholeskyPlan), enqueueing never allocates, loads or waits. `values` gets
    /// n eigenvalues for each matrix, and `status` a [`Status`](crate::Status) code.
    pub struct EighPlan with workspace;
}

impl<T: Scalar> EighPlan<T> {
    /// Enqueues the decomposition of `a`, with the eigenvectors as the columns of `vectors`.
    pub fn enqueue<'a>(
        &self,
        stream: Stream<'_>,
        a: impl Into<View<'a, T>>,
        values: impl Into<SpanMut<'a, T>>,
        vectors: impl Into<ViewMut<'a, T>>,
        workspace: impl Into<SpanMut<'a, u8>>,
        status: impl Into<SpanMut<'a, i32>>,
    ) -> Result<()> {
        require!(self.has_vectors(), "the plan is one without eigenvectors; call `enqueue_values`");
        self.0.call(
            stream,
            &[a.into().into(), values.into().into(), vectors.into().into()],
            workspace,
            status,
        )
    }

    /// Enqueues the decomposition, with the eigenvectors in the memory of `a`. A matrix that fails is lost: it becomes
    /// NaN.
    pub fn enqueue_in_place<'a>(
        &self,
        stream: Stream<'_>,
        a: impl Into<ViewMut<'a, T>>,
        values: impl Into<SpanMut<'a, T>>,
        workspace: impl Into<SpanMut<'a, u8>>,
        status: impl Into<SpanMut<'a, i32>>,
    ) -> Result<()> {
        let a = a.into();
        self.enqueue(stream, a.0, values, a, workspace, status)
    }

    /// Enqueues the eigenvalues alone, for a plan that was prepared [without vectors](crate::Eigh::vectors).
    pub fn enqueue_values<'a>(
        &self,
        stream: Stream<'_>,
        a: impl Into<View<'a, T>>,
        values: impl Into<SpanMut<'a, T>>,
        workspace: impl Into<SpanMut<'a, u8>>,
        status: impl Into<SpanMut<'a, i32>>,
    ) -> Result<()> {
        require!(!self.has_vectors(), "the plan is one with eigenvectors; call `enqueue`");
        self.0.call(stream, &[a.into().into(), values.into().into()], workspace, status)
    }

    fn has_vectors(&self) -> bool {
        self.0.signature().outputs.len() > 1
    }
}
