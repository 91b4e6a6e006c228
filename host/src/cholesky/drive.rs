//! The plan: checks a call's arguments, cuts the batch into chunks, and launches its tier on each.

use super::blocked::Blocked;
use super::persistent::Persistent;
use super::plan::{Shape, Tier};
use crate::error::require;
use crate::kernel::{Function, Grid};
use crate::scalar::Kernels;
use crate::workspace::Carver;
use crate::{Context, Result, Scalar, SpanMut, Stream, Triangle, View, ViewMut};
use gpu_kernels::cholesky::{Problem, on_chip, tiny, warp, wide_warp};
use gpu_kernels::tile::BLOCK;
use simt::Global;
use simt::warp::WARP_SIZE;
use std::fmt;

/// Far inside the limits of a grid, and of the kernels' 32-bit indices.
const MAX_CHUNK: usize = 1 << 24;

/// A chunk's workspace is at most half the size of the input plus this, unless one matrix needs more.
const WORKSPACE_ALLOWANCE: usize = 192 << 20;
/// Beyond this, larger chunks are no faster.
const WORKSPACE_LIMIT: usize = 2 << 30;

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
pub struct CholeskyPlan<T: Scalar> {
    ctx: Context,
    shape: Shape,
    triangle: Triangle,
    tier: Tier,
    driver: Driver<T::Device>,
    chunk: usize,
}

impl<T: Scalar> CholeskyPlan<T> {
    pub(super) fn new(
        ctx: &Context,
        shape: Shape,
        triangle: Triangle,
        tier: Tier,
        chunk_limit: usize,
    ) -> Result<Self> {
        require!(
            shape.allows(tier, ctx.device().properties()),
            "`{tier}` cannot factor matrices of order {}",
            shape.n
        );
        // With no elements there are only statuses to write, which the tiny kernel does.
        let driver = Driver::load(ctx, shape, if shape.n == 0 { Tier::Tiny } else { tier })?;

        let input_bytes = shape.count.saturating_mul((shape.n as usize).pow(2) * size_of::<T>());
        let budget = (input_bytes / 2 + WORKSPACE_ALLOWANCE).min(WORKSPACE_LIMIT);
        let (one, two) = (driver.workspace_bytes(1), driver.workspace_bytes(2));
        // Alignment can hide a little of what each further matrix takes, hence the margin.
        let fitting = if one == 0 { MAX_CHUNK } else { 1 + budget.saturating_sub(one) / (two - one + 2048) };
        let chunks = shape.count.div_ceil(fitting.min(chunk_limit).clamp(1, MAX_CHUNK)).max(1);
        Ok(Self { ctx: ctx.clone(), shape, triangle, tier, driver, chunk: shape.count.div_ceil(chunks) })
    }

    /// The workspace that a call needs, which may be none. It need not be aligned or cleared.
    pub fn workspace_bytes(&self) -> usize {
        if self.chunk == 0 { 0 } else { self.driver.workspace_bytes(self.chunk as u32) }
    }

    /// Enqueues the factorization of `a` into `l`, with a [`Status`](crate::Status) code for each matrix.
    pub fn enqueue<'a>(
        &self,
        stream: Stream<'_>,
        a: impl Into<View<'a, T>>,
        l: impl Into<ViewMut<'a, T>>,
        workspace: impl Into<SpanMut<'a, u8>>,
        status: impl Into<SpanMut<'a, i32>>,
    ) -> Result<()> {
        self.enqueue_views(stream, a.into(), l.into().0, workspace.into(), status.into())
    }

    /// Enqueues the factorization of `a` into its own memory, with the other triangle zeroed. A matrix
    /// that fails is lost: it becomes NaN.
    pub fn enqueue_in_place<'a>(
        &self,
        stream: Stream<'_>,
        a: impl Into<ViewMut<'a, T>>,
        workspace: impl Into<SpanMut<'a, u8>>,
        status: impl Into<SpanMut<'a, i32>>,
    ) -> Result<()> {
        let a = a.into().0;
        self.enqueue_views(stream, a, a, workspace.into(), status.into())
    }

    fn enqueue_views(
        &self,
        stream: Stream<'_>,
        a: View<'_, T>,
        l: View<'_, T>,
        workspace: SpanMut<'_, u8>,
        status: SpanMut<'_, i32>,
    ) -> Result<()> {
        let (count, needed) = (self.shape.count, self.workspace_bytes());
        let shape = [count, self.shape.n as usize, self.shape.n as usize];
        for (view, name) in [(a, "input"), (l, "output")] {
            self.ctx.require_same(view.ctx, name)?;
            require!(
                view.shape() == shape,
                "the plan is for shape {shape:?}, but the {name} has {:?}",
                view.shape()
            );
        }
        for (ctx, name) in [(stream.ctx, "stream"), (workspace.ctx, "workspace"), (status.ctx, "status")] {
            self.ctx.require_same(ctx, name)?;
        }
        require!(
            workspace.len >= needed,
            "the plan needs {needed} bytes of workspace, but has {}",
            workspace.len
        );
        require!(
            status.len >= count,
            "{count} matrices need as many statuses, but there is room for {}",
            status.len
        );
        require!(status.start.address().is_multiple_of(4), "the statuses are not aligned to 4 bytes");

        let [a, l] = [a, l]
            .map(|view| if self.triangle == Triangle::Upper { view.transposed() } else { view }.matrices());
        for first in (0..count).step_by(self.chunk.max(1)) {
            let (skipped, count) = (first as i64, self.chunk.min(count - first) as u32);
            let problem = Problem {
                a: a.skip(skipped),
                l: l.skip(skipped),
                status: status.start.offset(skipped),
                count,
            };
            // SAFETY: the views and spans vouch for their memory, and have the sizes that the plan needs.
            unsafe { self.driver.enqueue(stream, problem, workspace.start) }?;
        }
        Ok(())
    }

    /// How the plan works.
    #[cfg(feature = "unstable")]
    #[doc(hidden)]
    pub fn tier(&self) -> Tier {
        self.tier
    }
}

impl<T: Scalar> fmt::Debug for CholeskyPlan<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CholeskyPlan({} × {}, {})", self.shape.count, self.shape.n, self.tier)
    }
}

/// A tier with its kernels loaded.
enum Driver<T> {
    Tiny(Function<tiny::Args<T>>),
    Warp { function: Function<Problem<T>>, shared_bytes: u32 },
    OnChip { function: Function<Problem<T>>, warps: u32 },
    Persistent(Persistent<T>),
    Blocked(Box<Blocked<T>>),
}

impl<T: Kernels> Driver<T> {
    fn load(ctx: &Context, shape: Shape, tier: Tier) -> Result<Self> {
        Ok(match tier {
            Tier::Tiny if shape.n as usize <= tiny::SMALL => Self::Tiny(Function::own(ctx, T::TINY_SMALL)?),
            Tier::Tiny => Self::Tiny(Function::own(ctx, T::TINY_LARGE)?),
            Tier::Warp if shape.n <= BLOCK => {
                Self::Warp { function: Function::own(ctx, T::WARP)?, shared_bytes: warp::shared_bytes::<T>() }
            }
            Tier::Warp => Self::Warp {
                function: Function::own(ctx, T::WIDE_WARP)?,
                shared_bytes: wide_warp::shared_bytes::<T>(),
            },
            Tier::OnChip { warps } => Self::OnChip { function: Function::own(ctx, T::ON_CHIP)?, warps },
            Tier::Persistent { group, residency } => {
                Self::Persistent(Persistent::load(ctx, shape.n, group, residency)?)
            }
            Tier::Blocked(blocking) => Self::Blocked(Box::new(Blocked::load(ctx, shape, blocking)?)),
        })
    }

    fn workspace_bytes(&self, count: u32) -> usize {
        match self {
            Self::Tiny(_) | Self::Warp { .. } | Self::OnChip { .. } => 0,
            Self::Persistent(driver) => Carver::measure(|carver| driver.carve(carver, count)),
            Self::Blocked(driver) => Carver::measure(|carver| driver.carve(carver, count)),
        }
    }

    /// # Safety
    /// The problem must have the shape that this was loaded for. Its memory, and the workspace for
    /// its count, must be valid until the work ends.
    unsafe fn enqueue(&self, stream: Stream<'_>, problem: Problem<T>, workspace: Global<u8>) -> Result<()> {
        let grid = |matrices: u32, warps: u32| Grid::new(problem.count.div_ceil(matrices), warps * WARP_SIZE);
        // SAFETY: the caller's promise, and each grid is the one that its kernel describes.
        unsafe {
            match self {
                Self::Tiny(function) => {
                    let grid = grid(tiny::WARPS * WARP_SIZE, tiny::WARPS);
                    function.launch(
                        stream,
                        grid.shared_bytes(tiny::shared_bytes::<T>(problem.n())),
                        tiny::Args::new(problem),
                    )?;
                }
                Self::Warp { function, shared_bytes } => {
                    function.launch(
                        stream,
                        grid(warp::WARPS, warp::WARPS).shared_bytes(*shared_bytes),
                        problem,
                    )?;
                }
                Self::OnChip { function, warps } => {
                    function.launch(
                        stream,
                        grid(1, *warps).shared_bytes(on_chip::shared_bytes::<T>(problem.n())),
                        problem,
                    )?;
                }
                Self::Persistent(driver) => return driver.enqueue(stream, problem, workspace),
                Self::Blocked(driver) => return driver.enqueue(stream, problem, workspace),
            }
        }
        stream.end_stage("factor")
    }
}
