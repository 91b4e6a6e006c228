//! The updates around a panel of 32 columns, in Crout's order: one warp per tile.
//!
//! A large matrix is cut into *blocks of panels*, with a large product after each. Within one, a tile is updated only
//! when its turn has come, by all the panels before it at once. So it is read and written once.
//!
//! ```text
//!   s U U U U U       1. the block column P, less L·U of the panels before it;
//!   s L U U U U       2. the panel kernel factors P, and swaps the rows of L;
//!   s L L P R R       3. the block row R, less L·U, is solved with P's triangle. Its rows are swapped first,
//!   s L L P · ·          and so are those of the columns s from earlier blocks.
//! ```
//!
//! Warps share nothing, so each is a thread block by itself.

use super::substitution::forward;
use super::swaps::Swaps;
use crate::tile::{Element, FULL_PRECISION, Fragment, TILE, Tile, Window};
use crate::{Failures, Matrices, Matrix};
use core::array::from_fn;
use core::ops::Range;
use simt::grid::allow_next_launch;
use simt::thread::block_idx_x;
use simt::warp::{WARP_SIZE, lane_id, sync_warp};
use simt::{Real, Shared, copy, keep_rolled};

/// A block has its own tile, one each through which L and U pass, and the panel's triangle.
pub const fn shared_bytes<T: Real>() -> u32 {
    4 * Tile::<T>::BYTES
}

/// The argument of the kernels. Places are counted in tiles.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// The whole matrices, which are row-major.
    pub a: Matrices<T>,
    /// A row of pivots for each.
    pub pivots: Matrices<i32>,
    /// Where an overflow is recorded.
    pub failures: Failures,
    /// Where the block of panels starts.
    pub first: u32,
    /// Where the panel starts.
    pub start: u32,
    /// Where it ends. Only the last panel can be wider than one tile.
    pub end: u32,
}

impl<T> Args<T> {
    /// The tiles in the block column.
    #[inline(always)]
    pub fn column_tiles(&self) -> u32 {
        self.a.first.rows.div_ceil(TILE) - self.start
    }

    /// The tiles in the block row, with those that are only swapped.
    #[inline(always)]
    pub fn row_tiles(&self) -> u32 {
        self.first + self.a.first.columns.div_ceil(TILE) - self.end
    }
}

family! {
    /// The grid has a block for each of the [`Args::column_tiles`] of each matrix.
    pub fn lu_block_column<T: f32 | f64>(Args<T>) = block_column,
        max_threads = WARP_SIZE, min_blocks = if T::DTYPE.is_double() { 0 } else { 12 };
    /// The grid has a block for each of the [`Args::row_tiles`] of each matrix.
    pub fn lu_block_row<T: f32 | f64>(Args<T>) = block_row,
        max_threads = WARP_SIZE, min_blocks = if T::DTYPE.is_double() { 0 } else { 12 };
}

#[inline(always)]
fn tiles<T: Real>() -> [Tile<T>; 4] {
    from_fn(|index| Tile::new(Shared::base(), index as u32))
}

fn block_column<T: Element>(args: Args<T>) {
    allow_next_launch();
    let per_matrix = args.column_tiles().max(1);
    let (a, i) = (args.a.get(block_idx_x() / per_matrix), args.start + block_idx_x() % per_matrix);
    let ([own, ..], window) = (tiles(), Window::new(a, i, args.start, 0));
    own.fetch(window);
    fetch_factors(a, [i, args.first, args.start]);
    subtract_products(a, [i, args.start], args.first..args.start);
    own.store(window);
}

fn block_row<T: Element>(args @ Args { first, start, end, .. }: Args<T>) {
    allow_next_launch();
    let per_matrix = args.row_tiles().max(1);
    let (index, item) = (block_idx_x() / per_matrix, block_idx_x() % per_matrix);
    let (a, j) = (args.a.get(index), if item < first { item } else { item - first + end });
    let ([own, _, _, triangle], pivots) = (tiles(), args.pivots.get(index));

    if j >= end {
        triangle.fetch(Window::new(a, start, start, 0));
        if first < start {
            fetch_factors(a, [start, first, j]);
        }
    }
    for i in start..end.min(a.rows.div_ceil(TILE)) {
        keep_rolled();
        let (top, step) = (i * TILE, i * TILE + lane_id());
        let pivot = if step < pivots.columns { pivots.at(0, step).load() as u32 - 1 } else { step };
        let below = Matrix { start: a.at(top, 0), rows: a.rows - top, ..a };
        Swaps::new(pivot - top).apply(below.block_column(j * TILE, TILE), own);
        if j >= end {
            subtract_products(a, [i, j], first..start);
            args.failures.observe(index, true, solve_with_l(triangle, own, below.rows));
        }
        own.store(Window::new(a, i, j, 0));
        sync_warp(); // The tile is free, and the next swaps see these rows.
    }
}

/// Starts copying tiles (i, k) and (k, j).
#[inline(always)]
fn fetch_factors<T: Real>(a: Matrix<T>, [i, k, j]: [u32; 3]) {
    let [_, l, u, _] = tiles();
    l.fetch(Window::new(a, i, k, 0));
    u.fetch(Window::new(a, k, j, 0));
}

/// Subtracts the product of tiles (i, k) and (k, j) from the warp's own, for each k. The first pair must be on its way.
/// Each later one is fetched while the one before it is multiplied.
#[inline(always)]
fn subtract_products<T: Element>(a: Matrix<T>, [i, j]: [u32; 2], terms: Range<u32>) {
    if terms.is_empty() {
        return;
    }
    let ([own, l, u, _], mut sum) = (tiles(), Fragment::<T>::ZERO);
    for k in terms.clone() {
        keep_rolled();
        copy::wait_all();
        sync_warp();
        let (rows_of_l, columns_of_u) = (Fragment::read_transposed(l), Fragment::read(u));
        sync_warp(); // Both tiles are free.
        if k + 1 < terms.end {
            fetch_factors(a, [i, k + 1, j]);
        }
        sum.subtract_transposed_product::<FULL_PRECISION>(&rows_of_l, &columns_of_u);
    }
    let before = Fragment::read(own);
    Fragment(from_fn(|q| from_fn(|e| before.0[q][e] + sum.0[q][e]))).write(own);
    sync_warp();
}

/// Has each lane solve its column of a tile with the unit lower triangle of another, and tell whether that is finite.
#[inline(always)]
fn solve_with_l<T: Element>(triangle: Tile<T>, own: Tile<T>, rows: u32) -> bool {
    let mut x: [T; TILE as usize] = from_fn(|i| own.at(i as u32, lane_id()).load());
    forward(&mut x, rows, false, |i, j| triangle.at(i as u32, j as u32).load_array());
    let mut is_finite = true;
    for i in 0..x.len() {
        is_finite &= x[i].is_finite();
        own.at(i as u32, lane_id()).store(x[i]);
    }
    sync_warp();
    is_finite
}
