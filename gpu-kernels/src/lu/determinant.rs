//! The product of U's diagonal, kept as a fraction and an exponent so that it cannot overflow on the way.

use crate::tile::{Bits, all_reduce, logarithm};
use core::f64::consts::LN_2;
use simt::{Global, Real};

/// Where the determinants go, with one value for each matrix.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Determinants<T> {
    /// The determinants, or their signs if there are logarithms. Null if none are wanted.
    pub values: Global<T>,
    /// The logarithms of their magnitudes, or null.
    pub logarithms: Global<T>,
}

impl<T: Real> Determinants<T> {
    /// None are wanted.
    pub const NONE: Self = Self { values: Global::NULL, logarithms: Global::NULL };

    #[inline(always)]
    pub(super) fn are_wanted(self) -> bool {
        !self.values.is_null()
    }

    /// A zero pivot is no failure here, but a negative status is.
    #[inline(always)]
    pub(super) fn store(self, matrix: u32, product: Product, status: i32) {
        let store = |all: Global<T>, value| {
            all.at(matrix).store(if status < 0 { T::NAN } else { T::from_f64(value) })
        };
        if self.logarithms.is_null() {
            store(self.values, product.value());
        } else {
            let [sign, logarithm] = product.sign_and_logarithm();
            store(self.values, sign);
            store(self.logarithms, logarithm);
        }
    }
}

/// `fraction·2^exponent`, where the fraction is zero or has a magnitude from 1 to 2.
#[derive(Clone, Copy)]
pub(super) struct Product {
    fraction: f64,
    exponent: i32,
}

impl Product {
    pub const ONE: Self = Self { fraction: 1.0, exponent: 0 };

    /// `x·2^exponent`.
    #[inline(always)]
    fn new(x: f64, exponent: i32) -> Self {
        let lift = if x.abs() < f64::MIN_POSITIVE { 60 } else { 0 };
        let lifted = x * f64::power_of_two(lift);
        let own = lifted.abs().exponent();
        let fraction = f64::from_bits(lifted.to_bits().wrapping_sub((i64::from(own) << 52) as u64));
        Self { fraction: if x == 0.0 { 0.0 } else { fraction }, exponent: exponent.wrapping_add(own - lift) }
    }

    /// Takes in a step's entry of the diagonal. A swap changes the sign.
    #[inline(always)]
    pub fn times<T: Real>(self, entry: T, has_swapped: bool) -> Self {
        let factor = Self::new(if has_swapped { -entry } else { entry }.to_f64(), self.exponent);
        Self::new(self.fraction * factor.fraction, factor.exponent)
    }

    /// The product of all lanes' products.
    #[inline(always)]
    pub fn across_warp(self) -> Self {
        let exponent = all_reduce(f64::from(self.exponent), |a, b| a + b);
        Self::new(all_reduce(self.fraction, |a, b| a * b), exponent as i32)
    }

    #[inline(always)]
    fn value(self) -> f64 {
        let exponent = self.exponent.clamp(-2000, 2000);
        self.fraction * f64::power_of_two(exponent / 2) * f64::power_of_two(exponent - exponent / 2)
    }

    #[inline(always)]
    fn sign_and_logarithm(self) -> [f64; 2] {
        if self.fraction == 0.0 {
            return [0.0, f64::NEG_INFINITY];
        }
        let sign = if self.fraction < 0.0 { -1.0 } else { 1.0 };
        [sign, Real::mul_add(f64::from(self.exponent), LN_2, logarithm(self.fraction.abs()))]
    }
}

#[cfg(test)]
mod tests {
    use super::Product;

    #[test]
    fn only_the_final_value_can_overflow() {
        let of = |entries: &[f64]| {
            entries.iter().fold(Product::ONE, |product, &entry| product.times(entry, false))
        };
        let large = 2f64.powi(1000);
        assert_eq!(of(&[large, large, -3.0, 5e-324, 1.0 / large]).value(), -3.0 / 2f64.powi(74));
        assert_eq!([of(&[large; 3]).value(), of(&[large, large, 0.0]).value()], [f64::INFINITY, 0.0]);
        let [sign, logarithm] = of(&[large; 3]).times(1.0, true).sign_and_logarithm();
        assert!(sign == -1.0 && (logarithm / (3.0 * large.ln()) - 1.0).abs() < 1e-15);
    }
}
