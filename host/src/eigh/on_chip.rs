//! Launches Jacobi's method, for small matrices and for the leaves of large ones.

use crate::kernel::{Function, Grid};
use crate::scalar::Kernels;
use crate::{Context, Result, Stream};
use gpu_kernels::eigh::{Problem, jacobi, tiny};

pub(super) enum Jacobi<T> {
    ByThread(Function<tiny::Args<T>>),
    ByBlock(Function<Problem<T>>),
}

impl<T: Kernels> Jacobi<T> {
    pub fn load(ctx: &Context, by_thread: bool) -> Result<Self> {
        match by_thread {
            true => Function::own(ctx, T::EIGH_TINY).map(Self::ByThread),
            false => Function::own(ctx, T::EIGH_JACOBI).map(Self::ByBlock),
        }
    }

    /// # Safety
    /// The problem's memory must be valid until the work ends, and its order one that the kernel takes.
    pub unsafe fn launch(&self, stream: Stream<'_>, problem: Problem<T>) -> Result<()> {
        let (n, count) = (problem.n(), problem.count);
        // SAFETY: the caller's promise, and each grid is the one that its kernel describes.
        unsafe {
            match self {
                Self::ByThread(function) => {
                    let grid = Grid::new(count.div_ceil(tiny::THREADS), tiny::THREADS);
                    function.launch(
                        stream,
                        grid.shared_bytes(tiny::shared_bytes::<T>(n)),
                        tiny::Args::new(problem),
                    )
                }
                Self::ByBlock(function) => {
                    let grid =
                        Grid::new(count, jacobi::threads(n)).shared_bytes(jacobi::shared_bytes::<T>(n));
                    function.launch(stream, grid, problem)
                }
            }
        }?;
        stream.end_stage("jacobi")
    }
}
