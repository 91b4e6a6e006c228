//! The first stage's one pass through the trailing matrix A for each panel: BLAS's `syr2k` and `symm` together.
//!
//! ```text
//!   A -= U·Zᵀ + Z·Uᵀ      for the reflectors U of the panel before, and their Z;
//!   X = Aᵀ·V              for this panel's reflectors V.
//! ```
//!
//! A warp walks down a column of A's tiles, and sums its tile of X. A block takes neighbouring columns, over
//! one range of the rows. Keeping both triangles doubles the updates, but no warp needs another's sums.
//!
//! Shared memory has two stages of what all warps need of a row: its tiles of U, Z and V. One is filled while the other is
//! used, so a row needs one barrier. Each warp also has its column's tiles of U, Z and X, and the next one of A.

use super::make_explicit;
use crate::Matrices;
use crate::tile::{
    Element, FULL_PRECISION, Fragment, PLAIN_TF32, Projection, TILE, Tile, WholeTile, warps_in_block,
};
use simt::thread::{block_idx_x, sync_threads};
use simt::warp::{WARP_SIZE, sync_warp, warp_id};
use simt::{Real, Shared, copy, keep_rolled, rolled};

/// The most warps in a block.
pub const MAX_WARPS: u32 = 4;

/// The blocks that a multiprocessor has shared memory for.
pub const fn occupancy<T>() -> u32 {
    8 / size_of::<T>() as u32
}

/// The argument of the kernels. All have the same rows, which are whole tiles.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// A.
    pub a: Matrices<T>,
    /// U and Z. At the first panel they have no rows.
    pub earlier: [Matrices<T>; 2],
    /// V, in the raw form.
    pub v: Matrices<T>,
    /// Receives a part of X for each range of each matrix.
    pub partial: Matrices<T>,
    /// The ranges of a matrix.
    pub ranges: u32,
}

family! {
    /// The grid has a warp for each column of tiles, in whole blocks, for each range of each matrix.
    pub fn sy2sb_update<T: f32 | f64>(Args<T>) = update::<T, FULL_PRECISION>,
        max_threads = MAX_WARPS * WARP_SIZE, min_blocks = occupancy::<T>();
    /// The same, with one TF32 product in the place of 3xTF32.
    pub fn sy2sb_update_tf32<T: f32>(Args<T>) = update::<T, PLAIN_TF32>,
        max_threads = MAX_WARPS * WARP_SIZE, min_blocks = occupancy::<T>();
}

/// The shared memory of a block.
pub const fn shared_bytes<T: Real>(warps: u32) -> u32 {
    (6 + 4 * warps) * Tile::<T>::BYTES
}

fn update<T: Element, const ACCURATE: bool>(Args { a, earlier, v, partial, ranges }: Args<T>) {
    let (warp, warps, side) = (warp_id(), warps_in_block().max(1), a.first.rows / TILE);
    let across = side.div_ceil(warps).max(1);
    let (part, column) = (block_idx_x() / across, block_idx_x() % across * warps + warp);
    let (matrix, range, ranges) = (part / ranges.max(1), part % ranges.max(1), ranges.max(1));
    let (rows, is_active) = (range * side / ranges..(range + 1) * side / ranges, column < side);
    let ([u, z], a, v) = (earlier.map(|all| all.get(matrix)), a.get(matrix), v.get(matrix));

    let tiles = Shared::<T>::base();
    let three = |first: u32| [0, 1, 2].map(|i| Tile::new(tiles, 3 * first + i));
    let [own_u, own_z, own_a, own_x] = [0, 1, 2, 3].map(|i| Tile::new(tiles, 6 + 4 * warp + i));
    let (has_earlier, column) = (u.rows > 0, column.min(side - 1));
    // A spare warp fetches the last column too, and does nothing with it.
    let fetch_row = |row: u32| {
        let stage = three(row % 2);
        for which in 0..3 {
            if warp == which as u32 % warps && (has_earlier || which == 2) {
                WholeTile::new([u, z, v][which], row, 0).fetch_into(stage[which]);
            }
        }
        WholeTile::new(a, row, column).fetch_into(own_a);
    };
    if has_earlier {
        WholeTile::new(u, column, 0).fetch_into(own_u);
        WholeTile::new(z, column, 0).fetch_into(own_z);
    }
    fetch_row(rows.start);

    own_x.set_diagonal(T::ZERO);
    for row in rows.clone() {
        keep_rolled();
        let [row_u, row_z, row_v] = three(row % 2);
        copy::wait_all();
        if warp == 2 % warps {
            make_explicit(row_v, row);
        }
        sync_threads(); // This row's stage is full, and the other has been used.
        let mut tile = Fragment::read(own_a);
        sync_warp(); // The next tile of A may take its place.
        if row + 1 < rows.end {
            fetch_row(row + 1);
        }
        if is_active {
            for half in 0..rolled(if has_earlier { 2 } else { 0 }) {
                keep_rolled();
                let [left, right] = if half == 0 { [row_u, own_z] } else { [row_z, own_u] };
                tile.subtract_product::<ACCURATE, 2>(left, right);
            }
            tile.store_whole(WholeTile::new(a, row, column));
            // Each tile's product starts from zero. In one long sum, the errors of equal terms would add up.
            let mut x = Projection::<T, 2>::ZERO;
            x.add::<ACCURATE>(&tile, row_v);
            x.add_to(own_x);
        }
    }
    sync_warp();
    if is_active {
        WholeTile::new(partial.get(part), column, 0).store_from(own_x);
    }
}
