//! The copies that the benchmark's peer pays for, since it works in place.

use crate::plan::residuals::convert;
use crate::runtime::{Result, Scalar, View, ViewMut, require};
use gpu_kernels::measure::convert::{Upper, measure_copy};

/// Copies the lower triangles of `from`, and zeroes the rest.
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
    // SAFETY: the two views have one shape and one context.
    unsafe {
        convert(from.ctx, measure_copy(), (from.matrices(), to.matrices()), from.shape()[0] as u32, upper)
    }
}
