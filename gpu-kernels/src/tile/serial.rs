//! Loops in which one thread reads a long run of global memory. Eight reads are in flight at a time.

use core::array::from_fn;
use core::ops::Range;
use simt::{Real, keep_rolled};

/// Calls `work(i, read(i))` for each i in turn. `read` may be called more than once for the last.
#[inline(always)]
pub fn in_eights<V: Copy>(range: Range<u32>, read: impl Fn(u32) -> V, mut work: impl FnMut(u32, V)) {
    let mut first = range.start;
    while first < range.end {
        keep_rolled();
        let values: [V; 8] = from_fn(
            #[inline(always)]
            |i| read((first + i as u32).min(range.end - 1)),
        );
        for i in 0..values.len() {
            if first + (i as u32) < range.end {
                work(first + i as u32, values[i]);
            }
        }
        first += 8;
    }
}

/// Combines `read(i)` over a range, starting from zero.
#[inline(always)]
pub fn fold<T: Real>(range: Range<u32>, read: impl Fn(u32) -> T, combine: impl Fn(T, T) -> T) -> T {
    let mut result = T::ZERO;
    in_eights(range, read, |_, value| result = combine(result, value));
    result
}
