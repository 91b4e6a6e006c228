//! The error of a factorization, with its product formed in f64.

use crate::plan::Errors;
use crate::plan::residuals::{Residuals, worst_ratio};
use crate::runtime::{Layout, Result, Scalar, View, require};
use gpu_kernels::measure::convert::Upper;
use gpu_kernels::tile::Bits;
use simt::Real;

/// `‖L·Lᵀ − A‖/‖A‖` in the 1-norm and in units of eps, for the worst matrix of a batch. It is
/// infinite if a factor is not finite.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CholeskyError {
    /// For A as it is.
    pub plain: f64,
    /// For A scaled to a unit diagonal, which shows errors in small rows too.
    pub scaled: f64,
}

impl CholeskyError {
    /// The larger of the two.
    #[cfg(feature = "unstable")]
    pub fn worst(self) -> f64 {
        self.plain.max(self.scaled)
    }
}

impl From<CholeskyError> for Errors {
    fn from(CholeskyError { plain, scaled }: CholeskyError) -> Self {
        Self { residual: plain, scaled_residual: scaled, orthogonality: None }
    }
}

/// The error of the factors `l` of the lower triangles of `a`. All of `l` counts, its zeros too.
pub fn cholesky_error<T: Scalar>(a: View<'_, T>, l: View<'_, T>) -> Result<CholeskyError> {
    let (ctx, [count, n, columns], eps) = (a.ctx, a.shape(), T::Device::EPSILON.to_f64());
    ctx.require_same(l.ctx, "factor")?;
    require!(l.shape() == a.shape() && n == columns, "{:?} is no factor of {:?}", l.shape(), a.shape());
    let [between, down, across] = a.layout.strides;
    let strides = [between, 0, down.wrapping_add(across)];
    let diagonals = View { layout: Layout { shape: [count, 1, n], strides }, ..a };

    let (residuals, mut error) = (Residuals::new(ctx)?, CholeskyError::default());
    for chunk in Residuals::chunks(a.shape()) {
        let diagonals = residuals.widened(diagonals, &chunk, Upper::Copied)?;
        let (mut a, l) =
            (residuals.widened(a, &chunk, Upper::Mirrored)?, residuals.widened(l, &chunk, Upper::Copied)?);
        let sizes = residuals.row_sums(a.view(), Some(&diagonals))?;
        residuals.subtract_from_product(&mut a, l.view(), l.view())?;
        let sums = residuals.row_sums(a.view(), Some(&diagonals))?;
        let [plain, scaled] = [0, 1].map(|which| worst_ratio(&sums[which], &sizes[which], n) / eps);
        error = CholeskyError { plain: error.plain.max(plain), scaled: error.scaled.max(scaled) };
    }
    Ok(error)
}
