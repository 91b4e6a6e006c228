//! The arrays of one call, as the views and spans that plans take.

use crate::array::Array;
use host::{Context, Error, Plain, Result, Scalar, Span, SpanMut, Stream, View, ViewMut};

/// The memory of one call. Any statuses are the last output.
pub struct Call<'a> {
    pub ctx: &'a Context,
    pub stream: Stream<'a>,
    inputs: &'a [Array],
    outputs: &'a [Array],
    pub workspace: (u64, usize),
}

impl<'a> Call<'a> {
    /// # Safety
    /// The arrays, and the workspace's address and bytes, must be on `ctx`'s device. Until the work on `stream`
    /// has ended they must stay valid, nothing else may write the inputs, and nothing else may use the rest.
    pub unsafe fn new(
        ctx: &'a Context,
        stream: Stream<'a>,
        inputs: &'a [Array],
        outputs: &'a [Array],
        workspace: (u64, usize),
    ) -> Self {
        Self { ctx, stream, inputs, outputs, workspace }
    }

    pub fn input<T: Scalar>(&self, index: usize) -> Result<View<'a, T>> {
        // SAFETY: the promise of `new`.
        unsafe { nth(self.inputs, index)?.view(self.ctx) }
    }

    /// The first two inputs: as many columns of a raw form as it has τ, and those, which are one row for each matrix.
    pub fn reflectors<T: Scalar>(&self) -> Result<(View<'a, T>, Span<'a, T>)> {
        let (mut raw, tau) = (nth(self.inputs, 0)?.clone(), nth(self.inputs, 1)?);
        if let Some(((columns, _), &(reflectors, _))) = raw.axes.last_mut().zip(tau.axes.last()) {
            *columns = reflectors.min(*columns);
        }
        // SAFETY: the promise of `new`, and the view is a part of its array.
        unsafe { Ok((raw.view(self.ctx)?, tau.span(self.ctx)?)) }
    }

    pub fn matrices<T: Scalar>(&self, index: usize) -> Result<ViewMut<'a, T>> {
        // SAFETY: the promise of `new`.
        unsafe { nth(self.outputs, index)?.view_mut(self.ctx) }
    }

    pub fn values<T: Plain>(&self, index: usize) -> Result<SpanMut<'a, T>> {
        // SAFETY: the promise of `new`.
        unsafe { nth(self.outputs, index)?.span_mut(self.ctx) }
    }

    pub fn status(&self) -> Result<SpanMut<'a, i32>> {
        self.values(self.outputs.len().wrapping_sub(1))
    }

    pub fn workspace(&self) -> SpanMut<'a, u8> {
        // SAFETY: the promise of `new`.
        unsafe { SpanMut::from_raw(self.ctx, self.workspace.0, self.workspace.1) }
    }
}

fn nth(arrays: &[Array], index: usize) -> Result<&Array> {
    arrays.get(index).ok_or_else(|| Error::InvalidInput("the operation needs more arrays".into()))
}
