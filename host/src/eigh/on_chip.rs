//! Launches the kernels that decompose a matrix in shared memory, for small matrices and the leaves of large ones.

use super::plan::EighTier;
use crate::kernel::{Function, Grid};
use crate::scalar::Kernels;
use crate::{Context, Result, Stream};
use gpu_kernels::eigh::{Problem, jacobi, ql, systolic, tiny};

/// The threads of a block, or its bytes of shared memory, for matrices of an order.
type Size = fn(u32) -> u32;

pub(super) enum OnChip<T> {
    ByThread { function: Function<tiny::Args<T>>, shared_bytes: Size },
    ByBlock { function: Function<Problem<T>>, threads: Size, shared_bytes: Size },
}

impl<T: Kernels> OnChip<T> {
    /// For a reduction, that is the kernel of its leaves.
    pub fn load(ctx: &Context, tier: EighTier) -> Result<Self> {
        let by_thread =
            |kernel, shared_bytes| Ok(Self::ByThread { function: Function::own(ctx, kernel)?, shared_bytes });
        let by_block = |kernel, threads, shared_bytes| {
            Ok(Self::ByBlock { function: Function::own(ctx, kernel)?, threads, shared_bytes })
        };
        match tier {
            EighTier::Tiny => by_thread(T::EIGH_TINY, tiny::shared_bytes::<T>),
            EighTier::TinyQl => by_thread(T::EIGH_QL_THREAD, ql::thread::shared_bytes::<T>),
            EighTier::Ql => by_block(T::EIGH_QL_BLOCK, ql::block::threads, ql::block::shared_bytes::<T>),
            EighTier::Systolic => by_block(T::EIGH_SYSTOLIC, systolic::threads, systolic::shared_bytes::<T>),
            EighTier::Jacobi | EighTier::Reduce(_) => {
                by_block(T::EIGH_JACOBI, jacobi::threads, jacobi::shared_bytes::<T>)
            }
        }
    }

    /// # Safety
    /// The problem's memory must be valid until the work ends, and its order one that the kernel takes.
    pub unsafe fn launch(&self, stream: Stream<'_>, problem: Problem<T>) -> Result<()> {
        let (n, count) = (problem.n(), problem.count);
        // SAFETY: the caller's promise, and each grid is the one that its kernel describes.
        unsafe {
            match self {
                Self::ByThread { function, shared_bytes } => {
                    let grid = Grid::new(count.div_ceil(tiny::THREADS), tiny::THREADS);
                    function.launch(stream, grid.shared_bytes(shared_bytes(n)), tiny::Args::new(problem))
                }
                Self::ByBlock { function, threads, shared_bytes } => function.launch(
                    stream,
                    Grid::new(count, threads(n)).shared_bytes(shared_bytes(n)),
                    problem,
                ),
            }
        }?;
        stream.end_stage("on chip")
    }
}
