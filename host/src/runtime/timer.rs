//! Times work on the device, from a cold cache.

use super::event::Event;
use crate::runtime::{Buffer, Context, Error, Result};

/// Runs are repeated for about this long, within these limits.
const BUDGET_MICROSECONDS: f64 = 100_000.0;
const RUNS: std::ops::RangeInclusive<usize> = 3..=31;

/// The times of several runs, in microseconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Timing {
    /// The median.
    pub median: f64,
    /// The fastest.
    pub min: f64,
    /// The slowest.
    pub max: f64,
}

/// A pair of events, and memory with which to flush the L2 cache.
pub struct Timer<'a> {
    ctx: &'a Context,
    events: [Event; 2],
    flush: Buffer<u8>,
}

impl<'a> Timer<'a> {
    /// A timer for the context's stream.
    pub fn new(ctx: &'a Context) -> Result<Self> {
        let flush = Buffer::unwritten(ctx, 4 * ctx.properties().cache_bytes)?;
        Ok(Self { ctx, events: [Event::new(ctx)?, Event::new(ctx)?], flush })
    }

    /// Enqueues writes that push everything else out of the cache.
    pub(crate) fn flush(&self) -> Result<()> {
        self.ctx.device().fill(self.flush.global().address(), 1, self.flush.len())
    }

    /// Times one run of `work`, and returns its result too.
    pub fn once<R, E: From<Error>>(&self, work: impl FnOnce() -> Result<R, E>) -> Result<(f64, R), E> {
        let [start, end] = &self.events;
        self.flush()?;
        start.record()?;
        let result = work()?;
        end.record()?;
        Ok((end.since(start)?, result))
    }

    /// Warms `work` up, times it several times, and returns its last result too.
    pub fn time<R, E: From<Error>>(&self, mut work: impl FnMut() -> Result<R, E>) -> Result<(Timing, R), E> {
        self.once(&mut work)?;
        let mut times = Vec::new();
        loop {
            let (time, result) = self.once(&mut work)?;
            times.push(time);
            let spent = times.len() >= *RUNS.start() && times.iter().sum::<f64>() > BUDGET_MICROSECONDS;
            if times.len() % 2 == 1 && (spent || times.len() >= *RUNS.end()) {
                times.sort_by(f64::total_cmp);
                return Ok((
                    Timing { median: times[times.len() / 2], min: times[0], max: times[times.len() - 1] },
                    result,
                ));
            }
        }
    }
}
