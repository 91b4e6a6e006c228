//! One number from each matrix's diagonal, computed in f64: one warp per matrix.

use crate::Matrices;
use crate::tile::all_reduce;
use core::f64::consts::{LN_2, SQRT_2};
use simt::thread::block_idx_x;
use simt::warp::{WARP_SIZE, lane_id, warp_id};
use simt::{Global, Real};

/// The matrices in a block.
pub const WARPS: u32 = 8;

/// What is computed.
#[repr(u32)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Summary {
    /// The mean of the entries.
    Mean,
    /// Twice the sum of their logarithms: for a Cholesky factor, the log-determinant of `L·Lᵀ`.
    LogDeterminant,
}

/// The argument of the kernel.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// The batch.
    pub matrices: Matrices<T>,
    /// Receives a number for each matrix.
    pub results: Global<T>,
    /// Which number.
    pub summary: Summary,
    /// The number of matrices.
    pub count: u32,
}

family! {
    /// The grid has a warp for each matrix.
    pub fn diagonal_summary<T: f32 | f64>(Args<T>) = summarize, max_threads = WARPS * WARP_SIZE;
}

fn summarize<T: Real>(Args { matrices, results, summary, count }: Args<T>) {
    let index = block_idx_x() * WARPS + warp_id();
    if index >= count {
        return;
    }
    let matrix = matrices.get(index);
    let (weight, mut sum, mut i) = (1.0 / f64::from(matrix.rows), 0.0, lane_id());
    while i < matrix.rows {
        let entry = matrix.at(i, i).load().to_f64();
        sum += if summary == Summary::Mean { entry * weight } else { 2.0 * logarithm(entry) };
        i += WARP_SIZE;
    }
    let sum = all_reduce(sum, |a, b| a + b);
    if lane_id() == 0 {
        results.at(index).store(T::from_f64(sum));
    }
}

/// The natural logarithm, which `core` lacks, of a positive finite value, and NaN for any other.
#[inline(always)]
fn logarithm(x: f64) -> f64 {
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
