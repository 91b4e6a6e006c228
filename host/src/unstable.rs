//! What warpfactor's own command line, Python package and tests need. Any release may change it.

use crate::device::cuda::Cuda;
use crate::device::emulator::Emulator;
use crate::{Buffer, Context, Result, Stream};
use std::sync::Arc;

pub use crate::cholesky::{Blocking, Tier};
pub use crate::device::Properties;
pub use crate::device::cuda::{Current, Fork, Graph, add_library_folder, beside_capture, open_library};
pub use crate::eigh::{EighTier, Reduce, Team};
pub use crate::measure::{
    CholeskyError, QrError, Stage, Timer, Timing, cholesky_error, copy, copy_lower, qr_error, random_normal,
    random_spd, stages,
};
pub use crate::measure::{EighError, eigh_error, random_symmetric};
pub use crate::product::ProductPlan;
pub use crate::qr::{Crew, Lead, QrTier};
pub use crate::triangular::SolveTier;
pub use simt::emulator::Options as EmulatorOptions;

/// The compiled kernels.
pub fn images() -> &'static [simt::Image] {
    crate::IMAGES
}

/// What a context's device is like.
pub fn properties(ctx: &Context) -> &Properties {
    ctx.properties()
}

/// The error in eps that a mode allows on the benchmark's input, for matrices of order `n`.
pub fn error_floor(precision: crate::Precision, n: usize) -> f64 {
    precision.error_floor(n)
}

/// An emulator that is not the default one.
pub fn emulator(options: EmulatorOptions) -> Context {
    Context::new(Emulator::new(options))
}

/// A clone of a context whose solves and inversions all use this tier.
pub fn with_solve_tier(ctx: &Context, tier: SolveTier) -> Context {
    let mut clone = ctx.clone();
    clone.solve_tier = Some(tier);
    clone
}

/// A GPU that runs the sm_80 code, even if it is a Hopper.
pub fn cuda_as_sm80(ordinal: u32) -> Result<Context> {
    Ok(Context::new(Cuda::open(ordinal, Some(simt::Architecture::Sm80))?))
}

/// The bytes that a context holds of the device's memory, in use or pooled.
pub fn reserved_bytes(ctx: &Context) -> Result<u64> {
    ctx.device().reserved_bytes()
}

/// A clone of a stream's context, whose plans fit the multiprocessors that the stream may use, and share no side
/// stream with those for other streams.
pub fn planning_for(stream: Stream<'_>) -> Context {
    let mut clone = stream.ctx.clone();
    clone.planned_stream = stream.handle;
    if let Some(multiprocessors) = stream.device().partition(stream.handle) {
        clone.properties = Arc::new(Properties { multiprocessors, ..clone.properties().clone() });
    }
    clone
}

/// Waits for the context's stream, and copies the first bytes of a buffer to the host.
pub fn read_into(buffer: &Buffer<u8>, bytes: &mut [u8]) -> Result<()> {
    crate::error::require!(bytes.len() <= buffer.len(), "a buffer of {} bytes is too short", buffer.len());
    if bytes.is_empty() {
        Ok(())
    } else {
        buffer.context().device().download(buffer.global().address(), bytes)
    }
}
