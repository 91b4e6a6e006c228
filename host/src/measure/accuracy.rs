//! The error of a result, with its products formed in f64.

use super::{Bench, convert, worse};
use crate::error::require;
use crate::kernel::{Function, Grid};
use crate::scalar::Kernels;
use crate::{Buffer, Result, Scalar, View};
use gpu_kernels::measure::convert::Upper;
use gpu_kernels::measure::row_sums::{self, ROW_SUMS};
use gpu_kernels::{Matrices, Matrix};
use simt::warp::WARP_SIZE;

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
    pub fn worst(self) -> f64 {
        self.plain.max(self.scaled)
    }
}

/// The error of the factors `l` of the lower triangles of `a`. All of `l` counts, its zeros too.
pub fn cholesky_error<T: Scalar>(a: View<'_, T>, l: View<'_, T>) -> Result<CholeskyError> {
    let (ctx, [count, n, columns]) = (a.ctx, a.shape());
    ctx.require_same(l.ctx, "factor")?;
    require!(l.shape() == a.shape() && n == columns, "{:?} is no factor of {:?}", l.shape(), a.shape());
    let (bench, row_sums) = (Bench::new(ctx, count, n)?, Function::own(ctx, ROW_SUMS)?);
    let diagonal_memory = Buffer::<f64>::unwritten(ctx, bench.chunk * n)?;
    let sums = Buffer::<f64>::unwritten(ctx, 2 * bench.chunk * n)?;
    let diagonals = Matrices::dense(diagonal_memory.global(), 1, bench.n);

    // Both norms of each matrix of `bench.product()`.
    let norms = |count: u32| -> Result<Vec<[f64; 2]>> {
        let rows = count * bench.n;
        let args = row_sums::Args { matrices: bench.product(), diagonals, sums: sums.global().cast(), rows };
        let grid = Grid::new(rows.div_ceil(row_sums::WARPS), row_sums::WARPS * WARP_SIZE);
        // SAFETY: the buffers hold a chunk.
        unsafe { row_sums.launch(ctx.stream(), grid, args) }?;
        let norm = |sums: &[f64], which| sums.iter().skip(which).step_by(2).copied().fold(0.0, worse);
        Ok(sums
            .read(0..2 * rows as usize)?
            .chunks(2 * n)
            .map(|sums| [norm(sums, 0), norm(sums, 1)])
            .collect())
    };

    let eps = if T::Device::IS_F64 { f64::EPSILON } else { f32::EPSILON.into() };
    let mut error = CholeskyError::default();
    for (first, count) in bench.chunks(if n == 0 { 0 } else { count }) {
        let (a, l) = (a.matrices().skip(first), l.matrices().skip(first));
        let column_stride = a.first.row_stride + a.first.column_stride;
        let diagonal = Matrices { first: Matrix { rows: 1, column_stride, ..a.first }, ..a };
        // SAFETY: the views hold this chunk, and the buffers hold any.
        unsafe {
            convert(ctx, T::Device::TO_F64, (diagonal, diagonals), count, Upper::Copied)?;
            convert(ctx, T::Device::TO_F64, (a, bench.product()), count, Upper::Mirrored)?;
            convert(ctx, T::Device::TO_F64, (l, bench.factor()), count, Upper::Copied)?;
        }
        let sizes = norms(count)?;
        bench.accumulate(-1.0, count)?;
        for (residual, size) in norms(count)?.into_iter().zip(sizes) {
            error.plain = worse(error.plain, residual[0] / size[0] / eps);
            error.scaled = worse(error.scaled, residual[1] / size[1] / eps);
        }
    }
    Ok(error)
}
