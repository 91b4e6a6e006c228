//! `C = A·Bᵀ` in 3xTF32 where C is small and its sums are long, as for QR's `Cᵀ·V`.
//!
//! So few tiles would leave most of the GPU idle. The terms are therefore cut into ranges, which is known as split-K.
//! A block makes one 128×128 tile over one range, as [the main kernel](super) does, and [`sum`](super::sum) adds the
//! ranges up.
//!
//! Each entry of A is used only once or twice, so packing it would take about as long as the product. Only B comes
//! packed. A warp fetches its own 32 rows of A as they are, splits them in its registers, and hands those to the tensor
//! cores:
//!
//! ```text
//!              terms               for each k-slice:
//!            ┌────┬────┬──
//!     warp 0 │    │    │             1. every other time, wait for the next 32×32 tile of A, and fetch the one after;
//!     warp 1 │    │    │             2. wait until the pipeline has brought the slice of B;
//!     warp 2 │    │    │             3. split the upper 16 rows of the tile, multiply them by B, and add that to their sums;
//!     warp 3 │    │    │             4. do the same with the lower 16.
//!            └────┴────┴──
//! ```
//!
//! Shared memory holds the pipeline's stages, and two tiles of A for each warp.

use super::output::Output;
use super::pack::slice_at;
use super::quarters::add_by_quarters;
use crate::tile::format::{Chunk, Format, SPLIT_STEPS, Tf32, product_from_registers, product_of_fragments};
use crate::tile::{BLOCK_TILE, BLOCK_TILE_THREADS, SplitOperand, TILE, Tile, Window};
use crate::{Matrices, Matrix};
use core::array::from_fn;
use simt::thread::sync_threads;
use simt::warp::{WARP_SIZE, lane_id, sync_warp, warp_id};
use simt::{Shared, copy, is_hopper};

/// A stage holds a k-slice of 128 rows of B.
type Pipeline = crate::tile::Pipeline<2, 2>;

const TILES_BYTES: u32 = 2 * BLOCK_TILE_THREADS / WARP_SIZE * Tile::<f32>::BYTES;

/// The shared memory of a block.
pub const SHARED_BYTES: u32 = Pipeline::STAGES_BYTES + TILES_BYTES + Pipeline::BARRIER_BYTES;

/// The argument of the kernel.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args {
    /// A.
    pub a: Matrices<f32>,
    /// B, packed in TF32.
    pub b: Matrices<Chunk>,
    /// Receives a product for each range of each matrix.
    pub partial: Output,
    /// The ranges of a matrix. None is empty.
    pub ranges: u32,
    /// The terms in each but the last, a multiple of 32.
    pub length: u32,
}

family! {
    /// The grid has a block for each tile of each partial product.
    pub fn gemm_split_k<T: f32>(Args) = gemm, max_threads = BLOCK_TILE_THREADS, min_blocks = 2;
}

fn gemm(Args { a, b, partial, ranges, length }: Args) {
    let (warp, (part, top, left)) = (warp_id(), partial.own_tile());
    let (matrix, first) = (part / ranges.max(1), part % ranges.max(1) * length);
    let sources = [left, left + BLOCK_TILE].map(|row| slice_at(b.get(matrix), row, first / Tf32::TERMS));

    let (stages, tiles) = (Shared::<u8>::base(), Shared::<u8>::base().at(Pipeline::STAGES_BYTES));
    let mut rows =
        OwnRows::new(a.get(matrix).block_column(first, length), top / TILE + warp, tiles.cast(), warp);
    let mut pipeline = Pipeline::new(stages.cast(), tiles.at(TILES_BYTES).cast());
    Pipeline::release();
    sync_threads(); // The pipeline's barriers are set up.

    let (slices, mut sums) = (rows.a.columns.div_ceil(Tf32::TERMS), [[0.0; 64]; 2]);
    pipeline.stream(
        warp,
        sources,
        slices,
        |_| slices,
        #[inline(always)]
        |[b, _]| {
            let slice = rows.next_slice();
            add_product(&mut sums[0], slice.split(0), b);
            add_product(&mut sums[1], slice.split(16), b);
        },
    );

    partial.store(part, top + TILE * warp, left, sums[0]);
    partial.store(part, top + TILE * warp + 16, left, sums[1]);
}

/// Adds the product of a warp's 16 rows of A and 128 rows of B, over one k-slice.
#[inline(always)]
fn add_product(sums: &mut [f32; 64], a: [[u32; 4]; 4], b: Shared<Chunk>) {
    if !is_hopper() {
        return add_by_quarters(sums, b, |b| product_of_fragments::<Tf32, _, 16>(a, b, SPLIT_STEPS));
    }
    let product = product_from_registers::<Tf32>(a, b);
    (0..64).for_each(|i| sums[i] += product[i]);
}

/// A warp's 32 rows of A, on their way through its two tiles. A tile has two k-slices.
struct OwnRows {
    a: Matrix<f32>,
    /// Which 32 rows they are.
    index: u32,
    tiles: Shared<f32>,
    /// The slices so far.
    taken: u32,
}

impl OwnRows {
    #[inline(always)]
    fn new(a: Matrix<f32>, index: u32, all_tiles: Shared<f32>, warp: u32) -> Self {
        let own = Self { a, index, tiles: Tile::new(all_tiles, 2 * warp).at(0, 0), taken: 0 };
        own.fetch(0);
        own
    }

    /// Tiles move quickest along rows, so of a column-major A the transpose is fetched.
    #[inline(always)]
    fn fetch(&self, tile: u32) {
        let window = match self.a.is_row_major() {
            true => Window::new(self.a, self.index, tile, 0),
            false => Window::new(self.a.transposed(), tile, self.index, 0),
        };
        Tile::new(self.tiles, tile % 2).fetch(window);
    }

    #[inline(always)]
    fn next_slice(&mut self) -> Slice {
        let (tile, half) = (self.taken / 2, self.taken % 2);
        self.taken += 1;
        if half == 0 {
            copy::wait_all();
            sync_warp(); // Each lane is about to read what others fetched.
            if (tile + 1) * TILE < self.a.columns {
                self.fetch(tile + 1);
            }
        }
        let stride = Tile::<f32>::STRIDE;
        let (row_step, term_step) = if self.a.is_row_major() { (stride, 1) } else { (1, stride) };
        let own = lane_id() / 4 * row_step + (half * Tf32::TERMS + lane_id() % 4) * term_step;
        Slice { own: Tile::new(self.tiles, tile % 2).at(0, own), row_step, term_step }
    }
}

/// A k-slice of a warp's rows, in shared memory.
#[derive(Clone, Copy)]
struct Slice {
    /// For lane `4g + t`, term t of row g.
    own: Shared<f32>,
    row_step: u32,
    term_step: u32,
}

impl Slice {
    /// This lane's part of the 16 rows from `top` on, as the four quarters of a packed slice: two of hi, and two of lo.
    #[inline(always)]
    fn split(self, top: u32) -> [[u32; 4]; 4] {
        let entry =
            |i: u32| self.own.at((top + i % 2 * 8) * self.row_step + i / 2 * 4 * self.term_step).load();
        let parts: [_; 8] = from_fn(|i| entry(i as u32).split());
        from_fn(|quarter| {
            from_fn(|i| {
                if quarter < 2 { parts[4 * quarter + i].hi } else { parts[4 * (quarter - 2) + i].lo }
                    .to_bits()
            })
        })
    }
}
