//! The errors of an eigendecomposition, with all products formed in f64.

use super::residuals::{Residuals, largest, relative};
use super::{convert, worse};
use crate::error::require;
use crate::scalar::Kernels;
use crate::{Batch, Buffer, Result, Scalar, View};
use gpu_kernels::Matrix;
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

/// The errors of eigenvalues and eigenvectors of the lower triangles of `a`.
pub fn eigh_error<T: Scalar>(a: View<'_, T>, values: &Buffer<T>, vectors: View<'_, T>) -> Result<EighError> {
    let (ctx, [count, n, _], eps) = (a.ctx, a.shape(), T::Device::EPSILON.to_f64());
    vectors.require(ctx, [count, n, n], "matrix of eigenvectors")?;
    require!(
        a.shape() == vectors.shape() && values.len() == count * n,
        "these are no eigenpairs of {:?}",
        a.shape()
    );
    let ascend = values.to_vec()?.chunks(n.max(1)).all(<[T]>::is_sorted);
    let (values, residuals) =
        (View::new(values, 0, [count, 1, n], [n as isize, 0, 1])?, Residuals::new(ctx)?);

    let mut error = EighError { residual: if ascend { 0.0 } else { f64::INFINITY }, orthogonality: 0.0 };
    for chunk in Residuals::chunks(a.shape()) {
        let (a, v) = (
            residuals.widened(a, &chunk, Upper::Mirrored)?,
            residuals.widened(vectors, &chunk, Upper::Copied)?,
        );
        let (mut sum, lambda) = (Batch::zeros(ctx, a.shape())?, Batch::<f64>::zeros(ctx, a.shape())?);
        let mut diagonals = lambda.view().matrices();
        diagonals.first = Matrix { rows: 1, column_stride: n as i64 + 1, ..diagonals.first };
        let ends = (values.matrices().skip(chunk.start as i64), diagonals);
        // SAFETY: both have a row of n values for each matrix of the chunk.
        unsafe { convert(ctx, T::Device::TO_F64, ends, chunk.len() as u32, Upper::Copied) }?;

        residuals.difference(&mut sum, v.view(), lambda.view())?;
        let columns = residuals.difference(&mut sum, a.view(), v.view().transposed())?;
        for (columns, sizes) in columns.chunks(n).zip(residuals.column_sums(a.view())?.chunks(n)) {
            error.residual = worse(error.residual, relative(largest(columns), largest(sizes)) / eps);
        }
        error.orthogonality = worse(error.orthogonality, residuals.orthogonality(v.view())? / eps);
    }
    Ok(error)
}
