//! Where a call's time goes.

use super::Timer;
use crate::device::Event;
use crate::{Buffer, Context, Result, Stream};
use gpu_kernels::cholesky::persistent::{LAPS, Stopwatch};
use std::cell::RefCell;

/// The time of one kind of work in a call.
#[derive(Clone, Debug)]
pub struct Stage {
    /// What the work is.
    pub name: &'static str,
    /// Its time, summed over the call.
    pub microseconds: f64,
    /// Whether it is a part of the first matrix's chain of pivots, timed inside the persistent kernel.
    /// Those parts lie within the other stages.
    pub in_chain: bool,
}

/// Collects an event at the end of each stage of a stream.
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

    pub fn stopwatch(&self) -> Stopwatch {
        Stopwatch(self.moments.global())
    }
}

/// Runs `work` on a cold cache, and returns its stages in the order in which each first ends. The
/// events between stages add a little time of their own.
pub fn stages(ctx: &Context, mut work: impl FnMut(Stream<'_>) -> Result<()>) -> Result<Vec<Stage>> {
    work(ctx.stream())?;
    let recorder = Recorder { ends: RefCell::default(), moments: Buffer::zeros(ctx, LAPS.len() + 1)? };
    let timer = Timer::new(ctx)?;
    timer.flush()?;
    recorder.end_stage("")?;
    work(Stream { recorder: Some(&recorder), ..ctx.stream() })?;

    let mut stages: Vec<Stage> = Vec::new();
    for [(_, start), (name, end)] in recorder.ends.borrow().array_windows() {
        let microseconds = end.since(start)?;
        match stages.iter_mut().find(|stage| stage.name == *name) {
            Some(stage) => stage.microseconds += microseconds,
            None => stages.push(Stage { name, microseconds, in_chain: false }),
        }
    }
    let moments = recorder.moments.to_vec()?;
    let totals = moments.array_windows().map(|[start, end]| end.wrapping_sub(*start));
    let laps = LAPS.into_iter().zip(totals).filter(|&(_, nanoseconds)| nanoseconds > 0);
    stages.extend(laps.map(|(name, nanoseconds)| Stage {
        name,
        microseconds: f64::from(nanoseconds) / 1e3,
        in_chain: true,
    }));
    Ok(stages)
}
