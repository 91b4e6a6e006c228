//! Choosing a pivot, dividing by it, and following a row through the swaps.

use crate::tile::Bits;
use core::hint::select_unpredictable;
use simt::warp::{warp_reduce_max, warp_vote_ballot};

/// In the place of a row's number: there is none.
pub(super) const NO_ROW: u32 = u32::MAX;

/// An integer that is ordered as the magnitudes are. A NaN is the largest, so it cannot hide below the diagonal.
#[inline(always)]
pub(super) fn size<T: Bits>(entry: T) -> u64 {
    entry.bits() & u64::MAX >> (65 - 8 * size_of::<T>())
}

/// An entry that may become the pivot.
#[derive(Clone, Copy)]
pub(super) struct Candidate<T> {
    pub entry: T,
    /// Where its row is now, or [`NO_ROW`].
    pub row: u32,
}

impl<T: Bits> Candidate<T> {
    pub const NONE: Self = Self { entry: T::ZERO, row: NO_ROW };

    /// As in BLAS's `iamax`, the larger magnitude wins, and of two equal ones the earlier row.
    #[inline(always)]
    pub fn beats(self, other: Self) -> bool {
        let (own, theirs) = (size(self.entry), size(other.entry));
        let is_better = (own > theirs) | (own == theirs) & (self.row < other.row);
        (self.row != NO_ROW) & (is_better | (other.row == NO_ROW))
    }

    /// Has a warp find the lane whose candidate beats all others. The leading 32 bits nearly always decide.
    #[inline(always)]
    pub fn best_lane(self) -> u32 {
        let is_largest =
            |is_in: bool, key: u32| is_in & (key == warp_reduce_max(if is_in { key } else { 0 }));
        let (bits, low_bits) = (size(self.entry), 8 * size_of::<T>() - 32);
        let mut is_best =
            is_largest(true, if self.row == NO_ROW { 0 } else { (bits >> low_bits) as u32 + 1 });
        let mut lanes = warp_vote_ballot(is_best);
        if lanes & lanes.wrapping_sub(1) != 0 {
            if low_bits > 0 {
                is_best = is_largest(is_best, bits as u32);
            }
            lanes = warp_vote_ballot(is_largest(is_best, !self.row));
        }
        lanes.trailing_zeros()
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
