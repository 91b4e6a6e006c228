//! The errors of an eigendecomposition, with all products formed in f64.

use crate::plan::Errors;
use crate::plan::residuals::{Residuals, worse, worst_ratio};
use crate::runtime::{Batch, Result, Scalar, Span, View, require};
use gpu_kernels::measure::convert::Upper;
use gpu_kernels::tile::Bits;
use simt::Real;

/// Errors in the 1-norm and in units of eps, each for the worst matrix of a batch. NaN counts as infinite.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct EighError {
    /// `‖A·V − V·Λ‖/‖A‖`, which is infinite too if the eigenvalues do not ascend.
    pub residual: f64,
    /// `‖VᵀV − I‖`.
    pub orthogonality: f64,
}

impl From<EighError> for Errors {
    fn from(EighError { residual, orthogonality }: EighError) -> Self {
        Self { residual, scaled_residual: residual, orthogonality: Some(orthogonality) }
    }
}

/// The errors of eigenvalues and eigenvectors of the lower triangles of `a`.
pub fn eigh_error<'a, T: Scalar>(
    a: View<'_, T>,
    values: impl Into<Span<'a, T>>,
    vectors: View<'_, T>,
) -> Result<EighError> {
    let (ctx, [count, n, _], eps) = (a.ctx, a.shape(), T::Device::EPSILON.to_f64());
    let Span(values) = values.into();
    vectors.require(ctx, [count, n, n], "matrix of eigenvectors")?;
    require!(
        a.shape() == vectors.shape() && values.len == count * n,
        "these are no eigenpairs of {:?}",
        a.shape()
    );
    let ascend = values.to_vec()?.chunks(n.max(1)).all(<[T]>::is_sorted);
    let residuals = Residuals::new(ctx)?;

    let mut error = EighError { residual: if ascend { 0.0 } else { f64::INFINITY }, orthogonality: 0.0 };
    for chunk in Residuals::chunks(a.shape()) {
        let (a, v) = (
            residuals.widened(a, &chunk, Upper::Mirrored)?,
            residuals.widened(vectors, &chunk, Upper::Copied)?,
        );
        let (mut sum, lambda) = (Batch::zeros(ctx, a.shape())?, residuals.diagonals(&values, n, &chunk)?);
        residuals.subtract_from_product(&mut sum, v.view(), lambda.view())?;
        residuals.subtract_from_product(&mut sum, a.view(), v.view().transposed())?;
        let (sums, sizes) = (residuals.column_sums(sum.view())?, residuals.column_sums(a.view())?);
        error.residual = error.residual.max(worst_ratio(&sums, &sizes, n) / eps);
        error.orthogonality = worse(error.orthogonality, residuals.orthogonality(v.view())? / eps);
    }
    Ok(error)
}

/// The error of eigenvalues that came alone: their residual with the eigenvectors that `Eigh` gives.
#[cfg(feature = "unstable")]
pub fn eigvalsh_error<'a, T: Scalar>(a: View<'_, T>, values: impl Into<Span<'a, T>>) -> Result<Errors> {
    let whole = super::Eigh::new(a.ctx).run(a)?;
    Ok(Errors {
        orthogonality: None,
        ..eigh_error(a, values, whole.vectors().map_or(a, Batch::view))?.into()
    })
}
