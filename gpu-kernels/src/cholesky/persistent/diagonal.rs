//! Factoring a diagonal tile, and solving the tiles below it, with four warps.
//!
//! Both go in two halves of 32 columns, with an update between them. Every part ends in a barrier,
//! because other warps read its result. The halves share one copy of the code, which is then in the
//! instruction cache for the second, and go to different warps, which sit on different schedulers.
//!
//! In f32 the first half is published while the second is factored, so the tiles below are half solved when that ends.
//!
//! `rows` is the number of the matrix's rows from a tile's first on. Work on rows past that is skipped.

use crate::tile::packed::Chunk;
use crate::tile::{
    BLOCK_TILE_THREADS, BlockTile, Columns, Element, TILE, Tile, factor_with_look_ahead, solve,
    subtract_product,
};
use core::ops::Range;
use simt::thread::{sync_threads, thread_idx_x};
use simt::warp::{WARP_SIZE, lane_id, sync_warp};
use simt::{Global, Shared, copy, rolled};

/// The warp that publishes. It factors neither half.
pub(super) const PUBLISHING_WARP: u32 = 3;

/// A factored diagonal tile in the form that a solve needs. Its first half is the [`Columns`] of the upper diagonal
/// quadrant, and the quadrant below that. Its second half is the `Columns` of the lower one.
#[derive(Clone, Copy)]
pub(super) struct FactoredDiagonal<T>(pub Shared<T>);

impl<T: Element> FactoredDiagonal<T> {
    const SECOND_AT: u32 = Columns::<T>::LEN + Tile::<T>::LEN;
    pub const CHUNKS: u32 = (Self::SECOND_AT + Columns::<T>::LEN) / T::PER_VECTOR as u32;

    #[inline(always)]
    fn columns(self, half: u32) -> Columns<T> {
        Columns::new(self.0.at(half * Self::SECOND_AT))
    }

    #[inline(always)]
    fn between(self) -> Tile<T> {
        Tile::new(self.0.at(Columns::<T>::LEN), 0)
    }

    /// Has the block start copying these halves in from global memory.
    #[inline(always)]
    pub fn fetch(self, from: Global<Chunk>, halves: Range<u32>) {
        Self::share_chunks(halves, |chunk| copy::start(self.0.cast().at(chunk), from.at(chunk)));
    }

    /// Has one warp copy the first half out.
    #[inline(always)]
    pub fn store_first(self, to: Global<Chunk>) {
        Self::for_each_chunk(0, lane_id(), WARP_SIZE, |chunk| {
            to.at(chunk).store(self.0.cast().at(chunk).load())
        });
        sync_warp(); // All of it is written.
    }

    /// Has the block copy these halves out, and ends with a barrier.
    #[inline(always)]
    pub fn store(self, to: Global<Chunk>, halves: Range<u32>) {
        Self::share_chunks(halves, |chunk| to.at(chunk).store(self.0.cast().at(chunk).load()));
        sync_threads();
    }

    #[inline(always)]
    fn share_chunks(halves: Range<u32>, visit: impl Fn(u32)) {
        for half in 0..2 {
            if halves.contains(&half) {
                Self::for_each_chunk(half, thread_idx_x(), BLOCK_TILE_THREADS, &visit);
            }
        }
    }

    /// Visits the chunks of a half that fall to one of `threads` threads.
    #[inline(always)]
    fn for_each_chunk(half: u32, thread: u32, threads: u32, mut visit: impl FnMut(u32)) {
        let middle = Self::SECOND_AT / T::PER_VECTOR as u32;
        let (first, count) = if half == 0 { (0, middle) } else { (middle, Self::CHUNKS - middle) };
        for pass in 0..count.div_ceil(threads) {
            if (pass + 1) * threads <= count || pass * threads + thread < count {
                visit(first + pass * threads + thread);
            }
        }
    }

    /// Factors the lower triangle of a tile in place, and keeps the factor in this form too.
    ///
    /// `shift(row)` is added to each pivot, and `failed` hears of the first bad pivot in each half. The
    /// [`PUBLISHING_WARP`] calls `first_is_done` while the second half is factored.
    #[inline(always)]
    pub fn factor(
        self,
        tile: BlockTile<T>,
        warp: u32,
        rows: u32,
        shift: impl Fn(u32) -> T,
        failed: impl Fn(u32),
        first_is_done: impl Fn(),
    ) {
        let halves = halves(rows);
        for half in 0..halves {
            let more = half + 1 < halves;
            if warp == 2 * half {
                let (quadrant, columns) = (tile.quadrant(half, half), self.columns(half));
                let (inside, shift) = (0..rows - half * TILE, shift(half * TILE + lane_id()));
                let below = more.then_some(tile.quadrant(1, 0));
                let failed_row =
                    factor_with_look_ahead(quadrant, below, columns, inside, shift, T::scaled_inverse_sqrt);
                if let (Some(row), 0) = (failed_row, lane_id()) {
                    failed(half * TILE + row);
                }
            } else if warp == PUBLISHING_WARP && half == 1 {
                first_is_done();
            }
            sync_threads();
            if more {
                let (below, top, left) = (tile.quadrant(1, 0), warp / 2 * 16, warp % 2 * 16);
                if left <= top {
                    let trailing = tile.quadrant(1, 1).corner(top, left);
                    subtract_product::<T, 16, 16>(trailing, below.corner(top, 0), below.corner(left, 0), 0);
                } else {
                    let row: [T; TILE as usize] = below.at(lane_id(), 0).load_array();
                    self.between().at(lane_id(), 0).store_array(row);
                    // A row's padding is copied out along with it, so it must not be left unwritten.
                    self.between().at(lane_id(), TILE).cast::<Chunk>().store([0; 4]);
                }
                sync_threads();
            }
        }
    }

    /// Replaces a tile B with `B·L⁻ᵀ`. The first half must be here, and the second after `need_second`,
    /// which ends with a barrier.
    #[inline(always)]
    pub fn solve(self, tile: BlockTile<T>, warp: u32, rows: u32, need_second: impl Fn()) {
        let halves = halves(rows);
        for half in 0..rolled(2) {
            if warp / 2 == half && warp % 2 < halves {
                solve(tile.quadrant(warp % 2, half), self.columns(half), 0);
            }
            sync_threads();
            if half == 0 {
                let (row, left) = (warp / 2, warp % 2 * 16);
                if row < halves {
                    let trailing = tile.quadrant(row, 1).corner(0, left);
                    subtract_product::<T, 32, 16>(
                        trailing,
                        tile.quadrant(row, 0),
                        self.between().corner(left, 0),
                        0,
                    );
                }
                need_second();
            }
        }
    }
}

#[inline(always)]
fn halves(rows: u32) -> u32 {
    if rows > TILE { 2 } else { 1 }
}
