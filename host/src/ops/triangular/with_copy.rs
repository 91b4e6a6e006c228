//! A solve that also returns a copy of its matrix, as PyTorch's `triangular_solve` does.

use super::{Copier, Solve};
use crate::plan::{Chunk, Limits, Operand, Operation, Signature};
use crate::runtime::{Context, Function, Grid, Result, Stream};
use gpu_kernels::tile::Element;
use gpu_kernels::triangular::copy::{Args, Form, RUN, WARPS, element_copy};
use simt::Global;
use simt::warp::WARP_SIZE;
use std::fmt;

/// From this order on, whole tiles are quicker to copy than single elements.
const TILES_FROM: u32 = 96;

/// Takes A and B, and gives X and A.
pub(super) struct WithCopy<T> {
    solve: Solve<T>,
    by_tiles: Copier<T>,
    by_elements: Function<Args<T>>,
}

impl<T: Element> WithCopy<T> {
    pub fn load(ctx: &Context, solve: Solve<T>) -> Result<Self> {
        Ok(Self { solve, by_tiles: Copier::load(ctx)?, by_elements: Function::own(ctx, element_copy())? })
    }
}

impl<T: Element> Operation<T> for WithCopy<T> {
    fn signature(&self) -> Signature {
        let mut signature = self.solve.signature();
        signature.outputs.push(Operand::matrices::<T>("copy", signature.inputs[0].shape));
        signature
    }

    fn limits(&self) -> Limits {
        let n = self.solve.signature().inputs[0].shape[1];
        self.solve.limits().at_most((1 << 30) / (n * n).clamp(1, 1 << 30))
    }

    fn workspace_bytes(&self, count: u32) -> usize {
        self.solve.workspace_bytes(count)
    }

    unsafe fn launch(&self, stream: Stream<'_>, chunk: Chunk<'_, T>, workspace: Global<u8>) -> Result<()> {
        let [a, _, _, copy] = chunk.first();
        let (args, n) = (Args::new(a, copy, Form::Same, chunk.count), a.first.rows);
        // SAFETY: the caller's promise, and the grid is the one that the kernel describes.
        unsafe {
            self.solve.launch(stream, Chunk { operands: &chunk.operands[..3], ..chunk }, workspace)?;
            if n >= std::env::var("WF_TILES").map_or(TILES_FROM, |x| x.parse().unwrap()) {
                // LAB
                return self.by_tiles.launch(stream, args);
            }
            let threads = WARPS * WARP_SIZE;
            self.by_elements.launch(
                stream,
                Grid::new((chunk.count * n * n).div_ceil(RUN * threads), threads),
                args,
            )
        }
    }
}

impl<T> fmt::Display for WithCopy<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.solve.fmt(f)
    }
}
