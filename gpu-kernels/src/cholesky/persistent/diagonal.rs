//! A factored diagonal tile on its way from one block to others, and how those solve their tiles with it.
//!
//! It goes in two halves of 32 columns. The first is published while the second is factored, so the tiles below are half
//! solved soon after that ends.

use crate::tile::packed::Chunk;
use crate::tile::{BlockTile, Columns, Element, PANEL, TILE, Tile, solve, subtract_product};
use simt::thread::{sync_threads, thread_idx_x};
use simt::warp::lane_id;
use simt::{Global, Shared, copy, keep_rolled, rolled};

/// A factored diagonal tile in the form that a solve needs. Its first half is the [`Columns`] of the upper diagonal
/// quadrant, and the quadrant below that. Its second half is the `Columns` of the lower one.
#[derive(Clone, Copy)]
pub(super) struct FactoredDiagonal<T>(pub Shared<T>);

/// The same in global memory, where the threads that factor it write their rows.
#[derive(Clone, Copy)]
pub(super) struct Published<T>(pub Global<T>);

impl<T: Element> Published<T> {
    /// Writes the panel of this thread's row that starts at column `first`.
    #[inline(always)]
    pub fn store_panel(self, first: u32, entries: [T; PANEL]) {
        if first / TILE == thread_idx_x() / TILE {
            let own = self.columns(first / TILE).at(first % TILE * TILE + lane_id());
            (0..PANEL).for_each(|j| own.at(j as u32 * TILE).store(entries[j]));
        } else {
            let row = self.0.at(Columns::<T>::LEN + lane_id() * Tile::<T>::STRIDE);
            for v in 0..PANEL / T::PER_VECTOR {
                row.at(first).cast().at(v as u32).store(T::vector(|e| entries[v * T::PER_VECTOR + e]));
            }
            if first == 0 {
                // A row's padding is copied along with it, so it must not be left unwritten.
                row.at(TILE).cast::<Chunk>().store([0; 4]);
            }
        }
    }

    #[inline(always)]
    pub fn store_inverse_diagonal(self, half: u32, value: T) {
        self.columns(half).at(TILE * TILE + lane_id()).store(value);
    }

    #[inline(always)]
    fn columns(self, half: u32) -> Global<T> {
        self.0.at(half * FactoredDiagonal::<T>::SECOND_AT)
    }
}

impl<T: Element> FactoredDiagonal<T> {
    const SECOND_AT: u32 = Columns::<T>::LEN + Tile::<T>::LEN;
    pub const CHUNKS: u32 = (Self::SECOND_AT + Columns::<T>::LEN) / T::PER_VECTOR as u32;

    /// Has one of `threads` threads start copying its part of a half in.
    #[inline(always)]
    pub fn fetch(self, from: Global<Chunk>, half: u32, thread: u32, threads: u32) {
        let middle = Self::SECOND_AT / T::PER_VECTOR as u32;
        let (first, count) = if half == 0 { (0, middle) } else { (middle, Self::CHUNKS - middle) };
        for pass in 0..count.div_ceil(threads) {
            if (pass + 1) * threads <= count || pass * threads + thread < count {
                let chunk = first + pass * threads;
                copy::start(self.0.cast().at(thread).at(chunk), from.at(thread).at(chunk));
            }
        }
    }

    /// Replaces the first `rows` rows of a tile B with `B·L⁻ᵀ`, in two halves with an update between them.
    ///
    /// The halves share one copy of the code, and go to different pairs of warps. The other pair calls `meanwhile`, which
    /// during the first half may start copying the second. Each part ends in a barrier, since other warps read its result.
    #[inline(always)]
    pub fn solve(self, tile: BlockTile<T>, warp: u32, rows: u32, mut meanwhile: impl FnMut()) {
        for half in 0..rolled(2) {
            keep_rolled();
            if warp / 2 != half {
                meanwhile();
            } else if warp % 2 * TILE < rows {
                solve(tile.quadrant(warp % 2, half), Columns::new(self.0.at(half * Self::SECOND_AT)), 0);
            }
            sync_threads();
            if half == 0 {
                let (row, left) = (warp / 2, warp % 2 * 16);
                if row * TILE < rows {
                    let between = Tile::new(self.0.at(Columns::<T>::LEN), 0).corner(left, 0);
                    subtract_product::<T, 32, 16>(
                        tile.quadrant(row, 1).corner(0, left),
                        tile.quadrant(row, 0),
                        between,
                        0,
                    );
                }
                copy::wait_all();
                sync_threads();
            }
        }
    }
}
