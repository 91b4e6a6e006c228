//! Combining values across the lanes of a warp. All lanes must call these together.

use core::hint::select_unpredictable;
use simt::Real;
use simt::warp::lane_id;

/// Combines all lanes' values. Each lane gets the same bits.
#[inline(always)]
#[track_caller]
pub fn across_lanes<T: Real>(mut value: T, combine: impl Fn(T, T) -> T) -> T {
    for step in 0..5 {
        value = combine(value, value.shuffle(lane_id() ^ 1 << step));
    }
    value
}

/// Two lanes that differ in `bit` each have parts of two results. With one shuffle, the lower lane gets the
/// first result and the upper one the second.
#[inline(always)]
#[track_caller]
pub fn trade<T: Real>([first, second]: [T; 2], bit: u32, combine: impl Fn(T, T) -> T) -> T {
    let (kept, given) = select_unpredictable(lane_id() & bit == 0, (first, second), (second, first));
    combine(kept, given.shuffle(lane_id() ^ bit))
}
