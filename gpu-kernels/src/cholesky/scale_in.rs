//! The blocked driver's first pass: `L = S·A·S` on the lower triangle, which cuBLAS then updates in place.
//!
//! A block of threads takes a tile, and each warp one of its four blocks. The trip through shared
//! memory lets A and L have different layouts. On the way every element is checked for being finite.

use super::{Failures, Problem};
use crate::tile::{BLOCK, Block, Element, Scales, TILE, TILE_THREADS, Window};
use simt::thread::block_idx_x;
use simt::warp::{lane_id, sync_warp, warp_id};
use simt::{Shared, copy, kernel};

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

kernel! {
    /// For f32.
    pub const CHOLESKY_SCALE_IN_F32: Kernel<Args<f32>> = scale_in, max_threads = TILE_THREADS;
    /// For f64.
    pub const CHOLESKY_SCALE_IN_F64: Kernel<Args<f64>> = scale_in, max_threads = TILE_THREADS;
}

/// The blocks in the grid for each matrix. Rows i and `tiles - 1 - i` of the triangle share a row of the grid.
pub const fn blocks(n: u32) -> u32 {
    let tiles = n.div_ceil(TILE);
    tiles.div_ceil(2) * (tiles + 1)
}

/// The shared memory of a block: for each warp a block, and the scales of its rows and columns.
pub const fn shared_bytes<T: Element>() -> u32 {
    4 * (Block::<T>::BYTES + 2 * BLOCK * size_of::<T>() as u32)
}

fn scale_in<T: Element>(Args { problem, scales, failures, overhang }: Args<T>) {
    let (warp, lane) = (warp_id(), lane_id());
    let (tiles, blocks) = (problem.n().div_ceil(TILE), blocks(problem.n()).max(1));
    let (matrix, tile) = (block_idx_x() / blocks, block_idx_x() % blocks);
    let (line, along) = (tile / (tiles + 1), tile % (tiles + 1));
    let (i, j) = if along <= line { (line, along) } else { (tiles - 1 - line, along - line - 1) };
    let (row, column) = (2 * i + warp / 2, 2 * j + warp % 2);
    if column > row || (along > line && i == line) {
        return;
    }

    let block = Block::new(Shared::base(), warp);
    let row_scales = Shared::<T>::base().at(4 * Block::<T>::LEN + warp * 2 * BLOCK);
    let column_scales = row_scales.at(BLOCK);
    block.fetch_lower(Window::new(problem.a.get(matrix), row, column, 0));
    row_scales.at(lane).store(scales.from(matrix, row * BLOCK).get(lane));
    column_scales.at(lane).store(scales.from(matrix, column * BLOCK).get(lane));
    copy::wait_all();
    sync_warp();

    let (shift, mut finite) = (problem.shift.get(matrix), true);
    block.store_with(Window::new(problem.l.get(matrix), row, column, 0), |r, c, value| {
        finite &= value.is_finite() | (row == column && c > r);
        let value = if row == column && r == c { value + shift } else { value };
        value * row_scales.at(r).load() * column_scales.at(c).load()
    });
    if column < row && (row - column) * BLOCK < overhang {
        Window::new(problem.l.get(matrix), column, row, 0).fill(T::ZERO);
    }
    if !finite {
        failures.not_finite(matrix);
    }
}
