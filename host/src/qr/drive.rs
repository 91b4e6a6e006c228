//! The factorization's plan: checks a call's arguments, and launches its tier on each chunk.

use super::plan::{QrTier, Shape};
use super::strips::Strips;
use super::{chunk_limit, factored};
use crate::error::require;
use crate::kernel::{Function, Grid};
use crate::scalar::Kernels;
use crate::workspace::{Carver, Chunks};
use crate::{Context, Result, Scalar, SpanMut, Stream, View, ViewMut};
use gpu_kernels::Matrices;
use gpu_kernels::qr::{Factored, Problem, small, tiny};
use simt::Global;
use simt::warp::WARP_SIZE;
use std::fmt;

/// The QR factorization of one shape, with its kernels loaded.
///
/// As for a [`CholeskyPlan`](crate::CholeskyPlan), enqueueing never allocates, loads or waits.
pub struct QrPlan<T: Scalar> {
    ctx: Context,
    shape: Shape,
    tier: QrTier,
    driver: Driver<T::Device>,
    chunks: Chunks,
}

impl<T: Scalar> QrPlan<T> {
    pub(super) fn new(ctx: &Context, shape: Shape, tier: QrTier, most: usize) -> Result<Self> {
        let Shape { count, m, n, .. } = shape;
        require!(
            shape.allows::<T::Device>(tier, ctx.properties()),
            "`{tier}` cannot factor matrices of {m} × {n}"
        );
        let driver = Driver::load(ctx, shape, tier)?;
        let (matrix_bytes, most) = (m as usize * n as usize * size_of::<T>(), most.min(chunk_limit(m, n)));
        let chunks = Chunks::new(count, matrix_bytes, most, |count| match &driver {
            Driver::Tiny(_) | Driver::Small { .. } => 0,
            Driver::Strips(strips) => Carver::measure(|carver| strips.carve(carver, count)),
        });
        Ok(Self { ctx: ctx.clone(), shape, tier, driver, chunks })
    }

    /// The workspace that a call needs, which may be none. It need not be aligned or cleared.
    pub fn workspace_bytes(&self) -> usize {
        self.chunks.workspace_bytes
    }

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
        let (a, raw, workspace, status) = (a.into(), raw.into().0, workspace.into(), status.into());
        let (ctx, Shape { count, m, n, .. }) = (&self.ctx, self.shape);
        ctx.require_same(stream.ctx, "stream")?;
        a.require(ctx, [count, m as usize, n as usize], "input")?;
        raw.require(ctx, a.shape(), "output")?;
        let factored = factored(raw, &tau.into())?;
        workspace.require(ctx, self.workspace_bytes(), "workspace")?;
        status.require(ctx, count, "status array")?;
        // SAFETY: the views and spans vouch for their memory, and have the sizes that the plan needs.
        unsafe { self.launch(stream, a.matrices(), factored, workspace.start, status.start) }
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

    /// # Safety
    /// All memory must have the sizes that the plan is for, and be valid until the work ends.
    pub(super) unsafe fn launch(
        &self,
        stream: Stream<'_>,
        a: Matrices<T::Device>,
        factored: Factored<T::Device>,
        workspace: Global<u8>,
        status: Global<i32>,
    ) -> Result<()> {
        for (first, count) in self.chunks.each() {
            let problem = Problem {
                a: a.skip(first),
                factored: factored.skip(first),
                status: status.offset(first),
                count,
            };
            // SAFETY: the caller's promise.
            unsafe { self.driver.launch(stream, problem, workspace) }?;
        }
        Ok(())
    }
}

/// How the plan works, in words that may change between releases.
impl<T: Scalar> fmt::Debug for QrPlan<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.tier)
    }
}

/// A tier with its kernels loaded.
enum Driver<T> {
    Tiny(Function<tiny::Args<T>>),
    Small { function: Function<small::Args<T>>, grid: Grid, per_block: u32 },
    Strips(Strips<T>),
}

impl<T: Kernels> Driver<T> {
    /// Narrow matrices are packed no tighter than this much shared memory allows.
    const SMALL_SHARED_BYTES: u32 = 24 << 10;

    fn load(ctx: &Context, shape: Shape, tier: QrTier) -> Result<Self> {
        let Shape { count, m, n, .. } = shape;
        match tier {
            QrTier::Tiny => {
                Ok(Self::Tiny(Function::own(ctx, T::QR_TINY[usize::from(m as usize > tiny::HEIGHTS[0])])?))
            }
            QrTier::Small { threads } => {
                let class = small::HEIGHTS.partition_point(|&height| height < m as usize);
                let bytes = |per_block| small::shared_bytes::<T>(small::HEIGHTS[class], per_block);
                let spread = count.div_ceil(ctx.properties().multiprocessors as usize);
                let room = Self::SMALL_SHARED_BYTES / (bytes(1) - bytes(0));
                let per_block = spread.min((threads / n).min(room) as usize).max(1) as u32;
                let grid =
                    Grid::new(0, (per_block * n).next_multiple_of(WARP_SIZE)).shared_bytes(bytes(per_block));
                Ok(Self::Small { function: Function::own(ctx, T::QR_SMALL[class])?, grid, per_block })
            }
            QrTier::Strips { crew, group, lead } => {
                Strips::load(ctx, shape, crew, group, lead).map(Self::Strips)
            }
        }
    }

    /// # Safety
    /// The problem must have the shape that this was loaded for. Its memory, and the workspace for
    /// its count, must be valid until the work ends.
    unsafe fn launch(&self, stream: Stream<'_>, problem: Problem<T>, workspace: Global<u8>) -> Result<()> {
        // SAFETY: the caller's promise, and each grid is the one that its kernel describes.
        unsafe {
            match *self {
                Self::Tiny(ref function) => {
                    let bytes = tiny::shared_bytes::<T>(problem.a.first.rows, problem.a.first.columns);
                    let grid =
                        Grid::new(problem.count.div_ceil(tiny::THREADS), tiny::THREADS).shared_bytes(bytes);
                    function.launch(stream, grid, tiny::Args::new(problem))?;
                }
                Self::Small { ref function, grid, per_block } => {
                    let grid = Grid { blocks: problem.count.div_ceil(per_block), ..grid };
                    function.launch(stream, grid, small::Args { problem, per_block })?;
                }
                Self::Strips(ref strips) => return strips.launch(stream, problem, workspace),
            }
        }
        stream.end_stage("factor")
    }
}
