//! The logarithm, which `core` lacks.

use core::f64::consts::{LN_2, SQRT_2};
use simt::Real;

/// The natural logarithm of a positive finite value, and NaN for any other.
#[inline(always)]
pub fn logarithm(x: f64) -> f64 {
    // x = m·2ᵉ with m within a factor of √2 of one.
    let (lifted, lift) = if x < f64::MIN_POSITIVE { (x * (1u64 << 60) as f64, 60) } else { (x, 0) };
    let exponent = (lifted.to_bits().wrapping_sub((0.5 * SQRT_2).to_bits()) as i64) >> 52;
    let m = f64::from_bits(lifted.to_bits().wrapping_sub((exponent << 52) as u64));

    // ln m = 2·(s + s³/3 + s⁵/5 + …), and s² < 0.03.
    let s = (m - 1.0) / (m + 1.0);
    let mut series = 0.0;
    for term in 0..12 {
        series = Real::mul_add(series, s * s, 1.0 / f64::from(23 - 2 * term));
    }
    if x > 0.0 && x.is_finite() {
        Real::mul_add((exponent - lift) as f64, LN_2, 2.0 * s * series)
    } else {
        f64::NAN
    }
}

#[cfg(test)]
mod tests {
    extern crate std;

    #[test]
    fn the_logarithm_is_accurate_over_the_whole_range() {
        for x in
            [5e-324, 1e-310, 1e-30, 0.7, 0.71, 0.999_999, 1.0, 1.000_001, 1.41, 1.42, 2.0, 1e30, f64::MAX]
        {
            assert!((super::logarithm(x) - f64::ln(x)).abs() <= 2.0 * f64::EPSILON * f64::ln(x).abs(), "{x}");
        }
        assert!([0.0, -1.0, f64::INFINITY, f64::NAN].iter().all(|&x| super::logarithm(x).is_nan()));
    }
}
