//! Puts a panel that was solved in the workspace in its place: `L = S⁻¹·X`, and zeros in its mirror image.
//!
//! One block per 64×64 tile, one warp per quadrant. For the `Fp16` mode it also
//! rounds the tile to FP16, for which all warps must first have their quadrants: hence the barrier.

use crate::Matrices;
use crate::tile::packed::{self, Chunk};
use crate::tile::{BLOCK_TILE, BLOCK_TILE_THREADS, BlockTile, Element, Scales, TILE, Window};
use simt::thread::{block_idx_x, sync_threads, thread_idx_x};
use simt::warp::warp_id;
use simt::{Shared, copy};

/// The argument of the kernel.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args {
    /// Starts with the square, lower triangular top of X, which is a whole number of tiles wide.
    pub diagonal: Matrices<f32>,
    /// The rest of X.
    pub below: Matrices<f32>,
    /// The part of L from the panel's first pivot on.
    pub l: Matrices<f32>,
    /// S, from that pivot on.
    pub scales: Scales<f32>,
    /// Receives `below` in FP16, with its rows rounded up to whole tiles, unless it has none.
    pub halves: Matrices<Chunk>,
}

impl Args {
    /// The blocks in the grid for each matrix.
    #[inline(always)]
    pub fn blocks(&self) -> u32 {
        self.l.first.rows.div_ceil(BLOCK_TILE) * (self.below.first.columns / BLOCK_TILE)
    }
}

family! {
    /// Only f32 has modes that need this kernel.
    pub fn cholesky_scale_out<T: f32>(Args) = scale_out, max_threads = BLOCK_TILE_THREADS;
}

/// The shared memory of a block: the tile, and the scales of its rows.
pub const SHARED_BYTES: u32 = BlockTile::<f32>::BYTES + BLOCK_TILE * 4;

fn scale_out(args: Args) {
    let Args { diagonal, below, l, scales, halves } = args;
    let (warp, thread) = (warp_id(), thread_idx_x());
    let (blocks, width) = (args.blocks().max(1), (below.first.columns / BLOCK_TILE).max(1));
    let (matrix, i, j) = (block_idx_x() / blocks, block_idx_x() % blocks / width, block_idx_x() % width);
    if j > i {
        return;
    }
    let (row, column) = (2 * i + warp / 2, 2 * j + warp % 2);
    let tile = BlockTile(Shared::base());
    let (quadrant, unscale) = (tile.quadrant(warp / 2, warp % 2), tile.0.at(BlockTile::<f32>::BYTES / 4));

    if i < width {
        quadrant.fetch(Window::new(diagonal.get(matrix), row, column, 0));
    } else {
        quadrant.fetch(Window::new(below.get(matrix), row - 2 * width, column, 0));
    }
    if thread < BLOCK_TILE {
        unscale.at(thread).store(scales.from(matrix, i * BLOCK_TILE).get(thread).invert_scale());
    }
    copy::wait_all();
    sync_threads();

    let unscale = unscale.at(warp / 2 * TILE);
    quadrant
        .store_with(Window::new(l.get(matrix), row, column, 0), |r, _, value| value * unscale.at(r).load());
    if i != j {
        Window::new(l.get(matrix), column, row, 0).fill(0.0);
    }
    if i >= width && halves.first.rows > 0 {
        packed::pack::<f32, f32>(tile, |slice, r, chunk, value| {
            if chunk < 4 {
                halves.get(matrix).at((i - width) * BLOCK_TILE + r, 8 * j + 4 * slice + chunk).store(value);
            }
        });
    }
}
