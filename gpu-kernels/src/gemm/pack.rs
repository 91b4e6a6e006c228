//! Splits and packs both factors of a product in one launch: one block per 64×64 tile, one warp per quadrant.
//!
//! The trip through shared memory lets a factor have any strides, and pads it with zeros. The barrier is there because
//! a thread packs parts of rows that other warps have fetched.

use crate::tile::format::{Chunk, Format, Fp16, Tf32};
use crate::tile::packed::{SLICE_CHUNKS, pack_with};
use crate::tile::{BLOCK_TILE, BLOCK_TILE_THREADS, BlockTile, OwnTile};
use crate::{Matrices, Matrix};
use simt::thread::{block_idx_x, sync_threads};
use simt::warp::warp_id;
use simt::wgmma::swizzled;
use simt::{Global, Shared, copy};

/// The shared memory of a block.
pub const SHARED_BYTES: u32 = BlockTile::<f32>::BYTES;

/// One factor.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Factor {
    /// Its values.
    pub from: Matrices<f32>,
    /// Receives them, as an [`Operand`](super::Operand) has them.
    pub to: Matrices<Chunk>,
    /// The number of matrices.
    pub count: u32,
}

impl Factor {
    /// Its blocks in the grid.
    #[inline(always)]
    pub fn blocks(self) -> u32 {
        self.count * self.from.first.rows.div_ceil(BLOCK_TILE) * self.from.first.columns.div_ceil(BLOCK_TILE)
    }
}

/// The argument of the kernels.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args {
    /// A.
    pub a: Factor,
    /// B.
    pub b: Factor,
    /// A power of two that all values are multiplied by.
    pub scale: f32,
}

/// A k-slice of the 64 rows of a packed factor that start at `row`. Past the end of the factor, its last rows serve
/// once more, for products that are not stored.
#[inline(always)]
pub(super) fn slice_at(slices: Matrix<Chunk>, row: u32, slice: u32) -> Global<Chunk> {
    slices.at((row / BLOCK_TILE).min(slices.rows - 1), slice * SLICE_CHUNKS)
}

family! {
    /// The grid has the blocks of A, and then those of B.
    pub fn pack_fp16x3<T: f32>(Args) = pack::<Fp16>, max_threads = BLOCK_TILE_THREADS;
    /// The same in TF32.
    pub fn pack_tf32x3<T: f32>(Args) = pack::<Tf32>, max_threads = BLOCK_TILE_THREADS;
}

fn pack<F: Format>(args: Args) {
    pack_after::<F>(args, |_, _| ());
}

/// `prepare` may change each warp's quadrant, once it is there. It also learns whether that is B's.
#[inline(always)]
pub(super) fn pack_after<F: Format>(Args { a, b, scale }: Args, prepare: impl Fn(OwnTile<f32>, bool)) {
    let (Factor { from, to, .. }, index) =
        block_idx_x().checked_sub(a.blocks()).map_or((a, block_idx_x()), |index| (b, index));
    let [rows, columns] =
        [from.first.rows, from.first.columns].map(|length| length.div_ceil(BLOCK_TILE).max(1));
    let (matrix, i, j) = (index / columns / rows, index / columns % rows, index % columns);

    let (warp, tile) = (warp_id(), BlockTile(Shared::base()));
    let own =
        OwnTile { matrix, i: 2 * i + warp / 2, j: 2 * j + warp % 2, tile: tile.quadrant(warp / 2, warp % 2) };
    own.tile.fetch(own.window(from));
    copy::wait_all();
    prepare(own, block_idx_x() >= a.blocks());
    sync_threads();

    let split = |terms, quarter| F::split(terms, quarter, scale);
    pack_with(tile, F::TERMS, split, |slice, row, chunk, value| {
        let start = (j * (BLOCK_TILE / F::TERMS) + slice) * SLICE_CHUNKS;
        if start < to.first.columns {
            to.get(matrix).at(i, start).at(swizzled(row, chunk)).store(value);
        }
    });
}
