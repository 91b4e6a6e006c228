//! The errors of a singular value decomposition, with all products formed in f64.

use crate::plan::Errors;
use crate::plan::residuals::{Residuals, worse, worst_ratio};
use crate::runtime::{Batch, Result, Scalar, Span, View, require};
use gpu_kernels::measure::convert::Upper;
use gpu_kernels::tile::Bits;
use simt::Real;

/// The errors of reduced factors of `a`: `‖U·Σ·Vᵀ − A‖/‖A‖`, which is infinite if the values do not descend to zero or
/// more, and the worse orthogonality of U and V.
pub fn svd_error<'a, T: Scalar>(
    a: View<'_, T>,
    [u, vt]: [View<'_, T>; 2],
    values: impl Into<Span<'a, T>>,
) -> Result<Errors> {
    let (ctx, [count, m, n], Span(values)) = (a.ctx, a.shape(), values.into());
    let (k, eps, residuals) = (m.min(n), T::Device::EPSILON.to_f64(), Residuals::new(ctx)?);
    u.require(ctx, [count, m, k], "U")?;
    vt.require(ctx, [count, k, n], "Vᵀ")?;
    require!(values.len == count * k, "there are {} singular values for {count} × {k}", values.len);
    let descends =
        |row: &[T]| row.iter().chain([&T::default()]).is_sorted_by(|first, second| first >= second);
    let mut residual = if values.to_vec()?.chunks(k.max(1)).all(descends) { 0.0 } else { f64::INFINITY };

    let mut orthogonality = 0.0;
    for chunk in Residuals::chunks(a.shape()) {
        let widened = |view| residuals.widened(view, &chunk, Upper::Copied);
        let (mut a, u, vt) = (widened(a)?, widened(u)?, widened(vt)?);
        let (sizes, mut stretched) = (residuals.column_sums(a.view())?, Batch::zeros(ctx, u.shape())?);
        residuals.subtract_from_product(
            &mut stretched,
            u.view(),
            residuals.diagonals(&values, k, &chunk)?.view(),
        )?;
        residuals.subtract_from_product(&mut a, stretched.view(), vt.view().transposed())?;
        residual = worse(residual, worst_ratio(&residuals.column_sums(a.view())?, &sizes, n) / eps);
        for vectors in [u.view(), vt.view().transposed()] {
            orthogonality = worse(orthogonality, residuals.orthogonality(vectors)? / eps);
        }
    }
    Ok(Errors { residual, scaled_residual: residual, orthogonality: Some(orthogonality) })
}

/// The error of singular values that came alone: their residual with the vectors that `Svd` gives.
pub fn svdvals_error<'a, T: Scalar>(a: View<'_, T>, values: impl Into<Span<'a, T>>) -> Result<Errors> {
    let whole = super::Svd::new(a.ctx).run(a)?;
    Ok(Errors { orthogonality: None, ..svd_error(a, whole.views()?, values)? })
}
