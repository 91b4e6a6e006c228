//! Launches the tutorial's kernels.

use host::kernel::{Function, Grid};
use host::{Buffer, Context};
use kernels::{Args, THREADS};
use simt::{Image, Kernel};

static IMAGES: &[Image] = include!(concat!(env!("OUT_DIR"), "/kernels.rs"));

/// Runs a kernel on a copy of `values`, and returns what it made of them.
///
/// # Safety
/// The kernel must suit this grid, of at most `THREADS` blocks, and this many values.
pub unsafe fn run(ctx: &Context, kernel: Kernel<Args>, grid: Grid, values: &[f32]) -> host::Result<Vec<f32>> {
    let len = values.len().try_into().map_err(|_| host::Error::InvalidInput("too many values".into()))?;
    let values = Buffer::from_slice(ctx, values)?;
    let (sums, arrivals) = (Buffer::zeros(ctx, THREADS as usize)?, Buffer::zeros(ctx, 1)?);
    let args = Args { values: values.global(), len, sums: sums.global(), arrivals: arrivals.global() };
    // SAFETY: the caller's promise, and the buffers are freed in the order of this stream.
    unsafe { Function::load(ctx, IMAGES, kernel)?.launch(ctx.stream(), grid, args) }?;
    values.to_vec()
}

/// `values` at unit length. Their squares must be within f32's range.
pub fn normalize(ctx: &Context, values: &[f32]) -> host::Result<Vec<f32>> {
    let grid = Grid::new(8, THREADS).shared_bytes(kernels::SHARED_BYTES).cooperative();
    // SAFETY: this is the grid that the kernel asks for, and it takes any number of values.
    unsafe { run(ctx, kernels::NORMALIZE, grid, values) }
}
