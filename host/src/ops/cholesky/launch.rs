//! The factorization, LAPACK's `potrf`: loads the kernels of a tier, and launches them.

use super::blocked::Blocked;
use super::persistent::Persistent;
use super::select::{CholeskyTier, Shape};
use crate::plan::{Carver, Chunk, Limits, Operand, Operation, Signature, Triangle};
use crate::runtime::{Context, Function, Grid, Result, Stream};
use gpu_kernels::cholesky::{Problem, on_chip, tiny, warp, wide_warp};
use gpu_kernels::tile::{Element, TILE};
use simt::Global;
use simt::warp::WARP_SIZE;
use std::fmt;

/// All that a factorization is loaded from.
#[derive(Clone, Copy)]
pub(super) struct Settings {
    pub shape: Shape,
    pub tier: CholeskyTier,
    pub triangle: Triangle,
    /// The status of a matrix that is not finite.
    pub not_finite: i32,
    pub chunk_limit: usize,
}

/// Takes A, and gives L.
pub(super) struct Potrf<T> {
    settings: Settings,
    kernels: Kernels<T>,
}

enum Kernels<T> {
    Tiny(Function<tiny::Args<T>>),
    /// A block has this many matrices.
    InSharedMemory {
        function: Function<Problem<T>>,
        per_block: u32,
        block: Grid,
    },
    Persistent(Box<Persistent<T>>),
    Blocked(Box<Blocked<T>>),
}

impl<T: Element> Potrf<T> {
    pub fn load(ctx: &Context, settings @ Settings { shape, tier, .. }: Settings) -> Result<Self> {
        let in_shared_memory = |kernel, per_block: u32, warps: u32, bytes: u32| -> Result<_> {
            let block = Grid::new(0, warps * WARP_SIZE).shared_bytes(bytes);
            Ok(Kernels::InSharedMemory { function: Function::own(ctx, kernel)?, per_block, block })
        };
        // With no elements there are only statuses to write, which the tiny kernel does.
        let kernels = match if shape.n == 0 { CholeskyTier::Tiny } else { tier } {
            CholeskyTier::Tiny if shape.n as usize <= tiny::SMALL => {
                Kernels::Tiny(Function::own(ctx, tiny::cholesky_tiny_small())?)
            }
            CholeskyTier::Tiny => Kernels::Tiny(Function::own(ctx, tiny::cholesky_tiny_large())?),
            CholeskyTier::Warp if shape.n <= TILE => {
                in_shared_memory(warp::cholesky_warp(), 1, 1, warp::shared_bytes::<T>())?
            }
            CholeskyTier::Warp => {
                let (warps, bytes) = (wide_warp::WARPS, wide_warp::shared_bytes::<T>());
                in_shared_memory(wide_warp::cholesky_wide_warp(), warps, warps, bytes)?
            }
            CholeskyTier::OnChip { warps } => {
                in_shared_memory(on_chip::cholesky_on_chip(), 1, warps, on_chip::shared_bytes::<T>(shape.n))?
            }
            CholeskyTier::Persistent { sub_batch, occupancy } => {
                Kernels::Persistent(Box::new(Persistent::load(ctx, shape, sub_batch, occupancy)?))
            }
            CholeskyTier::Blocked(blocking) => {
                Kernels::Blocked(Box::new(Blocked::load(ctx, shape, blocking)?))
            }
        };
        Ok(Self { settings, kernels })
    }
}

impl<T: Element> Operation<T> for Potrf<T> {
    fn signature(&self) -> Signature {
        let Shape { count, n, .. } = self.settings.shape;
        let [a, l] =
            ["input", "output"].map(|name| Operand::matrices::<T>(name, [count, n as usize, n as usize]));
        Signature { takes_shift: true, ..Signature::new(count, vec![a], vec![l]) }
    }

    fn limits(&self) -> Limits {
        let allowance = (self.settings.shape.n as usize).pow(2) * size_of::<T>() / 2;
        Limits { allowance, most: self.settings.chunk_limit, ..Limits::NONE }
    }

    fn workspace_bytes(&self, count: u32) -> usize {
        match &self.kernels {
            Kernels::Tiny(_) | Kernels::InSharedMemory { .. } => 0,
            Kernels::Persistent(persistent) => Carver::measure(|carver| persistent.carve(carver, count)),
            Kernels::Blocked(blocked) => Carver::measure(|carver| blocked.carve(carver, count)),
        }
    }

    unsafe fn launch(&self, stream: Stream<'_>, chunk: Chunk<'_, T>, workspace: Global<u8>) -> Result<()> {
        let (Chunk { shift, status, count, .. }, Settings { triangle, not_finite, .. }) =
            (chunk, self.settings);
        let [a, l] = chunk.first().map(|matrices| triangle.as_lower(matrices));
        let problem = Problem { a, shift, l, status, count, not_finite };
        // SAFETY: the caller's promise, and each grid is the one that its kernel describes.
        unsafe {
            match &self.kernels {
                Kernels::Tiny(function) => {
                    let grid = Grid::covering(count, tiny::WARPS * WARP_SIZE);
                    let bytes = tiny::shared_bytes::<T>(problem.n());
                    function.launch(stream, grid.shared_bytes(bytes), tiny::Args::new(problem))?;
                }
                Kernels::InSharedMemory { function, per_block, block } => {
                    function.launch(
                        stream,
                        Grid { blocks: count.div_ceil(*per_block), ..*block },
                        problem,
                    )?;
                }
                Kernels::Persistent(persistent) => return persistent.launch(stream, problem, workspace),
                Kernels::Blocked(blocked) => return blocked.launch(stream, problem, workspace),
            }
        }
        stream.end_stage("factor")
    }
}

impl<T> fmt::Display for Potrf<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.settings.tier.fmt(f)
    }
}
