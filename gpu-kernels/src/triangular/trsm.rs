//! BLAS's `trsm`: solves for many right-hand sides. One block per 32 of them, which stay in shared memory as a row of
//! tiles.
//!
//! ```text
//!   x x S U U U      step j:  the owner of S solves it against L's diagonal tile j;
//!                             the owner of each U subtracts S times a tile of L from it.
//! ```
//!
//! The tiles are distributed cyclically: warp w owns tiles w, w + warps, …. It has one more tile, through which L
//! passes. Only S is read by other warps, so there is one barrier in a step.

use super::Systems;
use crate::tile::{Columns, TILE, Tile, Window, solve, strided, subtract_product, warps_in_block};
use simt::thread::{block_idx_x, sync_threads};
use simt::warp::{WARP_SIZE, lane_id, sync_warp, warp_id};
use simt::{Real, Shared, copy};

/// The most warps in a block.
pub const MAX_WARPS: u32 = 8;

family! {
    /// The grid has a block for each 32 right-hand sides of each matrix.
    pub fn trsm<T: f32 | f64>(Systems<T>) = forward_substitution,
        max_threads = MAX_WARPS * WARP_SIZE, min_blocks = if T::DTYPE.is_double() { 1 } else { 2 };
}

/// The shared memory for systems of order `n`.
pub const fn shared_bytes<T: Real>(n: u32, warps: u32) -> u32 {
    (n.div_ceil(TILE) + warps) * Tile::<T>::BYTES
}

fn forward_substitution<T: Real>(systems: Systems<T>) {
    let (warp, warps) = (warp_id(), warps_in_block());
    let (side, tile_rows) = (systems.l.first.rows.div_ceil(TILE), systems.b.first.rows.div_ceil(TILE).max(1));
    let (matrix, tile_row) = (block_idx_x() / tile_rows, block_idx_x() % tile_rows);
    let tile = |j: u32| Tile::<T>::new(Shared::base(), j);
    let (l, staged) = (systems.l.get(matrix), tile(side + warp));

    // The first of this warp's tiles that is not solved yet.
    let mut next = warp;
    let fetch_l = |i: u32, j: u32| {
        sync_warp(); // The tile before it has been used.
        if i < side {
            staged.fetch_lower(Window::new(l, i, j, 0));
        }
    };
    let arrive = || {
        copy::wait_all();
        sync_warp();
    };

    strided(warp, warps, side, |j| tile(j).fetch(Window::new(systems.b.get(matrix), tile_row, j, 0)));
    fetch_l(next, 0);
    arrive();
    let mut b_is_finite = true;
    strided(warp, warps, side, |j| b_is_finite &= tile(j).row_is_finite(lane_id()));

    for j in 0..side {
        if next == j {
            arrive();
            let inverse_diagonal =
                systems.inverse_diagonal(j * TILE + lane_id(), || staged.at(lane_id(), lane_id()).load());
            solve(tile(j), Columns::replace(staged, inverse_diagonal), 0);
            next += warps;
            fetch_l(next, j);
        }
        sync_threads();
        let mut i = next;
        while i < side {
            arrive();
            subtract_product::<T, 32, 32>(tile(i), tile(j), staged, 0);
            i += warps;
            let (row, column) = if i < side { (i, j) } else { (next, j + 1) };
            fetch_l(row, column);
        }
    }

    let mut x_is_finite = true;
    strided(warp, warps, side, |j| {
        tile(j).store_with(Window::new(systems.x.get(matrix), tile_row, j, 0), |_, _, value| {
            x_is_finite &= value.is_finite();
            value
        });
    });
    systems.report(matrix, b_is_finite, x_is_finite);
}
