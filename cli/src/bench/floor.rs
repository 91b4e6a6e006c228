//! The least time that a factorization could take on an H100, by its measured ceilings.

use super::suites::{Operation, Work};
use crate::options::{Dtype, Precision};

const LAUNCH_MICROSECONDS: f64 = 3.8;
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
        (Dtype::F32, Precision::Fp16 | Precision::Fast) => (4.0, FP16_PER_MICROSECOND),
    };
    let [m, n, columns] = [shape.m, shape.n, columns].map(|length| length as f64);
    let (triangle, k) = (n * (n + 1.0) / 2.0, m.min(n));
    let householder =
        |columns: f64| 4.0 * m * columns * k - 2.0 * (m + columns) * k * k + 4.0 * k.powi(3) / 3.0;
    let (elements, operations) = match operation {
        Operation::Cholesky => (triangle + n * n, n.powi(3) / 3.0),
        Operation::Inverse => (triangle + n * n, 2.0 * n.powi(3) / 3.0),
        Operation::Solve => (triangle + 2.0 * n * columns, 2.0 * n * n * columns),
        Operation::FactorAndSolve => (triangle + 2.0 * n * columns, n.powi(3) / 3.0 + 2.0 * n * n * columns),
        Operation::Qr => (2.0 * m * n + k, householder(n)),
        // The reduction, the merges, and the product with Q.
        Operation::Eigh => (triangle + n * n + n, (4.0 / 3.0 + 4.0 / 3.0 + 2.0) * n.powi(3)),
        Operation::Eigvalsh => (triangle + n, 4.0 / 3.0 * n.powi(3)),
        // The reduction to a bidiagonal matrix, the merges on both sides, and the products with both Qs.
        Operation::Svd => (m * n + (m + n + 1.0) * k, 3.0 * householder(n) + 4.0 * k.powi(3)),
        Operation::Svdvals => (m * n + k, householder(n) + 4.0 / 3.0 * k.powi(3)),
        Operation::Lu => (2.0 * m * n + k, householder(n) / 2.0),
        Operation::LuSolve => (n * n + 2.0 * n * columns, 2.0 * n.powi(3) / 3.0 + 2.0 * n * n * columns),
        Operation::LuInverse => (2.0 * n * n, 2.0 * n.powi(3)),
        Operation::QrWithQ => (m * n + (m + n) * k, householder(n) + householder(k)),
    };
    let bytes = size * elements;
    LAUNCH_MICROSECONDS + shape.count as f64 * (bytes / BYTES_PER_MICROSECOND).max(operations / rate)
}
