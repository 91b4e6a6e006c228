//! Launches the kernel that copies a batch tile by tile.

use crate::runtime::{Context, Function, Grid, Result, Stream};
use gpu_kernels::tile::Element;
use gpu_kernels::triangular::copy;
use simt::warp::WARP_SIZE;

pub(crate) struct Copier<T>(Function<copy::Args<T>>);

impl<T: Element> Copier<T> {
    pub fn load(ctx: &Context) -> Result<Self> {
        Function::own(ctx, copy::tile_copy()).map(Self)
    }

    /// # Safety
    /// The matrices that `args` names must be valid until the copy ends.
    pub unsafe fn launch(&self, stream: Stream<'_>, args: copy::Args<T>) -> Result<()> {
        let grid = Grid::new(args.blocks(), copy::WARPS * WARP_SIZE).shared_bytes(copy::shared_bytes::<T>());
        // SAFETY: the caller's promise.
        unsafe { self.0.launch(stream, grid, args) }
    }
}
