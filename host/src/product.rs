//! Matrix products at the full precision of their type, for the Python package's gradients and residuals.
//!
//! An array library's own product obeys settings such as PyTorch's `allow_tf32`. This one obeys none.

use crate::device::gemm::{Gemm, WORKSPACE_BYTES};
use crate::device::{Lane, lock};
use crate::error::require;
use crate::workspace::{Carver, Chunks};
use crate::{Context, Result, Scalar, SpanMut, Stream, View, ViewMut};
use std::sync::Mutex;

/// `C = A·B` by cuBLAS, for any shapes that are not empty.
pub struct ProductPlan(Mutex<Lane>);

impl ProductPlan {
    /// Starts cuBLAS.
    pub fn new(ctx: &Context) -> Result<Self> {
        Ok(Self(Mutex::new(Lane::new(ctx)?)))
    }

    /// The workspace that a call needs.
    pub fn workspace_bytes(&self) -> usize {
        Carver::measure(|carver| carver.take::<u8>(WORKSPACE_BYTES))
    }

    /// Enqueues the product. Either factor may be one matrix for all. Each needs contiguous rows or columns.
    pub fn enqueue<T: Scalar>(
        &self,
        stream: Stream<'_>,
        [a, b]: [View<'_, T>; 2],
        ViewMut(c): ViewMut<'_, T>,
        workspace: SpanMut<'_, u8>,
    ) -> Result<()> {
        let ([count, m, n], k) = (c.shape(), a.shape()[2]);
        require!(
            [m, n, k].iter().all(|length| (1..=i32::MAX as usize).contains(length)),
            "cuBLAS cannot multiply matrices of {m} × {k} and {k} × {n}"
        );
        for (factor, [rows, columns]) in [(a, [m, k]), (b, [k, n])] {
            let count = if factor.shape()[0] == 1 { 1 } else { count };
            factor.require(stream.ctx, [count, rows, columns], "factor")?;
            require!(factor.layout.has_blas_matrices(), "a factor needs contiguous rows or columns");
        }
        workspace.require(stream.ctx, self.workspace_bytes(), "workspace")?;
        let workspace = Carver::new(workspace.start).take(WORKSPACE_BYTES);
        Chunks::new(count, 0, usize::MAX, |_| 0).each().try_for_each(|(first, count)| {
            let [c, a, b] = [c, a, b.transposed()].map(|view| view.matrices().skip(first));
            let product = Gemm { alpha: 1.0, beta: 0.0, ..Gemm::subtract(c, a, b, count) };
            // SAFETY: the views and the span vouch for their memory, and have these shapes.
            unsafe { lock(&self.0).gemm(stream, workspace, product) }
        })
    }
}
