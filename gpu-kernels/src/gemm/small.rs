//! `C = A·Bᵀ` by fused multiply-adds, for matrices too small to be worth packing: one warp per 32×32 tile of C.
//!
//! A warp has three tiles in shared memory: its own of C, and one each through which A and B pass.

use crate::Matrices;
use crate::tile::{TILE, Tile, Window, subtract_product};
use simt::thread::block_idx_x;
use simt::warp::{WARP_SIZE, sync_warp};
use simt::{Shared, copy};

/// The shared memory of a block, which is one warp.
pub const SHARED_BYTES: u32 = 3 * Tile::<f32>::BYTES;

/// The argument of the kernel.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args {
    /// A.
    pub a: Matrices<f32>,
    /// B.
    pub b: Matrices<f32>,
    /// C.
    pub c: Matrices<f32>,
}

impl Args {
    /// The rows and columns of tiles in C.
    #[inline(always)]
    pub fn tiles(&self) -> [u32; 2] {
        [self.c.first.rows, self.c.first.columns].map(|length| length.div_ceil(TILE).max(1))
    }
}

family! {
    /// The grid has a block for each tile of each matrix.
    pub fn gemm_small<T: f32>(Args) = gemm, max_threads = WARP_SIZE;
}

fn gemm(args @ Args { a, b, c }: Args) {
    let ([rows, columns], index) = (args.tiles(), block_idx_x());
    let (matrix, i, j) = (index / columns / rows, index / columns % rows, index % columns);
    let [left, right, negated_sum] = [0, 1, 2].map(|index| Tile::new(Shared::base(), index));
    negated_sum.set_diagonal(0.0);
    for k in 0..a.first.columns.div_ceil(TILE) {
        left.fetch(Window::new(a.get(matrix), i, k, 0));
        right.fetch(Window::new(b.get(matrix), j, k, 0));
        copy::wait_all();
        sync_warp(); // Each lane is about to read what others fetched.
        subtract_product::<f32, TILE, TILE>(negated_sum, left, right, 0);
        sync_warp(); // Both factors have been used, and the sum is whole.
    }
    negated_sum.store_with(Window::new(c.get(matrix), i, j, 0), |_, _, value| 0.0 - value);
}
