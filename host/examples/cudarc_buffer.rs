//! Factors matrices that live in a cudarc buffer: in place, on cudarc's own stream, with no copy.

use cudarc::driver::{CudaContext, DevicePtrMut};
use host::{Cholesky, Context, SpanMut, Stream, ViewMut};
use std::error::Error;

const COUNT: usize = 4;
/// Large enough to need a workspace.
const N: usize = 300;

fn main() -> Result<(), Box<dyn Error>> {
    // Both libraries use the GPU's primary context, so each can use the other's memory and streams.
    let ctx = &Context::cuda(0)?;
    let stream = CudaContext::new(0)?.new_stream()?;

    // The covariance of a random walk, min(i, j) + 1, has a factor of ones.
    let entries = || (0..COUNT * N * N).map(|at| (at / N % N, at % N));
    let mut matrices =
        stream.clone_htod(&entries().map(|(i, j)| (i.min(j) + 1) as f32).collect::<Vec<_>>())?;

    let plan = Cholesky::new(ctx).prepare::<f32>([COUNT, N, N])?;
    let mut workspace = stream.alloc_zeros::<u8>(plan.workspace_bytes().max(1))?;
    let mut statuses = stream.alloc_zeros::<i32>(COUNT)?;
    {
        // When a guard drops, cudarc notes that the work so far on the stream may write its buffer.
        let (a, _guard) = matrices.device_ptr_mut(&stream);
        let (scratch, _guard) = workspace.device_ptr_mut(&stream);
        let (status, _guard) = statuses.device_ptr_mut(&stream);
        // SAFETY: the buffers have these sizes, and cudarc orders their other uses and their release after this work.
        unsafe {
            plan.enqueue_in_place(
                Stream::from_raw(ctx, stream.cu_stream().cast()),
                ViewMut::from_raw(ctx, a, [COUNT, N, N], [N * N, N, 1].map(|stride| stride as isize))?,
                SpanMut::from_raw(ctx, scratch, plan.workspace_bytes()),
                SpanMut::from_raw(ctx, status, COUNT),
            )?;
        }
    }

    let (factors, statuses) = (stream.clone_dtoh(&matrices)?, stream.clone_dtoh(&statuses)?);
    stream.synchronize()?;
    let errors = factors.iter().zip(entries()).map(|(entry, (i, j))| (entry - f32::from(j <= i)).abs());
    let error = errors.fold(0.0, f32::max);
    println!("statuses {statuses:?} and a largest error of {error:.1e}, on {}", ctx.name());
    assert!(statuses == [0; COUNT] && error < 1e-3);
    Ok(())
}

#[test]
fn the_factors_are_ones() {
    match Context::cuda(0) {
        // Unlike `eprintln`, this is shown for a test that passes.
        Err(host::Error::NoGpu(cause)) => {
            std::io::Write::write_all(&mut std::io::stderr(), format!("skipped: {cause}\n").as_bytes())
                .unwrap()
        }
        _ => main().unwrap(),
    }
}
