//! The blocked driver's first pass: `L = S·A·S` on the lower triangle, which is then updated in place.
//!
//! One block per 64×64 tile, one warp per quadrant. The trip through shared
//! memory lets A and L have different layouts. On the way every element is checked for being finite.

use super::Problem;
use crate::Failures;
use crate::tile::{BLOCK_TILE, BLOCK_TILE_THREADS, Element, Scales, TILE, Tile, Window};
use simt::thread::block_idx_x;
use simt::warp::{lane_id, sync_warp, warp_id};
use simt::{Shared, copy};

/// The argument of the kernel.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// The batch.
    pub problem: Problem<T>,
    /// S.
    pub scales: Scales<T>,
    /// Where input that is not finite is recorded.
    pub failures: Failures,
    /// How far above the diagonal cuBLAS's updates reach. That much is zeroed, so they read nothing unwritten.
    pub overhang: u32,
}

family! {
    /// The grid has [`blocks`] blocks for each matrix.
    pub fn cholesky_scale_in<T: f32 | f64>(Args<T>) = scale_in, max_threads = BLOCK_TILE_THREADS;
}

/// The blocks in the grid for each matrix. Rows i and `tiles - 1 - i` of the triangle share a row of the grid.
pub const fn blocks(n: u32) -> u32 {
    let tiles = n.div_ceil(BLOCK_TILE);
    tiles.div_ceil(2) * (tiles + 1)
}

/// The shared memory of a block: for each warp a quadrant, and the scales of its rows and columns.
pub const fn shared_bytes<T: Element>() -> u32 {
    4 * (Tile::<T>::BYTES + 2 * TILE * size_of::<T>() as u32)
}

fn scale_in<T: Element>(Args { problem, scales, failures, overhang }: Args<T>) {
    let (warp, lane) = (warp_id(), lane_id());
    let (tiles, blocks) = (problem.n().div_ceil(BLOCK_TILE), blocks(problem.n()).max(1));
    let (matrix, index) = (block_idx_x() / blocks, block_idx_x() % blocks);
    let (line, along) = (index / (tiles + 1), index % (tiles + 1));
    let (i, j) = if along <= line { (line, along) } else { (tiles - 1 - line, along - line - 1) };
    let (row, column) = (2 * i + warp / 2, 2 * j + warp % 2);
    if column > row || (along > line && i == line) {
        return;
    }

    let tile = Tile::new(Shared::base(), warp);
    let row_scales = Shared::<T>::base().at(4 * Tile::<T>::LEN + warp * 2 * TILE);
    let column_scales = row_scales.at(TILE);
    tile.fetch_lower(Window::new(problem.a.get(matrix), row, column, 0));
    row_scales.at(lane).store(scales.from(matrix, row * TILE).get(lane));
    column_scales.at(lane).store(scales.from(matrix, column * TILE).get(lane));
    copy::wait_all();
    sync_warp();

    let (shift, mut finite) = (problem.shift.get(matrix), true);
    tile.store_with(Window::new(problem.l.get(matrix), row, column, 0), |r, c, value| {
        finite &= value.is_finite() | (row == column && c > r);
        let value = if row == column && r == c { value + shift } else { value };
        value * row_scales.at(r).load() * column_scales.at(c).load()
    });
    if column < row && (row - column) * TILE < overhang {
        Window::new(problem.l.get(matrix), column, row, 0).fill(T::ZERO);
    }
    if !finite {
        failures.not_finite(matrix);
    }
}
