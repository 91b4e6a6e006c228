//! The arithmetic of one Householder reflector: LAPACK's `larfg`.

use super::{Bits, sqrt_from_inverse};
use core::hint::select_unpredictable;

/// The reflector `I − τ·v·vᵀ` that turns a column (α, x) into (β, 0), with v = (1, scale·x).
#[derive(Clone, Copy)]
pub struct Reflector<T> {
    /// β.
    pub beta: T,
    /// τ.
    pub tau: T,
    /// What turns x into v.
    pub scale: T,
}

impl<T: Bits> Reflector<T> {
    /// From α and `x·x`. The caller has scaled the input so that each column's norm started at one or more.
    ///
    /// As in LAPACK, β has the opposite sign of α, unless x is zero: then τ is zero too, and the reflector is
    /// the identity.
    #[inline(always)]
    pub fn new(alpha: T, squares: T) -> Self {
        let whole = alpha.mul_add(alpha, squares);
        let inverse = whole.normal_inverse_sqrt();
        let norm = sqrt_from_inverse(whole, inverse);
        let gap = alpha.magnitude() + norm;
        // Each quotient is an estimate and one Newton step, which has none of a division's slow paths.
        let (tau, scale) = (gap * inverse, gap.reciprocal());
        let tau = (-tau).mul_add(norm, gap).mul_add(inverse, tau);

        // Such an x is far under eps² times the column's norm.
        let negligible = squares.has_underflowed();
        let sign = select_unpredictable(alpha < T::ZERO, -T::ONE, T::ONE);
        Self {
            beta: select_unpredictable(negligible, alpha, -sign * norm),
            tau: select_unpredictable(negligible, T::ZERO, tau),
            scale: select_unpredictable(negligible, T::ZERO, sign * scale),
        }
    }
}
