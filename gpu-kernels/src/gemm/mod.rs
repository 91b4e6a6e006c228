//! BLAS's `sgemm` on the tensor cores, `C = α·A·Bᵀ` or `C += α·A·Bᵀ`, with the accuracy of f32.
//!
//! A and B come [packed](crate::tile::packed): split into hi + lo, and cut into k-slices of 64 rows that the tensor
//! cores can read as they are. [`pack`] makes those from any matrix, so this kernel never sees their strides or edges.
//!
//! One block of four warps makes one 128×128 tile of C, which stays in its registers:
//!
//! ```text
//!                    Bᵀ            for each k-slice:
//!                  b₀  b₁
//!                 ┌───┬───┐          1. wait until the pipeline has brought a₀, a₁, b₀ and b₁ into shared memory;
//!     A   a₀      │  top  │          2. multiply a₀ by b on the tensor cores, and add that to the top half;
//!                 ├───┼───┤          3. do the same with a₁ and the bottom half;
//!         a₁      │ bottom│          4. pass a barrier, after which the pipeline refills that stage.
//!                 └───┴───┘
//! ```
//!
//! Each product starts from zero, and joins the sum by an ordinary addition. The tensor cores truncate, so one long
//! sum in them would come out too small: by about 50 eps after 1024 positive terms, where this is off by less than one.
//!
//! The tensor cores would be idle during those additions, and while C is written. So two blocks share a multiprocessor,
//! and each fills the other's gaps. Between them they take all its registers, and most of its shared memory.
//!
//! [`small`] is for matrices that are smaller than one tile, [`split_k`] for a small C with long sums, and
//! [`scaled`] for factors that have no bound in advance.

mod band;
mod output;
pub mod pack;
mod quarters;
pub mod scaled;
pub mod small;
pub mod split_k;
pub mod sum;
pub mod tiny;

pub use band::Band;
pub use output::Output;

use crate::Matrices;
use crate::tile::format::{Chunk, Format, Fp16, SPLIT_STEPS, Tf32, product_by_mma, product_by_wgmma};
use crate::tile::packed::SLICE_CHUNKS;
use crate::tile::{BLOCK_TILE, BLOCK_TILE_THREADS};
use core::ops::Range;
use output::TILE;
use pack::slice_at;
use quarters::add_by_quarters;
use simt::thread::sync_threads;
use simt::warp::warp_id;
use simt::{Shared, is_hopper};

/// A stage holds a₀, a₁, b₀ and b₁. Three stages are as many as leave room for two blocks.
type Pipeline = crate::tile::Pipeline<4, 2>;

/// The shared memory of a block.
pub const SHARED_BYTES: u32 = Pipeline::STAGES_BYTES + Pipeline::BARRIER_BYTES;

/// The argument of the kernels.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args {
    /// A.
    pub a: Operand,
    /// B.
    pub b: Operand,
    /// C, and what is done to it.
    pub c: Output,
}

/// A packed factor.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Operand {
    /// Row i has all the k-slices of the factor's rows `64i..64i + 64`, one after the other.
    pub slices: Matrices<Chunk>,
    /// The factor is zero outside this band, so those slices are skipped.
    pub nonzero: Band,
}

family! {
    /// The grid has a block for each tile of each matrix.
    pub fn gemm_fp16x3<T: f32>(Args) = gemm::<Fp16>, max_threads = BLOCK_TILE_THREADS, min_blocks = 2;
    /// The same for factors that are split in TF32.
    pub fn gemm_tf32x3<T: f32>(Args) = gemm::<Tf32>, max_threads = BLOCK_TILE_THREADS, min_blocks = 2;
}

fn gemm<F: Format>(args: Args) {
    multiply::<F>(
        args,
        #[inline(always)]
        |matrix, top, left, sums| args.c.store(matrix, top, left, sums),
    );
}

/// `store` gets each warp's 16 × 128 sums, after their matrix and their first row and column.
#[inline(always)]
fn multiply<F: Format>(Args { a, b, c }: Args, store: impl Fn(u32, u32, u32, [f32; 64])) {
    let (warp, (matrix, top, left)) = (warp_id(), c.own_tile());
    if !c.is_wanted(top..top + TILE, left..left + TILE) {
        return;
    }
    let (in_a, in_b) = (a.nonzero_slices::<F>(top), b.nonzero_slices::<F>(left));
    let first = in_a.start.max(in_b.start);
    let count = in_a.end.min(in_b.end).saturating_sub(first);
    let sources = [(a, top), (a, top + BLOCK_TILE), (b, left), (b, left + BLOCK_TILE)]
        .map(|(factor, row)| slice_at(factor.slices.get(matrix), row, first));

    let memory = Shared::<u8>::base();
    let mut pipeline = Pipeline::new(memory.cast(), memory.at(Pipeline::STAGES_BYTES).cast());
    Pipeline::release();
    sync_threads(); // The pipeline's barriers are set up.

    let has_bottom = top + BLOCK_TILE < c.matrices.first.rows;
    let mut sums = [[0.0; 64]; 2];
    pipeline.stream(
        warp,
        sources,
        count,
        |_| count,
        #[inline(always)]
        |[a_top, a_bottom, b, _]| {
            add_product::<F>(&mut sums[0], [a_top, b], warp);
            if has_bottom {
                add_product::<F>(&mut sums[1], [a_bottom, b], warp);
            }
        },
    );

    store(matrix, top + 16 * warp, left, sums[0]);
    store(matrix, top + BLOCK_TILE + 16 * warp, left, sums[1]);
}

/// Adds the product of 64 rows of A and 128 of B, over one k-slice. Each warp has 16 rows of the result.
#[inline(always)]
fn add_product<F: Format>(sums: &mut [f32; 64], [a, b]: [Shared<Chunk>; 2], warp: u32) {
    if is_hopper() {
        let product = product_by_wgmma([a, b], SPLIT_STEPS, F::wgmma::<false>, F::wgmma::<true>);
        (0..64).for_each(|i| sums[i] += product[i]);
    } else {
        add_by_quarters(sums, b, |b| product_by_mma::<F, _, 16>([a, b], SPLIT_STEPS, warp));
    }
}

impl Operand {
    /// The k-slices that hold anything in a tile's rows, which start at `row`.
    #[inline(always)]
    fn nonzero_slices<F: Format>(self, row: u32) -> Range<u32> {
        let terms =
            self.nonzero.columns(row..row + TILE, self.slices.first.columns / SLICE_CHUNKS * F::TERMS);
        terms.start / F::TERMS..terms.end.div_ceil(F::TERMS)
    }
}
