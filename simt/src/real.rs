//! Arithmetic that is generic over `f32` and `f64`.

use crate::{Word, warp::warp_shuffle_idx};
use core::ops::{Add, AddAssign, Div, IndexMut, Mul, MulAssign, Neg, Sub, SubAssign};

/// `f32` or `f64`.
pub trait Real:
    Word
    + PartialOrd
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
    + AddAssign
    + SubAssign
    + MulAssign
{
    /// Sixteen bytes of this type: the widest load or store.
    type Vector: Word + IndexMut<usize, Output = Self>;
    /// The length of a [`Vector`](Self::Vector).
    const PER_VECTOR: usize = 16 / size_of::<Self>();
    /// Zero.
    const ZERO: Self;
    /// One.
    const ONE: Self;
    /// Not a number.
    const NAN: Self;

    /// The nearest value to `x`.
    fn from_f64(x: f64) -> Self;

    /// The same value as an `f64`.
    fn to_f64(self) -> f64;

    /// Whether this is neither infinite nor NaN.
    fn is_finite(self) -> bool;

    /// `self * b + c`, rounded once. Rust never fuses that expression by itself.
    fn mul_add(self, b: Self, c: Self) -> Self;

    /// `1 / sqrt(self)` to within an ulp, for a positive finite value, and NaN for any other.
    ///
    /// This refines the hardware's estimate, so it has none of the slow paths of a division and a
    /// square root. The emulator's last bit may differ from the GPU's.
    fn inverse_sqrt(self) -> Self;

    /// `1 / self` to within an ulp, if both are normal values. Like [`inverse_sqrt`](Self::inverse_sqrt), it
    /// refines the hardware's estimate.
    fn reciprocal(self) -> Self;

    /// `1 / sqrt(self)` to within two ulps, for a positive normal value. In f32 it is one instruction.
    #[inline(always)]
    fn quick_inverse_sqrt(self) -> Self {
        self.inverse_sqrt()
    }

    /// This value as lane `source` holds it. All lanes of the warp must call this together.
    #[track_caller]
    fn shuffle(self, source: u32) -> Self;

    /// The vector whose element `e` is `element(e)`.
    #[inline(always)]
    fn vector(mut element: impl FnMut(usize) -> Self) -> Self::Vector {
        let mut vector = Self::Vector::default();
        for e in 0..Self::PER_VECTOR {
            vector[e] = element(e);
        }
        vector
    }
}

/// The array whose `v`th vector is `load(v)`.
#[inline(always)]
pub(crate) fn from_vectors<T: Real, const N: usize>(load: impl Fn(u32) -> T::Vector) -> [T; N] {
    const { assert!(N.is_multiple_of(T::PER_VECTOR), "not a whole number of vectors") };
    let mut values = [T::ZERO; N];
    for v in 0..N / T::PER_VECTOR {
        let vector = load(v as u32);
        for e in 0..T::PER_VECTOR {
            values[v * T::PER_VECTOR + e] = vector[e];
        }
    }
    values
}

/// Calls `store(v, vector)` for each vector of an array.
#[inline(always)]
pub(crate) fn to_vectors<T: Real, const N: usize>(values: [T; N], store: impl Fn(u32, T::Vector)) {
    const { assert!(N.is_multiple_of(T::PER_VECTOR), "not a whole number of vectors") };
    for v in 0..N / T::PER_VECTOR {
        store(v as u32, T::vector(|e| values[v * T::PER_VECTOR + e]));
    }
}

macro_rules! same_for_both {
    ($real:ident) => {
        type Vector = [$real; 16 / size_of::<$real>()];
        const ZERO: Self = 0.0;
        const ONE: Self = 1.0;
        const NAN: Self = $real::NAN;

        #[inline(always)]
        fn from_f64(x: f64) -> Self {
            x as $real
        }

        #[inline(always)]
        fn to_f64(self) -> f64 {
            self.into()
        }

        #[inline(always)]
        fn is_finite(self) -> bool {
            self.abs() < $real::INFINITY
        }

        #[inline(always)]
        fn mul_add(self, b: Self, c: Self) -> Self {
            bodies! { gpu => core::$real::math::mul_add(self, b, c), emulator => $real::mul_add(self, b, c) }
        }
    };
}

impl Real for f32 {
    same_for_both!(f32);

    #[inline(always)]
    fn inverse_sqrt(self) -> Self {
        let estimate: f32 = bodies! {
            gpu => pure_ptx!("rsqrt.approx.f32 {}, {};", reg32, in(reg32) self),
            emulator => self.sqrt().recip(),
        };
        let error = Real::mul_add(-(self * estimate), estimate, 1.0);
        Real::mul_add(0.5 * estimate, error, estimate)
    }

    #[inline(always)]
    fn quick_inverse_sqrt(self) -> Self {
        bodies! {
            gpu => pure_ptx!("rsqrt.approx.ftz.f32 {}, {};", reg32, in(reg32) self),
            emulator => self.sqrt().recip(),
        }
    }

    #[inline(always)]
    fn reciprocal(self) -> Self {
        let estimate: f32 = bodies! {
            gpu => pure_ptx!("rcp.approx.ftz.f32 {}, {};", reg32, in(reg32) self),
            emulator => self.recip(),
        };
        Real::mul_add(estimate, Real::mul_add(-self, estimate, 1.0), estimate)
    }

    #[inline(always)]
    fn shuffle(self, source: u32) -> Self {
        Self::from_bits(warp_shuffle_idx(self.to_bits(), source))
    }
}

impl Real for f64 {
    same_for_both!(f64);

    #[inline(always)]
    fn inverse_sqrt(self) -> Self {
        // The estimate takes a subnormal for zero, so such a value is lifted by an even power of two.
        let lift = if self < f64::MIN_POSITIVE { (1u64 << 32) as f64 } else { 1.0 };
        let x = self * (lift * lift);
        let estimate: f64 = bodies! {
            gpu => pure_ptx!("rsqrt.approx.ftz.f64 {}, {};", reg64, in(reg64) x),
            emulator => f64::from_bits(x.sqrt().recip().to_bits() & !0xffff_ffff),
        };
        // A third-order step takes the estimate's 20 bits to 60.
        let error = Real::mul_add(-(x * estimate), estimate, 1.0);
        let lifted = estimate * lift;
        Real::mul_add(lifted * error, Real::mul_add(0.375, error, 0.5), lifted)
    }

    #[inline(always)]
    fn reciprocal(self) -> Self {
        let estimate: f64 = bodies! {
            gpu => pure_ptx!("rcp.approx.ftz.f64 {}, {};", reg64, in(reg64) self),
            emulator => f64::from_bits(self.recip().to_bits() & !0xffff_ffff),
        };
        let error = Real::mul_add(-self, estimate, 1.0);
        Real::mul_add(estimate, Real::mul_add(error, error, error), estimate)
    }

    #[inline(always)]
    fn shuffle(self, source: u32) -> Self {
        let low = warp_shuffle_idx(self.to_bits() as u32, source);
        let high = warp_shuffle_idx((self.to_bits() >> 32) as u32, source);
        Self::from_bits(u64::from(high) << 32 | u64::from(low))
    }
}
