//! Owners for the handles that a device lends.

use super::gemm::Gemm;
use super::{Handle, LaneHandles};
use crate::{Context, Result, Stream};
use simt::Global;

/// The use of cuBLAS, and a side stream of high priority which no other plan has.
pub(crate) struct Lane {
    ctx: Context,
    handles: LaneHandles,
}

impl Lane {
    pub fn new(ctx: &Context) -> Result<Self> {
        Ok(Self { ctx: ctx.clone(), handles: ctx.device().take_lane(ctx.planned_stream)? })
    }

    /// Enqueues a product.
    ///
    /// # Safety
    /// The operands, and [`WORKSPACE_BYTES`](super::gemm::WORKSPACE_BYTES) at `workspace`, must be
    /// valid until it ends.
    pub unsafe fn gemm(&self, stream: Stream<'_>, workspace: Global<u8>, gemm: Gemm) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.ctx.device().gemm(stream.handle, workspace.address(), &gemm) }
    }

    /// Runs `side` on the side stream and `main` on `stream`, both after what is on `stream` now. The
    /// side stream has rejoined `stream` when this returns, even with an error.
    pub fn beside(
        &self,
        stream: Stream<'_>,
        side: impl FnOnce(Stream<'_>) -> Result<()>,
        main: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let (device, LaneHandles { side_stream, event, .. }) = (self.ctx.device(), self.handles);
        let follow =
            |follower, leader| device.record(event, leader).and_then(|()| device.wait(follower, event));
        follow(side_stream, stream.handle)?;
        let outcome = side(Stream::new(&self.ctx, side_stream)).and_then(|()| main());
        outcome.and(follow(stream.handle, side_stream))
    }
}

impl Drop for Lane {
    fn drop(&mut self) {
        self.ctx.device().return_lane(self.handles);
    }
}

/// A point in the context's stream whose time can be read.
pub(crate) struct Event {
    ctx: Context,
    handle: Handle,
}

impl Event {
    pub fn new(ctx: &Context) -> Result<Self> {
        Ok(Self { ctx: ctx.clone(), handle: ctx.device().create_event()? })
    }

    pub fn record(&self) -> Result<()> {
        self.ctx.device().record(self.handle, self.ctx.device().stream())
    }

    /// Waits for this event, and returns the microseconds since `start`.
    pub fn since(&self, start: &Self) -> Result<f64> {
        self.ctx.device().elapsed(start.handle, self.handle)
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        self.ctx.device().destroy_event(self.handle);
    }
}
