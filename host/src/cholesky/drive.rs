//! The plan: checks a call's arguments, cuts the batch into chunks, and launches its tier on each.

use super::blocked::Blocked;
use super::persistent::Persistent;
use super::plan::{Shape, Tier};
use crate::error::require;
use crate::kernel::{Function, Grid};
use crate::scalar::Kernels;
use crate::workspace::{Carver, Chunks};
use crate::{Context, Input, InputMut, Result, Scalar, SpanMut, Stream, Triangle, View, ViewMut};
use gpu_kernels::cholesky::{Problem, on_chip, tiny, warp, wide_warp};
use gpu_kernels::tile::BLOCK;
use simt::Global;
use simt::warp::WARP_SIZE;
use std::fmt;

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
    pub(super) tier: Tier,
    driver: Driver<T::Device>,
    chunks: Chunks,
    not_finite: i32,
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
            shape.allows(tier, ctx.properties()),
            "`{tier}` cannot factor matrices of order {}",
            shape.n
        );
        // With no elements there are only statuses to write, which the tiny kernel does.
        let driver = Driver::load(ctx, shape, if shape.n == 0 { Tier::Tiny } else { tier })?;

        let matrix_bytes = (shape.n as usize).pow(2) * size_of::<T>();
        let chunks =
            Chunks::new(shape.count, matrix_bytes, chunk_limit, |count| driver.workspace_bytes(count));
        Ok(Self {
            ctx: ctx.clone(),
            shape,
            triangle,
            tier,
            driver,
            chunks,
            not_finite: gpu_kernels::status::NOT_FINITE,
        })
    }

    /// The workspace that a call needs, which may be none. It need not be aligned or cleared.
    pub fn workspace_bytes(&self) -> usize {
        self.chunks.workspace_bytes
    }

    /// Enqueues the factorization of `a` into `l`, with a [`Status`](crate::Status) code for each matrix.
    pub fn enqueue<'a>(
        &self,
        stream: Stream<'_>,
        a: impl Into<Input<'a, T>>,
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
        a: impl Into<InputMut<'a, T>>,
        workspace: impl Into<SpanMut<'a, u8>>,
        status: impl Into<SpanMut<'a, i32>>,
    ) -> Result<()> {
        let a = a.into().0;
        let l = a.view;
        self.enqueue_views(stream, a, l, workspace.into(), status.into())
    }

    fn enqueue_views(
        &self,
        stream: Stream<'_>,
        a: Input<'_, T>,
        l: View<'_, T>,
        workspace: SpanMut<'_, u8>,
        status: SpanMut<'_, i32>,
    ) -> Result<()> {
        let (ctx, Shape { count, n, .. }) = (&self.ctx, self.shape);
        ctx.require_same(stream.ctx, "stream")?;
        a.view.require(ctx, [count, n as usize, n as usize], "input")?;
        l.require(ctx, a.view.shape(), "output")?;
        workspace.require(ctx, self.workspace_bytes(), "workspace")?;
        status.require(ctx, count, "status array")?;

        let shift = a.shift_only(count)?;
        let [a, l] = [a.view, l].map(|view| view.as_lower(self.triangle).matrices());
        for (first, count) in self.chunks.each() {
            let problem = Problem {
                a: a.skip(first),
                shift: shift.skip(first),
                l: l.skip(first),
                status: status.start.offset(first),
                count,
                not_finite: self.not_finite,
            };
            // SAFETY: the views and spans vouch for their memory, and have the sizes that the plan needs.
            unsafe { self.driver.enqueue(stream, problem, workspace.start) }?;
        }
        Ok(())
    }

    /// Gives a matrix that is not finite the status of one that fails at its first pivot, as LAPACK's `info` has
    /// no other way to say so.
    #[cfg(feature = "unstable")]
    #[doc(hidden)]
    pub fn with_positive_statuses(self) -> Self {
        Self { not_finite: 1, ..self }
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
    Warp { function: Function<Problem<T>>, warps: u32, shared_bytes: u32 },
    OnChip { function: Function<Problem<T>>, warps: u32 },
    Persistent(Persistent<T>),
    Blocked(Box<Blocked<T>>),
}

impl<T: Kernels> Driver<T> {
    fn load(ctx: &Context, shape: Shape, tier: Tier) -> Result<Self> {
        Ok(match tier {
            Tier::Tiny if shape.n as usize <= tiny::SMALL => Self::Tiny(Function::own(ctx, T::TINY_SMALL)?),
            Tier::Tiny => Self::Tiny(Function::own(ctx, T::TINY_LARGE)?),
            Tier::Warp if shape.n <= BLOCK => Self::Warp {
                function: Function::own(ctx, T::WARP)?,
                warps: 1,
                shared_bytes: warp::shared_bytes::<T>(),
            },
            Tier::Warp => Self::Warp {
                function: Function::own(ctx, T::WIDE_WARP)?,
                warps: wide_warp::WARPS,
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
                Self::Warp { function, warps, shared_bytes } => {
                    function.launch(stream, grid(*warps, *warps).shared_bytes(*shared_bytes), problem)?;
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
