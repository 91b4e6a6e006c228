//! The benchmark's input, made on the device: the largest matrices would take the host minutes.

use super::residuals::{Residuals, convert, fill};
use crate::runtime::{Batch, Context, Gemm, Result, Scalar};
use gpu_kernels::measure::convert::{Upper, measure_narrow};

/// Matrices of random normal values.
pub fn random_normal<T: Scalar>(ctx: &Context, shape: [usize; 3]) -> Result<Batch<T>> {
    rounded(ctx, shape, Upper::Copied, Ok)
}

/// Matrices `(G + Gᵀ)/2`, with G random and normal.
pub fn random_symmetric<T: Scalar>(ctx: &Context, count: usize, n: usize) -> Result<Batch<T>> {
    rounded(ctx, [count, n, n], Upper::Averaged, Ok)
}

/// Matrices `G·Gᵀ/n + 0.01·I`, with G random and normal.
pub fn random_spd<T: Scalar>(ctx: &Context, count: usize, n: usize) -> Result<Batch<T>> {
    let residuals = Residuals::new(ctx)?;
    rounded(ctx, [count, n, n], Upper::Mirrored, |g| {
        let (count, factor) = (g.shape()[0], g.view().matrices());
        let sum = fill(ctx, g.shape(), 0, [0.0, 0.01])?;
        let product = Gemm::product(sum.view().matrices(), factor, factor, count as u32);
        // SAFETY: both batches have that many matrices of order n, and nothing else uses the sum.
        unsafe { residuals.gemm(Gemm { alpha: 1.0 / n as f64, beta: 1.0, ..product }) }.map(|()| sum)
    })
}

/// Rounds what `form` makes of random normal matrices in f64, a chunk of the batch at a time.
fn rounded<T: Scalar>(
    ctx: &Context,
    shape @ [_, rows, columns]: [usize; 3],
    upper: Upper,
    form: impl Fn(Batch<f64>) -> Result<Batch<f64>>,
) -> Result<Batch<T>> {
    let batch = Batch::<T>::unwritten(ctx, shape)?;
    for chunk in Residuals::chunks(shape) {
        let wide = form(fill(ctx, [chunk.len(), rows, columns], (chunk.start as u64) << 32, [1.0, 0.0])?)?;
        let ends = (wide.view().matrices(), batch.view().matrices().skip(chunk.start as i64));
        // SAFETY: both batches hold this chunk.
        unsafe { convert(ctx, measure_narrow(), ends, chunk.len() as u32, upper) }?;
    }
    Ok(batch)
}
