//! The errors of a QR factorization, with Q and all products formed in f64.

use super::residuals::{Residuals, largest, relative};
use super::worse;
use crate::error::require;
use crate::{Batch, Buffer, Context, Qr, Result, Scalar, View};
use gpu_kernels::measure::convert::Upper;
use gpu_kernels::tile::Bits;
use simt::Real;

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

/// The errors of a raw form of `a`. Without a `q` to check, it is the product of the reflectors.
pub fn qr_error<T: Scalar>(
    a: View<'_, T>,
    raw: View<'_, T>,
    tau: &Buffer<T>,
    q: Option<View<'_, T>>,
) -> Result<QrError> {
    let (ctx, [count, m, n]) = (a.ctx, a.shape());
    let (k, eps) = (m.min(n), T::Device::EPSILON.to_f64());
    raw.require(ctx, a.shape(), "raw form")?;
    q.map_or(Ok(()), |q| q.require(ctx, [count, m, k], "Q"))?;
    require!(tau.len() == count * k, "there are {} values of τ for {count} × {k} reflectors", tau.len());
    let tau = View::new(tau, 0, [count, 1, k], [k as isize, 0, 1])?;
    let (residuals, mut error) = (Residuals::new(ctx)?, QrError::default());
    for chunk in Residuals::chunks(a.shape()) {
        let widened = |view| residuals.widened(view, &chunk, Upper::Copied);
        let (mut a, raw) = (widened(a)?, widened(raw)?);
        let q = match q {
            Some(q) => widened(q)?,
            None => form_q(ctx, &raw, widened(tau)?.buffer())?,
        };
        let mut r = Batch::unwritten(ctx, [chunk.len(), k, n])?;
        Qr::new(ctx).prepare_r(raw.shape(), k)?.enqueue(ctx.stream(), &raw, &mut r)?;

        let sizes = residuals.column_sums(a.view())?;
        let columns = residuals.difference(&mut a, q.view(), r.view().transposed())?;
        for (columns, sizes) in columns.chunks(n).zip(sizes.chunks(n)) {
            error.residual = worse(error.residual, relative(largest(columns), largest(sizes)) / eps);
            let by_column = columns.iter().zip(sizes).map(|(&column, &size)| relative(column, size) / eps);
            error.by_column = by_column.fold(error.by_column, worse);
        }
        error.orthogonality = worse(error.orthogonality, residuals.orthogonality(q.view())? / eps);
    }
    Ok(error)
}

fn form_q(ctx: &Context, raw: &Batch<f64>, tau: &Buffer<f64>) -> Result<Batch<f64>> {
    let [count, m, n] = raw.shape();
    let (plan, mut q) =
        (Qr::new(ctx).prepare_q(raw.shape(), m.min(n))?, Batch::unwritten(ctx, [count, m, m.min(n)])?);
    let (mut workspace, mut status) =
        (Buffer::unwritten(ctx, plan.workspace_bytes())?, Buffer::unwritten(ctx, count)?);
    plan.enqueue(ctx.stream(), (raw, tau), &mut q, &mut workspace, &mut status).map(|()| q)
}
