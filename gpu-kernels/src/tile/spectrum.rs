//! What eigenvalues and singular values have in common: the scale of their matrix, their order, and their vectors' signs.

use super::{Bits, in_eights, team};
use crate::status;
use core::hint::select_unpredictable;
use core::ops::Range;

/// The power of two that brings a matrix's largest entry to about one.
#[derive(Clone, Copy)]
pub struct Scale<T> {
    /// That power.
    pub forth: T,
    /// Its reciprocal.
    pub back: T,
    /// Whether the matrix is finite.
    pub is_finite: bool,
}

impl<T: Bits> Scale<T> {
    /// An entry's magnitude, or infinity for a NaN, which a maximum would ignore.
    #[inline(always)]
    pub fn size(entry: T) -> T {
        select_unpredictable(entry.is_finite(), entry.magnitude(), T::from_f64(f64::INFINITY))
    }

    /// For a matrix whose largest [`size`](Self::size) is this.
    #[inline(always)]
    pub fn new(largest: T) -> Self {
        let exponent = largest.exponent().clamp(1 - T::MAX_EXPONENT, T::MAX_EXPONENT - 1);
        Self {
            forth: T::power_of_two(-exponent),
            back: T::power_of_two(exponent),
            is_finite: largest.is_finite(),
        }
    }

    /// An entry scaled, or zero if its matrix is not finite.
    #[inline(always)]
    pub fn apply(self, entry: T) -> T {
        select_unpredictable(self.is_finite, entry * self.forth, T::ZERO)
    }

    /// The status of a matrix whose scaled values are at most this large.
    #[inline(always)]
    pub fn status(self, converged: bool, largest: T) -> i32 {
        match (self.is_finite, converged, (largest * self.back).is_finite()) {
            (false, ..) => status::NOT_FINITE,
            (_, false, _) => status::NOT_CONVERGED,
            (.., false) => status::OVERFLOW,
            _ => status::OK,
        }
    }
}

/// Finds the sign of a vector: its entry of largest magnitude, or the first of those, is positive.
#[derive(Clone, Copy)]
pub struct Sign<T>(T);

impl<T: Bits> Sign<T> {
    /// Before any entry has been seen.
    pub const UNKNOWN: Self = Self(T::ZERO);

    /// Takes in the next entry.
    #[inline(always)]
    pub fn see(self, entry: T) -> Self {
        Self(select_unpredictable(entry.magnitude() > self.0.magnitude(), entry, self.0))
    }

    /// Has a [`team`] look at all entries, where each warp brings its [own rows](team::own_rows).
    #[inline(always)]
    pub fn by_team(rows: Range<u32>, entry: impl Fn(u32) -> T) -> Self {
        let mut sign = Self::UNKNOWN;
        in_eights(rows, entry, |_, entry| sign = sign.see(entry));
        Self(team::across_warps(sign.0, |first, later| Self(first).see(later).0))
    }

    /// What the vector is to be multiplied by.
    #[inline(always)]
    pub fn factor(self) -> T {
        select_unpredictable(self.0 < T::ZERO, -T::ONE, T::ONE)
    }
}

/// Whether `value`, at `index`, comes before `other`, at `other_index`. Equal values keep their order.
#[inline(always)]
pub fn precedes<T: Bits>((value, index): (T, u32), (other, other_index): (T, u32)) -> bool {
    (value < other) | ((value == other) & (index < other_index))
}
