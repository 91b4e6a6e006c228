//! Does up to 32 row swaps at once (`laswp`), where lane k of a warp knows the row that step k swaps with.
//!
//! Together, the swaps bring any 32 rows to the top, and send rows from the top down to where those were. So each row
//! is read once and written once.

use super::pivot::swapped;
use crate::Matrix;
use crate::tile::{TILE, Tile};
use simt::warp::{lane_id, sync_warp, warp_shuffle_idx, warp_vote_ballot};
use simt::{Real, copy, keep_rolled, rolled};

/// The rows in one pass of the loop that brings them up. More would have their addresses kept in registers.
const RUN: u32 = 8;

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
    /// The row that ends as row k.
    origin: u32,
    /// Where row k ends.
    destination: u32,
}

impl Swaps {
    #[inline(always)]
    pub fn new(pivot: u32) -> Self {
        let mut destination = lane_id();
        for k in 0..TILE {
            destination = swapped(destination, k, warp_shuffle_idx(pivot, k));
        }
        Self { origin: origin(lane_id(), pivot, 0), destination }
    }

    /// Has a warp swap the rows of up to 32 columns, with a lane for each. The top 32 rows end in the tile, padded with
    /// zeros, and not yet in the matrix. All of the warp's asynchronous copies have landed when this returns.
    #[inline(always)]
    pub fn apply<T: Real>(self, a: Matrix<T>, top: Tile<T>) {
        let own =
            Matrix { start: a.at(0, lane_id()), rows: if lane_id() < a.columns { a.rows } else { 0 }, ..a };
        for run in 0..rolled(TILE / RUN) {
            keep_rolled();
            for k in (0..RUN).map(|i| run * RUN + i) {
                let (origin, to) = (warp_shuffle_idx(self.origin, k), top.at(k, lane_id()));
                if k < own.rows { copy::start(to, own.at(origin, 0)) } else { to.store(T::ZERO) }
            }
        }

        let sinks = warp_vote_ballot(self.destination >= TILE);
        let (mut sinking, mut from) = ([T::ZERO; TILE as usize], own.start);
        for k in 0..TILE as usize {
            if (sinks >> k & 1 != 0) & (own.rows > 0) {
                sinking[k] = from.load();
            }
            from = from.offset(own.row_stride);
        }
        copy::wait_all();
        for k in 0..TILE as usize {
            let destination = warp_shuffle_idx(self.destination, k as u32);
            if (destination >= TILE) & (own.rows > 0) {
                own.at(destination, 0).store(sinking[k]);
            }
        }
        sync_warp();
    }
}
