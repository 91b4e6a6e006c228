//! Factoring a diagonal tile, and solving the tiles below it, with four warps.
//!
//! Both go in two halves of 32 columns, with an update between them. Every part ends in a barrier,
//! because other warps read its result. The halves share one copy of the code, which is then in the
//! instruction cache for the second, and go to different warps, which sit on different schedulers.
//!
//! `halves` is 1 where a tile's lower 32 rows are past the end of the matrix, and otherwise 2.

use crate::tile::packed::Chunk;
use crate::tile::{BLOCK_TILE_THREADS, BlockTile, Columns, TILE, Tile, factor, solve, subtract_product};
use simt::thread::{sync_threads, thread_idx_x};
use simt::warp::{lane_id, sync_warp};
use simt::{Global, Real, Shared, copy, rolled};

/// A factored diagonal tile in the form that a solve needs: the [`Columns`] of its two diagonal
/// quadrants, and the quadrant between them.
#[derive(Clone, Copy)]
pub(super) struct FactoredDiagonal<T>(pub Shared<T>);

impl<T: Real> FactoredDiagonal<T> {
    const BETWEEN_AT: u32 = 2 * Columns::<T>::LEN;
    pub const CHUNKS: u32 = (Self::BETWEEN_AT + Tile::<T>::LEN) / T::PER_VECTOR as u32;

    #[inline(always)]
    fn columns(self, half: u32) -> Columns<T> {
        Columns::new(self.0.at(half * Columns::<T>::LEN))
    }

    #[inline(always)]
    fn between(self) -> Tile<T> {
        Tile::new(self.0.at(Self::BETWEEN_AT), 0)
    }

    /// Copies it in from global memory, and ends with a barrier.
    #[inline(always)]
    pub fn fetch(self, from: Global<Chunk>) {
        Self::for_each_chunk(|chunk| copy::start(self.0.cast().at(chunk), from.at(chunk)));
        copy::wait_all();
        sync_threads();
    }

    /// Copies it out.
    #[inline(always)]
    pub fn store(self, to: Global<Chunk>) {
        Self::for_each_chunk(|chunk| to.at(chunk).store(self.0.cast().at(chunk).load()));
    }

    #[inline(always)]
    fn for_each_chunk(mut visit: impl FnMut(u32)) {
        for pass in 0..Self::CHUNKS.div_ceil(BLOCK_TILE_THREADS) {
            let chunk = pass * BLOCK_TILE_THREADS + thread_idx_x();
            if (pass + 1) * BLOCK_TILE_THREADS <= Self::CHUNKS || chunk < Self::CHUNKS {
                visit(chunk);
            }
        }
    }

    /// Factors the lower triangle of a tile in place, and keeps the factor in this form too.
    /// `shift(row)` is added to each pivot, and `failed` hears of the first bad pivot in each half.
    #[inline(always)]
    pub fn factor(
        self,
        tile: BlockTile<T>,
        warp: u32,
        halves: u32,
        shift: impl Fn(u32) -> T,
        failed: impl Fn(u32),
    ) {
        for half in 0..halves {
            let more = half + 1 < halves;
            if warp == 2 * half {
                let failed_row =
                    factor(tile.quadrant(half, half), self.columns(half), 0, shift(half * TILE + lane_id()));
                if let (Some(row), 0) = (failed_row, lane_id()) {
                    failed(half * TILE + row);
                }
                if more {
                    sync_warp();
                    solve(tile.quadrant(1, 0), self.columns(0), 0);
                }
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

    /// Replaces a tile B with `B·L⁻ᵀ`.
    #[inline(always)]
    pub fn solve(self, tile: BlockTile<T>, warp: u32, halves: u32) {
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
                sync_threads();
            }
        }
    }
}
