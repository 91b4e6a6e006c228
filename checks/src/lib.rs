//! Test matrices and error measures on the CPU, shared by the tests and the command line.
//!
//! Matrices are row-major slices.

mod eigh;
mod error;
mod general;
mod kinds;
mod lu;
mod lu_cases;
mod plans;
mod qr;
mod solve;
mod svd;
mod svd_cases;
mod symmetric;

pub use eigh::{EighError, eigh_bound, eigh_error};
pub use error::{CholeskyError, bound, cholesky_error, estimate_cholesky_error};
pub use general::General;
pub use kinds::{Kind, Spectrum};
pub use lu::{lu_bound, lu_error};
pub use lu_cases::{LuCase, lu_cases};
pub use plans::{Case, EighCase, QrCase, SolveCase, cases, eigh_cases, qr_cases, solve_cases};
pub use qr::{
    QrError, column_sums, is_estimate, least_squares_error, norm, normal_equations_error, q_from_reflectors,
    qr_bound, qr_error, row_major, widened,
};
pub use solve::{identity, normal, solve_error, solve_error_is_estimate};
pub use svd::{singular_value_error, svd_bound, svd_error};
pub use svd_cases::{SvdCase, svd_cases};
pub use symmetric::Symmetric;

use faer::traits::RealField;

/// `f32` or `f64`.
pub trait Float: host::Scalar + RealField {
    /// "f32" or "f64".
    const NAME: &'static str;
    /// The unit of errors: 2⁻²³ or 2⁻⁵².
    const EPS: f64;
    /// The smallest normal value, and the largest.
    const RANGE: [f64; 2];

    /// The nearest value to `x`.
    fn round_from(x: f64) -> Self;
}

impl Float for f32 {
    const NAME: &'static str = "f32";
    const EPS: f64 = f32::EPSILON as f64;
    const RANGE: [f64; 2] = [f32::MIN_POSITIVE as f64, f32::MAX as f64];

    fn round_from(x: f64) -> Self {
        x as f32
    }
}

impl Float for f64 {
    const NAME: &'static str = "f64";
    const EPS: f64 = f64::EPSILON;
    const RANGE: [f64; 2] = [f64::MIN_POSITIVE, f64::MAX];

    fn round_from(x: f64) -> Self {
        x
    }
}

/// The transposes of the n × n matrices in `values`.
pub fn transposed<T: Copy>(values: &[T], n: usize) -> Vec<T> {
    (0..values.len()).map(|at| values[at - at % (n * n) + at % n * n + at / n % n]).collect()
}
