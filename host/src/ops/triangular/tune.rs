//! Times the tiers of a solve or an inversion with a Cholesky factor.

use super::select::Shape;
use super::{Operator, Solve, solve_error};
use crate::plan::random::random_normal;
use crate::plan::{Argument, Array, Bound, Plan, Precision, Select, Triangle, Tuning};
use crate::runtime::{Batch, Result, Scalar, View};
use gpu_kernels::status::Loss;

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
    let errors = |_, [x]: [Array; 1]| solve_error(a, x.into_batch().view(), b.as_ref().map(Batch::view));
    let key = Shape { count, n: n as u32, vectors: shape[2] as u32, inverts: b.is_none(), is_factor: true };
    key.tune::<T::Device, _>(ctx, run, errors, Bound::on_benchmark(Precision::Accurate, n))
}
