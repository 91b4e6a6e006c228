//! Choosing a pivot, dividing by it, and following a row through the swaps.

use crate::tile::Bits;
use core::hint::select_unpredictable;
use simt::Shared;
use simt::warp::warp_reduce_max;

/// An integer that is ordered as the magnitudes are. A NaN is the largest, so it cannot hide below the diagonal.
#[inline(always)]
pub(super) fn size<T: Bits>(entry: T) -> u64 {
    entry.bits() & u64::MAX >> (65 - 8 * size_of::<T>())
}

/// An entry that may become the pivot. As in BLAS's `iamax`, the larger magnitude wins, and of two equal ones the
/// earlier row.
#[derive(Clone, Copy)]
pub(super) struct Candidate<T> {
    pub entry: T,
    /// The earlier its row, the higher this is.
    pub priority: u32,
}

impl<T: Bits> Candidate<T> {
    /// It loses to any other.
    pub const NONE: Self = Self { entry: T::ZERO, priority: 0 };

    #[inline(always)]
    pub fn or_better(self, other: Self) -> Self {
        let (own, theirs) = (size(self.entry), size(other.entry));
        select_unpredictable((theirs > own) | (theirs == own) & (other.priority > self.priority), other, self)
    }

    /// The priority of the best of a warp's candidates. The warp compares 32 bits at a time.
    #[inline(always)]
    pub fn best_priority(self) -> u32 {
        let (bits, low_bits) = (size(self.entry), 8 * size_of::<T>() - 32);
        let high = (bits >> low_bits) as u32;
        let mut is_largest = high == warp_reduce_max(high);
        if low_bits > 0 {
            is_largest &= bits as u32 == warp_reduce_max(select_unpredictable(is_largest, bits as u32, 0));
        }
        warp_reduce_max(select_unpredictable(is_largest, self.priority, 0))
    }
}

/// Where a row is once rows `a` and `b` are swapped.
#[inline(always)]
pub(super) fn swapped(row: u32, a: u32, b: u32) -> u32 {
    select_unpredictable(row == a, b, select_unpredictable(row == b, a, row))
}

/// Divides by a pivot, without the branches of a division. Equal numbers give exactly one, so a repeated row cancels to
/// zero, and no entry of L is above one.
#[derive(Clone, Copy)]
pub(super) struct Divisor<T> {
    /// A power of two that brings the pivot and its reciprocal into the normal range.
    scale: T,
    scaled: T,
    reciprocal: T,
}

impl<T: Bits> Divisor<T> {
    /// A zero counts as one. It has only zeros below it, which stay.
    #[inline(always)]
    pub fn new(pivot: T) -> Self {
        let [small, large] = [-1, 1].map(|sign| T::power_of_two(sign * T::MAX_EXPONENT / 2));
        let scale = select_unpredictable(pivot.magnitude() > large, small, T::ONE);
        let scale = select_unpredictable(pivot.magnitude() < small, large, scale);
        let scaled = select_unpredictable(pivot == T::ZERO, T::ONE, pivot * scale);
        Self { scale, scaled, reciprocal: scaled.reciprocal() }
    }

    /// Writes it to four elements.
    #[inline(always)]
    pub fn store(self, at: Shared<T>) {
        at.store_array([self.scale, self.scaled, self.reciprocal, T::ZERO]);
    }

    #[inline(always)]
    pub fn load(at: Shared<T>) -> Self {
        let [scale, scaled, reciprocal, _] = at.load_array();
        Self { scale, scaled, reciprocal }
    }

    #[inline(always)]
    pub fn divide(self, entry: T) -> T {
        let entry = entry * self.scale;
        let estimate = entry * self.reciprocal;
        (-self.scaled).mul_add(estimate, entry).mul_add(self.reciprocal, estimate)
    }
}

#[cfg(test)]
mod tests {
    use super::Divisor;

    #[test]
    fn division_is_right_over_the_whole_range() {
        for pivot in [1e-45, 3e-39, 1e-25, 0.1, 3.0, -49.0, 7e21, f32::MAX] {
            let divisor = Divisor::new(pivot);
            assert_eq!([pivot, -pivot, 0.0].map(|entry| divisor.divide(entry)), [1.0, -1.0, 0.0]);
            assert_eq!(divisor.divide(0.7 * pivot), 0.7 * pivot / pivot);
        }
    }
}
