//! Launches the copy that makes symmetric matrices of lower triangles.

use crate::runtime::{Context, Function, Grid, Result, Stream};
use gpu_kernels::Matrices;
use gpu_kernels::measure::convert::{Args, Upper, measure_copy};
use gpu_kernels::tile::{Element, Walk};

pub(super) struct Mirror<T>(Function<Args<T, T>>);

impl<T: Element> Mirror<T> {
    pub fn load(ctx: &Context) -> Result<Self> {
        Function::own(ctx, measure_copy()).map(Self)
    }

    /// # Safety
    /// Both batches, which may be the same, must have one square shape and be valid until the work ends.
    pub unsafe fn launch(&self, stream: Stream<'_>, [to, from]: [Matrices<T>; 2], count: u32) -> Result<()> {
        let order = Walk::over(to, count);
        let grid = Grid::new(if to.first.rows == 0 { 0 } else { order.blocks() }, Walk::THREADS);
        // SAFETY: the caller's promise.
        unsafe { self.0.launch(stream, grid, Args { from, to, order, upper: Upper::Mirrored }) }
    }
}
