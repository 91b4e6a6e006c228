//! The plane rotation of Jacobi's method.

use super::Bits;
use core::hint::select_unpredictable;

/// A random matrix takes under ten sweeps, and one with clusters a few times that.
pub const MAX_SWEEPS: u32 = 60;

/// A rotation by an angle with the sine s, where τ is the tangent of half of it.
#[derive(Clone, Copy)]
pub struct Rotation<T> {
    /// s.
    pub s: T,
    /// τ.
    pub tau: T,
}

impl<T: Bits> Rotation<T> {
    /// The smaller rotation that makes `[[p, off], [off, q]]` diagonal, and what that moves from p to q. If `off` is
    /// negligible, there is none.
    #[inline(always)]
    pub fn unless(is_negligible: bool, p: T, q: T, off: T) -> (Self, T) {
        let (half, gap) = (T::from_f64(0.5), T::from_f64(0.5) * (q - p));
        let inverse_radius = gap.mul_add(gap, off * off).quick_inverse_sqrt();
        let cosine_squared = (half * gap.magnitude()).mul_add(inverse_radius, half);
        let secant = cosine_squared.quick_inverse_sqrt();
        let s = select_unpredictable(gap < T::ZERO, -half, half) * off * inverse_radius * secant;
        let tau = s * cosine_squared.mul_add(secant, T::ONE).reciprocal();
        select_unpredictable(
            is_negligible,
            (Self { s: T::ZERO, tau: T::ZERO }, T::ZERO),
            (Self { s, tau }, s * secant * off),
        )
    }

    /// Turns a pair by three shears (Paeth's form), which take a quarter less arithmetic, and round x once more.
    #[inline(always)]
    pub fn shear(self, [x, y]: [T; 2]) -> [T; 2] {
        let halfway = (-self.tau).mul_add(y, x);
        let y = self.s.mul_add(halfway, y);
        [(-self.tau).mul_add(y, halfway), y]
    }

    /// Turns a pair. Written as a change to each, a small rotation does not round its cosine, which
    /// hundreds of them would add up to an error.
    #[inline(always)]
    pub fn turn(self, [x, y]: [T; 2]) -> [T; 2] {
        [(-self.s).mul_add(self.tau.mul_add(x, y), x), self.s.mul_add((-self.tau).mul_add(y, x), y)]
    }
}
