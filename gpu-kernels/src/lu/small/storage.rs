//! The two places where a thread keeps a tiny matrix, and how it factors the matrix in each.
//!
//! [`Registers`] are the quicker, but one cannot be picked by a variable. So a swap offers the pivot's place to every row
//! below it. A larger matrix stays in its [`Slot`] of shared memory, and its columns pass through the registers in turn.

use super::is_finite;
use crate::lu::pivot::{Divisor, size};
use crate::tile::{Bits, each_index, unrolled};
use core::array::from_fn;
use core::hint::select_unpredictable;
use simt::{Shared, keep_rolled};

/// The distance between the rows in a slot. With a multiple of eight, a column would lie in only a few banks.
pub(super) const fn row_len(order: u32) -> u32 {
    order + order.is_multiple_of(8) as u32
}

/// Where an entry lies in a slot.
#[inline(always)]
pub(super) fn place<const N: usize>(row: u32, column: u32) -> u32 {
    row * row_len(N as u32) + column
}

/// A matrix of m × n, padded with zeros to N × N.
pub(super) trait Storage<T: Bits, const N: usize>: Copy {
    /// Takes over what was fetched into a slot.
    fn take(slot: Shared<T>, size: [u32; 2]) -> Self;

    /// Makes sure that the slot has it.
    fn put_back(self, slot: Shared<T>, rows: u32);

    fn entry(self, i: usize, j: usize) -> T;

    fn transpose(&mut self);

    /// Returns whether the factors are finite.
    fn factor(&mut self, pivots: &mut [u32; N], size: [u32; 2]) -> bool;

    #[inline(always)]
    fn is_finite(self) -> bool {
        // Zero times a finite number is zero, and times any other NaN.
        let mut sums = [T::ZERO; 4];
        for_each_entry::<N>(|i, j| sums[i % 4] = self.entry(i, j).mul_add(T::ZERO, sums[i % 4]));
        is_finite(&sums)
    }
}

pub(super) type Registers<T, const N: usize> = [[T; N]; N];

impl<T: Bits, const N: usize> Storage<T, N> for Registers<T, N> {
    #[inline(always)]
    fn take(slot: Shared<T>, [m, n]: [u32; 2]) -> Self {
        let (slot, mut a) = (Slot::<T, N>(slot), [[T::ZERO; N]; N]);
        slot.pad_rows([m, n]);
        unrolled(N, m, |i| a[i] = from_fn(|j| slot.entry(i, j)));
        a
    }

    #[inline(always)]
    fn put_back(self, slot: Shared<T>, rows: u32) {
        unrolled(N, rows, |i| (0..N).for_each(|j| slot.at(place::<N>(i as u32, j as u32)).store(self[i][j])));
    }

    #[inline(always)]
    fn entry(self, i: usize, j: usize) -> T {
        self[i][j]
    }

    #[inline(always)]
    fn transpose(&mut self) {
        *self = from_fn(|i| from_fn(|j| self[j][i]));
    }

    /// Right-looking: each step updates all that is left.
    #[inline(always)]
    fn factor(&mut self, pivots: &mut [u32; N], [m, n]: [u32; 2]) -> bool {
        let a = &mut *self;
        each_index::<N>(
            #[inline(always)]
            |k| {
                if k as u32 >= m.min(n) {
                    return;
                }
                let mut largest = size(a[k][k]);
                for i in 0..N {
                    if i > k {
                        let own = (size(a[i][k]), i as u32);
                        (largest, pivots[k]) =
                            select_unpredictable(own.0 > largest, own, (largest, pivots[k]));
                    }
                }
                for i in 0..N {
                    if i > k && (i as u32) < m {
                        let is_pivot = pivots[k] == i as u32;
                        for j in 0..N {
                            let (upper, lower) = (a[k][j], a[i][j]);
                            a[k][j] = select_unpredictable(is_pivot, lower, upper);
                            a[i][j] = select_unpredictable(is_pivot, upper, lower);
                        }
                    }
                }
                let divisor = Divisor::new(a[k][k]);
                for i in 0..N {
                    if i > k && (i as u32) < m {
                        a[i][k] = divisor.divide(a[i][k]);
                        for j in 0..N {
                            if j > k {
                                a[i][j] = (-a[i][k]).mul_add(a[k][j], a[i][j]);
                            }
                        }
                    }
                }
            },
        );
        self.is_finite()
    }
}

#[derive(Clone, Copy)]
pub(super) struct Slot<T, const N: usize>(Shared<T>);

impl<T: Bits, const N: usize> Slot<T, N> {
    #[inline(always)]
    fn at(self, row: u32, column: u32) -> Shared<T> {
        self.0.at(place::<N>(row, column))
    }

    /// Fills up the first m rows with zeros, so that they can be read whole.
    #[inline(always)]
    fn pad_rows(self, [m, n]: [u32; 2]) {
        for j in n..N as u32 {
            keep_rolled();
            unrolled(N, m, |i| self.at(i as u32, j).store(T::ZERO));
        }
    }

    /// Swaps the first `len` pairs of entries. All are read before any is written, so that the reads overlap.
    #[inline(always)]
    fn swap(len: usize, pair: impl Fn(u32) -> [Shared<T>; 2]) {
        let mut entries = [[T::ZERO; 2]; N];
        unrolled(N, len as u32, |k| entries[k] = pair(k as u32).map(Shared::load));
        unrolled(N, len as u32, |k| {
            let [first, second] = pair(k as u32);
            first.store(entries[k][1]);
            second.store(entries[k][0]);
        });
    }
}

impl<T: Bits, const N: usize> Storage<T, N> for Slot<T, N> {
    #[inline(always)]
    fn take(slot: Shared<T>, [m, n]: [u32; 2]) -> Self {
        let a = Self(slot);
        for i in m..N as u32 {
            keep_rolled();
            (0..N as u32).for_each(|j| a.at(i, j).store(T::ZERO));
        }
        a.pad_rows([m, n]);
        a
    }

    #[inline(always)]
    fn put_back(self, _: Shared<T>, _: u32) {}

    #[inline(always)]
    fn entry(self, i: usize, j: usize) -> T {
        self.at(i as u32, j as u32).load()
    }

    #[inline(always)]
    fn transpose(&mut self) {
        each_index::<N>(
            #[inline(always)]
            |i| Self::swap(i, |j| [self.at(i as u32, j), self.at(j, i as u32)]),
        );
    }

    /// Left-looking: a column gets all its updates at once, so that each multiply-add is one read and no write.
    #[inline(always)]
    fn factor(&mut self, pivots: &mut [u32; N], [m, n]: [u32; 2]) -> bool {
        let (a, mut are_finite) = (*self, true);
        for j in 0..n {
            keep_rolled();
            let mut column: [T; N] = from_fn(|i| a.at(i as u32, j).load());
            each_index::<N>(
                #[inline(always)]
                |k| {
                    if (k as u32) < j {
                        for i in 0..N {
                            if i > k {
                                column[i] = a.entry(i, k).mul_add(-column[k], column[i]);
                            }
                        }
                    }
                },
            );
            are_finite &= is_finite(&column);

            let (mut pivot, mut row) = (T::ZERO, j);
            for i in 0..N {
                let is_better = (j..m).contains(&(i as u32)) & (size(column[i]) > size(pivot));
                (pivot, row) = select_unpredictable(is_better, (column[i], i as u32), (pivot, row));
            }
            // The pivot is divided with the rest, and put right after the swap.
            let divisor = Divisor::new(pivot);
            for i in 0..N {
                a.at(i as u32, j).store(select_unpredictable(
                    i as u32 >= j,
                    divisor.divide(column[i]),
                    column[i],
                ));
                pivots[i] = select_unpredictable(i as u32 == j, row, pivots[i]);
            }
            Self::swap(N, |k| [a.at(j, k), a.at(row, k)]);
            a.at(j, j).store(pivot);
        }
        are_finite
    }
}

#[inline(always)]
pub(super) fn for_each_entry<const N: usize>(mut visit: impl FnMut(usize, usize)) {
    for i in 0..N {
        for j in 0..N {
            visit(i, j);
        }
    }
}
