//! Queues of work on a device.

use crate::device::{Device, Handle};
use crate::measure::Recorder;
use crate::{Context, Result};
use std::ffi::c_void;
use std::fmt;

/// A CUDA stream: the context's own, or one borrowed from another library.
///
/// It stays on the thread that made it, because CUDA's per-thread default stream means a different
/// stream on each.
#[derive(Clone, Copy)]
pub struct Stream<'a> {
    pub(crate) ctx: &'a Context,
    pub(crate) handle: Handle,
    pub(crate) recorder: Option<&'a Recorder>,
}

impl<'a> Stream<'a> {
    pub(crate) fn new(ctx: &'a Context, handle: Handle) -> Self {
        Self { ctx, handle, recorder: None }
    }

    /// Borrows a `CUstream`, which may be the legacy or the per-thread default one.
    ///
    /// # Safety
    /// The stream must belong to the primary context of `ctx`'s GPU, and live for `'a`. Memory that
    /// work on it uses must be ready when that work starts, and must not be freed or used elsewhere
    /// until it ends. For a [`Buffer`](crate::Buffer) or [`Batch`](crate::Batch), that means
    /// synchronising with [`Context::stream`] before and after.
    pub unsafe fn from_raw(ctx: &'a Context, stream: *mut c_void) -> Self {
        Self::new(ctx, Handle(stream.expose_provenance()))
    }

    /// The `CUstream`. On the emulator it means nothing.
    pub fn as_raw(self) -> *mut c_void {
        self.handle.pointer()
    }

    /// Waits for all that has been enqueued.
    pub fn synchronize(self) -> Result<()> {
        self.device().synchronize(self.handle)
    }

    pub(crate) fn device(self) -> &'a dyn Device {
        self.ctx.device()
    }

    /// Names the work since the last such call, if the stream's stages are being timed.
    pub(crate) fn end_stage(self, name: &'static str) -> Result<()> {
        self.recorder.map_or(Ok(()), |recorder| recorder.end_stage(name))
    }
}

impl fmt::Debug for Stream<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Stream").field(&self.as_raw()).finish()
    }
}
