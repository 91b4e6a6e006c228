//! One row of the benchmark: measuring it, and showing it.

use super::floor::floor;
use super::input::Input;
use super::suites::{Operation, Work};
use super::vendor::{Vendor, VendorResult};
use crate::failure::Result;
use crate::files::Stored;
use crate::options::{Precision, spelling};
use host::Context;
use host::unstable::{CholeskyError, EighError, QrError, Timer, Timing, error_floor};
use serde::Serialize;
use std::time::Instant;

pub const HEADING: &str = "               shape type             µs  spread   vendor µs   ratio to plain     error  vendor's   floor µs  plan";

/// A time and an error.
#[derive(Serialize)]
pub struct Measured {
    pub microseconds: f64,
    min_microseconds: f64,
    max_microseconds: f64,
    #[serde(flatten)]
    errors: Errors,
}

#[derive(Clone, Copy, Serialize)]
pub struct Errors {
    pub error_eps: f64,
    /// For Cholesky with a unit diagonal, and for QR in the worst column.
    pub scaled_error_eps: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub orthogonality_eps: Option<f64>,
}

impl From<CholeskyError> for Errors {
    fn from(error: CholeskyError) -> Self {
        Self { error_eps: error.plain, scaled_error_eps: error.scaled, orthogonality_eps: None }
    }
}

impl From<QrError> for Errors {
    fn from(error: QrError) -> Self {
        Self {
            error_eps: error.residual,
            scaled_error_eps: error.by_column,
            orthogonality_eps: Some(error.orthogonality),
        }
    }
}

impl From<EighError> for Errors {
    fn from(EighError { residual, orthogonality }: EighError) -> Self {
        Self { error_eps: residual, scaled_error_eps: residual, orthogonality_eps: Some(orthogonality) }
    }
}

impl Measured {
    pub fn new(Timing { median, min, max }: Timing, errors: impl Into<Errors>) -> Self {
        Self { microseconds: median, min_microseconds: min, max_microseconds: max, errors: errors.into() }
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
    pub plain_ratio: Option<f64>,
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
        match work.operation {
            Operation::Cholesky => self.measure_cholesky::<T>(work),
            Operation::Solve | Operation::Inverse | Operation::FactorAndSolve => {
                self.measure_solve::<T>(work)
            }
            Operation::Qr | Operation::QrWithQ => self.measure_qr::<T>(work),
            Operation::Eigh => self.measure_eigh::<T>(work),
        }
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
        let (order, theirs) =
            (work.shape.n.min(work.shape.m), vendor.as_ref().map(|vendor| vendor.result.errors));
        // An orthogonal transformation's error grows with the order. So with no vendor to compare with, and
        // for input that is not random, its floors are those for any input.
        let any_input =
            result.errors.orthogonality_eps.is_some() && (theirs.is_none() || work.input != Input::Random);
        let meets_bound = |error: fn(Errors) -> f64, floor: f64| {
            let floor = error_floor(work.precision.into(), order).max(if any_input { floor } else { 0.0 });
            error(result.errors)
                <= floor.max(4.0 * theirs.map(error).filter(|error| error.is_finite()).unwrap_or(0.0))
        };
        let within_bound = meets_bound(|errors| errors.error_eps, 4.0 * (order as f64).sqrt())
            && meets_bound(|errors| errors.scaled_error_eps, 4.0 * (order as f64).sqrt())
            && meets_bound(|errors| errors.orthogonality_eps.unwrap_or(0.0), (2.0 * order as f64).max(40.0));
        let stage = |stage: host::unstable::Stage| Stage {
            name: stage.name,
            microseconds: stage.microseconds,
            in_chain: stage.in_chain,
        };
        Self {
            work,
            plan,
            within_bound,
            floor_microseconds: floor(work),
            host_microseconds,
            workspace_bytes,
            ratio: vendor.as_ref().map(|vendor| vendor.result.microseconds / result.microseconds),
            plain_ratio: vendor.as_ref().map(|vendor| vendor.plain.microseconds / result.microseconds),
            result,
            vendor,
            stages: stages.into_iter().flatten().map(stage).collect(),
        }
    }

    pub fn text(&self) -> String {
        let Measured { microseconds, min_microseconds, max_microseconds, errors } = self.result;
        let error_eps = errors.error_eps;
        let kind = if self.work.precision == Precision::Accurate {
            spelling(self.work.dtype)
        } else {
            spelling(self.work.precision)
        };
        let spread = 100.0 * (max_microseconds - min_microseconds) / microseconds;
        let vendor = |value: fn(&Measured) -> f64| {
            self.vendor.as_ref().map_or("-".into(), |v| format!("{:.1}", value(&v.result)))
        };
        let [ratio, plain] = [self.ratio, self.plain_ratio]
            .map(|ratio| ratio.map_or("-".into(), |ratio| format!("{ratio:.2}×")));
        let mut text = format!(
            "{:>20} {kind:<5}{microseconds:>14.1} {spread:>6.0}% {:>11} {ratio:>7} {plain:>8} {error_eps:>9.1} {:>9} {:>10.1}  {}",
            self.work.shape,
            vendor(|result| result.microseconds),
            vendor(|result| result.errors.error_eps),
            self.floor_microseconds,
            self.plan,
        );
        match self.work.operation {
            Operation::Cholesky => {}
            Operation::Eigh => text += "; eigh",
            Operation::Qr => text += "; QR",
            Operation::QrWithQ => text += "; QR with Q",
            Operation::Inverse => text += "; inverse",
            Operation::Solve | Operation::FactorAndSolve => {
                text += &format!("; solve for {}", self.work.columns)
            }
        }
        if self.work.input != Input::Random {
            text += &format!(", {}", spelling(self.work.input));
        }
        if let Some(ours) = errors.orthogonality_eps {
            let theirs = vendor(|result| result.errors.orthogonality_eps.unwrap_or(f64::NAN));
            text += &format!("; orthogonality {ours:.1}, vendor's {theirs}");
        }
        if let Some(VendorResult { route, cusolver, .. }) = &self.vendor {
            text += &format!("; against {route}, {cusolver}");
        }
        if !self.within_bound {
            text += "  PAST THE ACCURACY BOUND";
        }
        for stage in &self.stages {
            let place = if stage.in_chain { "  in the chain of pivots: " } else { "" };
            text += &format!("\n{:>40.1}  {place}{}", stage.microseconds, stage.name);
        }
        if !self.stages.is_empty() {
            text += &format!("\n{:>40.1}  on the host, to enqueue", self.host_microseconds);
        }
        text
    }
}
