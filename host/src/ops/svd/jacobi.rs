//! Launches the kernel that decomposes small matrices on the chip.

use super::method::Method;
use super::select::Shape;
use crate::runtime::{Context, Function, Grid, Result, Stream};
use gpu_kernels::svd::Problem;
use gpu_kernels::svd::jacobi::{self, Args, Seating};
use gpu_kernels::tile::Element;
use simt::Global;

/// A block takes matrices until it has this many threads. In a larger one, more of them wait for the slowest.
const THREADS: u32 = 128;

pub(super) struct Jacobi<T> {
    function: Function<Args<T>>,
    seating: Seating,
}

impl<T: Element> Jacobi<T> {
    pub fn load(ctx: &Context, shape: Shape, lanes: u32) -> Result<Self> {
        let (mut seating, multiprocessors) =
            (shape.seating::<T>(lanes), ctx.properties().multiprocessors as usize);
        let spread = shape.count.div_ceil(4 * multiprocessors);
        seating.per_block = spread.min((THREADS / seating.team_size()) as usize).max(1) as u32;
        Ok(Self { function: Function::own(ctx, jacobi::kernel(seating))?, seating })
    }
}

impl<T: Element> Method<T> for Jacobi<T> {
    unsafe fn launch(&self, stream: Stream<'_>, problem: Problem<T>, _: Global<u8>) -> Result<()> {
        let seating = self.seating;
        let grid = Grid::new(problem.count.div_ceil(seating.per_block), seating.threads());
        // SAFETY: the caller's promise, and the grid is the seating's.
        unsafe {
            self.function.launch(
                stream,
                grid.shared_bytes(seating.shared_bytes::<T>()),
                Args::new(problem, seating),
            )
        }?;
        stream.end_stage("jacobi")
    }
}
