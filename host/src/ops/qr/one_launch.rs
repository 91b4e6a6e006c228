//! The narrow and the fused kernel, each of which does the whole of any QR operation, statuses included.

use super::factorizer::Factorizer;
use super::shape::{Settings, Shape};
use super::tier::QrTier;
use crate::plan::{Chunk, Operation, Signature};
use crate::runtime::{Function, Grid, Result, Stream};
use gpu_kernels::qr::job::{Args, Job};
use gpu_kernels::qr::{Product, fused, narrow};
use gpu_kernels::status::Loss;
use gpu_kernels::tile::Element;
use gpu_kernels::{Factored, Matrices};
use simt::Global;
use simt::warp::WARP_SIZE;
use std::fmt;

/// The threads in a block of teams that are smaller than a warp.
const THREADS: u32 = 128;

/// Those of A, the raw form, τ, B and X that a job has.
pub(super) type Roles<T> = [Option<Matrices<T>>; 5];

pub(super) struct OneLaunch<T> {
    tier: QrTier,
    function: Function<Args<T>>,
    block: Grid,
    team_size: u32,
    job: Job,
    product: Product,
    loss: Loss,
}

impl<T: Element> OneLaunch<T> {
    /// For a tier that is narrow or fused and can hold A, and an X with this many columns.
    pub fn load(
        settings: Settings<'_>,
        tier: QrTier,
        (a, columns): (Shape, u32),
        job: Job,
        product: Product,
    ) -> Result<Self> {
        let (kernel, team_size, bytes) =
            match narrow::team_size::<T>(a.m, a.n).filter(|_| tier == QrTier::Narrow) {
                Some(size) => (narrow::kernel(a.n), size, narrow::SHARED_BYTES),
                None => {
                    let size = columns.clamp(a.n, fused::MAX_THREADS).next_multiple_of(WARP_SIZE);
                    (fused::qr_fused(), size, fused::shared_bytes::<T>(a.n))
                }
            };
        let threads = if tier == QrTier::Narrow && team_size <= WARP_SIZE { THREADS } else { team_size };
        let (function, block) =
            (Function::own(settings.ctx, kernel)?, Grid::new(0, threads).shared_bytes(bytes));
        Ok(Self { tier, function, block, team_size, job, product, loss: settings.loss })
    }

    /// The operation that has this signature, and whose operands have these roles.
    pub fn into_operation(
        self,
        signature: Signature,
        roles: fn(&[Matrices<T>]) -> Roles<T>,
    ) -> Box<dyn Operation<T>> {
        Box::new(Whole { kernel: self, signature, roles })
    }

    /// # Safety
    /// The operands and the chunk's statuses must be valid until the work ends.
    pub unsafe fn launch_job(
        &self,
        stream: Stream<'_>,
        operands: Roles<T>,
        Chunk { inherited, status, count, .. }: Chunk<'_, T>,
    ) -> Result<()> {
        let Self { job, product, loss, team_size, block, .. } = *self;
        let [a, raw, tau, b, x] =
            operands.map(|operand| operand.unwrap_or(Matrices::dense(Global::NULL, 0, 0)));
        let factored = Factored { raw, tau };
        let args = Args { a, factored, b, x, inherited, status, job, product, loss, count, team_size };
        let grid = Grid { blocks: count.div_ceil(block.threads / team_size), ..block };
        // SAFETY: the caller's promise, and the grid is the one that the kernel describes.
        unsafe { self.function.launch(stream, grid, args) }?;
        stream.end_stage(if job == Job::Multiply { "product with Q" } else { "factor" })
    }
}

impl<T: Element> Factorizer<T> for OneLaunch<T> {
    unsafe fn launch(&self, stream: Stream<'_>, chunk: Chunk<'_, T>, _: Global<u8>) -> Result<()> {
        let [a, raw, tau] = chunk.first().map(Some);
        // SAFETY: the caller's promise.
        unsafe { self.launch_job(stream, [a, raw, tau, None, None], chunk) }
    }
}

struct Whole<T> {
    kernel: OneLaunch<T>,
    signature: Signature,
    roles: fn(&[Matrices<T>]) -> Roles<T>,
}

impl<T: Element> Operation<T> for Whole<T> {
    fn signature(&self) -> Signature {
        self.signature.clone()
    }

    unsafe fn launch(&self, stream: Stream<'_>, chunk: Chunk<'_, T>, _: Global<u8>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.kernel.launch_job(stream, (self.roles)(chunk.operands), chunk) }
    }
}

impl<T> fmt::Display for Whole<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kernel.tier.fmt(f)
    }
}
