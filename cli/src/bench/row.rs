//! One row of the benchmark: measuring it, and showing it.

use super::floor::floor;
use super::suites::Suite;
use super::vendor::{Vendor, VendorResult};
use crate::failure::Result;
use crate::files::Stored;
use crate::options::{Dtype, Precision, Shape, spelling};
use host::unstable::{CholeskyError, Timer, Timing, cholesky_error, error_floor, random_spd, stages};
use host::{Batch, Buffer, Cholesky, CholeskyPlan, Context};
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
    pub suite: Option<Suite>,
    #[serde(flatten)]
    pub shape: Shape,
    dtype: Dtype,
    precision: Precision,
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
    pub fn measure<T: Stored>(
        &self,
        suite: Option<Suite>,
        shape: Shape,
        precision: Precision,
    ) -> Result<Row> {
        let (Shape { count, n }, cholesky) = (shape, Cholesky::new(self.ctx).precision(precision.into()));
        let plan = cholesky.prepare::<T>([count, n, n])?;
        let a = random_spd::<T>(self.ctx, count, n)?;

        let mut host_times = Vec::new();
        let (timing, factor) = self.timer.time(|| {
            let start = Instant::now();
            cholesky.run(&a).inspect(|_| host_times.push(start.elapsed().as_secs_f64() * 1e6))
        })?;
        host_times.sort_by(f64::total_cmp);
        factor.check()?;
        let result = Measured::new(timing, cholesky_error((&a).into(), factor.l().into())?);
        drop(factor);

        let stages = if self.with_stages { self.stages(&plan, &a)? } else { Vec::new() };
        let vendor = self.vendor.as_ref().map(|vendor| vendor.fastest(&self.timer, &a)).transpose()?;
        let meets_bound = |error: fn(&Measured) -> f64| {
            let reference =
                vendor.as_ref().map(|vendor| error(&vendor.result)).filter(|error| error.is_finite());
            error(&result) <= error_floor(precision.into(), n).max(4.0 * reference.unwrap_or(0.0))
        };
        Ok(Row {
            suite,
            shape,
            dtype: T::DTYPE,
            precision,
            plan: plan.tier().to_string(),
            within_bound: meets_bound(|result| result.error_eps)
                && meets_bound(|result| result.scaled_error_eps),
            floor_microseconds: floor(shape, T::DTYPE, precision),
            host_microseconds: host_times[host_times.len() / 2],
            workspace_bytes: plan.workspace_bytes(),
            ratio: vendor.as_ref().map(|vendor| vendor.result.microseconds / result.microseconds),
            result,
            vendor,
            stages,
        })
    }

    fn stages<T: Stored>(&self, plan: &CholeskyPlan<T>, a: &Batch<T>) -> Result<Vec<Stage>> {
        let mut l = Batch::zeros(self.ctx, a.shape())?;
        let (mut workspace, mut status) =
            (Buffer::zeros(self.ctx, plan.workspace_bytes())?, Buffer::zeros(self.ctx, a.shape()[0])?);
        let stages = stages(self.ctx, |stream| plan.enqueue(stream, a, &mut l, &mut workspace, &mut status))?;
        Ok(stages
            .iter()
            .map(|stage| Stage {
                name: stage.name,
                microseconds: stage.microseconds,
                in_chain: stage.in_chain,
            })
            .collect())
    }
}

impl Row {
    pub fn text(&self) -> String {
        let Measured { microseconds, min_microseconds, max_microseconds, error_eps, .. } = self.result;
        let kind = if self.precision == Precision::Accurate {
            spelling(self.dtype)
        } else {
            spelling(self.precision)
        };
        let spread = 100.0 * (max_microseconds - min_microseconds) / microseconds;
        let vendor = |value: fn(&Measured) -> f64| {
            self.vendor.as_ref().map_or("-".into(), |v| format!("{:.1}", value(&v.result)))
        };
        let ratio = self.ratio.map_or("-".into(), |ratio| format!("{ratio:.2}×"));
        let mut text = format!(
            "{:>14} {kind:<5}{microseconds:>14.1} {spread:>6.0}% {:>11} {ratio:>7} {error_eps:>9.1} {:>9} {:>10.1}  {}",
            self.shape,
            vendor(|result| result.microseconds),
            vendor(|result| result.error_eps),
            self.floor_microseconds,
            self.plan,
        );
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
