//! The scaling that keeps the squares of a column in range, and the check on the way back.

use crate::status;
use crate::tile::Bits;

/// A power of two for a column, which changes no digit of any result. It lifts the column's largest entry
/// so high that the squares of 2³² such entries just fit, which leaves the most room for small ones.
#[derive(Clone, Copy)]
pub(super) struct Scaling<T> {
    pub forth: T,
    pub back: T,
}

impl<T: Bits> Scaling<T> {
    /// For a column that is all here.
    #[inline(always)]
    pub fn of<const N: usize>(entries: [T; N]) -> Self {
        Self::new(largest(entries))
    }

    #[inline(always)]
    pub fn new(largest: T) -> Self {
        Self::for_exponent(largest.exponent())
    }

    /// For a column whose largest entry has this exponent.
    #[inline(always)]
    pub fn for_exponent(exponent: i32) -> Self {
        let (top, limit) = (T::MAX_EXPONENT / 2 - 20, T::MAX_EXPONENT - 1);
        let shift = (top - exponent).clamp(-limit, limit);
        Self { forth: T::power_of_two(shift), back: T::power_of_two(-shift) }
    }
}

/// The largest magnitude.
#[inline(always)]
pub(super) fn largest<T: Bits, const N: usize>(entries: [T; N]) -> T {
    let mut largest = T::ZERO;
    for i in 0..N {
        largest = largest.larger(entries[i].magnitude());
    }
    largest
}

/// Scales a thread's results back, and notes whether any was not finite before, or overflows.
#[derive(Clone, Copy)]
pub(super) struct Watch<T> {
    /// Zero times each scaled value, summed: NaN if one was not finite.
    before: T,
    after: T,
}

impl<T: Bits> Watch<T> {
    pub const NEW: Self = Self { before: T::ZERO, after: T::ZERO };

    /// `value * factor`.
    #[inline(always)]
    pub fn scale(&mut self, value: T, factor: T) -> T {
        let result = value * factor;
        self.before = value.mul_add(T::ZERO, self.before);
        self.after = result.mul_add(T::ZERO, self.after);
        result
    }

    #[inline(always)]
    pub fn status(self) -> i32 {
        match (self.before.is_finite(), self.after.is_finite()) {
            (true, true) => status::OK,
            (true, false) => status::OVERFLOW,
            (false, _) => status::NOT_FINITE,
        }
    }
}
