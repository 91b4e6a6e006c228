//! Times the tiers of a solve or an inversion with a Cholesky factor.

use super::select::Shape;
use super::{Operator, Solve};
use crate::plan::random::random_normal;
use crate::plan::residuals::{Residuals, fill, worse, worst_ratio};
use crate::plan::{Argument, Array, Bound, Errors, Plan, Precision, Select, Triangle, Tuning};
use crate::runtime::{Batch, Result, Scalar, View};
use gpu_kernels::measure::convert::Upper;
use gpu_kernels::status::Loss;
use gpu_kernels::tile::Bits;
use simt::Real;

/// Takes matrices and their lower factors, and the columns of B or, for an inversion, `None`.
pub(crate) fn tune_solve<T: Scalar>([a, l]: [View<'_, T>; 2], columns: Option<usize>) -> Result<Tuning> {
    let (ctx, [count, n, _], operator) = (a.ctx, a.shape(), Operator::Cholesky(Triangle::Lower));
    let shape = [count, n, columns.unwrap_or(n)];
    let b = columns.map(|_| random_normal::<T>(ctx, shape)).transpose()?;
    let inputs: Vec<Argument<'_>> =
        [l].into_iter().chain(b.as_ref().map(Batch::view)).map(Into::into).collect();
    let run = |tier| {
        let forced = &ctx.forcing(tier);
        let solve = if b.is_some() {
            Solve::load(forced, operator, Loss::Matrix, shape)
        } else {
            Solve::inverse(forced, operator, shape)
        };
        Ok(Plan::<T::Device>::new(ctx, solve?).run(&inputs)?.0)
    };
    let errors = |_, [x]: [Array; 1]| {
        let residual = solve_error(a, x.into_batch().view(), b.as_ref().map(Batch::view))?;
        Ok(Errors { residual, scaled_residual: residual, orthogonality: None })
    };
    let key = Shape { count, n: n as u32, vectors: shape[2] as u32, inverts: b.is_none(), is_factor: true };
    key.tune::<T::Device, _>(ctx, run, errors, Bound::on_benchmark(Precision::Accurate, n))
}

/// `‖A·X − B‖/(‖A‖·‖X‖)` in eps, for the worst matrix of a batch. Without a B, it is the identity.
fn solve_error<T: Scalar>(a: View<'_, T>, x: View<'_, T>, b: Option<View<'_, T>>) -> Result<f64> {
    let (residuals, [count, n, columns], mut error) = (Residuals::new(a.ctx)?, x.shape(), 0.0);
    for chunk in Residuals::chunks([count, n, n.max(columns)]) {
        let widened = |view| residuals.widened(view, &chunk, Upper::Copied);
        let mut residual = b.map_or_else(|| fill(a.ctx, [chunk.len(), n, n], 0, [0.0, 1.0]), widened)?;
        let (a, x) = (widened(a)?, widened(x)?);
        residuals.subtract_from_product(&mut residual, a.view(), x.view().transposed())?;
        let [of_a, of_x, sums] = [&a, &x, &residual].map(|all| residuals.column_sums(all.view()));
        let (of_a, mut sizes) = (of_a?, of_x?);
        for (sizes, of_a) in sizes.chunks_mut(columns).zip(of_a.chunks(n)) {
            let norm = of_a.iter().copied().fold(0.0, worse);
            sizes.iter_mut().for_each(|size| *size *= norm);
        }
        error = worse(error, worst_ratio(&sums?, &sizes, columns) / T::Device::EPSILON.to_f64());
    }
    Ok(error)
}
