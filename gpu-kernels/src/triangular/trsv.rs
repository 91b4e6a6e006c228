//! BLAS's `trsv`: solves for one right-hand side at a time, with one lane per unknown.
//!
//! A warp walks along 32 rows of L, tile by tile. It subtracts each tile times the 32 unknowns above it, and ends by
//! substitution in the diagonal tile. A block takes a *band* of such rows:
//!
//! ```text
//!   ·                    F: unknowns from earlier bands come through global memory, behind a ready flag;
//!   · ·                  N: those of its own band through shared memory, behind a barrier, which is
//!   F F D                   ten times as quick.
//!   F F N D
//! ```
//!
//! Bands are drawn from a [`TicketQueue`], so none waits for one that has not started. Each warp has a pipeline of
//! tiles in shared memory, so that L is there before the unknowns are.

use super::Systems;
use crate::group::TicketQueue;
use crate::tile::{TILE, Tile, Window, warps_in_block};
use core::hint::select_unpredictable;
use simt::flag::ReadyFlag;
use simt::thread::{block_idx_x, sync_threads};
use simt::warp::{WARP_SIZE, lane_id, sync_warp, warp_id};
use simt::{Global, Real, Shared, copy, keep_rolled};

/// The most warps in a band.
pub const MAX_WARPS: u32 = 8;
/// The tiles in a pipeline: one in use, and two on their way.
const STAGES: u32 = 3;

/// The argument of the kernel.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// The batch.
    pub systems: Systems<T>,
    /// The next ticket, and then the finished tiles of each right-hand side, all starting at zero.
    /// Unused if one band covers L.
    pub counters: Global<u32>,
    /// The right-hand sides of all matrices together.
    pub vectors: u32,
}

family! {
    /// The grid has a block for each band of each right-hand side.
    pub fn trsv<T: f32 | f64>(Args<T>) = forward_substitution,
        max_threads = MAX_WARPS * WARP_SIZE, min_blocks = if T::DTYPE.is_double() { 1 } else { 3 };
}

/// The shared memory for systems of order `n`: the pipelines, the band's unknowns, and the ticket.
pub const fn shared_bytes<T: Real>(n: u32, warps: u32) -> u32 {
    warps * (stages_for(n.div_ceil(TILE)) * Tile::<T>::BYTES + TILE * size_of::<T>() as u32) + 4
}

const fn stages_for(side: u32) -> u32 {
    if side < STAGES { side } else { STAGES }
}

fn forward_substitution<T: Real>(Args { systems, counters, vectors }: Args<T>) {
    let (warp, warps, lane) = (warp_id(), warps_in_block(), lane_id());
    let (n, side) = (systems.l.first.rows, systems.l.first.rows.div_ceil(TILE));
    let unknowns = Shared::<T>::base().at(warps * stages_for(side) * Tile::<T>::LEN);
    let queue = TicketQueue { counter: counters, slot: unknowns.at(warps * TILE).cast() };
    let ticket = if side > warps { queue.draw() } else { block_idx_x() };
    let (vector, first) = (ticket % vectors.max(1), ticket / vectors.max(1) * warps);
    let per_matrix = systems.b.first.rows.max(1);
    let (matrix, row) = (vector / per_matrix, vector % per_matrix);
    let (l, x, finished) =
        (systems.l.get(matrix), systems.x.get(matrix), ReadyFlag::new(counters.at(1 + vector)));

    let (own, end) = (first + warp, side.min(first + warps));
    let (index, active) = (own * TILE + lane, own < side);
    let stage = |j: u32| Tile::<T>::new(Shared::base(), warp * stages_for(side) + j % STAGES);
    let mut fetched = 0;
    // Returns tile j of this warp's rows, having started the two after it.
    let mut take = |j: u32| {
        sync_warp(); // The oldest stage has been used.
        while fetched < j + STAGES {
            keep_rolled();
            if fetched <= own {
                stage(fetched).fetch_lower(Window::new(l, own, fetched, 0));
            }
            copy::commit();
            fetched += 1;
        }
        copy::wait::<{ STAGES - 1 }>();
        sync_warp();
        stage(j)
    };

    let b = if index < n { systems.b.get(matrix).at(row, index).load() } else { T::ZERO };
    let (mut value, mut known) = (b, 0);
    for j in 0..end {
        if active && j <= own {
            if known <= j && j < first {
                known = finished.wait(j + 1);
            }
            let earlier = if j < first { x.at(row, j * TILE + lane).load() } else { T::ZERO };
            let tile = take(j);
            if j < first {
                value -= dot(tile, earlier);
            } else if j == own {
                value = substitute(tile, value, systems.inverse_diagonal(tile, own));
                unknowns.at(warp * TILE + lane).store(value);
                if index < n {
                    x.at(row, index).store(value);
                }
            }
        }
        if j >= first {
            sync_threads(); // Tile j of the unknowns is there.
            if j == own && end < side && lane == 0 {
                finished.raise(j + 1);
            } else if active && j < own {
                value -= dot(stage(j), unknowns.at((j - first) * TILE + lane).load());
            }
        }
    }
    systems.report(matrix, b.is_finite(), value.is_finite());
}

/// This lane's row of a tile, times the vector of which each lane holds one entry.
#[inline(always)]
fn dot<T: Real>(tile: Tile<T>, entry: T) -> T {
    let row: [T; TILE as usize] = tile.at(lane_id(), 0).load_array();
    let mut sums = [T::ZERO; 4];
    for j in 0..TILE as usize {
        sums[j % 4] = row[j].mul_add(entry.shuffle(j as u32), sums[j % 4]);
    }
    (sums[0] + sums[1]) + (sums[2] + sums[3])
}

/// Solves with a diagonal tile. Dividing the rows by their diagonal first would shorten the chain from one
/// unknown to the next, but overflows or loses terms where the columns have very different scales.
#[inline(always)]
fn substitute<T: Real>(tile: Tile<T>, mut value: T, inverse_diagonal: T) -> T {
    let row: [T; TILE as usize] = tile.at(lane_id(), 0).load_array();
    for j in 0..TILE as usize - 1 {
        let entry = select_unpredictable(lane_id() > j as u32, row[j], T::ZERO);
        value = (-entry).mul_add((value * inverse_diagonal).shuffle(j as u32), value);
    }
    value * inverse_diagonal
}
