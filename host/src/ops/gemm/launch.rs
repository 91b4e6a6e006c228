//! Launches the [GEMM kernel](gpu_kernels::gemm), and the kernel that packs its factors.

use crate::plan::Carver;
use crate::runtime::{Context, Function, Grid, Result, Stream};
use gpu_kernels::Matrices;
use gpu_kernels::gemm::{self, Args, Band, Operand, Output, pack};
use gpu_kernels::tile::format::{Chunk, Format, Fp16, Tf32};
use gpu_kernels::tile::packed::SLICE_CHUNKS;
use gpu_kernels::tile::{BLOCK_TILE, BLOCK_TILE_THREADS, SCALED_BOUND};
use simt::Global;

/// How the factors of a product are split.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Split {
    /// In FP16, which is twice as fast. An entry's error is relative to the larger of itself and 2⁻¹⁶ of the bound.
    Fp16 {
        /// A power of two that no entry exceeds.
        bound: f32,
    },
    /// In TF32, for any entries.
    Tf32,
}

/// `C -= A·Bᵀ`, within a band of C.
pub(crate) fn subtraction_from(matrices: Matrices<f32>, wanted: Band) -> Output {
    Output { matrices, wanted, alpha: -1.0, accumulates: true }
}

pub(crate) struct SplitGemm {
    pack: Function<pack::Args>,
    gemm: Function<Args>,
    terms_per_slice: u32,
    scale: f32,
}

impl SplitGemm {
    pub fn load(ctx: &Context, split: Split) -> Result<Self> {
        let (pack, gemm, terms_per_slice, scale) = match split {
            Split::Fp16 { bound } => {
                (pack::pack_fp16x3::<f32>(), gemm::gemm_fp16x3::<f32>(), Fp16::TERMS, SCALED_BOUND / bound)
            }
            Split::Tf32 => (pack::pack_tf32x3::<f32>(), gemm::gemm_tf32x3::<f32>(), Tf32::TERMS, 1.0),
        };
        Ok(Self { pack: Function::own(ctx, pack)?, gemm: Function::own(ctx, gemm)?, terms_per_slice, scale })
    }

    /// Room for a packed factor.
    pub(super) fn carve(&self, carver: &mut Carver, count: u32, rows: u32, terms: u32) -> Matrices<Chunk> {
        carver.one_or_all(
            count,
            rows.div_ceil(BLOCK_TILE),
            terms.div_ceil(self.terms_per_slice) * SLICE_CHUNKS,
        )
    }

    /// The workspace for `count` products, or any that are smaller, of an m × k A and an n × k B.
    pub fn workspace_bytes(&self, count: u32, [m, n, k]: [u32; 3]) -> usize {
        Carver::measure(|carver| [m, n].map(|rows| self.carve(carver, count, rows, k)))
    }

    /// Packs A and B into the workspace. Either may be one matrix for all.
    ///
    /// # Safety
    /// The factors, and the workspace for them, must be valid until the work ends.
    pub unsafe fn pack(
        &self,
        stream: Stream<'_>,
        factors: [Matrices<f32>; 2],
        count: u32,
        workspace: Global<u8>,
    ) -> Result<[Operand; 2]> {
        let [a, b] = self.carve_both(factors, count, workspace);
        // SAFETY: the caller's promise.
        unsafe { self.pack_into(stream, [a, b]) }?;
        Ok([a, b].map(|factor| Operand { slices: factor.to, nonzero: Band::ALL }))
    }

    pub(super) fn carve_both(
        &self,
        factors: [Matrices<f32>; 2],
        count: u32,
        workspace: Global<u8>,
    ) -> [pack::Factor; 2] {
        let mut carver = Carver::new(workspace);
        factors.map(|from| {
            let count = if from.batch_stride == 0 { 1 } else { count };
            pack::Factor {
                from,
                to: self.carve(&mut carver, count, from.first.rows, from.first.columns),
                count,
            }
        })
    }

    /// The launch that packs two factors.
    pub(super) fn packing(&self, [a, b]: [pack::Factor; 2]) -> (Grid, pack::Args) {
        let grid = Grid::new(a.blocks() + b.blocks(), BLOCK_TILE_THREADS).shared_bytes(pack::SHARED_BYTES);
        (grid, pack::Args { a, b, scale: self.scale })
    }

    /// # Safety
    /// Each factor's room must have been carved for it, and both be valid until the work ends.
    pub(super) unsafe fn pack_into(&self, stream: Stream<'_>, factors: [pack::Factor; 2]) -> Result<()> {
        let (grid, args) = self.packing(factors);
        // SAFETY: the caller's promise.
        unsafe { self.pack.launch(stream, grid, args) }
    }

    /// Multiplies packed factors.
    ///
    /// # Safety
    /// They must have the rows that C needs, and all three be valid for `count` matrices until the work ends.
    pub unsafe fn multiply(
        &self,
        stream: Stream<'_>,
        c: Output,
        factors: [Operand; 2],
        count: u32,
    ) -> Result<()> {
        let (grid, args) = self.multiplying(c, factors, count);
        // SAFETY: the caller's promise.
        unsafe { self.gemm.launch(stream, grid, args) }
    }

    /// The launch that multiplies them.
    pub(super) fn multiplying(&self, c: Output, [a, b]: [Operand; 2], count: u32) -> (Grid, Args) {
        let c = Output { alpha: c.alpha / (self.scale * self.scale), ..c };
        // The kernel writes along rows, so a column-major C becomes `Cᵀ = B·Aᵀ`.
        let args = match c.matrices.first.is_row_major() {
            true => Args { a, b, c },
            false => Args {
                a: b,
                b: a,
                c: Output { matrices: c.matrices.transposed(), wanted: c.wanted.transposed(), ..c },
            },
        };
        (Grid::new(count * c.blocks(), BLOCK_TILE_THREADS).shared_bytes(gemm::SHARED_BYTES), args)
    }
}
