//! The plan: checks a call's arguments, cuts the batch into chunks, and launches its tier on each.

use super::on_chip::OnChip;
use super::plan::{EighTier, Shape};
use super::reduce::Reduction;
use crate::error::require;
use crate::workspace::{Carver, Chunks};
use crate::{Context, Result, Scalar, SpanMut, Stream, Triangle, View, ViewMut};
use gpu_kernels::Matrices;
use gpu_kernels::eigh::Problem;
use std::fmt;

/// Keeps the index of each element of a chunk's scratch arrays within 32 bits.
const MOST_ROWS: usize = 1 << 25;

/// The eigendecomposition of one shape, with its kernels loaded.
///
/// As for a [`CholeskyPlan`](crate::CholeskyPlan), enqueueing never allocates, loads or waits. `values` gets
/// n eigenvalues for each matrix, and `status` a [`Status`](crate::Status) code.
pub struct EighPlan<T: Scalar> {
    ctx: Context,
    shape: Shape,
    triangle: Triangle,
    tier: EighTier,
    driver: Driver<T::Device>,
    chunks: Chunks,
}

enum Driver<T> {
    OnChip(OnChip<T>),
    Reduce(Box<Reduction<T>>),
}

impl<T: Scalar> EighPlan<T> {
    pub(super) fn new(
        ctx: &Context,
        shape: Shape,
        triangle: Triangle,
        tier: EighTier,
        most: usize,
    ) -> Result<Self> {
        let n = shape.n as usize;
        require!(shape.allows::<T::Device>(tier, ctx.properties()), "`{tier}` cannot decompose this shape");
        let driver = match tier {
            EighTier::Reduce(plan) if n > plan.leaf as usize => {
                Driver::Reduce(Box::new(Reduction::load(ctx, shape, plan)?))
            }
            // With no elements there are only statuses to write, which the tiny kernel does.
            _ => Driver::OnChip(OnChip::load(ctx, if n == 0 { EighTier::Tiny } else { tier })?),
        };
        // A chunk may take half of this for each matrix.
        let allowance = 7 * n * n * size_of::<T>();
        let chunks =
            Chunks::new(shape.count, allowance, most.min(MOST_ROWS / n.max(1)), |count| match &driver {
                Driver::OnChip(_) => 0,
                Driver::Reduce(driver) => Carver::measure(|carver| driver.carve(carver, count)),
            });
        let chunks = chunks.in_waves(ctx.properties().multiprocessors as usize);
        Ok(Self { ctx: ctx.clone(), shape, triangle, tier, driver, chunks })
    }

    /// The workspace that a call needs, which may be none. It need not be aligned or cleared.
    pub fn workspace_bytes(&self) -> usize {
        self.chunks.workspace_bytes
    }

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
        self.enqueue_views(
            stream,
            a.into(),
            (values.into(), Some(vectors.into().0)),
            workspace.into(),
            status.into(),
        )
    }

    /// Enqueues the decomposition, with the eigenvectors in the memory of `a`. A matrix that fails is lost: it becomes NaN.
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
        self.enqueue_views(stream, a.into(), (values.into(), None), workspace.into(), status.into())
    }

    pub(super) fn enqueue_views(
        &self,
        stream: Stream<'_>,
        a: View<'_, T>,
        (values, vectors): (SpanMut<'_, T>, Option<View<'_, T>>),
        workspace: SpanMut<'_, u8>,
        status: SpanMut<'_, i32>,
    ) -> Result<()> {
        let (ctx, Shape { count, n, .. }) = (&self.ctx, self.shape);
        let (kind, call) =
            if self.shape.vectors { ("with", "enqueue") } else { ("without", "enqueue_values") };
        require!(
            vectors.is_some() == self.shape.vectors,
            "the plan is one {kind} eigenvectors; call `{call}`"
        );
        ctx.require_same(stream.ctx, "stream")?;
        a.require(ctx, [count, n as usize, n as usize], "input")?;
        values.require(ctx, count.saturating_mul(n as usize), "array of eigenvalues")?;
        vectors.map_or(Ok(()), |vectors| vectors.require(ctx, a.shape(), "output"))?;
        workspace.require(ctx, self.workspace_bytes(), "workspace")?;
        status.require(ctx, count, "status array")?;

        let (a, values) = (a.as_lower(self.triangle).matrices(), Matrices::dense(values.start.cast(), 1, n));
        let vectors = vectors.map_or(values.part(0..0, 0..0), View::matrices);
        for (first, count) in self.chunks.each() {
            let [a, values, vectors] = [a, values, vectors].map(|matrices| matrices.skip(first));
            let problem = Problem { a, values, vectors, status: status.start.offset(first), count };
            // SAFETY: the views and spans vouch for their memory, and have the sizes that the plan needs.
            unsafe {
                match &self.driver {
                    Driver::OnChip(driver) => driver.launch(stream, problem),
                    Driver::Reduce(driver) => driver.launch(stream, problem, workspace.start),
                }
            }?;
        }
        Ok(())
    }
}

/// How the plan works, in words that may change between releases.
impl<T: Scalar> fmt::Debug for EighPlan<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.tier)
    }
}
