//! A block's shared memory: each warp's two sums, α for two steps, five vectors, and then its rows.

use crate::tile::{Bits, all_reduce_among, reduce_scatter, strided};
use core::array::from_fn;
use simt::Shared;
use simt::thread::{block_dim_x, sync_threads, thread_idx_x};
use simt::warp::{WARP_SIZE, lane_id, warp_id};

/// The most warps in a block. These keep its shared memory busy, and more would only repeat the reflector.
pub const MAX_WARPS: u32 = 8;

/// The rows that a warp takes together. They share its reads of the vectors.
pub(super) const BUNDLE: u32 = 4;

const SUMS: u32 = 2 * MAX_WARPS;
const HEAD: u32 = SUMS + 4;
const VECTORS: u32 = 5;

/// The bundles of rows in a matrix of order `n`, and so the most blocks that can share it.
pub(super) const fn bundles(n: u32) -> u32 {
    n.div_ceil(BUNDLE)
}

/// The shared memory of each block in a group of `size`.
pub const fn shared_bytes<T>(n: u32, size: u32) -> u64 {
    let rows = VECTORS + bundles(n).div_ceil(size) * BUNDLE;
    (HEAD as u64 + rows as u64 * (bundles(n) * BUNDLE) as u64) * size_of::<T>() as u64
}

#[derive(Clone, Copy)]
pub(super) struct Memory<T> {
    start: Shared<T>,
    pub n: u32,
    /// Of a vector or a row, which is padded with zeros.
    pub width: u32,
}

impl<T: Bits> Memory<T> {
    #[inline(always)]
    pub fn new(n: u32) -> Self {
        Self { start: Shared::base(), n, width: bundles(n) * BUNDLE }
    }

    #[inline(always)]
    fn vector(self, which: u32, i: u32) -> Shared<T> {
        self.start.at(HEAD + which * self.width + i)
    }

    #[inline(always)]
    pub fn x(self, i: u32) -> Shared<T> {
        self.vector(0, i)
    }

    #[inline(always)]
    pub fn v(self, i: u32) -> Shared<T> {
        self.vector(1, i)
    }

    #[inline(always)]
    pub fn w(self, i: u32) -> Shared<T> {
        self.vector(2, i)
    }

    /// What row i gave to the last exchange.
    #[inline(always)]
    pub fn pair(self, i: u32) -> [T; 2] {
        [3, 4].map(|which| self.vector(which, i).load())
    }

    #[inline(always)]
    pub fn store_pair(self, i: u32, pair: [T; 2]) {
        self.vector(3, i).store(pair[0]);
        self.vector(4, i).store(pair[1]);
    }

    /// An entry of one of this block's rows.
    #[inline(always)]
    pub fn a(self, own_row: u32, column: u32) -> Shared<T> {
        self.vector(VECTORS + own_row, column)
    }

    #[inline(always)]
    pub fn alpha(self, j: u32) -> Shared<T> {
        self.start.at(SUMS + j % 2)
    }

    /// Zeroes all but the rows. A barrier stands at either end.
    #[inline(always)]
    pub fn clear(self) {
        sync_threads();
        each_entry(0, HEAD + VECTORS * self.width, |i| self.start.at(i).store(T::ZERO));
        sync_threads();
    }

    /// Takes entry i of column j, once all earlier steps are in it.
    #[inline(always)]
    pub fn begin_column(self, (i, j): (u32, u32), entry: T) {
        if i == j + 1 {
            self.alpha(j).store(entry);
        }
        self.x(i).store(if i > j + 1 { entry } else { T::ZERO });
    }

    /// Combines two values of all threads, across a barrier. Another must come before the next call.
    #[inline(always)]
    pub fn across_block(self, own: [T; 2], combine: impl Fn(T, T) -> T + Copy) -> [T; 2] {
        let of_warp = all_reduce_among(reduce_scatter(own, 1, combine), 1..WARP_SIZE.ilog2(), combine);
        let place = self.start.at(lane_id() * MAX_WARPS + warp_id());
        if lane_id() < 2 {
            place.store(of_warp);
        }
        sync_threads();
        from_fn(|k| {
            let parts: [T; MAX_WARPS as usize] = self.start.at(k as u32 * MAX_WARPS).load_array();
            let pairs: [T; 4] = from_fn(|i| combine(parts[2 * i], parts[2 * i + 1]));
            combine(combine(pairs[0], pairs[1]), combine(pairs[2], pairs[3]))
        })
    }
}

/// Has the block call `work` on `first..n`.
#[inline(always)]
pub(super) fn each_entry(first: u32, n: u32, work: impl FnMut(u32)) {
    strided(first + thread_idx_x(), block_dim_x(), n, work);
}
