//! The least time that a factorization could take on an H100, by its measured ceilings.

use super::suites::{Operation, Work};
use crate::options::{Dtype, Precision};

pub const LAUNCH_MICROSECONDS: f64 = 3.8;
const BYTES_PER_MICROSECOND: f64 = 3.0e6;
const FP64_PER_MICROSECOND: f64 = 57e6;
const TF32_PER_MICROSECOND: f64 = 364e6;
const FP16_PER_MICROSECOND: f64 = 756e6;

/// An empty launch, plus the larger of two times: to read the input once and write the output once,
/// and to do the arithmetic on the tensor cores.
pub fn floor(Work { operation, shape, columns, dtype, precision, .. }: Work) -> f64 {
    let (size, rate) = match (dtype, precision) {
        (Dtype::F64, _) => (8.0, FP64_PER_MICROSECOND),
        (Dtype::F32, Precision::Accurate) => (4.0, FP16_PER_MICROSECOND / 3.0),
        (Dtype::F32, Precision::Tf32) => (4.0, TF32_PER_MICROSECOND),
        (Dtype::F32, Precision::Fp16) => (4.0, FP16_PER_MICROSECOND),
    };
    let (n, columns) = (shape.n as f64, columns as f64);
    let (squares, operations) = match operation {
        Operation::Cholesky => (1.0, n.powi(3) / 3.0),
        Operation::Inverse => (1.0, 2.0 * n.powi(3) / 3.0),
        Operation::Solve => (2.0, 2.0 * n * n * columns),
        Operation::FactorAndSolve => (2.0, n.powi(3) / 3.0 + 2.0 * n * n * columns),
    };
    let bytes = size * (n * (n + 1.0) / 2.0 + squares * n * columns);
    LAUNCH_MICROSECONDS + shape.count as f64 * (bytes / BYTES_PER_MICROSECOND).max(operations / rate)
}
