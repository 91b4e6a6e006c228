//! QR with one block per matrix, in its registers.

use super::factorizer::Factorizer;
use super::shape::Shape;
use crate::plan::Chunk;
use crate::runtime::{Context, Function, Grid, Result, Stream};
use gpu_kernels::Factored;
use gpu_kernels::qr::{Problem, on_chip};
use gpu_kernels::tile::Element;
use simt::Global;
use simt::warp::WARP_SIZE;

pub(super) struct OnChip<T>(Function<Problem<T>>);

impl<T: Element> OnChip<T> {
    pub fn load(ctx: &Context, Shape { m, n, .. }: Shape) -> Result<Self> {
        Function::own(ctx, on_chip::kernel(m, n)).map(Self)
    }
}

impl<T: Element> Factorizer<T> for OnChip<T> {
    unsafe fn launch(&self, stream: Stream<'_>, chunk: Chunk<'_, T>, _: Global<u8>) -> Result<()> {
        let ([a, raw, tau], Chunk { status, count, .. }) = (chunk.first(), chunk);
        let warps = a.first.columns.div_ceil(on_chip::WARP_COLUMNS);
        let grid = Grid::new(count, warps * WARP_SIZE).shared_bytes(on_chip::shared_bytes::<T>());
        // SAFETY: the caller's promise, and the grid is the one that the kernel describes.
        unsafe {
            self.0.launch(stream, grid, Problem { a, factored: Factored { raw, tau }, status, count })
        }?;
        stream.end_stage("factor")
    }
}
