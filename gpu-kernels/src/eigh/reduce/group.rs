//! The warps that share a matrix: those of one block or of several. All get every sum with the same bits.

use crate::group::Group;
use crate::tile::{TILE, all_reduce_among, in_steps, reduce_scatter, warps_in_block};
use core::array::from_fn;
use core::ops::Range;
use simt::grid::GridBarrier;
use simt::thread::{sync_threads, thread_idx_x};
use simt::warp::{WARP_SIZE, lane_id, warp_id};
use simt::{Global, Real, Shared};

/// The most warps in a block: as many as a multiprocessor has registers for.
pub const fn max_warps<T>() -> u32 {
    64 / size_of::<T>() as u32
}

/// What a warp or a block adds to a sum: a value for each lane, and two for the whole warp.
pub const SUMS_LEN: u32 = TILE + 8;

/// The shared memory of a block, which holds its warps' sums, and then their parts of a row's.
pub const fn shared_bytes<T>() -> u32 {
    max_warps::<T>() * (SUMS_LEN + TILE) * size_of::<T>() as u32
}

/// One warp's place in its group.
pub(super) struct GroupWarp<T> {
    warp: u32,
    group: Group,
    barrier: GridBarrier,
    sums: Global<T>,
}

impl<T: Real> GroupWarp<T> {
    /// Returns the group's index too.
    #[inline(always)]
    pub fn new(size: u32, arrivals: Global<u32>, sums: Global<T>) -> (Self, u32) {
        let group @ Group { index, .. } = Group::new(size);
        let (barrier, sums) =
            (GridBarrier::among(arrivals.at(index), size), sums.at(index * size * SUMS_LEN));
        (Self { warp: warp_id(), group, barrier, sums }, index)
    }

    /// This warp's index among all of the group's, and their number.
    #[inline(always)]
    pub fn rank(&self) -> (u32, u32) {
        self.group.rank(self.warp)
    }

    #[inline(always)]
    pub fn is_first_thread(&self) -> bool {
        self.group.member == 0 && thread_idx_x() == 0
    }

    /// Waits for the whole group. What each thread wrote before, all can read after.
    #[inline(always)]
    #[track_caller]
    pub fn sync(&mut self) {
        if self.group.size() == 1 { sync_threads() } else { self.barrier.sync() }
    }

    /// A [`sync`](Self::sync) that is also an all-reduce of three values. The first is combined lane by lane across the
    /// warps, and the other two across all threads. A warp whose rank is `wanted` or more skips reading the results.
    ///
    /// Two calls need a `sync` between them, since the second overwrites what the first reads.
    #[inline(always)]
    pub fn combine(&mut self, own: [T; 3], wanted: u32, combine: impl Fn(T, T) -> T + Copy) -> [T; 3] {
        // Even lanes carry the second value, and odd ones the third.
        let of_warp =
            all_reduce_among(reduce_scatter([own[1], own[2]], 1, combine), 1..WARP_SIZE.ilog2(), combine);
        let is_wanted = self.rank().0 < wanted;
        let mut totals = self.across_warps(
            [own[0], of_warp],
            if self.group.size() == 1 { is_wanted } else { self.warp == 0 },
            combine,
        );

        if self.group.size() > 1 {
            let sums = self.sums;
            let place = |member: u32, k: usize| sums.at(member * SUMS_LEN + offset(k));
            if self.warp == 0 && lane_id() < 2 {
                place(self.group.member, 1).store(totals[1]);
            }
            if self.warp == 0 {
                place(self.group.member, 0).store(totals[0]);
            }
            self.barrier.sync();
            if self.group.member < wanted {
                let (read, mut gathered) =
                    (|member: u32| [0, 1].map(|k| place(member, k).load()), [T::ZERO; 2]);
                in_steps(self.warp..self.group.size(), warps_in_block(), read, |_, parts| {
                    gathered = from_fn(|k| combine(gathered[k], parts[k]));
                });
                totals = self.across_warps(gathered, is_wanted, combine);
            }
        }
        [totals[0], totals[1].shuffle(0), totals[1].shuffle(1)]
    }

    /// Sums `term(rank, i)` over a range of i, for each warp whose rank is under `wanted`. The warps that have no sum of
    /// their own take parts of the range, so all of a block must call this, with a `sync` between two calls.
    #[inline(always)]
    pub fn sum_for_each(&self, wanted: u32, range: Range<u32>, term: impl Fn(u32, u32) -> T) -> T {
        let (warps, mut sum) = (warps_in_block(), T::ZERO);
        let owners = wanted.div_ceil(self.group.size()).clamp(1, warps.max(1));
        let (helpers, owner, helper) = (warps / owners, self.warp % owners, self.warp / owners);
        let rank = self.group.rank(owner).0;
        if helper < helpers && rank < wanted {
            in_steps(range.start + helper..range.end, helpers, |i| term(rank, i), |_, term| sum += term);
        }
        if helpers > 1 {
            let place =
                |warp: u32| Shared::<T>::base().at(max_warps::<T>() * SUMS_LEN + warp * TILE + lane_id());
            place(self.warp).store(sum);
            sync_threads();
            let others = self.warp + owners..if helper == 0 { owners * helpers } else { 0 };
            in_steps(others, owners, |warp| place(warp).load(), |_, part| sum += part);
        }
        sum
    }

    #[inline(always)]
    fn across_warps(&self, own: [T; 2], is_wanted: bool, combine: impl Fn(T, T) -> T) -> [T; 2] {
        let place = |warp: u32, k: usize| Shared::<T>::base().at(warp * SUMS_LEN + offset(k));
        place(self.warp, 0).store(own[0]);
        if lane_id() < 2 {
            place(self.warp, 1).store(own[1]);
        }
        sync_threads();
        let mut totals = [T::ZERO; 2];
        let read = |warp: u32| [0, 1].map(|k| place(warp, k).load());
        in_steps(0..if is_wanted { warps_in_block() } else { 0 }, 1, read, |_, parts| {
            totals = from_fn(|k| combine(totals[k], parts[k]));
        });
        totals
    }
}

/// Where a lane's kth value lies among a warp's or a block's.
#[inline(always)]
fn offset(k: usize) -> u32 {
    if k == 0 { lane_id() } else { TILE + lane_id() % 2 }
}
