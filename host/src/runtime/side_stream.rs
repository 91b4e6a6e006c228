//! A second stream for one plan, on which a chain of short steps, such as a look-ahead, runs beside the main work.

use super::device::interface::SideHandles;
use super::{Context, Result, Stream};

/// A stream of high priority that no other plan has.
pub(crate) struct SideStream {
    ctx: Context,
    handles: SideHandles,
}

impl SideStream {
    pub fn new(ctx: &Context) -> Result<Self> {
        Ok(Self { ctx: ctx.clone(), handles: ctx.device().take_side_stream(ctx.planned_stream)? })
    }

    /// Runs `side` on the side stream and `main` on `stream`, both after what is on `stream` now. The
    /// side stream has rejoined `stream` when this returns, even with an error.
    pub fn beside(
        &self,
        stream: Stream<'_>,
        side: impl FnOnce(Stream<'_>) -> Result<()>,
        main: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let (device, SideHandles { side_stream, event, .. }) = (self.ctx.device(), self.handles);
        let follow =
            |follower, leader| device.record(event, leader).and_then(|()| device.wait(follower, event));
        follow(side_stream, stream.handle)?;
        let outcome = side(Stream::new(&self.ctx, side_stream)).and_then(|()| main());
        outcome.and(follow(stream.handle, side_stream))
    }
}

impl Drop for SideStream {
    fn drop(&mut self) {
        self.ctx.device().return_side_stream(self.handles);
    }
}
