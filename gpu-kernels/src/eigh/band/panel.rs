//! What follows the [pass](super::update) that has made `X = A·V`, as in LAPACK's `sy2sb`.
//!
//! With the panel's `Q = I − V·T·Vᵀ`, the trailing matrix is to become `QᵀAQ = A − V·Zᵀ − Z·Vᵀ`:
//!
//! ```text
//!   1. sum X, and the Gram matrices G = VᵀV and M = XᵀV;
//!   2. Z = (X − V·(M·T/2)ᵀ)·T;
//!   3. update the next panel, which is A's first 32 columns. The rest waits for the next pass.
//! ```
//!
//! T is never formed. Its inverse has G's upper triangle and `1/τ` on the diagonal, so a product with T is a solve.
//!
//! One launch does step 1, and a second the others. In both a warp has 32 rows at a time, and a tile of V and of X for them.

use super::make_explicit;
use crate::tile::{
    Columns, Element, FULL_PRECISION, Fragment, Projection, TILE, Tile, WholeTile, in_eights, solve, strided,
    subtract_product, warps_in_block,
};
use crate::{Factored, Matrices};
use core::array::from_fn;
use simt::thread::{block_dim_x, block_idx_x, sync_threads, thread_idx_x};
use simt::warp::{WARP_SIZE, lane_id, sync_warp, warp_id};
use simt::{Real, Shared, copy, keep_rolled, rolled};

/// The most warps in a block.
pub const MAX_WARPS: u32 = 8;

/// The argument of the kernels.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// V and τ.
    pub factored: Factored<T>,
    /// The parts of X, one for each range of each matrix.
    pub partial: Matrices<T>,
    /// Receives X, and then Z in its place.
    pub z: Matrices<T>,
    /// Receives G above M, in a part for each block of the first launch.
    pub grams: Matrices<T>,
    /// The next panel.
    pub next: Matrices<T>,
    /// The ranges of a matrix.
    pub ranges: u32,
    /// The blocks that a matrix has in the first launch.
    pub parts: u32,
}

family! {
    /// The grid has [`Args::parts`] blocks for each matrix.
    pub fn sy2sb_gram<T: f32 | f64>(Args<T>) = sum_grams, max_threads = MAX_WARPS * WARP_SIZE, min_blocks = 1;
    /// The grid has [`blocks`] for each matrix, of at least two warps.
    pub fn sy2sb_panel<T: f32 | f64>(Args<T>) = finish_panel, max_threads = MAX_WARPS * WARP_SIZE, min_blocks = 1;
}

/// The shared memory of a block: two tiles for each warp, and then G and M.
pub const fn shared_bytes<T: Real>(warps: u32) -> u32 {
    2 * (warps + 1) * Tile::<T>::BYTES
}

/// The blocks of the second launch for a panel of so many rows. All need the top tile of Z, so the first warp of each
/// makes that, and the others share the rest.
#[inline(always)]
pub fn blocks(rows: u32, warps: u32) -> u32 {
    (rows / TILE - 1).div_ceil((warps - 1).max(1)).max(1)
}

#[inline(always)]
fn pair<T: Real>(index: u32) -> [Tile<T>; 2] {
    [0, 1].map(|which| Tile::new(Shared::base(), 2 * index + which))
}

/// Has the block call `work(row, column)` for each four entries of two tiles, one above the other.
#[inline(always)]
fn each_four(mut work: impl FnMut(u32, u32)) {
    strided(thread_idx_x(), block_dim_x(), 2 * TILE * TILE / 4, |i| work(i / (TILE / 4), i % (TILE / 4) * 4));
}

#[inline(always)]
fn sum_of_fours<T: Real>(count: u32, read: impl Fn(u32) -> [T; 4]) -> [T; 4] {
    let mut sum = [T::ZERO; 4];
    in_eights(0..count, read, |_, four: [T; 4]| sum = from_fn(|e| sum[e] + four[e]));
    sum
}

fn sum_grams<T: Element>(Args { factored, partial, z, grams, ranges, parts, .. }: Args<T>) {
    let (warp, warps) = (warp_id(), warps_in_block());
    let (matrix, part) = (block_idx_x() / parts.max(1), block_idx_x() % parts.max(1));
    let ([v, x], [mut g, mut m]) = (pair::<T>(warp), [Projection::<T, 2>::ZERO; 2]);
    strided(part * warps + warp, parts * warps, z.first.rows / TILE, |index| {
        WholeTile::new(factored.raw.get(matrix), index, 0).fetch_into(v);
        // Four rows at a time, with eight lanes to a row.
        let (top, column) = (lane_id() / 8, lane_id() % 8 * 4);
        let mut sums = [[T::ZERO; 4]; 8];
        for range in 0..ranges {
            keep_rolled();
            let own = partial.get(matrix * ranges + range).at(index * TILE + top, column);
            let fours: [[T; 4]; 8] = from_fn(|i| own.at(4 * TILE * i as u32).load_array());
            sums = from_fn(|i| from_fn(|e| sums[i][e] + fours[i][e]));
        }
        (0..8).for_each(|i| x.at(top + 4 * i as u32, column).store_array(sums[i]));
        copy::wait_all();
        make_explicit(v, index);
        WholeTile::new(z.get(matrix), index, 0).store_from(x);
        // The loop cannot index registers, so the two sums change places after each pass.
        for pass in 0..rolled(2) {
            keep_rolled();
            g.add::<FULL_PRECISION>(&Fragment::read(if pass == 0 { v } else { x }), v);
            (g, m) = (m, g);
        }
        sync_warp(); // Both tiles have been used.
    });
    g.write(v);
    m.write(x);
    sync_threads(); // All warps' parts are there.
    each_four(|row, column| {
        let sum = sum_of_fours(warps, |warp| pair::<T>(warp)[0].at(row, column).load_array());
        grams.get(block_idx_x()).at(row, column).store_array(sum);
    });
}

fn finish_panel<T: Element>(Args { factored, z, grams, next, parts, .. }: Args<T>) {
    let (warp, warps, side) = (warp_id(), warps_in_block(), z.first.rows / TILE);
    let per_matrix = blocks(z.first.rows, warps);
    let (matrix, block) = (block_idx_x() / per_matrix, block_idx_x() % per_matrix);
    let index = if warp == 0 { 0 } else { block * (warps - 1) + warp };
    let ([v, x], [top_v, top_z], [g, m]) = (pair::<T>(warp), pair(0), pair(warps));
    let own = |all: Matrices<T>| WholeTile::new(all.get(matrix), index.min(side - 1), 0);
    own(factored.raw).fetch_into(v);
    own(z).fetch_into(x);

    each_four(|row, column| {
        let sum = sum_of_fours(parts, |part| grams.get(matrix * parts + part).at(row, column).load_array());
        let weight = if row < TILE { T::ONE } else { T::from_f64(0.5) };
        g.at(row, column).store_array(sum.map(|entry| entry * weight));
    });
    copy::wait_all();
    make_explicit(v, index);
    sync_threads(); // G and M/2 are whole.
    if warp == 0 {
        Columns::replace(g, factored.tau.get(matrix).at(0, lane_id()).load());
    }
    // The two products with T share one copy of the code: first that of M/2, by one warp.
    for step in 0..rolled(2) {
        keep_rolled();
        if step == 1 {
            subtract_product::<T, TILE, TILE>(x, v, m, 0);
            sync_warp();
        }
        if step == 1 || warp == 0 {
            solve(if step == 0 { m } else { x }, Columns::new(g.at(0, 0)), 0);
        }
        sync_threads(); // M·T/2 is there, or the top tile of Z.
    }

    if index < side && (warp > 0 || block == 0) {
        // No later launch needs the top tile of Z, so its X stays for the other blocks.
        if index > 0 {
            own(z).store_from(x);
        }
        let mut tile = Fragment::load(next.get(matrix), index);
        for half in 0..rolled(2) {
            keep_rolled();
            let [left, right] = if half == 0 { [v, top_z] } else { [x, top_v] };
            tile.subtract_product::<FULL_PRECISION, 2>(left, right);
        }
        tile.store_whole(own(next));
    }
}
