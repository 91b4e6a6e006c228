//! The grid of a kernel that passes each tile of a batch through shared memory once: one warp per tile.

use super::{TILE, Tile, Window};
use crate::Matrices;
use simt::thread::block_idx_x;
use simt::warp::{WARP_SIZE, warp_id};
use simt::{Real, Shared};

const WARPS: u32 = 4;

/// A warp's tile of a batch.
#[derive(Clone, Copy)]
pub struct OwnTile<T> {
    /// Its matrix.
    pub matrix: u32,
    /// Its row among the tiles.
    pub i: u32,
    /// Its column.
    pub j: u32,
    /// The warp's shared memory.
    pub tile: Tile<T>,
}

impl<T: Real> OwnTile<T> {
    /// The threads in a block.
    pub const THREADS: u32 = WARPS * WARP_SIZE;
    /// The shared memory of a block.
    pub const SHARED_BYTES: u32 = WARPS * Tile::<T>::BYTES;

    /// The blocks for `count` matrices of this size.
    pub fn blocks(count: u32, [rows, columns]: [u32; 2]) -> u32 {
        (count * rows.div_ceil(TILE) * columns.div_ceil(TILE)).div_ceil(WARPS)
    }

    /// This warp's tile. The spare warps of the last block have none.
    #[inline(always)]
    pub fn of(count: u32, size: [u32; 2]) -> Option<Self> {
        let (warp, [rows, columns]) = (warp_id(), size.map(|length| length.div_ceil(TILE).max(1)));
        let item = block_idx_x() * WARPS + warp;
        let (matrix, i, j) = (item / columns / rows, item / columns % rows, item % columns);
        (matrix < count).then(|| Self { matrix, i, j, tile: Tile::new(Shared::base(), warp) })
    }

    /// Its place in a batch.
    #[inline(always)]
    pub fn window(self, matrices: Matrices<T>) -> Window<T> {
        Window::new(matrices.get(self.matrix), self.i, self.j, 0)
    }
}
