//! The plans that use the raw form: to get R, to get Q, and to multiply by Q.

use super::multiply::Multiplier;
use super::{Qr, factored, require_fit};
use crate::bracket::Inherited;
use crate::error::require;
use crate::kernel::{Function, Grid};
use crate::scalar::Kernels;
use crate::{Context, Input, Result, Scalar, Span, SpanMut, Stream, View, ViewMut};
use gpu_kernels::qr::{Product, upper};
use gpu_kernels::tile::Walk;
use std::fmt;

/// Copies R out of the raw form of one shape. It needs no workspace.
pub struct RPlan<T: Scalar> {
    ctx: Context,
    shapes: [[usize; 3]; 2],
    function: Function<upper::Args<T::Device>>,
}

impl<T: Scalar> RPlan<T> {
    pub(super) fn new(qr: Qr<'_>, shape @ [count, m, n]: [usize; 3], rows: usize) -> Result<Self> {
        qr.shape::<T>(shape)?;
        require!(rows <= m, "the R of matrices of {m} × {n} has at most {m} rows, and not {rows}");
        let function = Function::own(qr.ctx, T::Device::QR_UPPER)?;
        Ok(Self { ctx: qr.ctx.clone(), shapes: [shape, [count, rows, n]], function })
    }

    /// Enqueues the copy. The R of a matrix that failed is NaN.
    pub fn enqueue<'a>(
        &self,
        stream: Stream<'_>,
        raw: impl Into<View<'a, T>>,
        r: impl Into<ViewMut<'a, T>>,
    ) -> Result<()> {
        let (raw, r, [count, rows, n]) = (raw.into(), r.into().0, self.shapes[1]);
        self.ctx.require_same(stream.ctx, "stream")?;
        raw.require(&self.ctx, self.shapes[0], "raw form")?;
        r.require(&self.ctx, self.shapes[1], "output")?;
        let most = super::chunk_limit(rows as u32, n as u32);
        for first in (0..if rows * n == 0 { 0 } else { count }).step_by(most) {
            let [raw, r] = [raw, r].map(|view| view.matrices().skip(first as i64));
            let order = Walk::over(r, most.min(count - first) as u32);
            // SAFETY: the views vouch for their memory, and have the shapes that the plan is for.
            unsafe {
                self.function.launch(
                    stream,
                    Grid::new(order.blocks(), Walk::THREADS),
                    upper::Args { raw, r, order },
                )
            }?;
        }
        stream.end_stage("copies")
    }
}

impl<T: Scalar> fmt::Debug for RPlan<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "RPlan({:?}, {:?})", self.shapes[0], self.shapes[1])
    }
}

/// Multiplies by Q or Qᵀ without forming it, for factors and matrices of one shape each.
///
/// As for a [`CholeskyPlan`](crate::CholeskyPlan), enqueueing never allocates, loads or waits.
pub struct ApplyPlan<T: Scalar> {
    ctx: Context,
    /// Of the factors and of the product.
    shapes: [[usize; 3]; 2],
    multiplier: Multiplier<T::Device>,
}

impl<T: Scalar> ApplyPlan<T> {
    pub(super) fn new(qr: Qr<'_>, factor: [usize; 3], b: [usize; 3], product: Product) -> Result<Self> {
        require_fit(factor, b)?;
        let multiplier = Multiplier::new(qr, qr.shape::<T>(factor)?, (b[0], qr.shape::<T>(b)?.n), product)?;
        Ok(Self { ctx: qr.ctx.clone(), shapes: [factor, b], multiplier })
    }

    /// The workspace that a call needs. It need not be aligned or cleared.
    pub fn workspace_bytes(&self) -> usize {
        self.multiplier.chunks.workspace_bytes
    }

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
        let (raw, tau, b, x) = (factor.0.into(), factor.1.into(), b.into(), x.into().0);
        let (ctx, workspace, status) = (&self.ctx, workspace.into(), status.into());
        ctx.require_same(stream.ctx, "stream")?;
        raw.view.require(ctx, self.shapes[0], "raw form")?;
        let factor = (factored(raw.view, &tau.0)?, Inherited::of(&raw)?);
        x.require(ctx, self.shapes[1], "output")?;
        b.require(ctx, self.shapes[1], "input")?;
        workspace.require(ctx, self.workspace_bytes(), "workspace")?;
        status.require(ctx, self.shapes[1][0], "status array")?;
        // SAFETY: the views and spans vouch for their memory, and have the sizes that the plan needs.
        unsafe {
            self.multiplier.launch(stream, factor, [b, x].map(View::matrices), workspace.start, status.start)
        }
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

impl<T: Scalar> fmt::Debug for ApplyPlan<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ApplyPlan({:?}, {:?})", self.shapes[0], self.shapes[1])
    }
}

/// Forms the first columns of Q from the raw form of one shape.
///
/// As for a [`CholeskyPlan`](crate::CholeskyPlan), enqueueing never allocates, loads or waits.
#[derive(Debug)]
pub struct QPlan<T: Scalar>(ApplyPlan<T>);

impl<T: Scalar> QPlan<T> {
    pub(super) fn new(qr: Qr<'_>, shape @ [count, m, n]: [usize; 3], columns: usize) -> Result<Self> {
        require!(columns <= m, "the Q of matrices of {m} × {n} has at most {m} columns, and not {columns}");
        ApplyPlan::new(qr.independent_columns(false), shape, [count, m, columns], Product::Identity).map(Self)
    }

    /// The workspace that a call needs. It need not be aligned or cleared.
    pub fn workspace_bytes(&self) -> usize {
        self.0.workspace_bytes()
    }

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
        self.0.enqueue_in_place(stream, factor, q, workspace, status)
    }
}
