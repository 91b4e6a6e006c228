//! The errors of a QR factorization, with Q and all products formed in f64.

use super::ormqr::Ormqr;
use super::shape::Settings;
use super::upper::Upper as CopyR;
use crate::plan::residuals::{Residuals, worse, worst_ratio};
use crate::plan::{Errors, Plan};
use crate::runtime::{Batch, Layout, Result, Scalar, Span, View, require};
use gpu_kernels::measure::convert::Upper;
use gpu_kernels::tile::Bits;
use simt::Real;
use std::ops::Range;

/// Errors in the 1-norm and in units of eps, each for the worst matrix of a batch. NaN counts as infinite.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct QrError {
    /// `‖Q·R − A‖/‖A‖`.
    pub residual: f64,
    /// The same for the worst column, which shows errors in small columns too.
    pub by_column: f64,
    /// `‖QᵀQ − I‖`.
    pub orthogonality: f64,
}

impl From<QrError> for Errors {
    fn from(QrError { residual, by_column, orthogonality }: QrError) -> Self {
        Self { residual, scaled_residual: by_column, orthogonality: Some(orthogonality) }
    }
}

/// The errors of a raw form of `a`. Without a `q` to check, it is the product of the reflectors.
pub fn qr_error<'a, T: Scalar>(
    a: View<'_, T>,
    raw: View<'_, T>,
    tau: impl Into<Span<'a, T>>,
    q: Option<View<'_, T>>,
) -> Result<QrError> {
    let (ctx, [count, m, n], Span(tau)) = (a.ctx, a.shape(), tau.into());
    let (k, settings) = (m.min(n), Settings::new(ctx));
    raw.require(ctx, a.shape(), "raw form")?;
    q.map_or(Ok(()), |q| q.require(ctx, [count, m, k], "Q"))?;
    require!(tau.len == count * k, "there are {} values of τ for {count} × {k} reflectors", tau.len);
    let tau = View { ctx, start: tau.start, layout: Layout::dense([count, 1, k]) };
    error_with(a, |residuals, chunk| {
        let widened = |view| residuals.widened(view, chunk, Upper::Copied);
        let (raw, tau) = (widened(raw)?, widened(tau)?);
        let q = q.map(widened).unwrap_or_else(|| {
            let orgqr = Plan::new(ctx, Ormqr::<f64>::orgqr(settings, (raw.shape(), k), k)?);
            orgqr.run(&[raw.view().into(), tau.view().into()]).map(|([q], _)| q.into_batch())
        });
        let ([r], _) =
            Plan::new(ctx, CopyR::<f64>::load(settings, raw.shape(), k)?).run(&[raw.view().into()])?;
        Ok([q?, r.into_batch()])
    })
}

/// The errors of a Q and an R of `a`, whose shapes must fit.
#[cfg(feature = "unstable")]
pub(crate) fn error_of_factors<T: Scalar>(a: View<'_, T>, [q, r]: [View<'_, T>; 2]) -> Result<QrError> {
    error_with(a, |residuals, chunk| {
        Ok([residuals.widened(q, chunk, Upper::Copied)?, residuals.widened(r, chunk, Upper::Copied)?])
    })
}

/// `factors` gives Q and R in f64 for some of the matrices.
fn error_with<T: Scalar>(
    a: View<'_, T>,
    factors: impl Fn(&Residuals<'_>, &Range<usize>) -> Result<[Batch<f64>; 2]>,
) -> Result<QrError> {
    let (residuals, mut error) = (Residuals::new(a.ctx)?, QrError::default());
    let (n, eps) = (a.shape()[2], T::Device::EPSILON.to_f64());
    for chunk in Residuals::chunks(a.shape()) {
        let (mut a, [q, r]) = (residuals.widened(a, &chunk, Upper::Copied)?, factors(&residuals, &chunk)?);
        let sizes = residuals.column_sums(a.view())?;
        residuals.subtract_from_product(&mut a, q.view(), r.view().transposed())?;
        let sums = residuals.column_sums(a.view())?;
        error.residual = error.residual.max(worst_ratio(&sums, &sizes, n) / eps);
        error.by_column = error.by_column.max(worst_ratio(&sums, &sizes, 1) / eps);
        error.orthogonality = worse(error.orthogonality, residuals.orthogonality(q.view())? / eps);
    }
    Ok(error)
}
