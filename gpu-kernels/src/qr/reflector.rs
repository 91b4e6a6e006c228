//! The arithmetic of one Householder reflector, and the scaling that keeps its norm in range.

use crate::status;
use crate::tile::{Bits, sqrt_from_inverse};
use core::hint::select_unpredictable;

/// The reflector `I − τ·v·vᵀ` that turns a column (α, x) into (β, 0), with v = (1, scale·x).
#[derive(Clone, Copy)]
pub(super) struct Reflector<T> {
    pub beta: T,
    pub tau: T,
    pub scale: T,
}

impl<T: Bits> Reflector<T> {
    /// From α and `x·x`, for a column that has its [`Scaling`]. As in LAPACK, β has the opposite sign of α,
    /// unless x is zero: then τ is zero too, and the reflector is the identity.
    #[inline(always)]
    pub fn new(alpha: T, squares: T) -> Self {
        let whole = alpha.mul_add(alpha, squares);
        let inverse = whole.inverse_sqrt();
        let norm = sqrt_from_inverse(whole, inverse);
        let gap = alpha.magnitude() + norm;
        // Each quotient is an estimate and one Newton step, which has none of a division's slow paths.
        let (tau, scale) = (gap * inverse, (gap * gap).inverse_sqrt());
        let tau = (-tau).mul_add(norm, gap).mul_add(inverse, tau);
        let scale = (-gap).mul_add(scale, T::ONE).mul_add(scale, scale);

        // Squares this small have lost digits, and x is then far under eps² times the column's norm.
        let negligible = squares < T::power_of_two(-T::MAX_EXPONENT * 4 / 5);
        let sign = select_unpredictable(alpha < T::ZERO, -T::ONE, T::ONE);
        Self {
            beta: select_unpredictable(negligible, alpha, -sign * norm),
            tau: select_unpredictable(negligible, T::ZERO, tau),
            scale: select_unpredictable(negligible, T::ZERO, sign * scale),
        }
    }
}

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
        let mut largest = T::ZERO;
        for i in 0..N {
            largest = largest.larger(entries[i].magnitude());
        }
        Self::new(largest)
    }

    #[inline(always)]
    pub fn new(largest: T) -> Self {
        let (top, limit) = (T::MAX_EXPONENT / 2 - 20, T::MAX_EXPONENT - 1);
        let shift = (top - largest.exponent()).clamp(-limit, limit);
        Self { forth: T::power_of_two(shift), back: T::power_of_two(-shift) }
    }
}

/// Watches the results that a thread scales back.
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
