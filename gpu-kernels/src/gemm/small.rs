//! `C = α·A·Bᵀ` for matrices too small or too thin to be worth packing: one warp per 32×32 tile of C.
//!
//! A warp has three tiles in shared memory: its own of C, and one each through which A and B pass. Long sums are
//! cut into ranges (split-K), whose products [`sum`](super::sum) adds up.

use crate::Matrices;
use crate::tile::{SplitOperand, TILE, Tile, Window, subtract_product};
use simt::thread::block_idx_x;
use simt::warp::{WARP_SIZE, sync_warp};
use simt::{Real, Shared, copy};

/// The shared memory of a block, which is one warp.
pub const fn shared_bytes<T: Real>() -> u32 {
    3 * Tile::<T>::BYTES
}

/// The argument of the kernel.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// A.
    pub a: Matrices<T>,
    /// B.
    pub b: Matrices<T>,
    /// C, or a product for each range of each matrix.
    pub c: Matrices<T>,
    /// α.
    pub alpha: T,
    /// The ranges of a matrix.
    pub ranges: u32,
}

impl<T> Args<T> {
    /// The rows and columns of tiles in C.
    #[inline(always)]
    pub fn tiles(&self) -> [u32; 2] {
        [self.c.first.rows, self.c.first.columns].map(|length| length.div_ceil(TILE).max(1))
    }
}

family! {
    /// The grid has a block for each tile of each range of each matrix.
    pub fn gemm_small<T: f32 | f64>(Args<T>) = gemm, max_threads = WARP_SIZE;
}

fn gemm<T: SplitOperand>(args @ Args { a, b, c, alpha, ranges }: Args<T>) {
    let ([rows, columns], index, ranges) = (args.tiles(), block_idx_x(), ranges.max(1));
    let (product, i, j) = (index / columns / rows, index / columns % rows, index % columns);
    let (matrix, range, depth) = (product / ranges, product % ranges, a.first.columns.div_ceil(TILE));
    let [left, right, negated_sum] = [0, 1, 2].map(|index| Tile::new(Shared::base(), index));
    negated_sum.set_diagonal(T::ZERO);
    sync_warp();
    for k in range * depth.div_ceil(ranges)..depth.min((range + 1) * depth.div_ceil(ranges)) {
        left.fetch(Window::new(a.get(matrix), i, k, 0));
        right.fetch(Window::new(b.get(matrix), j, k, 0));
        copy::wait_all();
        sync_warp(); // Each lane is about to read what others fetched.
        subtract_product::<T, TILE, TILE>(negated_sum, left, right, 0);
        sync_warp(); // Both factors have been used, and the sum is whole.
    }
    negated_sum.store_with(Window::new(c.get(product), i, j, 0), |_, _, value| T::ZERO - alpha * value);
}
