//! The warps that share a matrix: those of one block or of several. All get every sum with the same bits.

use crate::tile::{BLOCK, share};
use core::array::from_fn;
use simt::grid::GridBarrier;
use simt::thread::{block_dim_x, block_idx_x, sync_threads, thread_idx_x};
use simt::warp::{WARP_SIZE, lane_id, warp_id};
use simt::{Global, Real, Shared};

/// The most warps in a block.
pub const MAX_WARPS: u32 = 8;
/// The most threads.
pub const MAX_THREADS: u32 = MAX_WARPS * WARP_SIZE;
/// What a warp or a block adds to a sum: three values for each lane.
pub const SUMS_LEN: u32 = 3 * BLOCK;
/// The elements of a block's shared memory, which holds its warps' sums.
pub const SHARED_LEN: u32 = MAX_WARPS * SUMS_LEN;

/// One warp's place in its team.
pub(super) struct Team<T> {
    warp: u32,
    member: u32,
    size: u32,
    barrier: GridBarrier,
    sums: Global<T>,
}

impl<T: Real> Team<T> {
    /// Returns the team's index too.
    #[inline(always)]
    pub fn new(size: u32, arrivals: Global<u32>, sums: Global<T>) -> (Self, u32) {
        let (index, member) = (block_idx_x() / size.max(1), block_idx_x() % size.max(1));
        let (barrier, sums) =
            (GridBarrier::among(arrivals.at(index), size), sums.at(index * size * SUMS_LEN));
        (Self { warp: warp_id(), member, size, barrier, sums }, index)
    }

    /// This warp's index among all of the team's, and their number.
    #[inline(always)]
    pub fn rank(&self) -> (u32, u32) {
        (self.warp * self.size + self.member, self.size * (block_dim_x() / WARP_SIZE))
    }

    #[inline(always)]
    pub fn is_first_thread(&self) -> bool {
        self.member == 0 && thread_idx_x() == 0
    }

    /// Waits for the whole team. What each thread wrote before, all can read after.
    #[inline(always)]
    #[track_caller]
    pub fn sync(&mut self) {
        if self.size == 1 { sync_threads() } else { self.barrier.sync() }
    }

    /// A [`sync`](Self::sync) that also combines the same lane's values of all warps. A plain one must come
    /// before the next.
    #[inline(always)]
    pub fn combine(&mut self, own: [T; 3], combine: impl Fn(T, T) -> T + Copy) -> [T; 3] {
        let in_block = self.across_warps(own, combine);
        if self.size == 1 {
            return in_block;
        }
        let sums = self.sums;
        let place = |member: u32, k: usize| sums.at(member * SUMS_LEN + k as u32 * BLOCK + lane_id());
        if self.warp == 0 {
            (0..3).for_each(|k| place(self.member, k).store(in_block[k]));
        }
        self.barrier.sync();
        let mut gathered = [T::ZERO; 3];
        share(self.warp, block_dim_x() / WARP_SIZE, self.size.div_ceil(4), |four| {
            let part =
                |member: u32, k: usize| if member < self.size { place(member, k).load() } else { T::ZERO };
            let parts: [[T; 4]; 3] = from_fn(|k| from_fn(|i| part(4 * four + i as u32, k)));
            gathered = from_fn(|k| (0..4).fold(gathered[k], |so_far, i| combine(so_far, parts[k][i])));
        });
        self.across_warps(gathered, combine)
    }

    #[inline(always)]
    fn across_warps(&self, own: [T; 3], combine: impl Fn(T, T) -> T) -> [T; 3] {
        let place =
            |warp: u32, k: usize| Shared::<T>::base().at(warp * SUMS_LEN + k as u32 * BLOCK + lane_id());
        (0..3).for_each(|k| place(self.warp, k).store(own[k]));
        sync_threads();
        let part = |warp: u32, k: usize| {
            if warp < block_dim_x() / WARP_SIZE { place(warp, k).load() } else { T::ZERO }
        };
        from_fn(|k| (1..MAX_WARPS).fold(part(0, k), |so_far, warp| combine(so_far, part(warp, k))))
    }
}
