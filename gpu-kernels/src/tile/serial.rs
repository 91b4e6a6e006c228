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

/// Calls `work` on `0..N`, in four loops. As one, it would be longer than LLVM unrolls.
#[inline(always)]
pub fn each_index<const N: usize>(mut work: impl FnMut(usize)) {
    for i in 0..N / 4 {
        work(i);
    }
    for i in N / 4..N / 2 {
        work(i);
    }
    for i in N / 2..3 * N / 4 {
        work(i);
    }
    for i in 3 * N / 4..N {
        work(i);
    }
}

/// The dot product of two arrays of registers.
#[inline(always)]
pub fn dot<T: Real, const N: usize>(x: [T; N], y: [T; N]) -> T {
    let mut sum = x[0] * y[0];
    for i in 1..N {
        sum = x[i].mul_add(y[i], sum);
    }
    sum
}

/// The same for 32 entries. Four sums are a quarter as long as one, which shortens both the wait and the error.
#[inline(always)]
pub fn dot_in_four_sums<T: Real>(x: [T; 32], y: [T; 32]) -> T {
    let sums: [T; 4] = from_fn(|k| dot::<T, 8>(from_fn(|j| x[4 * j + k]), from_fn(|j| y[4 * j + k])));
    (sums[0] + sums[1]) + (sums[2] + sums[3])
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
