//! Times one operation, as docs/benchmarks.md describes.

use super::stages::{Stage, stages};
use crate::dynamic::Request;
use crate::plan::{Argument, Array, Errors};
use crate::runtime::{Result, Timer, Timing};
use std::time::Instant;

/// What the benchmark found.
#[derive(Debug)]
pub struct Measurement {
    /// The tier, in words.
    pub plan: String,
    /// What the plan needs.
    pub workspace_bytes: usize,
    /// Of a whole call on the device: preparing the plan, allocating, and the work.
    pub timing: Timing,
    /// The median time that the host takes to make that call.
    pub host_microseconds: f64,
    /// The results of the last call, in which no matrix has failed.
    pub outputs: Vec<Array>,
    /// Their errors, if the table has a measure for those.
    pub errors: Option<Errors>,
    /// Where the time goes, if that was asked for.
    pub stages: Vec<Stage>,
}

/// Times a request on these inputs, and checks its results.
pub fn benchmark(
    timer: &Timer<'_>,
    request: &Request<'_>,
    inputs: &[Argument<'_>],
    with_stages: bool,
) -> Result<Measurement> {
    let (ctx, plan, mut host_times) = (request.ctx, request.prepare()?, Vec::new());
    let (timing, (outputs, status)) = timer.time(|| {
        let start = Instant::now();
        let results = request.prepare()?.allocate_and_enqueue(ctx.stream(), inputs);
        results.inspect(|_| host_times.push(start.elapsed().as_secs_f64() * 1e6))
    })?;
    host_times.sort_by(f64::total_cmp);
    status.check(request.dtype)?;

    let arguments: Vec<_> = inputs.iter().copied().chain(outputs.iter().map(Array::argument)).collect();
    let errors = request.errors(&arguments)?;
    let stages =
        with_stages.then(|| stages(ctx, timer, |stream| plan.allocate_and_enqueue(stream, inputs).map(drop)));
    Ok(Measurement {
        plan: plan.to_string(),
        workspace_bytes: plan.workspace_bytes(),
        timing,
        host_microseconds: host_times[host_times.len() / 2],
        outputs,
        errors,
        stages: stages.transpose()?.unwrap_or_default(),
    })
}
