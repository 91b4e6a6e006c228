//! BLAS's `trsm`: solves for 32 right-hand sides at a time, on the tensor cores.
//!
//! It is [`trsv`](super::trsv) with a tile of unknowns in the place of each vector of 32. A warp keeps one such tile in
//! registers, and walks along its 32 rows of L. A block takes a *band* of such rows:
//!
//! ```text
//!   ·                    step j:  each warp below row j subtracts its tile j of L times tile j of X.
//!   · ·                  F: that tile of X is from an earlier band. It is fetched from the output, behind a ready flag.
//!   F F D                N: a warp of this band has just solved it, by substitution in its diagonal tile D.
//!   F F N D
//! ```
//!
//! Bands are drawn from a [`TicketQueue`], so none waits for one that has not started.
//!
//! Shared memory has two stages, each with a tile of X and a tile of L for each warp. One is filled while the other is
//! used, so a step needs one barrier, between the arrival of its X and the products with it.

use super::Systems;
use crate::group::TicketQueue;
use crate::tile::{FULL_PRECISION, Fragment, SplitOperand, TILE, Tile, Window, warps_in_block};
use core::array::from_fn;
use core::mem::replace;
use simt::flag::ReadyFlag;
use simt::grid::allow_next_launch;
use simt::thread::{block_idx_x, sync_threads};
use simt::warp::{WARP_SIZE, lane_id, sync_warp, warp_id, warp_shuffle_idx};
use simt::{Global, Real, Shared, copy, keep_rolled};

/// The most warps in a band.
pub const MAX_WARPS: u32 = 8;
/// The unknowns that a step of the substitution finishes: one or two vectors of each row of L.
const STEP: usize = 4;

/// The argument of the kernel.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// The batch.
    pub systems: Systems<T>,
    /// The next ticket, and then a ready flag for each row of tiles: [`counter_words`] in all, which start at zero.
    pub counters: Global<u32>,
    /// The rows of tiles in the right-hand sides of all matrices together.
    pub tile_rows: u32,
    /// The unknowns that are solved for.
    pub part: Part,
}

/// Which unknowns of right-hand side r are needed. An inverse needs only a triangle of them, and a third of the products.
#[repr(u32)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    /// All.
    All,
    /// Those from r on. The output must already have the zeros before them, and so must the right-hand side.
    Upper,
    /// The first n − r.
    Shrinking,
}

family! {
    /// The grid has a block for each band of each row of tiles. The bounds leave registers for 16 warps on a
    /// multiprocessor, and in f64 for 8. A spill would be dear: each wait for a flag empties the cache that holds it.
    pub fn trsm<T: f32 | f64>(Args<T>) = forward_substitution,
        max_threads = MAX_WARPS * WARP_SIZE, min_blocks = if T::DTYPE.is_double() { 1 } else { 2 };
}

/// The shared memory for systems of order `n`: the stages, and the ticket.
pub const fn shared_bytes<T: Real>(n: u32, warps: u32) -> u32 {
    (if n > TILE { 2 } else { 1 }) * (1 + warps) * Tile::<T>::BYTES + 4
}

/// The counters for systems of order `n`. If one band covers L, there are none.
pub const fn counter_words(n: u32, warps: u32, tile_rows: u32) -> u32 {
    if n > warps * TILE { 1 + tile_rows } else { 0 }
}

fn forward_substitution<T: SplitOperand>(Args { systems, counters, tile_rows, part }: Args<T>) {
    allow_next_launch();
    let (warp, warps, n) = (warp_id(), warps_in_block(), systems.l.first.rows);
    let tile = |index: u32| Tile::<T>::new(Shared::base(), index);
    let (x_tile, l_tile) =
        (|j: u32| tile(j % 2 * (1 + warps)), |j: u32| tile(j % 2 * (1 + warps) + 1 + warp));

    let (side, queue) =
        (n.div_ceil(TILE), TicketQueue { counter: counters, slot: tile(2 + 2 * warps).at(0, 0).cast() });
    let ticket = if side > warps { queue.draw() } else { block_idx_x() };
    let (task_row, first) = (ticket % tile_rows.max(1), ticket / tile_rows.max(1) * warps);
    let per_matrix = systems.b.first.rows.div_ceil(TILE).max(1);
    let (matrix, tile_row) = (task_row / per_matrix, task_row % per_matrix);
    let (l, x, solved) =
        (systems.l.get(matrix), systems.x.get(matrix), ReadyFlag::new(counters.at(1 + task_row)));
    let start = if part == Part::Upper { tile_row } else { 0 };
    let (own, end) =
        (first + warp, (first + warps).min(if part == Part::Shrinking { side - tile_row } else { side }));
    if end <= first.max(start) {
        return;
    }
    let (is_active, is_half) = ((start..end).contains(&own), x.rows - tile_row * TILE <= TILE / 2);

    let fetch_l = |j: u32| {
        if is_active && j <= own {
            l_tile(j).fetch_lower(Window::new(l, own, j, 0));
        }
        copy::commit();
    };
    // The warps take turns at this.
    let mut known_solved = 0;
    let mut fetch_x = |j: u32| {
        if j < first && j % warps.max(1) == warp {
            if known_solved <= j {
                known_solved = warp_shuffle_idx(solved.wait(j + 1), 0);
                sync_warp();
            }
            x_tile(j).fetch(Window::new(x, tile_row, j, 0));
        }
        copy::commit();
    };

    let (index, b_tile) = (own * TILE + lane_id(), if own == 0 { x_tile(0) } else { l_tile(start + 1) });
    let (mut sums, mut b_is_finite, mut x_is_finite) = (Fragment::ZERO, true, true);
    if is_active {
        b_tile.fetch(Window::new(systems.b.get(matrix), tile_row, own, 0));
    }
    fetch_l(start);
    let inverse_diagonal = systems.inverse_diagonal(index, || l.at(index, index).load());
    copy::wait_all();
    sync_warp();
    if is_active {
        (sums, b_is_finite) = (Fragment::read_transposed(b_tile), b_tile.row_is_finite(lane_id()));
    }
    fetch_x(start);

    for j in start..end {
        keep_rolled();
        sync_warp(); // The other stage's L has been used.
        fetch_l(j + 1);
        copy::wait::<1>();
        if j == own {
            // The zeros tell the compiler that the substitution may have these registers.
            replace(&mut sums, Fragment::ZERO).write_transposed(x_tile(j));
            sync_warp();
            x_is_finite = substitute(x_tile(j), l_tile(j), inverse_diagonal, n - own * TILE);
        }
        sync_threads(); // Tile j of X is there, and the one before it has been used.
        fetch_x(j + 1);
        if j == own {
            x_tile(j).store(Window::new(x, tile_row, j, 0));
            sync_warp();
            if end < side && lane_id() == 0 {
                solved.raise(j + 1);
            }
        } else if is_active && j < own {
            match is_half {
                _ if size_of::<T>() == size_of::<f64>() => {
                    subtract_by_halves(&mut sums, l_tile(j), x_tile(j), is_half)
                }
                true => sums.subtract_product::<FULL_PRECISION, 1>(l_tile(j), x_tile(j)),
                false => sums.subtract_product::<FULL_PRECISION, 2>(l_tile(j), x_tile(j)),
            }
        }
    }
    let vector = tile_row * TILE + lane_id();
    if side <= warps && vector < x.rows && !x_tile(end - 1).at(lane_id(), (n - 1) % TILE).load().is_finite() {
        (own * TILE..n.min((own + 1) * TILE)).for_each(|i| x.at(vector, i).store(T::NAN));
    }
    systems.report(matrix, b_is_finite, x_is_finite);
}

/// Subtracts `L·Xᵀ` in f64. Without a branch between the halves, ptxas would load so far ahead that it spills.
#[inline(always)]
fn subtract_by_halves<T: SplitOperand>(sums: &mut Fragment<T>, l: Tile<T>, x: Tile<T>, is_half: bool) {
    sums.subtract_product::<FULL_PRECISION, 1>(l, x);
    if !is_half {
        sync_warp(); // So L is read again, and not kept.
        sums.swap_halves();
        sums.subtract_product::<FULL_PRECISION, 1>(l, x.corner(TILE / 2, 0));
        sums.swap_halves();
    }
}

/// Solves for the first `unknowns` of a diagonal tile, one right-hand side to a lane.
/// Returns whether this lane's solution is finite.
#[inline(always)]
fn substitute<T: Real>(x: Tile<T>, l: Tile<T>, inverse_diagonal: T, unknowns: u32) -> bool {
    let (own_row, mut is_finite) = (x.at(lane_id(), 0), true);
    let mut row: [T; TILE as usize] = own_row.load_array();
    for step in 0..TILE as usize / STEP {
        let first = step * STEP;
        if first as u32 >= unknowns {
            continue;
        }
        for i in 0..TILE as usize {
            if i > first {
                let entries: [T; STEP] = l.at(i as u32, first as u32).load_array();
                for j in 0..STEP {
                    if first + j < i {
                        row[i] = entries[j].mul_add(-row[first + j], row[i]);
                    }
                }
            }
            if i / STEP == step {
                row[i] *= inverse_diagonal.shuffle(i as u32);
                is_finite &= row[i].is_finite();
            }
        }
        own_row.at(first as u32).store_array::<STEP>(from_fn(|j| row[first + j]));
    }
    is_finite
}
