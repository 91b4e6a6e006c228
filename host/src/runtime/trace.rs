//! Records when each stage of a call ends.

use super::event::Event;
use super::{Buffer, Result};
use std::cell::RefCell;

/// Collects an event at the end of each stage on a stream, and what kernels time for themselves.
pub(crate) struct Recorder {
    ends: RefCell<Vec<(&'static str, Event)>>,
    moments: Buffer<u32>,
}

impl Recorder {
    pub fn end_stage(&self, name: &'static str) -> Result<()> {
        let event = Event::new(self.moments.context())?;
        event.record()?;
        self.ends.borrow_mut().push((name, event));
        Ok(())
    }

    /// Where a kernel adds up the times of its moments.
    pub fn moments(&self) -> simt::Global<u32> {
        self.moments.global()
    }
}

#[cfg(feature = "unstable")]
impl Recorder {
    /// Starts the first stage. The moments must be zero.
    pub fn start(moments: Buffer<u32>) -> Result<Self> {
        let recorder = Self { ends: RefCell::default(), moments };
        recorder.end_stage("").map(|()| recorder)
    }

    /// Waits, and returns the name and the microseconds of each stage.
    pub fn stages(&self) -> Result<Vec<(&'static str, f64)>> {
        self.ends
            .borrow()
            .array_windows()
            .map(|[(_, start), (name, end)]| Ok((*name, end.since(start)?)))
            .collect()
    }

    /// Waits, and returns what the kernels added up.
    pub fn into_moments(self) -> Result<Vec<u32>> {
        self.moments.to_vec()
    }
}
