//! Queues of work on a device.

use super::device::cuda::current::Current;
use super::device::interface::{Device, Handle};
use super::trace::Recorder;
use super::{Context, Gemm, Result};
use simt::Global;
use std::ffi::c_void;
use std::fmt;
use std::marker::PhantomData;

/// A CUDA stream: the context's own, or one borrowed from another library.
///
/// It stays on the thread that made it, because CUDA's per-thread default stream means a different
/// stream on each:
///
/// ```compile_fail,E0277
/// fn sendable<T: Send>() {}
/// sendable::<host::Stream<'static>>();
/// ```
/// ```compile_fail,E0277
/// fn shareable<T: Sync>() {}
/// shareable::<host::Stream<'static>>();
/// ```
#[derive(Clone, Copy)]
pub struct Stream<'a> {
    pub(crate) ctx: &'a Context,
    pub(crate) handle: Handle,
    pub(crate) recorder: Option<&'a Recorder>,
    _stays_on_its_thread: PhantomData<*const ()>,
}

impl Context {
    /// The context's own stream, in whose order all its memory is allocated, copied and freed.
    pub fn stream(&self) -> Stream<'_> {
        Stream::new(self, self.device().stream())
    }
}

impl<'a> Stream<'a> {
    pub(crate) fn new(ctx: &'a Context, handle: Handle) -> Self {
        Self { ctx, handle, recorder: None, _stays_on_its_thread: PhantomData }
    }

    /// Borrows a `CUstream`, which may be the legacy or the per-thread default one.
    ///
    /// # Safety
    /// The stream must belong to the primary context of `ctx`'s GPU, and live for `'a`. Memory that
    /// work on it uses must be ready when that work starts, and must not be freed or used elsewhere
    /// until it ends. For a [`Buffer`](crate::Buffer) or [`Batch`](crate::Batch), that means
    /// synchronising with [`Context::stream`] before and after.
    ///
    /// `ctx`, or a clone of it, must outlive all the work that is enqueued on the stream: dropping the last one unloads
    /// the kernels, and waits only for the context's own stream.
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

    /// Keeps the stream's CUDA context current, which spares each launch and allocation meanwhile from switching to it.
    pub(crate) fn make_current(self) -> Result<Option<Current>> {
        self.device().primary().map(|primary| Current::for_stream(self.handle, primary)).transpose()
    }

    pub(crate) fn device(self) -> &'a dyn Device {
        self.ctx.device()
    }

    /// Enqueues a product, for a plan that has [started cuBLAS](Device::start_blas).
    ///
    /// # Safety
    /// The operands, and [`WORKSPACE_BYTES`](super::gemm::WORKSPACE_BYTES) at `workspace`, must be valid until it ends.
    pub(crate) unsafe fn gemm(self, workspace: Global<u8>, gemm: Gemm) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.device().gemm(self.handle, workspace.address(), &gemm) }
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
