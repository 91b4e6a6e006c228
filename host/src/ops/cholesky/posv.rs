//! Factors and solves in one launch, without storing the factor: LAPACK's `posv` for small matrices.

use crate::plan::{Chunk, Operand, Operation, Signature, Triangle};
use crate::runtime::{Context, Function, Grid, Result, Stream, require};
use gpu_kernels::cholesky::fused::{self, Args};
use gpu_kernels::cholesky::{tiny, warp};
use gpu_kernels::status::Loss;
use gpu_kernels::tile::{Element, TILE, Walk};
use simt::Global;
use simt::warp::WARP_SIZE;
use std::fmt;

/// Takes A and B, and gives X.
pub(super) struct Posv<T> {
    triangle: Triangle,
    loss: Loss,
    /// Of B.
    shape: [usize; 3],
    function: Function<Args<T>>,
    /// The matrices in a block, and the block itself.
    per_block: u32,
    block: Grid,
}

impl<T: Element> Posv<T> {
    pub fn load(ctx: &Context, triangle: Triangle, loss: Loss, shape: [usize; 3]) -> Result<Self> {
        let [count, n, columns] = shape;
        require!(
            n <= TILE as usize,
            "one launch factors and solves up to order {TILE}, and not {n}; use `prepare` and `prepare_solve`"
        );
        require!(u32::try_from(columns).is_ok(), "{columns} right-hand sides are too many for one matrix");
        let by_thread =
            |kernel| (kernel, tiny::WARPS * WARP_SIZE, tiny::WARPS, fused::shared_bytes::<T>(n as u32));
        let (kernel, per_block, warps, shared_bytes) = if n <= tiny::SMALL {
            by_thread(fused::posv_tiny_small())
        } else if n <= fused::max_tiny_order::<T>() && count > 64 * ctx.properties().multiprocessors as usize
        {
            by_thread(fused::posv_tiny_large())
        } else {
            (fused::posv_warp(), 1, 1, warp::shared_bytes::<T>())
        };
        let block = Grid::new(0, warps * WARP_SIZE).shared_bytes(shared_bytes);
        Ok(Self { triangle, loss, shape, function: Function::own(ctx, kernel)?, per_block, block })
    }
}

impl<T: Element> Operation<T> for Posv<T> {
    fn signature(&self) -> Signature {
        let [count, n, _] = self.shape;
        let [b, x] = ["right-hand side", "output"].map(|name| Operand::matrices::<T>(name, self.shape));
        let a = Operand::one_or_all::<T>("matrix", [count, n, n]);
        Signature { takes_shift: true, ..Signature::new(count, vec![a, b], vec![x]) }
    }

    unsafe fn launch(&self, stream: Stream<'_>, chunk: Chunk<'_, T>, _: Global<u8>) -> Result<()> {
        let ([a, b, x], Chunk { shift, status, count, .. }) = (chunk.first(), chunk);
        let a = self.triangle.as_lower(a);
        let args = Args { a, shift, b, x, status, loss: self.loss, order: Walk::over(a, count), count };
        // SAFETY: the caller's promise.
        unsafe {
            self.function.launch(stream, Grid { blocks: count.div_ceil(self.per_block), ..self.block }, args)
        }?;
        stream.end_stage("factor and solve")
    }
}

impl<T> fmt::Display for Posv<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("fused")
    }
}
