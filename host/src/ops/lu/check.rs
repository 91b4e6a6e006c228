//! The error of an LU factorization, with the product formed in f64.

use super::permuter::Permuter;
use crate::plan::Errors;
use crate::plan::residuals::{Residuals, convert, worse, worst_ratio};
use crate::runtime::{Batch, Buffer, Result, Scalar, Span, View};
use gpu_kernels::Matrices;
use gpu_kernels::measure::convert::{Upper, measure_widen};
use gpu_kernels::tile::Bits;
use simt::Real;

/// `‖L·U − P·A‖/‖A‖`.
pub fn lu_error<'a, T: Scalar>(
    a: View<'_, T>,
    lu: View<'_, T>,
    pivots: impl Into<Span<'a, i32>>,
) -> Result<Errors> {
    let (ctx, [count, m, n], Span(pivots)) = (a.ctx, a.shape(), pivots.into());
    let (k, residuals, permuter) = (m.min(n), Residuals::new(ctx)?, Permuter::<f64>::load(ctx)?);
    lu.require(ctx, a.shape(), "array of factors")?;
    pivots.require(ctx, count * k, "array of pivots")?;
    let leading = |mut view: View<'_, T>, chunk| {
        view.layout.shape[2] = k;
        residuals.widened(view, &chunk, Upper::Zero)
    };

    let mut residual = 0.0;
    for chunk in Residuals::chunks(a.shape()) {
        let (l, ut, len) =
            (leading(lu, chunk.clone())?, leading(lu.transposed(), chunk.clone())?, chunk.len());
        let (a, mut permuted) =
            (residuals.widened(a, &chunk, Upper::Copied)?, Batch::unwritten(ctx, [len, m, n])?);
        let (ones, origins) = (
            Batch::from_slice(ctx, [len, 1, k], &vec![1.0; len * k])?,
            Buffer::<u32>::unwritten(ctx, len * m)?,
        );
        let pivots = Matrices::dense(pivots.start, 1, k as u32).skip(chunk.start as i64);
        let origins = Matrices::dense(origins.global(), 1, m as u32);
        // SAFETY: each of them has this chunk's matrices, of the sizes that are named.
        unsafe {
            let ends = (ones.view().matrices(), l.view().matrices().diagonals());
            convert(ctx, measure_widen::<f64>(), ends, len as u32, Upper::Copied)?;
            permuter.trace(ctx.stream(), pivots, origins, len as u32, false)?;
            permuter.copy(
                ctx.stream(),
                [&a, &permuted].map(|all| all.view().matrices()),
                origins,
                len as u32,
            )?;
        }
        residuals.subtract_from_product(&mut permuted, l.view(), ut.view())?;
        let [sums, sizes] = [&permuted, &a].map(|all| residuals.column_sums(all.view()));
        residual = worse(residual, worst_ratio(&sums?, &sizes?, n) / T::Device::EPSILON.to_f64());
    }
    Ok(Errors { residual, scaled_residual: residual, orthogonality: None })
}
