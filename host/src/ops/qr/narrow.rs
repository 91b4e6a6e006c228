//! Launches the narrow kernel, which does the whole of any QR operation, statuses included.

use super::select::{Settings, Shape};
use crate::plan::Chunk;
use crate::runtime::{Function, Grid, Result, Stream};
use gpu_kernels::qr::Product;
use gpu_kernels::qr::narrow::{self, Args, Job};
use gpu_kernels::status::Loss;
use gpu_kernels::tile::Element;
use gpu_kernels::{Factored, Matrices};
use simt::Global;
use simt::warp::WARP_SIZE;

/// The threads in a block of teams that are smaller than a warp.
const THREADS: u32 = 128;

pub(super) struct Narrow<T> {
    function: Function<Args<T>>,
    job: Job,
    product: Product,
    loss: Loss,
    team_size: u32,
}

impl<T: Element> Narrow<T> {
    pub fn load(
        Settings { ctx, loss, .. }: Settings<'_>,
        a: Shape,
        job: Job,
        product: Product,
    ) -> Result<Self> {
        let (team_size, kernel) = narrow::team_size(a.m, a.n).zip(narrow::kernel(a.n)).unzip();
        Ok(Self {
            function: Function::own(ctx, kernel)?,
            job,
            product,
            loss,
            team_size: team_size.unwrap_or(1),
        })
    }

    /// Takes those of A, the raw form, τ, B and X that the job has.
    ///
    /// # Safety
    /// They, and the chunk's statuses, must be valid until the work ends.
    pub unsafe fn launch(
        &self,
        stream: Stream<'_>,
        operands: [Option<Matrices<T>>; 5],
        Chunk { inherited, status, count, .. }: Chunk<'_, T>,
    ) -> Result<()> {
        let Self { job, product, loss, team_size, .. } = *self;
        let [a, raw, tau, b, x] =
            operands.map(|operand| operand.unwrap_or(Matrices::dense(Global::NULL, 0, 0)));
        let args = Args {
            a,
            factored: Factored { raw, tau },
            b,
            x,
            inherited,
            status,
            job,
            product,
            loss,
            count,
            team_size,
        };
        let threads = if team_size > WARP_SIZE { team_size } else { THREADS };
        let grid = Grid::new(count.div_ceil(threads / team_size), threads).shared_bytes(narrow::SHARED_BYTES);
        // SAFETY: the caller's promise, and the grid is the one that the kernel describes.
        unsafe { self.function.launch(stream, grid, args) }?;
        stream.end_stage(if job == Job::Multiply { "product with Q" } else { "factor" })
    }
}
