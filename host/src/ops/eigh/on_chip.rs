//! Launches the kernels that decompose a matrix in shared memory, for small matrices and the leaves of large ones.

use super::select::EighTier;
use crate::runtime::{Context, Function, Grid, Result, Stream};
use gpu_kernels::eigh::{Problem, jacobi, ql, tiny};
use gpu_kernels::tile::Element;

pub(super) enum OnChip<T> {
    /// With a block's shared memory for matrices of an order.
    ByThread(Function<tiny::Args<T>>, fn(u32) -> u32),
    ByBlock(Function<Problem<T>>),
}

impl<T: Element> OnChip<T> {
    /// For matrices of order `n`. Any other tier stands for Jacobi's.
    pub fn load(ctx: &Context, tier: EighTier, n: u32) -> Result<Self> {
        Ok(match tier {
            EighTier::Tiny => Self::ByThread(Function::own(ctx, tiny::eigh_tiny())?, tiny::shared_bytes::<T>),
            EighTier::Ql => Self::ByThread(Function::own(ctx, ql::kernel(n))?, ql::shared_bytes::<T>),
            EighTier::Jacobi | EighTier::Reduce(_) => {
                Self::ByBlock(Function::own(ctx, jacobi::eigh_jacobi())?)
            }
        })
    }

    /// # Safety
    /// The problem's memory must be valid until the work ends, and its order one that the kernel takes.
    pub unsafe fn launch(&self, stream: Stream<'_>, problem: Problem<T>, is_tridiagonal: bool) -> Result<()> {
        let (n, count) = (problem.n(), problem.count);
        // SAFETY: the caller's promise, and each grid is the one that its kernel describes.
        unsafe {
            match self {
                Self::ByThread(function, shared_bytes) => {
                    let grid = Grid::covering(count, tiny::THREADS);
                    function.launch(
                        stream,
                        grid.shared_bytes(shared_bytes(n)),
                        tiny::Args::new(problem, is_tridiagonal),
                    )
                }
                Self::ByBlock(function) => function.launch(
                    stream,
                    Grid::new(count, jacobi::threads(n)).shared_bytes(jacobi::shared_bytes::<T>(n)),
                    problem,
                ),
            }
        }?;
        stream.end_stage("on chip")
    }
}
