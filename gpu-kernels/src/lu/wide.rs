//! Finishes a matrix of a few rows and many columns, whose leading columns have been factored: one thread per column.
//!
//! Each further column of U is `L⁻¹·P·a`. It goes straight from the input to the output, through no tile that it would
//! leave mostly empty. Warps share nothing, so each is a thread block by itself, with L in shared memory.

use super::substitution::{by_one, forward};
use super::swaps::origin;
use crate::tile::{Bits, TILE, Tile, Window, unrolled};
use crate::{Failures, Matrices};
use simt::thread::block_idx_x;
use simt::warp::{WARP_SIZE, lane_id, sync_warp, warp_shuffle_idx};
use simt::{Shared, copy, keep_rolled};

/// The most rows.
pub const MAX_ROWS: u32 = 24;
/// The columns that a block takes. More make up for reading L, and leave fewer blocks.
pub const COLUMNS: u32 = 8 * WARP_SIZE;

const N: usize = MAX_ROWS as usize;

/// The argument of the kernel.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// The input.
    pub a: Matrices<T>,
    /// Has the factors of the first 32 columns, and receives the rest. It may be `a`.
    pub lu: Matrices<T>,
    /// A row of pivots for each matrix.
    pub pivots: Matrices<i32>,
    /// Where entries that are not finite are recorded.
    pub failures: Failures,
}

impl<T> Args<T> {
    /// The blocks for one matrix.
    #[inline(always)]
    pub fn blocks(&self) -> u32 {
        (self.a.first.columns - TILE).div_ceil(COLUMNS).max(1)
    }
}

family! {
    /// The grid has [`Args::blocks`] for each matrix, with a tile of shared memory each.
    pub fn lu_wide<T: f32 | f64>(Args<T>) = finish, max_threads = WARP_SIZE;
}

fn finish<T: Bits>(args: Args<T>) {
    let (index, first) = (block_idx_x() / args.blocks(), TILE + block_idx_x() % args.blocks() * COLUMNS);
    let (a, lu, l, lane) = (args.a.get(index), args.lu.get(index), Tile::new(Shared::base(), 0), lane_id());
    l.fetch(Window::new(lu, 0, 0, 0));
    let pivot = if lane < a.rows { args.pivots.get(index).at(0, lane).load() as u32 - 1 } else { lane };
    let origin = origin(lane, pivot, 0);
    copy::wait_all();
    sync_warp();

    let (mut input_is_finite, mut is_finite) = (true, true);
    for run in 0..(a.columns - first).min(COLUMNS).div_ceil(WARP_SIZE) {
        keep_rolled();
        let (column, mut x) = (first + run * WARP_SIZE + lane, [T::ZERO; N]);
        unrolled(N, a.rows, |i| {
            let from = a.at(warp_shuffle_idx(origin, i as u32), column);
            x[i] = if column < a.columns { from.load() } else { T::ZERO };
        });
        (0..N).for_each(|i| input_is_finite &= x[i].is_finite());
        forward::<T, N, 4>(&mut x, a.rows, |i, j| l.at(i as u32, j as u32).load_array(), by_one);
        unrolled(N, if column < a.columns { a.rows } else { 0 }, |i| {
            is_finite &= x[i].is_finite();
            lu.at(i as u32, column).store(x[i]);
        });
    }
    args.failures.observe(index, input_is_finite, is_finite);
}
