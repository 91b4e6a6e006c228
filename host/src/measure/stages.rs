//! Where a call's time goes.

use crate::runtime::{Buffer, Context, Recorder, Result, Stream, Timer};
use gpu_kernels::cholesky::persistent::LAPS;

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

/// Runs `work` on a cold cache, and returns its stages in the order in which each first ends. The
/// events between stages add a little time of their own.
pub(super) fn stages(
    ctx: &Context,
    timer: &Timer<'_>,
    work: impl Fn(Stream<'_>) -> Result<()>,
) -> Result<Vec<Stage>> {
    work(ctx.stream())?;
    let moments = Buffer::zeros(ctx, LAPS.len() + 1)?;
    timer.flush()?;
    let recorder = Recorder::start(moments)?;
    let mut stream = ctx.stream();
    stream.recorder = Some(&recorder);
    work(stream)?;

    let (times, moments, mut stages) = (recorder.stages()?, recorder.into_moments()?, Vec::<Stage>::new());
    for (name, microseconds) in times {
        match stages.iter_mut().find(|stage| stage.name == name) {
            Some(stage) => stage.microseconds += microseconds,
            None => stages.push(Stage { name, microseconds, in_chain: false }),
        }
    }
    let totals = moments.array_windows().map(|[start, end]| end.wrapping_sub(*start));
    let laps = LAPS.into_iter().zip(totals).filter(|&(_, nanoseconds)| nanoseconds > 0);
    stages.extend(laps.map(|(name, nanoseconds)| Stage {
        name,
        microseconds: f64::from(nanoseconds) / 1e3,
        in_chain: true,
    }));
    Ok(stages)
}
