//! CUDA events, for timing.

use super::device::interface::Handle;
use super::{Context, Result};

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
