//! A panel that is too tall for the registers of the whole GPU, with two launches for each column (`getf2`).
//!
//! The first passes over the panel in global memory. It does the update of the column before, and has each warp name its
//! best candidate. The second picks the best of those, and swaps its row to the top.

use super::pivot::{Candidate, Divisor};
use crate::group::Group;
use crate::tile::{Bits, in_steps, strided};
use crate::{Failures, Matrices};
use core::array::from_fn;
use simt::keep_rolled;
use simt::thread::block_idx_x;
use simt::warp::{WARP_SIZE, lane_id, warp_id};

/// The threads in a block of the pass.
pub const THREADS: u32 = 256;
/// The loads that each has in flight.
const DEPTH: usize = 8;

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
    /// For each panel, a row for each warp of the pass: its candidate, and the bits of that one's priority.
    pub candidates: Matrices<T>,
    /// Where an overflow is recorded.
    pub failures: Failures,
    /// The rows of the whole matrix that lie above the panel.
    pub top: u32,
    /// The column whose pivot is wanted. One pass more than there are columns finishes the last.
    pub column: u32,
}

family! {
    /// The grid has a warp for each candidate of each panel.
    pub fn lu_streamed_pass<T: f32 | f64>(Args<T>) = pass, max_threads = THREADS;
    /// The grid has a warp for each panel.
    pub fn lu_streamed_swap<T: f32 | f64>(Args<T>) = swap, max_threads = WARP_SIZE;
}

/// A row has a lane for each column, rounded up to a power of two.
fn pass<T: Bits>(Args { a, candidates, column: k, .. }: Args<T>) {
    let group = Group::new(candidates.first.rows / (THREADS / WARP_SIZE));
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
            if is_inside(i) && column == k {
                best = best.or_better(Candidate { entry: entries[i], priority: !row(i) });
            }
        }
    });

    let priority = best.best_priority();
    if best.priority == priority && (priority > 0 || lane_id() == 0) {
        let own = candidates.get(group.index);
        own.at(rank, 0).store(best.entry);
        own.at(rank, 1).store(T::with_bits(priority.into()));
    }
}

fn swap<T: Bits>(Args { swapped, pivots, candidates, failures, top, column: k, .. }: Args<T>) {
    let (index, mut best) = (block_idx_x(), Candidate::NONE);
    let (a, candidates) = (swapped.get(index), candidates.get(index));
    let read = |i| Candidate {
        entry: candidates.at(i, 0).load(),
        priority: candidates.at(i, 1).load().bits() as u32,
    };
    in_steps(lane_id()..candidates.rows, WARP_SIZE, read, |_, own: Candidate<T>| best = best.or_better(own));
    let pivot = !best.best_priority();
    if best.priority == !pivot {
        pivots.get(index).at(0, k).store((top + pivot + 1) as i32);
        failures.observe(index, true, best.entry.is_finite());
    }
    strided(lane_id(), WARP_SIZE, a.columns, |column| {
        let (upper, lower) = (a.at(k, column).load(), a.at(pivot, column).load());
        a.at(k, column).store(lower);
        a.at(pivot, column).store(upper);
    });
}
