//! `Z = Q₂·Z`, for the reflectors that [the chase](super::chase) has made.
//!
//! They may be applied one station after another, each from its last sweep to its first. A station's reflectors then reach
//! 32 rows of Z that move up by one at each step. So a thread keeps those rows of two columns in registers:
//!
//! ```text
//!   ↓      a row enters at the top;
//!   z      z -= τ·(vᵀz)·v, and that also moves each entry down by one register;
//!   z
//!   ↓      the bottom row leaves.
//! ```
//!
//! A warp is a block, and takes one station over a strip of 64 columns, 32 sweeps at a time. Shared memory has their
//! reflectors, and two tiles of the rows that enter, whose places those that leave take. The next station follows behind a
//! ready flag. Tasks are drawn from a [`TicketQueue`], so none waits for one that has not started.

use super::stations;
use crate::group::TicketQueue;
use crate::tile::{Bits, TILE, Tile, Window};
use crate::{Matrices, Matrix};
use simt::flag::ReadyFlag;
use simt::warp::{WARP_SIZE, lane_id, sync_warp, warp_shuffle_idx};
use simt::{Global, Real, Shared, copy, keep_rolled, rolled};

/// The columns that a thread has. With more, it reads fewer reflectors for its arithmetic, and has more registers.
const COLUMNS: usize = 2;
const LEN: usize = TILE as usize;

/// The argument of the kernel.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// The work matrices.
    pub work: Matrices<T>,
    /// The eigenvectors without their first row, which Q₂ leaves alone.
    pub z: Matrices<T>,
    /// The next ticket, and then a ready flag for each task. All start at zero.
    pub counters: Global<u32>,
    /// The number of matrices.
    pub count: u32,
}

family! {
    /// The grid has a block of one warp for each of the [`tasks`] of each matrix.
    pub fn sb2st_apply<T: f32 | f64>(Args<T>) = apply, max_threads = WARP_SIZE, min_blocks = if size_of::<T>() == 4 { 12 } else { 8 };
}

/// The shared memory of a block.
pub const fn shared_bytes<T: Real>() -> u32 {
    (1 + COLUMNS as u32) * Tile::<T>::BYTES + 4
}

/// The tasks for a matrix of order `n`.
pub fn tasks(n: u32) -> u32 {
    stations(n) * strips(n)
}

#[inline(always)]
fn strips(n: u32) -> u32 {
    n.div_ceil(COLUMNS as u32 * TILE).max(1)
}

fn apply<T: Bits>(Args { work, z, counters, count }: Args<T>) {
    let (n, tile) = (z.first.columns, |index: usize| Tile::<T>::new(Shared::base(), index as u32));
    let ticket = TicketQueue { counter: counters, slot: tile(1 + COLUMNS).at(0, 0).cast() }.draw();
    let all_strips = (count * strips(n)).max(1);
    let (station, matrix, strip) = (ticket / all_strips, ticket % all_strips / strips(n), ticket % strips(n));
    let reflectors = tile(COLUMNS);
    let strip_at = |row: u32| {
        (0..rolled(COLUMNS as u32))
            .map(move |c| (tile(c as usize), Window::new(z.get(matrix), row, COLUMNS as u32 * strip + c, 0)))
    };
    // A sweep that this station has no part in has a τ of zero.
    let own_sweeps = Matrix { rows: n - 1 - station * TILE, ..work.get(matrix) };
    let (batches, finished) = (stations(n) - station, |task: u32| ReadyFlag::new(counters.at(1 + task)));

    let mut kept = [[T::ZERO; LEN]; COLUMNS];
    for done in 0..batches {
        keep_rolled();
        let (batch, top) = (batches - 1 - done, stations(n) - 1 - done);
        reflectors.fetch(Window::new(own_sweeps, batch, top + 1, 0));
        if station > 0 {
            // The station before has one batch more, which is its first.
            warp_shuffle_idx(finished(ticket - all_strips).wait(done + 2), 0);
            sync_warp();
        }
        for (tile, window) in strip_at(top) {
            keep_rolled();
            tile.fetch(window);
        }
        copy::wait_all();
        sync_warp();

        for sweep in (0..rolled(TILE)).rev() {
            keep_rolled();
            let v: [T; LEN] = reflectors.at(sweep, 0).load_array();
            for c in 0..COLUMNS {
                let place = tile(c).at(sweep, lane_id());
                let entering = place.load();
                place.store(kept[c][LEN - 1]);
                reflect(&mut kept[c], entering, v);
            }
        }
        // After the last batch, the rows that are still kept take the same way out.
        for more in 0..if done + 1 == batches { 2 } else { 1 } {
            keep_rolled();
            if more == 1 {
                (0..COLUMNS * LEN).for_each(|i| {
                    tile(i / LEN).at((i % LEN) as u32, lane_id()).store(kept[i / LEN][i % LEN])
                });
            }
            sync_warp();
            for (tile, window) in strip_at(top + 1 - more) {
                keep_rolled();
                tile.store(window);
            }
            sync_warp(); // All lanes' rows are written.
        }
        if lane_id() == 0 {
            finished(ticket).raise(done + 1);
        }
    }
}

/// Reflects an entering row and all kept ones but the last. τ stands in the place of v's one.
#[inline(always)]
fn reflect<T: Bits>(kept: &mut [T; LEN], entering: T, v: [T; LEN]) {
    let mut sums = [entering, T::ZERO];
    (1..LEN).for_each(|i| sums[i % 2] = v[i].mul_add(kept[i - 1], sums[i % 2]));
    let multiple = -v[0] * (sums[0] + sums[1]);
    // From the bottom up, each result can take the register that the one before it has read.
    (1..LEN).rev().for_each(|i| kept[i] = multiple.mul_add(v[i], kept[i - 1]));
    kept[0] = entering + multiple;
}
