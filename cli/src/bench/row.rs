//! One row of the benchmark: measuring it, and showing it.

use super::floor::floor;
use super::suites::{Operation, Work};
use super::vendor::{Vendor, VendorResult};
use crate::failure::Result;
use crate::files::Stored;
use crate::options::{Precision, Shape, spelling};
use host::unstable::{CholeskyError, Timer, Timing, cholesky_error, error_floor, random_spd, stages};
use host::{Buffer, Cholesky, Context, Stream};
use serde::Serialize;
use std::time::Instant;

pub const HEADING: &str =
    "         shape type             µs  spread   vendor µs   ratio     error  vendor's   floor µs  plan";

/// A time and an error.
#[derive(Serialize)]
pub struct Measured {
    pub microseconds: f64,
    min_microseconds: f64,
    max_microseconds: f64,
    error_eps: f64,
    scaled_error_eps: f64,
}

impl Measured {
    pub fn new(timing: Timing, error: CholeskyError) -> Self {
        Self {
            microseconds: timing.median,
            min_microseconds: timing.min,
            max_microseconds: timing.max,
            error_eps: error.plain,
            scaled_error_eps: error.scaled,
        }
    }
}

#[derive(Serialize)]
pub struct Row {
    #[serde(flatten)]
    pub work: Work,
    plan: String,
    #[serde(flatten)]
    result: Measured,
    pub within_bound: bool,
    floor_microseconds: f64,
    host_microseconds: f64,
    workspace_bytes: usize,
    vendor: Option<VendorResult>,
    pub ratio: Option<f64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    stages: Vec<Stage>,
}

#[derive(Serialize)]
struct Stage {
    name: &'static str,
    microseconds: f64,
    in_chain: bool,
}

/// What all rows are measured with.
pub struct Bench<'a> {
    pub ctx: &'a Context,
    pub timer: Timer<'a>,
    pub vendor: Option<Vendor>,
    pub with_stages: bool,
}

impl Bench<'_> {
    pub fn measure<T: Stored>(&self, work: Work) -> Result<Row> {
        if work.operation != Operation::Cholesky {
            return self.measure_solve::<T>(work);
        }
        let (Shape { count, n }, cholesky) =
            (work.shape, Cholesky::new(self.ctx).precision(work.precision.into()));
        let plan = cholesky.prepare::<T>([count, n, n])?;
        let a = random_spd::<T>(self.ctx, count, n)?;
        let (timing, host_microseconds, factor) = self.time(|| cholesky.run(&a))?;
        factor.check()?;
        let result = Measured::new(timing, cholesky_error(a.view(), factor.l().view())?);

        let (mut l, mut status) = (factor.into_l(), Buffer::zeros(self.ctx, count)?);
        let mut workspace = Buffer::zeros(self.ctx, plan.workspace_bytes())?;
        let enqueue = |stream: Stream<'_>| plan.enqueue(stream, &a, &mut l, &mut workspace, &mut status);
        let stages = self.with_stages.then(|| stages(self.ctx, enqueue)).transpose()?;
        drop((l, workspace));
        let vendor = self.vendor.as_ref().map(|vendor| vendor.fastest(&self.timer, &a)).transpose()?;
        Ok(Row::new(
            work,
            (plan.tier().to_string(), plan.workspace_bytes()),
            (result, host_microseconds),
            vendor,
            stages,
        ))
    }

    /// The time of a call on the device and on the host, and its result.
    pub fn time<R>(&self, call: impl Fn() -> host::Result<R>) -> Result<(Timing, f64, R)> {
        let mut host_times = Vec::new();
        let (timing, result) = self.timer.time(|| {
            let start = Instant::now();
            call().inspect(|_| host_times.push(start.elapsed().as_secs_f64() * 1e6))
        })?;
        host_times.sort_by(f64::total_cmp);
        Ok((timing, host_times[host_times.len() / 2], result))
    }
}

impl Row {
    pub fn new(
        work: Work,
        (plan, workspace_bytes): (String, usize),
        (result, host_microseconds): (Measured, f64),
        vendor: Option<VendorResult>,
        stages: Option<Vec<host::unstable::Stage>>,
    ) -> Self {
        let meets_bound = |error: fn(&Measured) -> f64| {
            let reference =
                vendor.as_ref().map(|vendor| error(&vendor.result)).filter(|error| error.is_finite());
            error(&result)
                <= error_floor(work.precision.into(), work.shape.n).max(4.0 * reference.unwrap_or(0.0))
        };
        let stage = |stage: host::unstable::Stage| Stage {
            name: stage.name,
            microseconds: stage.microseconds,
            in_chain: stage.in_chain,
        };
        Self {
            work,
            plan,
            within_bound: meets_bound(|result| result.error_eps)
                && meets_bound(|result| result.scaled_error_eps),
            floor_microseconds: floor(work),
            host_microseconds,
            workspace_bytes,
            ratio: vendor.as_ref().map(|vendor| vendor.result.microseconds / result.microseconds),
            result,
            vendor,
            stages: stages.into_iter().flatten().map(stage).collect(),
        }
    }

    pub fn text(&self) -> String {
        let Measured { microseconds, min_microseconds, max_microseconds, error_eps, .. } = self.result;
        let kind = if self.work.precision == Precision::Accurate {
            spelling(self.work.dtype)
        } else {
            spelling(self.work.precision)
        };
        let spread = 100.0 * (max_microseconds - min_microseconds) / microseconds;
        let vendor = |value: fn(&Measured) -> f64| {
            self.vendor.as_ref().map_or("-".into(), |v| format!("{:.1}", value(&v.result)))
        };
        let ratio = self.ratio.map_or("-".into(), |ratio| format!("{ratio:.2}×"));
        let mut text = format!(
            "{:>14} {kind:<5}{microseconds:>14.1} {spread:>6.0}% {:>11} {ratio:>7} {error_eps:>9.1} {:>9} {:>10.1}  {}",
            self.work.shape,
            vendor(|result| result.microseconds),
            vendor(|result| result.error_eps),
            self.floor_microseconds,
            self.plan,
        );
        match self.work.operation {
            Operation::Cholesky => {}
            Operation::Inverse => text += "; inverse",
            Operation::Solve | Operation::FactorAndSolve => {
                text += &format!("; solve for {}", self.work.columns)
            }
        }
        if !self.within_bound {
            text += "  PAST THE ACCURACY BOUND";
        }
        for stage in &self.stages {
            let place = if stage.in_chain { "  in the chain of pivots: " } else { "" };
            text += &format!("\n{:>34.1}  {place}{}", stage.microseconds, stage.name);
        }
        if !self.stages.is_empty() {
            text += &format!("\n{:>34.1}  on the host, to enqueue", self.host_microseconds);
        }
        text
    }
}
