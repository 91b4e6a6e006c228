//! Drives the kernels that factor and solve in one launch.

use crate::error::require;
use crate::kernel::{Function, Grid};
use crate::scalar::Kernels;
use crate::workspace::Chunks;
use crate::{Context, Input, Result, Scalar, Side, SpanMut, Stream, Triangle, View};
use gpu_kernels::bracket::Loss;
use gpu_kernels::cholesky::fused::{Args, LARGE_F32, LARGE_F64, shared_bytes};
use gpu_kernels::cholesky::{tiny, warp};
use gpu_kernels::tile::{BLOCK, Walk};
use simt::warp::WARP_SIZE;

pub(super) struct Fused<T: Scalar> {
    pub ctx: Context,
    triangle: Triangle,
    loss: Loss,
    shape: [usize; 3],
    function: Function<Args<T::Device>>,
    /// The matrices in a block, and the block itself.
    per_block: u32,
    block: Grid,
}

impl<T: Scalar> Fused<T> {
    pub fn new(ctx: &Context, triangle: Triangle, loss: Loss, shape: [usize; 3]) -> Result<Self> {
        let [count, n, columns] = shape;
        require!(
            n <= BLOCK as usize,
            "one launch factors and solves up to order {BLOCK}, and not {n}; use `prepare` and `prepare_solve`"
        );
        require!(u32::try_from(columns).is_ok(), "{columns} right-hand sides are too many for one matrix");
        let thread_limit = if T::Device::IS_F64 { LARGE_F64 } else { LARGE_F32 };
        let by_thread =
            |kernel| (kernel, tiny::WARPS * WARP_SIZE, tiny::WARPS, shared_bytes::<T::Device>(n as u32));
        let (kernel, per_block, warps, shared_bytes) = if n <= tiny::SMALL {
            by_thread(T::Device::FUSED_SMALL)
        } else if n <= thread_limit && count > 64 * ctx.properties().multiprocessors as usize {
            by_thread(T::Device::FUSED_LARGE)
        } else {
            (T::Device::FUSED_WARP, 1, 1, warp::shared_bytes::<T::Device>())
        };
        let block = Grid::new(0, warps * WARP_SIZE).shared_bytes(shared_bytes);
        Ok(Self {
            ctx: ctx.clone(),
            triangle,
            loss,
            shape,
            function: Function::own(ctx, kernel)?,
            per_block,
            block,
        })
    }

    pub fn enqueue(
        &self,
        stream: Stream<'_>,
        a: Input<'_, T>,
        [b, x]: [View<'_, T>; 2],
        status: SpanMut<'_, i32>,
    ) -> Result<()> {
        let (ctx, count) = (&self.ctx, self.shape[0]);
        ctx.require_same(a.view.ctx, "matrix")?;
        super::require_fit(a.view.shape(), self.shape, Side::Left)?;
        b.require(ctx, self.shape, "right-hand side")?;
        x.require(ctx, self.shape, "output")?;
        status.require(ctx, count, "status array")?;

        let (shift, a) = (a.shift_only(count)?, a.view.as_lower(self.triangle).matrices());
        for (first, count) in Chunks::new(count, 0, usize::MAX, |_| 0).each() {
            let [a, b, x] = [a, b.matrices(), x.matrices()].map(|matrices| matrices.skip(first));
            let args = Args {
                a,
                shift: shift.skip(first),
                b,
                x,
                status: status.start.offset(first),
                loss: self.loss,
                order: Walk::over(a, count),
                count,
            };
            // SAFETY: the views and spans vouch for their memory, and hold this chunk.
            unsafe {
                self.function.launch(
                    stream,
                    Grid { blocks: count.div_ceil(self.per_block), ..self.block },
                    args,
                )
            }?;
        }
        stream.end_stage("factor and solve")
    }
}
