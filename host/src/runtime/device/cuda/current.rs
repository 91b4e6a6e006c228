//! The CUDA context that is current on a thread. Every call leaves it as the caller had it.

use super::driver::*;
use crate::runtime::Result;
use crate::runtime::device::interface::Handle;
use std::marker::PhantomData;

const RESOURCE_MULTIPROCESSORS: u32 = 1;

/// The null stream, the legacy one and the per-thread one. Each stands for a stream of whichever context is current.
const DEFAULT_STREAMS: std::ops::RangeInclusive<usize> = 0..=2;

/// Keeps a context current on this thread, and then puts back the one that it displaced.
pub struct Current {
    pushed: bool,
    _stays_on_its_thread: PhantomData<*const ()>,
}

impl Current {
    const UNCHANGED: Self = Self { pushed: false, _stays_on_its_thread: PhantomData };

    /// For calls of other CUDA libraries on a stream of a GPU's, or with `None`, for the emulator.
    #[cfg(feature = "unstable")]
    pub(crate) fn of_stream(stream: Option<Handle>) -> Result<Self> {
        let Some(stream) = stream else { return Ok(Self::UNCHANGED) };
        // SAFETY: the stream is live, and the call writes the one handle.
        Self::new(create(|context| unsafe { cuStreamGetCtx(stream, context) })?)
    }

    /// For a context that is retained.
    pub(super) fn new(context: Handle) -> Result<Self> {
        if current()? == context { Ok(Self::UNCHANGED) } else { Self::push(context) }
    }

    /// For work on a stream of a GPU, whose primary context is retained.
    ///
    /// A green context is a share of the primary one, with default streams of its own. While one is current
    /// the caller means those, so it must stay current.
    pub(crate) fn for_stream(stream: Handle, (primary, device): (Handle, i32)) -> Result<Self> {
        let stays = current()? == primary || (DEFAULT_STREAMS.contains(&stream.0) && is_green(device));
        if stays { Ok(Self::UNCHANGED) } else { Self::push(primary) }
    }

    fn push(context: Handle) -> Result<Self> {
        // SAFETY: the callers' contexts are retained.
        unsafe { cuCtxPushCurrent_v2(context) }.check().map(|()| Self { pushed: true, ..Self::UNCHANGED })
    }
}

impl Drop for Current {
    fn drop(&mut self) {
        if self.pushed {
            // SAFETY: it pops what was pushed.
            let _ = unsafe { cuCtxPopCurrent_v2(&mut Handle::default()) };
        }
    }
}

/// Retains a GPU's primary context.
pub(super) fn retain(device: cust::device::Device) -> Result<cust::context::Context> {
    // cust makes it current in the place of the top of the thread's stack, so that must be a spare entry.
    // The driver may refuse a context that has been destroyed, which is no loss.
    let spare = Some(current()?)
        .filter(|&caller| caller != Handle::default())
        .and_then(|caller| Current::push(caller).ok());
    let context = with_cust(|| cust::context::Context::new(device))?;
    // On a thread that had none, its own entry is the one to pop.
    drop(spare.unwrap_or_else(|| Current { pushed: true, ..Current::UNCHANGED }));
    Ok(context)
}

/// The multiprocessors of a stream's green context, if it has one.
pub(super) fn green_multiprocessors(stream: Handle) -> Option<u32> {
    let (green, mut resource) = (green_context(stream)?, Resource::default());
    // SAFETY: the handle is the driver's own, and the call writes the one resource.
    let code = unsafe { cuGreenCtxGetDevResource(green, &mut resource, RESOURCE_MULTIPROCESSORS) };
    code.is_ok().then_some(resource.multiprocessors)
}

/// A driver before CUDA 12.4 has no green contexts, and lacks the function.
fn green_context(stream: Handle) -> Option<Handle> {
    let stream = if DEFAULT_STREAMS.contains(&stream.0) { Handle::default() } else { stream };
    // SAFETY: the stream is live, and the call writes the one handle.
    create(|green| unsafe { cuStreamGetGreenCtx(stream, green) })
        .ok()
        .filter(|&green| green != Handle::default())
}

/// Whether the current context is a green one of this GPU.
fn is_green(device: i32) -> bool {
    let mut own = -1;
    // SAFETY: the call writes the one integer.
    green_context(Handle::default()).is_some() && unsafe { cuCtxGetDevice(&mut own) }.is_ok() && own == device
}

fn current() -> Result<Handle> {
    // SAFETY: the call writes the one handle.
    create(|current| unsafe { cuCtxGetCurrent(current) })
}
