//! The updates around a panel of 32 columns, in Crout's order: one block per tile.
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
//! A block is one warp, unless there are too few tiles to fill the GPU. Then up to four warps share the products, and the
//! first does all else. One barrier lets it add up their sums.

use super::substitution::{by_one, forward};
use super::swaps::Swaps;
use crate::tile::{Element, FULL_PRECISION, Fragment, TILE, Tile, Window, warps_in_block};
use crate::{Failures, Matrices, Matrix};
use core::array::from_fn;
use core::ops::Range;
use simt::grid::allow_next_launch;
use simt::thread::{block_idx_x, sync_threads};
use simt::warp::{WARP_SIZE, lane_id, sync_warp, warp_id};
use simt::{Real, Shared, copy, keep_rolled};

/// The most warps in a block.
pub const MAX_WARPS: u32 = 4;

/// A block has its own tile. Each warp has one through which U passes, and two that take turns for L.
pub const fn shared_bytes<T: Real>(warps: u32) -> u32 {
    (1 + 3 * warps) * Tile::<T>::BYTES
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
    /// The block row swaps this many tiles from earlier blocks.
    pub left: u32,
    /// It solves the tiles from here on. A look-ahead has done any before them.
    pub right: u32,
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
        self.left + self.a.first.columns.div_ceil(TILE) - self.right
    }
}

family! {
    /// The grid has a block for each of the [`Args::column_tiles`] of each matrix.
    pub fn lu_block_column<T: f32 | f64>(Args<T>) = block_column,
        max_threads = MAX_WARPS * WARP_SIZE, min_blocks = if T::DTYPE.is_double() { 0 } else { 3 };
    /// The grid has a block for each of the [`Args::row_tiles`] of each matrix.
    pub fn lu_block_row<T: f32 | f64>(Args<T>) = block_row,
        max_threads = MAX_WARPS * WARP_SIZE, min_blocks = if T::DTYPE.is_double() { 0 } else { 3 };
}

#[inline(always)]
fn own_tile<T: Real>() -> Tile<T> {
    Tile::new(Shared::base(), 0)
}

#[inline(always)]
fn tile_of_u<T: Real>(warp: u32) -> Tile<T> {
    Tile::new(Shared::base(), 1 + 3 * warp)
}

fn block_column<T: Element>(args @ Args { first, start, .. }: Args<T>) {
    allow_next_launch();
    let per_matrix = args.column_tiles().max(1);
    let (a, i) = (args.a.get(block_idx_x() / per_matrix), start + block_idx_x() % per_matrix);
    let mut update = Update::start(a, [i, start], first..start, false);
    if update.warp == 0 {
        own_tile().fetch(Window::new(a, i, start, 0));
    }
    update.finish();
    if update.warp == 0 {
        own_tile().store(Window::new(a, i, start, 0));
    }
}

fn block_row<T: Element>(args @ Args { first, start, end, left, right, .. }: Args<T>) {
    allow_next_launch();
    let per_matrix = args.row_tiles().max(1);
    let (index, item) = (block_idx_x() / per_matrix, block_idx_x() % per_matrix);
    let (a, j) = (args.a.get(index), if item < left { item } else { item - left + right });
    let pivots = args.pivots.get(index);
    if j < end {
        for i in start..if warp_id() == 0 { end.min(a.rows.div_ceil(TILE)) } else { 0 } {
            keep_rolled();
            swap_into_own_tile(a, pivots, [i, j]);
            own_tile().store(Window::new(a, i, j, 0));
            sync_warp(); // The tile is free, and the next swaps see these rows.
        }
        return;
    }

    let mut update = Update::start(a, [start, j], first..start, true);
    if update.warp == 0 {
        swap_into_own_tile(a, pivots, [start, j]);
    }
    update.finish();
    if update.warp == 0 {
        let is_finite = solve_with_l(update.tile_of_l(), own_tile());
        own_tile().store(Window::new(a, start, j, 0));
        args.failures.observe(index, true, is_finite);
    }
}

/// Does the swaps of tile (i, j)'s rows, in its columns.
#[inline(always)]
fn swap_into_own_tile<T: Real>(a: Matrix<T>, pivots: Matrix<i32>, [i, j]: [u32; 2]) {
    let (top, step) = (i * TILE, i * TILE + lane_id());
    let pivot = if step < pivots.columns { pivots.at(0, step).load() as u32 - 1 } else { step };
    let below = Matrix { start: a.at(top, 0), rows: a.rows - top, ..a };
    Swaps::new(pivot - top).apply(below.block_column(j * TILE, TILE), own_tile());
}

/// A warp's share of the update of tile (i, j), by the products of tiles (i, k) of L and (k, j) of U.
struct Update<T> {
    a: Matrix<T>,
    i: u32,
    j: u32,
    /// Its next k, and the end of all.
    terms: Range<u32>,
    warp: u32,
    turn: u32,
    /// Whether the tile of L at the end is fetched last. That is the panel's triangle.
    fetches_triangle: bool,
}

impl<T: Element> Update<T> {
    /// Sets the first pair of tiles on its way. The first warp gets the smallest share.
    #[inline(always)]
    fn start(a: Matrix<T>, [i, j]: [u32; 2], Range { start, end }: Range<u32>, solves: bool) -> Self {
        let warp = warp_id();
        let terms = start + warps_in_block() - 1 - warp..end;
        let update = Self { a, i, j, terms, warp, turn: 0, fetches_triangle: solves && warp == 0 };
        update.fetch();
        update
    }

    #[inline(always)]
    fn tile_of_l(&self) -> Tile<T> {
        Tile::new(Shared::base(), 2 + 3 * self.warp + self.turn)
    }

    #[inline(always)]
    fn fetch(&self) {
        let Range { start: k, end } = self.terms;
        if k < end || self.fetches_triangle {
            self.tile_of_l().fetch(Window::new(self.a, self.i, k.min(end), 0));
        }
        if k < end {
            tile_of_u(self.warp).fetch(Window::new(self.a, k, self.j, 0));
        }
    }

    /// Subtracts all products from the block's own tile. Each pair is fetched while the one before it is multiplied.
    #[inline(always)]
    fn finish(&mut self) {
        let mut sum = Fragment::<T>::ZERO;
        while !self.terms.is_empty() {
            keep_rolled();
            copy::wait_all();
            sync_warp();
            let (l, u) = (self.tile_of_l(), Fragment::read(tile_of_u(self.warp)));
            sync_warp(); // U's tile is free, and so is the other one for L.
            (self.terms.start, self.turn) = (self.terms.start + warps_in_block(), self.turn ^ 1);
            self.fetch();
            add_product(&mut sum, l, &u);
        }
        if self.warp > 0 {
            sum.write(tile_of_u(self.warp));
        }
        copy::wait_all();
        sync_threads();
        if self.warp == 0 {
            for warp in 1..warps_in_block() {
                keep_rolled();
                let theirs = Fragment::<T>::read(tile_of_u(warp));
                sum = Fragment(from_fn(|q| from_fn(|e| sum.0[q][e] + theirs.0[q][e])));
            }
            let before = Fragment::<T>::read(own_tile());
            Fragment(from_fn(|q| from_fn(|e| before.0[q][e] - sum.0[q][e]))).write(own_tile());
            sync_warp();
        }
    }
}

/// Adds `L·U` on the tensor cores, eight terms at a time. A lane has the same two of those from L as from U.
#[inline(always)]
fn add_product<T: Element>(sum: &mut Fragment<T>, l: Tile<T>, u: &Fragment<T>) {
    let own = l.corner(lane_id() / 4, lane_id() % 4 * 2);
    for k in 0..4 {
        let columns: [[T::Parts; 2]; 4] = from_fn(|q| from_fn(|e| u.0[q][2 * k + e].split()));
        for p in 0..4 {
            let row = from_fn(|e| own.at(8 * p as u32, (8 * k + e) as u32).load().split());
            for half in 0..2 {
                let before = from_fn(|i| from_fn(|e| sum.0[2 * half + i][2 * p + e]));
                let after = T::add_product::<FULL_PRECISION>(before, from_fn(|i| columns[2 * half + i]), row);
                (0..4).for_each(|i| sum.0[2 * half + i / 2][2 * p + i % 2] = after[i / 2][i % 2]);
            }
        }
    }
}

/// Has each lane solve its column of a tile with the unit lower triangle of another, and tell whether that is finite.
#[inline(always)]
fn solve_with_l<T: Element>(triangle: Tile<T>, own: Tile<T>) -> bool {
    let mut x: [T; TILE as usize] = from_fn(|i| own.at(i as u32, lane_id()).load());
    let run = |i, j| triangle.at(i as u32, j as u32).load_array();
    forward::<T, { TILE as usize }, 4>(&mut x, TILE, run, by_one);
    let mut is_finite = true;
    for i in 0..x.len() {
        is_finite &= x[i].is_finite();
        own.at(i as u32, lane_id()).store(x[i]);
    }
    sync_warp();
    is_finite
}
