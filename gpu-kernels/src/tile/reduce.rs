//! Combining values across the lanes of a warp, or of a block. All lanes must call these together.

use super::{Bits, warps_in_block};
use core::hint::select_unpredictable;
use core::ops::Range;
use simt::thread::{sync_threads, thread_idx_x};
use simt::warp::{WARP_SIZE, lane_id};
use simt::{Real, Shared};

/// Combines all lanes' values. Each lane gets the same bits.
#[inline(always)]
#[track_caller]
pub fn all_reduce<T: Real>(value: T, combine: impl Fn(T, T) -> T) -> T {
    all_reduce_among(value, 0..WARP_SIZE.ilog2(), combine)
}

/// The same among the lanes whose numbers differ only in these bits.
#[inline(always)]
#[track_caller]
pub fn all_reduce_among<T: Real>(mut value: T, bits: Range<u32>, combine: impl Fn(T, T) -> T) -> T {
    for bit in bits {
        value = combine(value, value.shuffle(lane_id() ^ 1 << bit));
    }
    value
}

/// Two lanes that differ in `bit` each have parts of two results. With one shuffle, the lower lane gets the
/// first result and the upper one the second.
#[inline(always)]
#[track_caller]
pub fn reduce_scatter<T: Real>([first, second]: [T; 2], bit: u32, combine: impl Fn(T, T) -> T) -> T {
    let (kept, given) = select_unpredictable(lane_id() & bit == 0, (first, second), (second, first));
    combine(kept, given.shuffle(lane_id() ^ bit))
}

/// The same for four results, among the four lanes that differ in `bit` and in the next one. It takes three shuffles.
#[inline(always)]
#[track_caller]
pub fn reduce_scatter_four<T: Real>([a, b, c, d]: [T; 4], bit: u32, combine: impl Fn(T, T) -> T + Copy) -> T {
    reduce_scatter(
        [reduce_scatter([a, b], bit, combine), reduce_scatter([c, d], bit, combine)],
        2 * bit,
        combine,
    )
}

/// The largest of all threads' values, by way of one element for each warp. A barrier stands at either end.
#[inline(always)]
pub fn largest_in_block<T: Bits>(per_warp: Shared<T>, own: T) -> T {
    let own = all_reduce(own, T::larger);
    sync_threads();
    if lane_id() == 0 {
        per_warp.at(thread_idx_x() / WARP_SIZE).store(own);
    }
    sync_threads();
    all_reduce(per_warp.at(lane_id().min(warps_in_block() - 1)).load(), T::larger)
}
