//! A time and its errors, as the report has them for either side.

use host::unstable::{Errors, Timing};
use serde::Serialize;

#[derive(Serialize)]
pub struct Measured {
    pub microseconds: f64,
    pub min_microseconds: f64,
    pub max_microseconds: f64,
    pub error_eps: f64,
    /// For Cholesky with a unit diagonal, and for QR in the worst column.
    scaled_error_eps: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub orthogonality_eps: Option<f64>,
}

impl Measured {
    pub fn new(Timing { median, min, max }: Timing, errors: Errors) -> Self {
        Self {
            microseconds: median,
            min_microseconds: min,
            max_microseconds: max,
            error_eps: errors.residual,
            scaled_error_eps: errors.scaled_residual,
            orthogonality_eps: errors.orthogonality,
        }
    }
}
