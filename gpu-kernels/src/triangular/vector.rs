//! Solves for one right-hand side at a time: a lane to an unknown.
//!
//! A warp walks along 32 rows of L, block by block, subtracting each block times the 32 unknowns above
//! it, and ends by substitution in the diagonal block. A block of threads takes a *band* of such rows:
//!
//! ```text
//!   ·                    unknowns from earlier bands come through global memory, behind a ready flag;
//!   · ·
//!   F F D                those of its own band through shared memory, behind a barrier, which is
//!   F F N D              ten times as quick.
//! ```
//!
//! Bands are drawn from a counter in order, so none waits for one that has not started. Each warp has a
//! ring of blocks in shared memory, so that L is there before the unknowns are.

use super::Systems;
use crate::tile::{BLOCK, Block, Window, warps_in_block};
use core::hint::select_unpredictable;
use simt::flag::ReadyFlag;
use simt::thread::{block_idx_x, sync_threads, thread_idx_x};
use simt::warp::{WARP_SIZE, lane_id, sync_warp, warp_id, warp_shuffle_idx};
use simt::{Global, Real, Shared, atomic, copy, keep_rolled, kernel};

/// The most warps in a band.
pub const MAX_WARPS: u32 = 8;
/// The blocks in a ring: one in use, and two on their way.
const STAGES: u32 = 3;

/// The argument of the kernel. The grid has a block for each band of each right-hand side.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// The batch.
    pub systems: Systems<T>,
    /// The next ticket, and then the finished blocks of each right-hand side, all starting at zero.
    /// Unused if one band covers L.
    pub counters: Global<u32>,
    /// The right-hand sides of all matrices together.
    pub vectors: u32,
}

kernel! {
    /// For f32.
    pub const SOLVE_VECTOR_F32: Kernel<Args<f32>> = solve_vector, max_threads = MAX_WARPS * WARP_SIZE, min_blocks = 3;
    /// For f64.
    pub const SOLVE_VECTOR_F64: Kernel<Args<f64>> = solve_vector, max_threads = MAX_WARPS * WARP_SIZE, min_blocks = 1;
}

/// The shared memory for systems of order `n`: the rings, the band's unknowns, and the ticket.
pub const fn shared_bytes<T: Real>(n: u32, warps: u32) -> u32 {
    warps * (ring_len(n.div_ceil(BLOCK)) * Block::<T>::BYTES + BLOCK * size_of::<T>() as u32) + 4
}

const fn ring_len(side: u32) -> u32 {
    if side < STAGES { side } else { STAGES }
}

fn solve_vector<T: Real>(Args { systems, counters, vectors }: Args<T>) {
    let (warp, warps, lane) = (warp_id(), warps_in_block(), lane_id());
    let (n, side) = (systems.l.first.rows, systems.l.first.rows.div_ceil(BLOCK));
    let unknowns = Shared::<T>::base().at(warps * ring_len(side) * Block::<T>::LEN);
    let ticket = if side > warps { draw(counters, unknowns.at(warps * BLOCK).cast()) } else { block_idx_x() };
    let (vector, first) = (ticket % vectors.max(1), ticket / vectors.max(1) * warps);
    let per_matrix = systems.b.first.rows.max(1);
    let (matrix, row) = (vector / per_matrix, vector % per_matrix);
    let (l, x, finished) =
        (systems.l.get(matrix), systems.x.get(matrix), ReadyFlag::new(counters.at(1 + vector)));

    let (own, end) = (first + warp, side.min(first + warps));
    let (index, active) = (own * BLOCK + lane, own < side);
    let stage = |j: u32| Block::<T>::new(Shared::base(), warp * ring_len(side) + j % STAGES);
    let mut fetched = 0;
    // Returns block j of this warp's rows, having started the two after it.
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
            let earlier = if j < first { x.at(row, j * BLOCK + lane).load() } else { T::ZERO };
            let block = take(j);
            if j < first {
                value -= dot(block, earlier);
            } else if j == own {
                value = substitute(block, value, systems.inverse_diagonal(block, own));
                unknowns.at(warp * BLOCK + lane).store(value);
                if index < n {
                    x.at(row, index).store(value);
                }
            }
        }
        if j >= first {
            sync_threads(); // Block j of the unknowns is there.
            if j == own && end < side && lane == 0 {
                finished.raise(j + 1);
            } else if active && j < own {
                value -= dot(stage(j), unknowns.at((j - first) * BLOCK + lane).load());
            }
        }
    }
    systems.report(matrix, b.is_finite(), value.is_finite());
}

/// Has the block take the next ticket.
#[inline(always)]
fn draw(counter: Global<u32>, slot: Shared<u32>) -> u32 {
    if thread_idx_x() == 0 {
        slot.store(atomic::fetch_add(counter, 1));
    }
    sync_threads();
    warp_shuffle_idx(slot.load(), 0)
}

/// This lane's row of a block, times the vector of which each lane holds one entry.
#[inline(always)]
fn dot<T: Real>(block: Block<T>, entry: T) -> T {
    let row: [T; BLOCK as usize] = block.at(lane_id(), 0).load_array();
    let mut sums = [T::ZERO; 4];
    for j in 0..BLOCK as usize {
        sums[j % 4] = row[j].mul_add(entry.shuffle(j as u32), sums[j % 4]);
    }
    (sums[0] + sums[1]) + (sums[2] + sums[3])
}

/// Solves with a diagonal block. Dividing the rows by their diagonal first would shorten the chain from one
/// unknown to the next, but overflows or loses terms where the columns have very different scales.
#[inline(always)]
fn substitute<T: Real>(block: Block<T>, mut value: T, inverse_diagonal: T) -> T {
    let row: [T; BLOCK as usize] = block.at(lane_id(), 0).load_array();
    for j in 0..BLOCK as usize - 1 {
        let entry = select_unpredictable(lane_id() > j as u32, row[j], T::ZERO);
        value = (-entry).mul_add((value * inverse_diagonal).shuffle(j as u32), value);
    }
    value * inverse_diagonal
}
