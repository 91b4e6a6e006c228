//! BLAS's `trsv`: solves for one right-hand side at a time, with one lane per unknown.
//!
//! A warp walks along 32 rows of L, tile by tile. It subtracts each tile times the 32 unknowns above it, and ends by
//! substitution in the diagonal tile. A block takes a *band* of such rows:
//!
//! ```text
//!   ·                    F: unknowns from earlier bands come through global memory, by flag-in-data exchange;
//!   · ·                  N: those of its own band through shared memory, behind a barrier, which is
//!   F F D                   ten times as quick.
//!   F F N D
//! ```
//!
//! Bands are drawn from a [`TicketQueue`], so none waits for one that has not started. Each warp has a pipeline of
//! tiles in shared memory, so that L is there before the unknowns are.

use super::Systems;
use crate::group::{FlagInData, TicketQueue, words_for_rows};
use crate::tile::{Bits, TILE, Tile, Window, dot_in_four_sums, warps_in_block};
use core::array::from_fn;
use core::hint::select_unpredictable;
use simt::grid::allow_next_launch;
use simt::thread::{block_idx_x, sync_threads};
use simt::warp::{WARP_SIZE, lane_id, sync_warp, warp_id};
use simt::{Global, Real, Shared, copy, keep_rolled};

/// The most warps in a band.
pub const MAX_WARPS: u32 = 8;
/// The tiles in a pipeline: one in use, and two on their way.
const STAGES: u32 = 3;
/// The unknowns that a step of the substitution finishes. More need fewer rounds of shuffles, and repeat more
/// arithmetic in every lane.
const STEP: usize = 4;
/// The ticket, and a word that aligns the exchanges.
const TICKET_WORDS: u32 = 2;

/// A lane's row of a tile.
type Row<T> = [T; TILE as usize];

/// The argument of the kernel.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// The batch.
    pub systems: Systems<T>,
    /// The next ticket, and then the exchange of each right-hand side: [`counter_words`] in all, which start at zero.
    pub counters: Global<u32>,
    /// The right-hand sides of all matrices together.
    pub vectors: u32,
}

family! {
    /// The grid has a block for each band of each right-hand side.
    pub fn trsv<T: f32 | f64>(Args<T>) = forward_substitution,
        max_threads = MAX_WARPS * WARP_SIZE, min_blocks = if T::DTYPE.is_double() { 1 } else { 2 };
}

/// The shared memory for systems of order `n`: the pipelines, the band's unknowns, and the ticket.
pub const fn shared_bytes<T: Real>(n: u32, warps: u32) -> u32 {
    warps * (stages_for(n.div_ceil(TILE)) * Tile::<T>::BYTES + TILE * size_of::<T>() as u32) + 4
}

/// The counters for this many right-hand sides of order `n`. If one band covers L, there are none.
pub const fn counter_words<T>(n: u32, warps: u32, vectors: u32) -> u32 {
    if n > warps * TILE { TICKET_WORDS + vectors * words_for_rows::<T>(n.div_ceil(TILE)) } else { 0 }
}

const fn stages_for(side: u32) -> u32 {
    if side < STAGES { side } else { STAGES }
}

fn forward_substitution<T: Bits>(Args { systems, counters, vectors }: Args<T>) {
    allow_next_launch();
    let (warp, warps, lane) = (warp_id(), warps_in_block(), lane_id());
    let (n, side) = (systems.l.first.rows, systems.l.first.rows.div_ceil(TILE));
    let unknowns =
        |warp: u32| Shared::<T>::base().at(warps * stages_for(side) * Tile::<T>::LEN + warp * TILE);
    let queue = TicketQueue { counter: counters, slot: unknowns(warps).cast() };
    let ticket = if side > warps { queue.draw() } else { block_idx_x() };
    let (vector, first) = (ticket % vectors.max(1), ticket / vectors.max(1) * warps);
    let per_matrix = systems.b.first.rows.max(1);
    let (matrix, row) = (vector / per_matrix, vector % per_matrix);
    let (l, x) = (systems.l.get(matrix), systems.x.get(matrix));
    let exchange = FlagInData::once(counters.at(TICKET_WORDS + vector * words_for_rows::<T>(side)));

    let (own, end) = (first + warp, side.min(first + warps));
    let (index, active) = (own * TILE + lane, own < side);
    let stage = |j: u32| Tile::<T>::new(Shared::base(), warp * stages_for(side) + j % STAGES);
    // Below the diagonal a tile is copied as it lies, which is by columns in the transpose of a row-major matrix.
    let is_transposed = |j: u32| j < own && !l.is_row_major();
    let mut fetched = 0;
    // Returns this lane's row of tile j, having started the two after it.
    let mut take = |j: u32| -> Row<T> {
        sync_warp(); // The oldest stage has been used.
        while fetched < j + STAGES {
            keep_rolled();
            if is_transposed(fetched) {
                stage(fetched).fetch(Window::new(l.transposed(), fetched, own, 0));
            } else if fetched <= own {
                stage(fetched).fetch_lower(Window::new(l, own, fetched, 0));
            }
            copy::commit();
            fetched += 1;
        }
        copy::wait::<{ STAGES - 1 }>();
        sync_warp();
        match is_transposed(j) {
            true => from_fn(|column| stage(j).corner(0, lane).at(column as u32, 0).load()),
            false => stage(j).at(lane, 0).load_array(),
        }
    };

    let b = if index < n { systems.b.get(matrix).at(row, index).load() } else { T::ZERO };
    let inverse_diagonal = systems.inverse_diagonal(index, || l.at(index, index).load());
    let none = [T::ZERO; TILE as usize];
    let (mut value, mut next) = (b, if active { take(0) } else { none });
    for j in 0..end {
        let works = active && j <= own;
        let peeked = if works && j < first { exchange.peek::<T>((0, j)) } else { [0; 2] };
        // A row is read a step ahead, which keeps that off the chain of unknowns.
        let entries = next;
        if active && j < own {
            next = take(j + 1);
        }
        if j >= first {
            if j == own {
                value = substitute(stage(j), entries, value, inverse_diagonal);
                unknowns(warp).at(lane).store(value);
                if end < side {
                    exchange.send((0, j), value);
                }
            }
            sync_threads(); // Tile j of the unknowns is there.
        } else if works {
            unknowns(warp).at(lane).store(exchange.receive_peeked((0, j), peeked));
            sync_warp();
        }
        if works && j < own {
            value -=
                dot_in_four_sums(entries, unknowns(if j < first { warp } else { j - first }).load_array());
            sync_warp(); // The warp's place for unknowns is free again.
        }
    }
    let is_lost = side <= warps && !unknowns(0).at(n - 1).load().is_finite();
    if index < n {
        x.at(row, index).store(if is_lost { T::NAN } else { value });
    }
    systems.report(matrix, b.is_finite(), value.is_finite());
}

/// Solves with a diagonal tile. A shuffle takes as long as six multiplications, so every lane fetches four values at
/// once, and solves their 4 × 4 triangle for itself.
///
/// Dividing the rows by their diagonal first would shorten the chain further, but overflows or loses terms where the
/// columns have very different scales.
#[inline(always)]
fn substitute<T: Real>(tile: Tile<T>, entries: Row<T>, mut value: T, inverse_diagonal: T) -> T {
    for step in 0..TILE as usize / STEP {
        let place = |i: usize| (step * STEP + i) as u32;
        let triangle: [[T; STEP]; STEP] = from_fn(|i| tile.at(place(i), place(0)).load_array());
        let scales: [T; STEP] = from_fn(|i| inverse_diagonal.shuffle(place(i)));
        let mut values: [T; STEP] = from_fn(|i| value.shuffle(place(i)));
        for j in 0..STEP {
            let solved = values[j] * scales[j];
            for i in 0..STEP {
                if i > j {
                    values[i] = (-triangle[i][j]).mul_add(solved, values[i]);
                }
            }
            let entry = select_unpredictable(lane_id() > place(j), entries[place(j) as usize], T::ZERO);
            value = (-entry).mul_add(solved, value);
        }
    }
    value * inverse_diagonal
}
