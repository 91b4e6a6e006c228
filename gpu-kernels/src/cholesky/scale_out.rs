//! Puts a panel that was solved in the workspace in its place: `L = S⁻¹·X`, and zeros in its mirror image.
//!
//! A block of threads takes a tile, and each warp one of its four blocks. For the `Fp16` mode it also
//! rounds the tile to FP16, for which all warps must first have their blocks: hence the barrier.

use crate::Matrices;
use crate::tile::packed::{self, Chunk};
use crate::tile::{BLOCK, Element, Scales, TILE, TILE_THREADS, Tile, Window};
use simt::thread::{block_idx_x, sync_threads, thread_idx_x};
use simt::warp::warp_id;
use simt::{Shared, copy, kernel};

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
        self.l.first.rows.div_ceil(TILE) * (self.below.first.columns / TILE)
    }
}

kernel! {
    /// Only f32 has modes that need this kernel.
    pub const CHOLESKY_SCALE_OUT: Kernel<Args> = scale_out, max_threads = TILE_THREADS;
}

/// The shared memory of a block: the tile, and the scales of its rows.
pub const SHARED_BYTES: u32 = Tile::<f32>::BYTES + TILE * 4;

fn scale_out(args: Args) {
    let Args { diagonal, below, l, scales, halves } = args;
    let (warp, thread) = (warp_id(), thread_idx_x());
    let (blocks, width) = (args.blocks().max(1), (below.first.columns / TILE).max(1));
    let (matrix, i, j) = (block_idx_x() / blocks, block_idx_x() % blocks / width, block_idx_x() % width);
    if j > i {
        return;
    }
    let (row, column) = (2 * i + warp / 2, 2 * j + warp % 2);
    let tile = Tile(Shared::base());
    let (block, unscale) = (tile.block(warp / 2, warp % 2), tile.0.at(Tile::<f32>::BYTES / 4));

    if i < width {
        block.fetch(Window::new(diagonal.get(matrix), row, column, 0));
    } else {
        block.fetch(Window::new(below.get(matrix), row - 2 * width, column, 0));
    }
    if thread < TILE {
        unscale.at(thread).store(scales.from(matrix, i * TILE).get(thread).invert_scale());
    }
    copy::wait_all();
    sync_threads();

    let unscale = unscale.at(warp / 2 * BLOCK);
    block.store_with(Window::new(l.get(matrix), row, column, 0), |r, _, value| value * unscale.at(r).load());
    if i != j {
        Window::new(l.get(matrix), column, row, 0).fill(0.0);
    }
    if i >= width && halves.first.rows > 0 {
        packed::pack(tile, |slab, r, chunk, value| {
            if chunk < 4 {
                halves.get(matrix).at((i - width) * TILE + r, 8 * j + 4 * slab + chunk).store(value);
            }
        });
    }
}
