//! The errors of a QR factorization, with Q and all products formed in f64.

use super::{CHUNK_ELEMENTS, convert, worse};
use crate::device::Lane;
use crate::device::gemm::{self, Gemm};
use crate::error::require;
use crate::kernel::{Function, Grid};
use crate::scalar::Kernels;
use crate::{Batch, Buffer, Context, Qr, Result, Scalar, View};
use gpu_kernels::Matrices;
use gpu_kernels::measure::convert::Upper;
use gpu_kernels::measure::normal::{self, NORMAL};
use gpu_kernels::measure::row_sums::{self, ROW_SUMS};
use gpu_kernels::tile::{Bits, Walk};
use simt::warp::WARP_SIZE;
use simt::{Global, Real};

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
    let (lane, blas) = (Lane::new(ctx)?, Buffer::unwritten(ctx, gemm::WORKSPACE_BYTES)?);

    let (mut error, chunk) = (QrError::default(), (CHUNK_ELEMENTS / (m * n).max(1024)).max(1));
    for first in (0..if k == 0 { 0 } else { count }).step_by(chunk) {
        let count = chunk.min(count - first);
        let widened = |view: View<'_, T>| -> Result<Batch<f64>> {
            let wide = Batch::unwritten(ctx, [count, view.shape()[1], view.shape()[2]])?;
            let ends = (view.matrices().skip(first as i64), wide.view().matrices());
            // SAFETY: the view holds this chunk, and the batch has its shape.
            unsafe { convert(ctx, T::Device::TO_F64, ends, count as u32, Upper::Copied) }.map(|()| wide)
        };
        // `c -= a·bᵀ`, and the sums of magnitudes in the columns of what is left.
        let residual = |c: &Batch<f64>, a: View<'_, f64>, b: View<'_, f64>| {
            let product = Gemm::subtract(c.view().matrices(), a.matrices(), b.matrices(), count as u32);
            // SAFETY: the three have `count` matrices of shapes that fit, and nothing else uses `c`.
            unsafe { lane.gemm(ctx.stream(), blas.global(), product) }.and_then(|()| column_sums(c.view()))
        };
        let (a, raw, shape) = (widened(a)?, widened(raw)?, [count, m, n]);
        let q = match q {
            Some(q) => widened(q)?,
            None => form_q(ctx, &raw, widened(tau)?.buffer())?,
        };
        let mut r = Batch::unwritten(ctx, [count, k, n])?;
        Qr::new(ctx).prepare_r(shape, k)?.enqueue(ctx.stream(), &raw, &mut r)?;

        let sizes = column_sums(a.view())?;
        let residuals = residual(&a, q.view(), r.view().transposed())?;
        let ratio = |residual: f64, size: f64| if residual == 0.0 { 0.0 } else { residual / size / eps };
        let largest = |sums: &[f64]| sums.iter().copied().fold(0.0, worse);
        for (residuals, sizes) in residuals.chunks(n).zip(sizes.chunks(n)) {
            error.residual = worse(error.residual, ratio(largest(residuals), largest(sizes)));
            error.by_column =
                residuals.iter().zip(sizes).map(|(&r, &s)| ratio(r, s)).fold(error.by_column, worse);
        }
        let defects = residual(&identities(ctx, count, k)?, q.view().transposed(), q.view().transposed())?;
        error.orthogonality = worse(error.orthogonality, largest(&defects) / eps);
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

fn identities(ctx: &Context, count: usize, n: usize) -> Result<Batch<f64>> {
    let batch = Batch::<f64>::unwritten(ctx, [count, n, n])?;
    let (to, order) = (batch.view().matrices(), Walk::over(batch.view().matrices(), count as u32));
    let args = normal::Args { to, order, seed: 0, spread: 0.0, shift: 1.0 };
    // SAFETY: the sweep covers the batch.
    unsafe {
        Function::own(ctx, NORMAL)?.launch(ctx.stream(), Grid::new(order.blocks(), Walk::THREADS), args)
    }?;
    Ok(batch)
}

/// The sum of magnitudes in each column of each matrix.
fn column_sums(view: View<'_, f64>) -> Result<Vec<f64>> {
    let (ctx, rows) = (view.ctx, (view.shape()[0] * view.shape()[2]) as u32);
    let sums = Buffer::<f64>::unwritten(ctx, 2 * rows as usize)?;
    let (matrices, diagonals) = (view.transposed().matrices(), Matrices::dense(Global::NULL, 0, 0));
    let args = row_sums::Args { matrices, diagonals, sums: sums.global().cast(), rows };
    let grid = Grid::new(rows.div_ceil(row_sums::WARPS), row_sums::WARPS * WARP_SIZE);
    // SAFETY: the buffer has two sums for each row.
    unsafe { Function::own(ctx, ROW_SUMS)?.launch(ctx.stream(), grid, args) }?;
    Ok(sums.to_vec()?.into_iter().step_by(2).collect())
}
