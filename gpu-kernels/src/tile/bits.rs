//! The encoding of `f32` and `f64`, for code that is generic over both.

use simt::Real;

/// A number whose bits can be taken apart.
pub trait Bits: Real {
    /// The exponent of the largest finite value.
    const MAX_EXPONENT: i32;
    /// The bits below the exponent.
    const FRACTION: u32;
    /// The distance from one to the next value.
    const EPSILON: Self;

    /// The encoding, in the low bits.
    fn bits(self) -> u64;

    /// The value of an encoding.
    fn with_bits(bits: u64) -> Self;

    /// The absolute value.
    fn magnitude(self) -> Self;

    /// The larger of two values. A NaN loses.
    fn larger(self, other: Self) -> Self;

    /// `⌊log₂ self⌋` for a positive normal value, and `-MAX_EXPONENT` for a smaller one.
    #[inline(always)]
    fn exponent(self) -> i32 {
        (self.bits() >> Self::FRACTION) as i32 - Self::MAX_EXPONENT
    }

    /// `2^exponent`, which must be a normal value.
    #[inline(always)]
    fn power_of_two(exponent: i32) -> Self {
        Self::with_bits(((exponent + Self::MAX_EXPONENT) as u64) << Self::FRACTION)
    }

    /// [`Real::inverse_sqrt`] of a normal value, which in f32 takes a quarter less time.
    #[inline(always)]
    fn normal_inverse_sqrt(self) -> Self {
        let estimate = self.quick_inverse_sqrt();
        if size_of::<Self>() == size_of::<f64>() {
            return estimate;
        }
        let error = (-(self * estimate)).mul_add(estimate, Self::ONE);
        (Self::from_f64(0.5) * estimate).mul_add(error, estimate)
    }

    /// Whether a sum of squares is so near the bottom of the range that its terms may have lost digits.
    #[inline(always)]
    fn has_underflowed(self) -> bool {
        self < Self::power_of_two(-Self::MAX_EXPONENT * 4 / 5)
    }
}

macro_rules! bits {
    ($($real:ident: $word:ty),+) => {$(
        impl Bits for $real {
            const MAX_EXPONENT: i32 = $real::MAX_EXP - 1;
            const FRACTION: u32 = $real::MANTISSA_DIGITS - 1;
            const EPSILON: Self = $real::EPSILON;

            #[inline(always)]
            fn bits(self) -> u64 {
                self.to_bits().into()
            }

            #[inline(always)]
            fn with_bits(bits: u64) -> Self {
                Self::from_bits(bits as $word)
            }

            #[inline(always)]
            fn magnitude(self) -> Self {
                self.abs()
            }

            #[inline(always)]
            fn larger(self, other: Self) -> Self {
                self.max(other)
            }
        }
    )+};
}

bits!(f32: u32, f64: u64);
