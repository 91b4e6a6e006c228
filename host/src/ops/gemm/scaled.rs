//! Launches the [FP16 product of scaled rows](gpu_kernels::gemm::scaled).

use super::launch::{Split, SplitGemm};
use crate::runtime::{Context, Function, Grid, Result, Stream};
use gpu_kernels::Matrices;
use gpu_kernels::gemm::scaled::{self, Measuring, Scaled, Scaling};
use gpu_kernels::gemm::{Args, Band, Operand, Output, pack};
use simt::Global;

pub(crate) struct ScaledGemm {
    /// Its workspace and its grids are those of the plain product.
    pub plain: SplitGemm,
    measure: Function<Measuring>,
    pack: Function<Scaled<pack::Args>>,
    gemm: Function<Scaled<Args>>,
}

impl ScaledGemm {
    pub fn load(ctx: &Context) -> Result<Self> {
        Ok(Self {
            plain: SplitGemm::load(ctx, Split::Fp16 { bound: scaled::BOUND })?,
            measure: Function::own(ctx, scaled::gemm_row_exponents::<f32>())?,
            pack: Function::own(ctx, scaled::pack_scaled::<f32>())?,
            gemm: Function::own(ctx, scaled::gemm_scaled::<f32>())?,
        })
    }

    /// # Safety
    /// The memory that `args` names must be valid until the work ends.
    pub unsafe fn measure(&self, stream: Stream<'_>, args: Measuring) -> Result<()> {
        // SAFETY: the caller's promise, and the grid is the one that the kernel describes.
        unsafe { self.measure.launch(stream, Grid::by_tiles::<f32>(args.count, args.from.size()), args) }
    }

    /// Packs A, which is zero outside a band, and B, and multiplies them.
    ///
    /// # Safety
    /// All three matrices, the exponents and the workspace must be valid for `count` products until the work ends.
    pub unsafe fn multiply(
        &self,
        stream: Stream<'_>,
        c: Output,
        (factors, nonzero): ([Matrices<f32>; 2], Band),
        mut scaling: Scaling,
        (count, workspace): (u32, Global<u8>),
    ) -> Result<()> {
        let [a, b] = self.plain.carve_both(factors, count, workspace);
        let (grid, args) = self.plain.packing([a, b]);
        // SAFETY: the caller's promise.
        unsafe { self.pack.launch(stream, grid, Scaled(args, scaling)) }?;
        stream.end_stage("copies")?;

        let operands = [Operand { slices: a.to, nonzero }, Operand { slices: b.to, nonzero: Band::ALL }];
        let (grid, args) = self.plain.multiplying(c, operands, count);
        // For a column-major C the factors have changed places.
        if !c.matrices.first.is_row_major() {
            scaling.rows.reverse();
        }
        // SAFETY: as above.
        unsafe { self.gemm.launch(stream, grid, Scaled(args, scaling)) }
    }
}
