//! CUDA graphs: capturing work, as the tests and the benchmark do, and preparing one during another library's capture.

use super::device::cuda::current::Current;
use super::device::cuda::driver::*;
use super::device::interface::Handle;
use super::{Context, Error, Result, Stream};

/// The strictest mode: an allocation or a wait on any thread invalidates the capture.
const CAPTURE_GLOBAL: u32 = 0;
const CAPTURE_RELAXED: u32 = 2;

/// Runs `prepare`, which may load and allocate, without invalidating a capture that is under way.
pub fn beside_capture<R>(prepare: impl FnOnce() -> R) -> R {
    let mut mode = CAPTURE_RELAXED;
    // SAFETY: it swaps the thread's mode with the one integer.
    let mut exchange = || unsafe { cuThreadExchangeStreamCaptureMode(&mut mode) }.is_ok();
    // This fails only if the driver has not started, and then nothing is being captured.
    let relaxed = exchange();
    let prepared = prepare();
    if relaxed {
        exchange();
    }
    prepared
}

/// Work that was captured from a context's stream, and can be run again.
pub struct Graph<'a> {
    ctx: &'a Context,
    executable: Handle,
}

impl<'a> Graph<'a> {
    /// Captures what `work` enqueues, without running it.
    pub fn capture(ctx: &'a Context, work: impl FnOnce(Stream<'_>) -> Result<()>) -> Result<Self> {
        if ctx.is_emulator() {
            return Err(Error::NoGpu("the emulator has no graphs".into()));
        }
        let stream = ctx.stream();
        stream.synchronize()?;
        let _current = Current::of(ctx)?;
        let (mut graph, mut executable) = Default::default();
        // SAFETY: the stream is the context's, and each handle is used only after the call that makes it.
        unsafe {
            cuStreamBeginCapture_v2(stream.handle, CAPTURE_GLOBAL).check()?;
            work(stream).and(cuStreamEndCapture(stream.handle, &mut graph).check())?;
            cuGraphInstantiateWithFlags(&mut executable, graph, 0)
                .check()
                .and(cuGraphDestroy(graph).check())?;
        }
        Ok(Self { ctx, executable })
    }

    /// Enqueues the work on the context's stream.
    ///
    /// # Safety
    /// The plans and memory that it used must still exist.
    pub unsafe fn replay(&self) -> Result<()> {
        let _current = Current::of(self.ctx)?;
        // SAFETY: the caller's promise.
        unsafe { cuGraphLaunch(self.executable, self.ctx.stream().handle) }.check()
    }
}

impl Drop for Graph<'_> {
    fn drop(&mut self) {
        // SAFETY: the handle is this graph's own.
        let _ = unsafe { cuGraphExecDestroy(self.executable) };
    }
}
