//! `C = α·A·Bᵀ` in a workspace of limited size: factors that do not fit it when they are packed go in parts.

use super::{Split, SplitGemm};
use crate::runtime::{Context, Function, Gemm, Grid, Result, Stream, gemm};
use gpu_kernels::gemm::{Band, Output, small};
use gpu_kernels::tile::BLOCK_TILE;
use gpu_kernels::{Matrices, Typed};
use simt::warp::WARP_SIZE;
use simt::{Global, Real};

/// Factors that take more than this when they are packed go in parts. Larger parts fill the GPU better.
const PACKED_BYTES: usize = 96 << 20;

/// With more terms than this, the tensor cores save more time than packing takes.
const SMALL_TERMS: u32 = 96;

pub(crate) struct LimitedProduct {
    /// For f32. cuBLAS does f64.
    kernels: Option<(SplitGemm, Function<small::Args<f32>>)>,
    pub workspace_bytes: usize,
}

impl LimitedProduct {
    /// For up to `count` products of an m × k A and an n × k B, and for more of smaller ones.
    pub fn load<T: Typed>(ctx: &Context, split: Split, count: usize, [m, n, k]: [u32; 3]) -> Result<Self> {
        if T::DTYPE.is_double() {
            ctx.device().start_blas()?;
            return Ok(Self { kernels: None, workspace_bytes: gemm::WORKSPACE_BYTES });
        }
        let split = SplitGemm::load(ctx, split)?;
        let all = count.saturating_mul(split.workspace_bytes(1, [m, n, k]));
        let least = split.workspace_bytes(1, [m, n, BLOCK_TILE]);
        Ok(Self {
            workspace_bytes: if k <= SMALL_TERMS { 0 } else { all.min(PACKED_BYTES).max(least) },
            kernels: Some((split, Function::own(ctx, small::gemm_small::<f32>())?)),
        })
    }

    /// # Safety
    /// The matrices, and the workspace must be valid until the work ends.
    pub unsafe fn launch<T: Typed>(
        &self,
        stream: Stream<'_>,
        [c, a, b]: [Matrices<T>; 3],
        alpha: f64,
        count: u32,
        workspace: Global<u8>,
    ) -> Result<()> {
        let Some((split, small)) = &self.kernels else {
            // SAFETY: the caller's promise.
            return unsafe { stream.gemm(workspace, Gemm { alpha, ..Gemm::product(c, a, b, count) }) };
        };
        let ([c, a, b], alpha) = ([c, a, b].map(Matrices::cast::<f32>), alpha as f32);
        let [m, n, k] = [a.first.rows, b.first.rows, a.first.columns];
        if k <= SMALL_TERMS {
            // SAFETY: the caller's promise.
            return unsafe { launch_small(small, stream, small::Args { a, b, c, alpha, ranges: 1 }, count) };
        }

        // A part is as many whole products as fit, or else as many terms of a single one.
        let fitting = |terms| (self.workspace_bytes / split.workspace_bytes(1, [m, n, terms])) as u32;
        let (together, depth) = match fitting(k) {
            0 => (1, fitting(BLOCK_TILE) * BLOCK_TILE),
            products => (count.div_ceil(count.div_ceil(products)), k),
        };
        for first in (0..count).step_by(together as usize) {
            let ([c, a, b], count) = ([c, a, b].map(|x| x.skip(first.into())), together.min(count - first));
            for start in (0..k).step_by(depth as usize) {
                let factors = [a, b].map(|x| x.part(0..x.first.rows, start..k.min(start + depth)));
                let output = Output { matrices: c, wanted: Band::ALL, alpha, accumulates: start > 0 };
                // SAFETY: the caller's promise, and the part fits the workspace.
                unsafe {
                    split.multiply(stream, output, split.pack(stream, factors, count, workspace)?, count)
                }?;
            }
        }
        Ok(())
    }
}

/// # Safety
/// The matrices must be valid for `count` products until the work ends.
pub(super) unsafe fn launch_small<T: Real>(
    function: &Function<small::Args<T>>,
    stream: Stream<'_>,
    args: small::Args<T>,
    count: u32,
) -> Result<()> {
    let grid = Grid::new(count * args.ranges * args.tiles().iter().product::<u32>(), WARP_SIZE);
    // SAFETY: the caller's promise, and the grid is the one that the kernel describes.
    unsafe { function.launch(stream, grid.shared_bytes(small::shared_bytes::<T>()), args) }
}

#[cfg(test)]
mod tests {
    use super::{LimitedProduct, Split, SplitGemm};
    use crate::runtime::{Batch, Buffer, Context};

    #[test]
    fn a_small_workspace_splits_the_batch_or_the_terms() {
        let (ctx, [count, m, k]) = (&Context::emulator(), [3, 5, 200]);
        let values: Vec<f32> = (0..count * m * k).map(|at| (at % 7) as f32 / 8.0).collect();
        let rows: Vec<_> = values.chunks(k).collect();
        let dot =
            |at: usize| rows[at / m].iter().zip(rows[at / (m * m) * m + at % m]).map(|(a, b)| a * b).sum();
        let (a, lengths) =
            (Batch::from_slice(ctx, [count, m, k], &values).unwrap(), [m, m, k].map(|x| x as u32));
        let one = SplitGemm::load(ctx, Split::Fp16 { bound: 1.0 }).unwrap().workspace_bytes(1, lengths);
        for workspace_bytes in [3 * one, 2 * one, one / 2] {
            let product = LimitedProduct {
                workspace_bytes,
                ..LimitedProduct::load::<f32>(ctx, Split::Fp16 { bound: 1.0 }, count, lengths).unwrap()
            };
            let c = Batch::<f32>::unwritten(ctx, [count, m, m]).unwrap();
            let workspace = Buffer::unwritten(ctx, workspace_bytes).unwrap();
            // SAFETY: the three have one count and shapes that fit.
            unsafe {
                product.launch(
                    ctx.stream(),
                    [&c, &a, &a].map(|x| x.view().matrices()),
                    1.0,
                    3,
                    workspace.global(),
                )
            }
            .unwrap();
            assert_eq!(c.to_vec().unwrap(), (0..count * m * m).map(dot).collect::<Vec<f32>>());
        }
    }
}
