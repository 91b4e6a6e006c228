//! The benchmark's input.

use super::{Bench, CHUNK_ELEMENTS, convert};
use crate::error::require;
use crate::kernel::{Function, Grid};
use crate::scalar::Kernels;
use crate::{Batch, Context, Result, Scalar, View, ViewMut};
use gpu_kernels::measure::convert::Upper;
use gpu_kernels::measure::normal::{Args, NORMAL};
use gpu_kernels::tile::Walk;

/// `count` matrices `G·Gᵀ/n + 0.01·I`, with G random and normal, formed in f64 and rounded.
pub fn random_spd<T: Scalar>(ctx: &Context, count: usize, n: usize) -> Result<Batch<T>> {
    let batch = Batch::<T>::unwritten(ctx, [count, n, n])?;
    let (bench, normal) = (Bench::new(ctx, count, n)?, Function::own(ctx, NORMAL)?);
    for (first, count) in bench.chunks(if n == 0 { 0 } else { count }) {
        let order = Walk::over(bench.factor(), count);
        let (grid, seed) = (Grid::new(order.blocks(), Walk::THREADS), (first as u64) << 32);
        let ends = (bench.product(), View::from(&batch).matrices().skip(first));
        // SAFETY: the bench holds a chunk, and the batch holds this one.
        unsafe {
            normal.launch(
                ctx.stream(),
                grid,
                Args { to: bench.factor(), order, seed, spread: 1.0, shift: 0.0 },
            )?;
            normal.launch(
                ctx.stream(),
                grid,
                Args { to: bench.product(), order, seed, spread: 0.0, shift: 0.01 },
            )?;
            bench.accumulate(1.0 / n as f64, count)?;
            convert(ctx, T::Device::FROM_F64, ends, count, Upper::Mirrored)?;
        }
    }
    Ok(batch)
}

/// Matrices of random normal values.
pub fn random_normal<T: Scalar>(ctx: &Context, shape: [usize; 3]) -> Result<Batch<T>> {
    random(ctx, shape, Upper::Copied)
}

/// Matrices `(G + Gᵀ)/2`, with G random and normal.
pub fn random_symmetric<T: Scalar>(ctx: &Context, count: usize, n: usize) -> Result<Batch<T>> {
    random(ctx, [count, n, n], Upper::Averaged)
}

fn random<T: Scalar>(
    ctx: &Context,
    shape @ [count, rows, columns]: [usize; 3],
    upper: Upper,
) -> Result<Batch<T>> {
    let (batch, normal) = (Batch::<T>::unwritten(ctx, shape)?, Function::own(ctx, NORMAL)?);
    let chunk = (CHUNK_ELEMENTS / (rows * columns).max(1)).clamp(1, count.max(1));
    let wide = Batch::<f64>::unwritten(ctx, [chunk, rows, columns])?;
    for first in (0..if rows * columns == 0 { 0 } else { count }).step_by(chunk) {
        let (to, count) = (wide.view().matrices(), chunk.min(count - first) as u32);
        let order = Walk::over(to, count);
        let args = Args { to, order, seed: (first as u64) << 32, spread: 1.0, shift: 0.0 };
        // SAFETY: both batches hold this chunk.
        unsafe {
            normal.launch(ctx.stream(), Grid::new(order.blocks(), Walk::THREADS), args)?;
            convert(
                ctx,
                T::Device::FROM_F64,
                (to, batch.view().matrices().skip(first as i64)),
                count,
                upper,
            )?;
        }
    }
    Ok(batch)
}

/// Copies the lower triangles of `from` and zeroes the rest: what a library that works in place has to do first.
pub fn copy_lower<T: Scalar>(from: View<'_, T>, to: ViewMut<'_, T>) -> Result<()> {
    copy_with(from, to, Upper::Zero)
}

/// Copies a batch.
pub fn copy<T: Scalar>(from: View<'_, T>, to: ViewMut<'_, T>) -> Result<()> {
    copy_with(from, to, Upper::Copied)
}

fn copy_with<T: Scalar>(from: View<'_, T>, ViewMut(to): ViewMut<'_, T>, upper: Upper) -> Result<()> {
    from.ctx.require_same(to.ctx, "copy")?;
    require!(from.shape() == to.shape(), "{:?} cannot be copied to {:?}", from.shape(), to.shape());
    let count = from.shape()[0] as u32;
    // SAFETY: the two views have one shape and one context.
    unsafe { convert(from.ctx, T::Device::COPY, (from.matrices(), to.matrices()), count, upper) }
}
