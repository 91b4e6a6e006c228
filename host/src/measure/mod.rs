//! The instruments of the benchmark and the tuner. Input is made and results are checked on the
//! device, since the largest matrices would take the host minutes.
#![cfg_attr(not(feature = "unstable"), allow(unused_imports))]

mod accuracy;
mod eigh;
mod input;
mod qr;
mod residuals;
mod stages;
mod timer;

pub use accuracy::{CholeskyError, cholesky_error};
pub use eigh::{EighError, eigh_error};
pub use input::{copy, copy_lower, random_normal, random_spd, random_symmetric};
pub use qr::{QrError, qr_error};
pub(crate) use stages::Recorder;
pub use stages::{Stage, stages};
pub use timer::{Timer, Timing};

use crate::device::Lane;
use crate::device::gemm::{self, Gemm};
use crate::kernel::{Function, Grid};
use crate::{Buffer, Context, Result};
use gpu_kernels::Matrices;
use gpu_kernels::measure::convert::{self, Upper};
use gpu_kernels::tile::Walk;
use simt::Kernel;

/// The f64 elements that are worked on at a time, unless one matrix has more.
const CHUNK_ELEMENTS: usize = 1 << 25;

/// Two f64 copies of some of a batch's matrices, and the means to multiply them.
struct Bench<'a> {
    ctx: &'a Context,
    lane: Lane,
    blas: Buffer<u8>,
    memory: [Buffer<f64>; 2],
    n: u32,
    chunk: usize,
}

impl<'a> Bench<'a> {
    fn new(ctx: &'a Context, count: usize, n: usize) -> Result<Self> {
        let size = n.saturating_mul(n);
        let chunk = (CHUNK_ELEMENTS / size.max(1024)).min(count).max(1);
        let matrices = || Buffer::unwritten(ctx, chunk * size);
        let (memory, blas) = ([matrices()?, matrices()?], Buffer::unwritten(ctx, gemm::WORKSPACE_BYTES)?);
        Ok(Self { ctx, lane: Lane::new(ctx)?, blas, memory, n: n as u32, chunk })
    }

    /// The first matrix and the count of each chunk.
    fn chunks(&self, count: usize) -> impl Iterator<Item = (i64, u32)> {
        (0..count).step_by(self.chunk).map(move |first| (first as i64, self.chunk.min(count - first) as u32))
    }

    fn factor(&self) -> Matrices<f64> {
        Matrices::dense(self.memory[0].global(), self.n, self.n)
    }

    fn product(&self) -> Matrices<f64> {
        Matrices::dense(self.memory[1].global(), self.n, self.n)
    }

    /// `product += alpha·factor·factorᵀ`.
    fn accumulate(&self, alpha: f64, count: u32) -> Result<()> {
        let gemm = Gemm { alpha, ..Gemm::subtract(self.product(), self.factor(), self.factor(), count) };
        // SAFETY: the operands and the workspace are this bench's buffers, and hold a chunk.
        unsafe { self.lane.gemm(self.ctx.stream(), self.blas.global(), gemm) }
    }
}

/// Enqueues a copy of `count` matrices.
///
/// # Safety
/// Both batches must have that many, of one shape, in memory of `ctx`.
unsafe fn convert<A: Copy, B: Copy>(
    ctx: &Context,
    kernel: Kernel<convert::Args<A, B>>,
    (from, to): (Matrices<A>, Matrices<B>),
    count: u32,
    upper: Upper,
) -> Result<()> {
    let order = Walk::over(to, count);
    let args = convert::Args { from, to, order, upper };
    // SAFETY: the caller's promise.
    unsafe {
        Function::own(ctx, kernel)?.launch(ctx.stream(), Grid::new(order.blocks(), Walk::THREADS), args)
    }
}

/// The larger error, where NaN is the largest.
fn worse(worst: f64, error: f64) -> f64 {
    if error.is_nan() { f64::INFINITY } else { worst.max(error) }
}
