//! Applies the pivots to right-hand sides (`laswp`), in two launches. The first turns the chain of swaps into the origin of
//! each row, and the second copies all rows at once.

use super::swaps::origin;
use crate::Matrices;
use crate::tile::{TILE, Walk};
use simt::thread::block_idx_x;
use simt::warp::{WARP_SIZE, lane_id, warp_id};
use simt::{Real, keep_rolled};

/// The threads in a block of the first kernel.
pub const THREADS: u32 = 128;

/// The argument of the first kernel.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Tracing {
    /// A row of pivots for each matrix. One that is out of range counts as the last row.
    pub pivots: Matrices<i32>,
    /// Receives the origin of each row.
    pub origins: Matrices<u32>,
    /// The number of matrices.
    pub count: u32,
    /// Whether the swaps are to be undone.
    pub is_inverse: bool,
}

/// The argument of the second.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Copying<T> {
    /// The source.
    pub from: Matrices<T>,
    /// The copy, which is other memory.
    pub to: Matrices<T>,
    /// The row of the source for each row of the copy.
    pub origins: Matrices<u32>,
    /// The order of the copy's elements.
    pub order: Walk,
}

family! {
    /// The grid has a warp for each 32 rows of each matrix.
    pub fn lu_origins<T: f32>(Tracing) = trace, max_threads = THREADS;
    /// The grid is that of the sweep.
    pub fn lu_permute<T: f32 | f64>(Copying<T>) = copy_rows, max_threads = Walk::THREADS;
}

/// Each thread follows one row back through all the swaps.
fn trace(Tracing { pivots, origins, count, is_inverse }: Tracing) {
    let (n, item) = (origins.first.columns, block_idx_x() * (THREADS / WARP_SIZE) + warp_id());
    let tiles = n.div_ceil(TILE).max(1);
    let (index, own) = (item / tiles, item % tiles * TILE + lane_id());
    if index >= count {
        return;
    }
    let pivot_in = |tile: u32| match tile * TILE + lane_id() {
        step if step < pivots.first.columns => {
            (pivots.get(index).at(0, step).load() as u32).wrapping_sub(1).min(n - 1)
        }
        step => step,
    };
    let last = pivots.first.columns.saturating_sub(1) / TILE;
    let (mut row, mut next) = (own, pivot_in(last));
    for tile in (0..last + 1).rev() {
        keep_rolled();
        let pivot = core::mem::replace(&mut next, pivot_in(tile.saturating_sub(1)));
        row = origin(row, pivot, tile * TILE);
    }
    if own < n {
        let (to, from) = if is_inverse { (row, own) } else { (own, row) };
        origins.get(index).at(0, to).store(from);
    }
}

fn copy_rows<T: Real>(Copying { from, to, origins, order }: Copying<T>) {
    order.sweep(
        |place| {
            from.get(place.matrix).at(origins.get(place.matrix).at(0, place.row).load(), place.column).load()
        },
        |place, entry| place.of(to).store(entry),
    );
}
