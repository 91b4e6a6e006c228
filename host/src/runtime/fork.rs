//! Extra streams that branch off a context's own and join it again, for the benchmark's peer.

use super::device::cuda::current::Current;
use super::device::cuda::driver::*;
use super::device::interface::Handle;
use super::{Context, Error, Result};
use std::ffi::c_void;

/// Streams of a GPU, and the event that orders them.
pub struct Fork {
    ctx: Context,
    streams: Vec<Handle>,
    event: Handle,
}

impl Fork {
    /// Makes `count` streams.
    pub fn new(ctx: &Context, count: usize) -> Result<Self> {
        let _current = Current::of(ctx)?;
        // SAFETY: each call writes the one handle.
        unsafe {
            let event = create(|event| cuEventCreate(event, EVENT_DISABLE_TIMING))?;
            let mut fork = Self { ctx: ctx.clone(), streams: Vec::new(), event };
            for _ in 0..count {
                fork.streams
                    .push(create(|stream| cuStreamCreateWithPriority(stream, STREAM_NON_BLOCKING, 0))?);
            }
            Ok(fork)
        }
    }

    /// Each `CUstream`.
    pub fn streams(&self) -> impl Iterator<Item = *mut c_void> {
        self.streams.iter().map(|stream| stream.pointer())
    }

    /// Has the first `count` streams follow the context's, calls `work`, and has the context's follow them.
    pub fn around<E: From<Error>>(
        &self,
        count: usize,
        work: impl FnOnce() -> Result<(), E>,
    ) -> Result<(), E> {
        let (device, streams) = (self.ctx.device(), &self.streams[..count]);
        device.record(self.event, device.stream())?;
        streams.iter().try_for_each(|&stream| device.wait(stream, self.event))?;
        let outcome = work();
        for &stream in streams {
            device.record(self.event, stream)?;
            device.wait(device.stream(), self.event)?;
        }
        outcome
    }
}

impl Drop for Fork {
    fn drop(&mut self) {
        let _current = Current::of(&self.ctx);
        // SAFETY: the handles are this value's own. The driver keeps each until its work has ended.
        unsafe {
            self.streams.iter().for_each(|&stream| _ = cuStreamDestroy_v2(stream));
            _ = cuEventDestroy_v2(self.event);
        }
    }
}
