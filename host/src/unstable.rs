//! What warpfactor's own command line, Python package and tests need. Any release may change it.
//!
//! [`dynamic`] and [`measure`] are what the first two are built on. The rest are hooks, mostly for the tests.

use crate::runtime::device::cuda::Cuda;
use crate::runtime::device::emulator::Emulator;
use crate::runtime::{Buffer, Context, Function, Grid, Result, SpanMut, Stream, require};
use gpu_kernels::status::any;
use simt::Global;
use std::any::Any;

/// The table of operations, for callers that learn the operation and the type at run time.
pub mod dynamic {
    pub use crate::dynamic::*;
    pub use crate::plan::{AnyPlan, Argument, Array, Form, Operand, Signature};
    pub use gpu_kernels::DType;
}

/// The benchmark and the self-test of any operation in that table.
pub mod measure {
    pub use crate::measure::*;
}

pub use crate::ops::cholesky::{Blocking, CholeskyError, CholeskyTier, cholesky_error};
pub use crate::ops::eigh::{EighError, EighTier, GroupSize, Reduce, Stages, eigh_error, eigvalsh_error};
pub use crate::ops::gemm::Split;
pub use crate::ops::lu::{LuBlocking, LuTier, lu_error};
pub use crate::ops::qr::{ColumnPlan, LaunchConfig, Peel, QrError, QrTier, TreeSizes, qr_error};
pub use crate::ops::svd::{SvdMethod, SvdTier, svd_error, svdvals_error};
pub use crate::ops::triangular::{SolveTier, solve_error};
pub use crate::plan::random::{random_normal, random_spd, random_symmetric};
pub use crate::plan::{Bound, Errors};
pub use crate::runtime::device::cuda::current::Current;
pub use crate::runtime::device::library::{add_library_folder, open_library};
pub use crate::runtime::{Fork, Graph, Properties, Timer, Timing, beside_capture};
pub use simt::emulator::Options as EmulatorOptions;

/// The compiled kernels.
pub fn images() -> &'static [simt::Image] {
    crate::runtime::kernel::IMAGES
}

/// What a context's device is like.
pub fn properties(ctx: &Context) -> &Properties {
    ctx.properties()
}

/// An emulator that is not the default one.
pub fn emulator(options: EmulatorOptions) -> Context {
    Context::new(Emulator::new(options))
}

/// A clone of a context that forces this tier on every operation that has tiers of its type, as a part of another too.
pub fn with_tier(ctx: &Context, tier: impl Any + Send + Sync) -> Context {
    ctx.forcing(tier)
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
    let partition = stream.device().partition(stream.handle);
    let mut clone = partition.map_or_else(|| stream.ctx.clone(), |share| stream.ctx.confined_to(share));
    clone.planned_stream = stream.handle;
    clone
}

/// Whether the plans that were made on a clone [for a stream](planning_for) still suit it. A default stream has
/// the multiprocessors of whichever green context is current.
pub fn is_planned_for(stream: Stream<'_>) -> bool {
    let all = stream.device().properties().multiprocessors;
    stream.device().partition(stream.handle).unwrap_or(all) == stream.ctx.properties().multiprocessors
}

/// Waits for a stream, and tells whether any of the statuses is a failure.
pub fn any_failure(stream: Stream<'_>, statuses: SpanMut<'_, i32>) -> Result<bool> {
    const MOST: usize = 1 << 30;
    statuses.require(stream.ctx, 0, "status array")?;
    let function = Function::own(stream.ctx, any::any_failure::<f32>())?;
    stream.device().ask(stream.handle, &|answer| {
        (0..statuses.len).step_by(MOST).try_for_each(|first| {
            let (start, count) = (statuses.start.offset(first as i64), MOST.min(statuses.len - first) as u32);
            let args = any::Args { statuses: start, answer: Global::new(answer), count };
            // SAFETY: the span vouches for its memory, and the device for the word.
            unsafe { function.launch(stream, Grid::covering(count.div_ceil(8), any::THREADS), args) }
        })
    })
}

/// Waits for the context's stream, and copies the first bytes of a buffer to the host.
pub fn read_into(buffer: &Buffer<u8>, bytes: &mut [u8]) -> Result<()> {
    require!(bytes.len() <= buffer.len(), "a buffer of {} bytes is too short", buffer.len());
    if bytes.is_empty() {
        Ok(())
    } else {
        buffer.context().device().download(buffer.global().address(), bytes)
    }
}
