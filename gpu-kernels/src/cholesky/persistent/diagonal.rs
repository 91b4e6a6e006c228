//! A factored diagonal tile on its way from one block to others, and how those solve their tiles with it.
//!
//! It goes in two halves of 32 columns. The first is published while the second is factored, so the tiles below are half
//! solved soon after that ends.
//!
//! A ready flag takes three trips through memory: the producer's fence, the flag, and the data. A block that is already
//! waiting for the second half needs only one. All bits of that half are set before the first is published, and the block
//! reads it until no value has them all set.

use crate::tile::packed::Chunk;
use crate::tile::{
    BLOCK_TILE_THREADS, BlockTile, Columns, Element, PANEL, TILE, Tile, solve, strided, subtract_product,
};
use simt::thread::{spin, sync_threads, thread_idx_x};
use simt::warp::{WARP_SIZE, lane_id, warp_vote_ballot};
use simt::{Global, Shared, atomic, copy, keep_rolled, rolled};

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
            (0..PANEL).for_each(|j| send(own.at(j as u32 * TILE), entries[j]));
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
        send(self.columns(half).at(TILE * TILE + lane_id()), value);
    }

    /// Has a warp mark the second half as missing.
    #[inline(always)]
    pub fn clear_second(self) {
        let chunks = self.columns(1).cast::<Chunk>();
        strided(lane_id(), WARP_SIZE, Columns::<T>::LEN / T::PER_VECTOR as u32, |i| {
            chunks.at(i).store([u32::MAX; 4])
        });
    }

    #[inline(always)]
    fn columns(self, half: u32) -> Global<T> {
        self.0.at(half * FactoredDiagonal::<T>::SECOND_AT)
    }
}

/// Writes a value for blocks that are polling it. The one NaN that is all ones becomes another.
#[inline(always)]
fn send<T: Element>(to: Global<T>, value: T) {
    match T::DTYPE.is_double() {
        true => atomic::store_relaxed(to.cast(), value.bits().min(u64::MAX - 1)),
        false => atomic::store_relaxed_word(to.cast(), (value.bits() as u32).min(u32::MAX - 1)),
    }
}

impl<T: Element> FactoredDiagonal<T> {
    const SECOND_AT: u32 = Columns::<T>::LEN + Tile::<T>::LEN;
    pub const CHUNKS: u32 = (Self::SECOND_AT + Columns::<T>::LEN) / T::PER_VECTOR as u32;

    /// Has the block start copying a half in.
    #[inline(always)]
    pub fn fetch(self, from: Global<Chunk>, half: u32) {
        let (middle, thread, threads) =
            (Self::SECOND_AT / T::PER_VECTOR as u32, thread_idx_x(), BLOCK_TILE_THREADS);
        let (first, count) = if half == 0 { (0, middle) } else { (middle, Self::CHUNKS - middle) };
        for pass in 0..count.div_ceil(threads) {
            if (pass + 1) * threads <= count || pass * threads + thread < count {
                let chunk = first + pass * threads;
                copy::start(self.0.cast().at(thread).at(chunk), from.at(thread).at(chunk));
            }
        }
    }

    /// Has the block read the second half until all of it is there. A barrier must follow.
    #[inline(always)]
    pub fn poll_second(self, from: Published<T>) {
        const MOST_WORDS: usize = (Columns::<f64>::LEN).div_ceil(BLOCK_TILE_THREADS) as usize;
        let words = Columns::<T>::LEN * size_of::<T>() as u32 / 8;
        let own = |i: usize| i as u32 * BLOCK_TILE_THREADS + thread_idx_x();
        let is_own = |i: usize| {
            (i as u32) < words / BLOCK_TILE_THREADS
                || (i as u32 == words / BLOCK_TILE_THREADS && own(i) < words)
        };
        loop {
            keep_rolled();
            let (mut found, mut is_missing) = ([0; MOST_WORDS], false);
            for i in 0..MOST_WORDS {
                if is_own(i) {
                    found[i] = atomic::load_relaxed(from.columns(1).cast().at(own(i)));
                }
            }
            for i in 0..MOST_WORDS {
                let halves = [found[i] as u32, (found[i] >> 32) as u32].map(|half| half == u32::MAX);
                is_missing |=
                    if T::DTYPE.is_double() { halves[0] & halves[1] } else { halves[0] | halves[1] };
                if is_own(i) {
                    self.0.at(Self::SECOND_AT).cast().at(own(i)).store(found[i]);
                }
            }
            if warp_vote_ballot(is_missing) == 0 {
                return;
            }
            spin();
        }
    }

    /// Replaces the first `rows` rows of a tile B with `B·L⁻ᵀ`, in two halves with an update between them.
    ///
    /// The halves share one copy of the code, and go to different pairs of warps. The other pair calls `meanwhile`, and
    /// all call `need_second` between the halves. Each part ends in a barrier, since other warps read its result.
    #[inline(always)]
    pub fn solve(
        self,
        tile: BlockTile<T>,
        warp: u32,
        rows: u32,
        mut meanwhile: impl FnMut(),
        need_second: impl Fn(),
    ) {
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
                need_second();
                sync_threads();
            }
        }
    }
}
