//! Does up to 32 row swaps at once (`laswp`), where lane k of a warp knows the row that step k swaps with.
//!
//! Together, the swaps bring any 32 rows to the top, and send rows from the top down to where those were. So each row
//! is read once and written once.

use super::pivot::swapped;
use crate::Matrix;
use crate::tile::{TILE, Tile};
use simt::warp::{lane_id, sync_warp, warp_shuffle_idx};
use simt::{Real, copy};

/// Has a warp find where a row was before the steps from `first` on, of which lane k has the pivot of step `first + k`.
#[inline(always)]
pub(super) fn origin(mut row: u32, pivot: u32, first: u32) -> u32 {
    for step in 0..TILE {
        let k = TILE - 1 - step;
        row = swapped(row, first + k, warp_shuffle_idx(pivot, k));
    }
    row
}

/// Lane k's part of the moves.
#[derive(Clone, Copy)]
pub(super) struct Swaps {
    pivot: u32,
    /// The row that ends as row k.
    rising: u32,
    /// The one that ends as row `pivot`.
    sinking: u32,
}

impl Swaps {
    #[inline(always)]
    pub fn new(pivot: u32) -> Self {
        Self { pivot, rising: origin(lane_id(), pivot, 0), sinking: origin(pivot, pivot, 0) }
    }

    /// Has a warp swap the rows of up to 32 columns, with a lane for each. The top 32 rows end in the tile, padded with
    /// zeros, and not yet in the matrix. All of the warp's asynchronous copies have landed when this returns.
    #[inline(always)]
    pub fn apply<T: Real>(self, a: Matrix<T>, top: Tile<T>) {
        let (lane, has_column) = (lane_id(), lane_id() < a.columns);
        let own = Matrix { start: a.at(0, lane), ..a };
        let mut sinking = [T::ZERO; TILE as usize];
        for k in 0..TILE {
            let [rising, from] = [self.rising, self.sinking].map(|row| warp_shuffle_idx(row, k));
            if has_column & (k < a.rows) {
                copy::start(top.at(k, lane), own.at(rising, 0));
                sinking[k as usize] = own.at(from.min(TILE - 1), 0).load();
            } else {
                top.at(k, lane).store(T::ZERO);
            }
        }
        copy::wait_all();
        for k in 0..TILE {
            let pivot = warp_shuffle_idx(self.pivot, k);
            if has_column & (pivot >= TILE) {
                own.at(pivot, 0).store(sinking[k as usize]);
            }
        }
        sync_warp();
    }
}
