//! A 64×64 tile in the registers of four warps, laid out as the tensor cores want it.

use super::packed::{Chunk, Packing};
use super::{BlockTile, Element};
use simt::Shared;
use simt::mma::accumulator_position;
use simt::warp::lane_id;

/// One thread's 32 elements of a tile. Warp w has rows `16w..16w + 16`.
#[derive(Clone, Copy)]
pub struct Accumulator<T> {
    values: [T; 32],
    warp: u32,
}

impl<T: Element> Accumulator<T> {
    /// A tile of zeros.
    #[inline(always)]
    pub fn zeros(warp: u32) -> Self {
        Self { values: [T::ZERO; 32], warp }
    }

    /// The row and column of this thread's first element. The others are at fixed offsets from it.
    #[inline(always)]
    pub fn origin(&self) -> (u32, u32) {
        let (row, column) = accumulator_position(lane_id(), 0);
        (16 * self.warp + row, column)
    }

    /// Replaces each of this thread's elements with `map(down, right, element)`, where `down` and
    /// `right` are its offsets from the [`origin`](Self::origin).
    #[inline(always)]
    pub fn update(&mut self, mut map: impl FnMut(u32, u32, T) -> T) {
        for i in 0..32 {
            let (down, right) = accumulator_position(0, i as u32);
            self.values[i] = map(down, right, self.values[i]);
        }
    }

    /// Subtracts `A·Bᵀ` for one k-slice of each.
    #[inline(always)]
    pub fn subtract_slices<P: Packing<T>>(&mut self, a: Shared<Chunk>, b: Shared<Chunk>) {
        P::subtract_slices(&mut self.values, [a, b], self.warp);
    }

    /// Writes the tile to shared memory.
    #[inline(always)]
    pub fn store(self, tile: BlockTile<T>) {
        self.store_with(tile, |_, _, value| value);
    }

    /// Writes what [`update`](Self::update) would make of the tile. `map` may read the element that
    /// it replaces. Going eight at a time overlaps such reads, and frees registers along the way.
    #[inline(always)]
    pub fn store_with(self, tile: BlockTile<T>, mut map: impl FnMut(u32, u32, T) -> T) {
        let from_origin = BlockTile(tile.at(self.origin().0, self.origin().1));
        for run in 0..4 {
            let place = |i: usize| accumulator_position(0, (8 * run + i) as u32);
            let values: [T; 8] =
                core::array::from_fn(|i| map(place(i).0, place(i).1, self.values[8 * run + i]));
            for i in 0..8 {
                from_origin.at(place(i).0, place(i).1).store(values[i]);
            }
        }
    }
}
