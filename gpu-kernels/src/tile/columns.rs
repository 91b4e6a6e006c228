//! A tile's Cholesky factor, stored by columns.
//!
//! A lane that holds a row in registers needs column j of L at step j. Stored like this, the column is a few 16-byte
//! loads, which shared memory broadcasts to the whole warp.

use super::{TILE, Tile};
use core::ops::Range;
use simt::warp::{lane_id, sync_warp};
use simt::{Real, Shared, keep_rolled, rolled};

/// A tile is factored and solved in panels of this many columns. Wider ones leave less to the
/// updates between them, and skip padding more coarsely.
pub const PANEL: usize = 8;

/// The part of a tile's Cholesky factor below the diagonal, then the reciprocals of the diagonal.
///
/// Only the last `KEPT` columns are there. A solve needs all, and the factorization itself a [`PANEL`].
#[derive(Clone, Copy)]
pub struct Columns<T, const KEPT: u32 = TILE>(Shared<T>);

impl<T: Real, const KEPT: u32> Columns<T, KEPT> {
    /// The elements that it takes.
    pub const LEN: u32 = (KEPT + 1) * TILE;

    /// The columns that an update has in flight. Two hide each other's loads; the kernel that keeps
    /// only a panel has the occupancy to do that, and no registers to spare.
    const AT_ONCE: u32 = if KEPT < TILE { 1 } else { 2 };

    /// The columns at an address.
    #[inline(always)]
    pub fn new(start: Shared<T>) -> Self {
        Self(start)
    }

    #[inline(always)]
    pub(super) fn column(self, j: u32) -> Shared<T> {
        self.0.at(j % KEPT * TILE)
    }

    #[inline(always)]
    pub(super) fn inverse_diagonal(self) -> Shared<T> {
        self.0.at(KEPT * TILE)
    }

    /// Applies the panel that starts at column `first` to the rest of row `lane` of the same tile.
    #[inline(always)]
    pub(super) fn update_rest(self, row: &mut [T; TILE as usize], lane: u32, first: usize) {
        let end = first + PANEL;
        if end < TILE as usize {
            // Unrolled, this has the compiler load all the columns at once, and registers spill.
            for pass in 0..rolled(PANEL as u32 / Self::AT_ONCE) {
                keep_rolled();
                for column in 0..Self::AT_ONCE {
                    let j = first as u32 + pass * Self::AT_ONCE + column;
                    self.eliminate(row, self.column(j).at(lane).load(), j, end..TILE as usize);
                }
            }
        }
    }

    /// `row[k] -= multiplier * L[k][j]` for each k in `span`. All lanes read the same 16 bytes at a
    /// time, which shared memory broadcasts.
    #[inline(always)]
    pub(super) fn eliminate(self, row: &mut [T; TILE as usize], multiplier: T, j: u32, span: Range<usize>) {
        for v in 0..TILE as usize / T::PER_VECTOR {
            let first = v * T::PER_VECTOR;
            if first + T::PER_VECTOR > span.start && first < span.end {
                let below = self.column(j).cast::<T::Vector>().at(v as u32).load();
                for e in 0..T::PER_VECTOR {
                    if span.contains(&(first + e)) {
                        row[first + e] = (-multiplier).mul_add(below[e], row[first + e]);
                    }
                }
            }
        }
    }
}

impl<T: Real> Columns<T> {
    /// Has each lane give its entry of column j. Those on and above the diagonal are never used.
    #[inline(always)]
    pub fn store(self, j: u32, entry: T) {
        self.column(j).at(lane_id()).store(entry);
    }

    /// Has each lane give the reciprocal of its diagonal entry.
    #[inline(always)]
    pub fn store_inverse_diagonal(self, inverse: T) {
        self.inverse_diagonal().at(lane_id()).store(inverse);
    }

    /// Has a warp turn a lower triangular tile into its columns, in the same memory. Each lane gives
    /// the reciprocal of its diagonal entry.
    #[inline(always)]
    pub fn replace(tile: Tile<T>, inverse_diagonal: T) -> Self {
        let (columns, row): (_, [T; TILE as usize]) =
            (Self(tile.at(0, 0)), tile.at(lane_id(), 0).load_array());
        sync_warp(); // All rows are read.
        (0..TILE).for_each(|j| columns.store(j, row[j as usize]));
        columns.store_inverse_diagonal(inverse_diagonal);
        sync_warp();
        columns
    }
}
