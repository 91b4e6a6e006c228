//! A panel that is too tall for the registers of the whole GPU, with two launches for each column (`getf2`).
//!
//! The first passes over the panel in global memory. It does the update of the column before, and has each block name its
//! best candidate. The second picks the best of those, and swaps its row to the top.

use super::pivot::{Candidate, Divisor};
use super::search::{self, InBlock, Search};
use crate::group::Group;
use crate::tile::{Bits, in_steps, strided};
use crate::{Failures, Matrices};
use core::array::from_fn;
use simt::thread::{block_idx_x, thread_idx_x};
use simt::warp::{WARP_SIZE, lane_id, warp_id, warp_shuffle_idx};
use simt::{Shared, keep_rolled};

/// The threads in a block of the pass.
pub const THREADS: u32 = 512;
/// The loads that each has in flight.
const DEPTH: usize = 4;

/// The shared memory of such a block.
pub const fn shared_bytes<T: Bits>() -> u32 {
    search::shared_bytes::<T>(1, THREADS / WARP_SIZE)
}

/// The argument of the kernels.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// The panels, of up to 32 columns.
    pub a: Matrices<T>,
    /// The same, with the columns to their left whose rows are swapped too.
    pub swapped: Matrices<T>,
    /// Receives a row of pivots for each panel.
    pub pivots: Matrices<i32>,
    /// For each panel, a row for each block of the pass: its candidate, and the bits of that row's number.
    pub candidates: Matrices<T>,
    /// Where an overflow is recorded.
    pub failures: Failures,
    /// The rows of the whole matrix that lie above the panel.
    pub top: u32,
    /// The column whose pivot is wanted. One pass more than there are columns finishes the last.
    pub column: u32,
}

family! {
    /// The grid has a block for each candidate of each panel.
    pub fn lu_streamed_pass<T: f32 | f64>(Args<T>) = pass, max_threads = THREADS;
    /// The grid has a warp for each panel.
    pub fn lu_streamed_swap<T: f32 | f64>(Args<T>) = swap, max_threads = WARP_SIZE;
}

/// A row has a lane for each column, rounded up to a power of two.
fn pass<T: Bits>(Args { a, candidates, column: k, .. }: Args<T>) {
    let group = Group::new(candidates.first.rows);
    let (a, (rank, ranks)) = (a.get(group.index), group.rank(warp_id()));
    let lanes = 1 << (u32::BITS - (a.columns - 1).leading_zeros());
    let (column, down, together) = (lane_id() % lanes, lane_id() / lanes, WARP_SIZE / lanes);
    let (before, is_updated) = (k.saturating_sub(1), k > 0);
    let is_mine = (before..a.columns).contains(&column);
    let u = if is_mine && is_updated { a.at(before, column).load() } else { T::ZERO };
    let (divisor, mut best) = (Divisor::new(u.shuffle(before)), Candidate::NONE);

    let run = together * DEPTH as u32;
    strided(rank, ranks, (a.rows - k).div_ceil(run.max(1)), |item| {
        keep_rolled();
        let row = |i: usize| k + item * run + i as u32 * together + down;
        let is_inside = |i: usize| is_mine & (row(i) < a.rows);
        let mut entries: [T; DEPTH] =
            from_fn(|i| if is_inside(i) { a.at(row(i), column).load() } else { T::ZERO });
        for i in 0..DEPTH {
            let l = divisor.divide(entries[i].shuffle(down * lanes + before));
            if is_inside(i) && is_updated {
                entries[i] = if column == before { l } else { (-l).mul_add(u, entries[i]) };
                a.at(row(i), column).store(entries[i]);
            }
            let own = Candidate { entry: entries[i], row: row(i) };
            if is_inside(i) && column == k && own.beats(best) {
                best = own;
            }
        }
    });

    let (entry, row) = InBlock::new(Shared::base(), 1).find(best, 1, |slot| slot.store(best.entry));
    if thread_idx_x() == 0 {
        let own = candidates.get(group.index);
        own.at(group.member, 0).store(entry.load());
        own.at(group.member, 1).store(T::with_bits(row.into()));
    }
}

fn swap<T: Bits>(Args { swapped, pivots, candidates, failures, top, column: k, .. }: Args<T>) {
    let (index, mut best) = (block_idx_x(), Candidate::NONE);
    let (a, candidates) = (swapped.get(index), candidates.get(index));
    let read =
        |i| Candidate { entry: candidates.at(i, 0).load(), row: candidates.at(i, 1).load().bits() as u32 };
    in_steps(lane_id()..candidates.rows, WARP_SIZE, read, |_, own: Candidate<T>| {
        best = if own.beats(best) { own } else { best };
    });
    let winner = best.best_lane();
    let pivot = warp_shuffle_idx(best.row, winner);
    if lane_id() == winner {
        pivots.get(index).at(0, k).store((top + pivot + 1) as i32);
        failures.observe(index, true, best.entry.is_finite());
    }
    strided(lane_id(), WARP_SIZE, a.columns, |column| {
        let (upper, lower) = (a.at(k, column).load(), a.at(pivot, column).load());
        a.at(k, column).store(lower);
        a.at(pivot, column).store(upper);
    });
}
