//! Solves for many right-hand sides: a block of threads to a strip of 32, which stays in shared memory.
//!
//! ```text
//!   x x S U U U      step j:  the owner of S solves it against L's diagonal block j;
//!                             the owner of each U subtracts S times a block of L from it.
//! ```
//!
//! Warp w owns blocks w, w + warps, … of the strip, and has one more block through which L passes. Only
//! S changes hands, so there is one barrier in a step.

use super::Systems;
use crate::tile::{BLOCK, Block, Columns, Window, share, solve, subtract_product, warps_in_block};
use simt::thread::{block_idx_x, sync_threads};
use simt::warp::{WARP_SIZE, lane_id, sync_warp, warp_id};
use simt::{Real, Shared, copy, kernel};

/// The most warps that share a strip.
pub const MAX_WARPS: u32 = 8;

kernel! {
    /// The grid has a block for each strip of each matrix.
    pub const SOLVE_STRIP_F32: Kernel<Systems<f32>> = solve_strip, max_threads = MAX_WARPS * WARP_SIZE, min_blocks = 2;
    /// The grid has a block for each strip of each matrix.
    pub const SOLVE_STRIP_F64: Kernel<Systems<f64>> = solve_strip, max_threads = MAX_WARPS * WARP_SIZE, min_blocks = 1;
}

/// The shared memory for systems of order `n`.
pub const fn shared_bytes<T: Real>(n: u32, warps: u32) -> u32 {
    (n.div_ceil(BLOCK) + warps) * Block::<T>::BYTES
}

fn solve_strip<T: Real>(systems: Systems<T>) {
    let (warp, warps) = (warp_id(), warps_in_block());
    let (side, strips) = (systems.l.first.rows.div_ceil(BLOCK), systems.b.first.rows.div_ceil(BLOCK).max(1));
    let (matrix, strip) = (block_idx_x() / strips, block_idx_x() % strips);
    let block = |j: u32| Block::<T>::new(Shared::base(), j);
    let (l, staged) = (systems.l.get(matrix), block(side + warp));

    // The first of this warp's blocks that is not solved yet.
    let mut next = warp;
    let fetch_l = |i: u32, j: u32| {
        sync_warp(); // The block before it has been used.
        if i < side {
            staged.fetch_lower(Window::new(l, i, j, 0));
        }
    };
    let arrive = || {
        copy::wait_all();
        sync_warp();
    };

    share(warp, warps, side, |j| block(j).fetch(Window::new(systems.b.get(matrix), strip, j, 0)));
    fetch_l(next, 0);
    arrive();
    let mut b_is_finite = true;
    share(warp, warps, side, |j| b_is_finite &= block(j).row_is_finite(lane_id()));

    for j in 0..side {
        if next == j {
            arrive();
            let inverse_diagonal = systems.inverse_diagonal(staged, j);
            solve(block(j), Columns::replace(staged, inverse_diagonal), 0);
            next += warps;
            fetch_l(next, j);
        }
        sync_threads();
        let mut i = next;
        while i < side {
            arrive();
            subtract_product::<T, 32, 32>(block(i), block(j), staged, 0);
            i += warps;
            let (row, column) = if i < side { (i, j) } else { (next, j + 1) };
            fetch_l(row, column);
        }
    }

    let mut x_is_finite = true;
    share(warp, warps, side, |j| {
        block(j).store_with(Window::new(systems.x.get(matrix), strip, j, 0), |_, _, value| {
            x_is_finite &= value.is_finite();
            value
        });
    });
    systems.report(matrix, b_is_finite, x_is_finite);
}
