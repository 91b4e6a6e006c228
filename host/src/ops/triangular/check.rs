//! The error of a solve or an inversion, with the product formed in f64.

use crate::plan::Errors;
use crate::plan::residuals::{Residuals, fill, worse, worst_ratio};
use crate::runtime::{Result, Scalar, View};
use gpu_kernels::measure::convert::Upper;
use gpu_kernels::tile::Bits;
use simt::Real;

/// `‖A·X − B‖/(‖A‖·‖X‖)` in eps, for the worst matrix of a batch. Without a B, it is the identity.
pub fn solve_error<T: Scalar>(a: View<'_, T>, x: View<'_, T>, b: Option<View<'_, T>>) -> Result<Errors> {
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
    Ok(Errors { residual: error, scaled_residual: error, orthogonality: None })
}
