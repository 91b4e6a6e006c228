//! Launches the kernel that copies blocks.

use crate::kernel::{Function, Grid};
use crate::scalar::Kernels;
use crate::{Context, Result, Stream};
use gpu_kernels::triangular::copy;
use simt::warp::WARP_SIZE;

pub(crate) struct Copier<T>(Function<copy::Args<T>>);

impl<T: Kernels> Copier<T> {
    pub fn load(ctx: &Context) -> Result<Self> {
        Function::own(ctx, T::SOLVE_COPY).map(Self)
    }

    /// # Safety
    /// The matrices that `args` names must be valid until the copy ends.
    pub unsafe fn launch(&self, stream: Stream<'_>, args: copy::Args<T>) -> Result<()> {
        let grid = Grid::new(args.blocks(), copy::WARPS * WARP_SIZE).shared_bytes(copy::shared_bytes::<T>());
        // SAFETY: the caller's promise.
        unsafe { self.0.launch(stream, grid, args) }
    }
}
