//! The least time that a factorization could take on an H100, by its measured ceilings.

use crate::options::{Dtype, Precision, Shape};

pub const LAUNCH_MICROSECONDS: f64 = 3.8;
const BYTES_PER_MICROSECOND: f64 = 3.0e6;
const FP64_PER_MICROSECOND: f64 = 57e6;
const TF32_PER_MICROSECOND: f64 = 364e6;
const FP16_PER_MICROSECOND: f64 = 756e6;

/// An empty launch, plus the larger of two times: to read a triangle and write a square, and to do
/// n³/3 operations on the tensor cores.
pub fn floor(Shape { count, n }: Shape, dtype: Dtype, precision: Precision) -> f64 {
    let (size, rate) = match (dtype, precision) {
        (Dtype::F64, _) => (8.0, FP64_PER_MICROSECOND),
        (Dtype::F32, Precision::Accurate) => (4.0, FP16_PER_MICROSECOND / 3.0),
        (Dtype::F32, Precision::Tf32) => (4.0, TF32_PER_MICROSECOND),
        (Dtype::F32, Precision::Fp16) => (4.0, FP16_PER_MICROSECOND),
    };
    let (count, n) = (count as f64, n as f64);
    let bytes = count * size * (n * (n + 1.0) / 2.0 + n * n);
    LAUNCH_MICROSECONDS + (bytes / BYTES_PER_MICROSECOND).max(count * n.powi(3) / 3.0 / rate)
}
