//! The loops of one thread: over an array of registers, or over a long run of memory with eight reads in flight.

use core::array::from_fn;
use core::ops::Range;
use simt::{Real, keep_rolled};

/// Calls `work` on `0..count`, unrolled so that it can index an array of `len` registers.
#[inline(always)]
pub fn unrolled(len: usize, count: u32, mut work: impl FnMut(usize)) {
    for i in 0..len {
        if (i as u32) < count {
            work(i);
        }
    }
}

/// Calls `work(i, read(i))` for each i in turn. `read` may be called more than once for the last. The eight
/// reads have no branch between them, so any arithmetic in them overlaps too.
#[inline(always)]
pub fn in_eights<V: Copy>(range: Range<u32>, read: impl Fn(u32) -> V, work: impl FnMut(u32, V)) {
    in_steps(range, 1, read, work);
}

/// The same for every `step`th i.
#[inline(always)]
pub fn in_steps<V: Copy>(
    range: Range<u32>,
    step: u32,
    read: impl Fn(u32) -> V,
    mut work: impl FnMut(u32, V),
) {
    let mut first = range.start;
    while first < range.end {
        keep_rolled();
        let at = |i: usize| first + i as u32 * step;
        let values: [V; 8] = from_fn(
            #[inline(always)]
            |i| read(at(i).min(range.end - 1)),
        );
        if at(7) < range.end {
            for i in 0..8 {
                work(at(i), values[i]);
            }
        } else {
            for i in 0..7 {
                if at(i) < range.end {
                    work(at(i), values[i]);
                }
            }
        }
        first = at(8);
    }
}

/// Combines `read(i)` over a range, starting from zero.
#[inline(always)]
pub fn fold<T: Real>(range: Range<u32>, read: impl Fn(u32) -> T, combine: impl Fn(T, T) -> T) -> T {
    let mut result = T::ZERO;
    in_eights(range, read, |_, value| result = combine(result, value));
    result
}
