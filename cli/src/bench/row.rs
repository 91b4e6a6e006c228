//! One row of the benchmark: judging it, and showing it.

use super::floor::floor;
use super::input::Input;
use super::measured::Measured;
use super::suites::{Operation, Work};
use super::vendor::VendorResult;
use crate::options::{Precision, spelling};
use host::unstable::measure::Measurement;
use host::unstable::{Bound, Errors};
use serde::Serialize;

pub const HEADING: &str = "               shape type             µs  spread   vendor µs   ratio to plain     error  vendor's   floor µs  plan";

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

impl Row {
    pub fn new(work: Work, ours: Measurement, errors: Errors, vendor: Option<VendorResult>) -> Self {
        let Measurement { plan, workspace_bytes, timing, host_microseconds, stages, .. } = ours;
        let (result, theirs) =
            (Measured::new(timing, errors), vendor.as_ref().map(|vendor| vendor.reference));
        // The error of an orthogonal transformation, or of LU, grows with the order. So with no vendor to compare
        // with, and for input that is not random, its floors are those for any input.
        let grows = errors.orthogonality.is_some()
            || matches!(work.operation, Operation::Eigvalsh | Operation::Svdvals | Operation::Lu);
        let any_input = grows && (theirs.is_none() || work.input != Input::Random);
        let bound = if any_input { Bound::on_any_input } else { Bound::on_benchmark };
        let within_bound =
            bound(work.precision.into(), work.shape.n.min(work.shape.m)).admits_beside(errors, theirs);
        let stages = stages.into_iter().map(|stage| Stage {
            name: stage.name,
            microseconds: stage.microseconds,
            in_chain: stage.in_chain,
        });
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
            stages: stages.collect(),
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
        let [ratio, plain] = [self.ratio, self.plain_ratio]
            .map(|ratio| ratio.map_or("-".into(), |ratio| format!("{ratio:.2}×")));
        let mut text = format!(
            "{:>20} {kind:<5}{microseconds:>14.1} {spread:>6.0}% {:>11} {ratio:>7} {plain:>8} {error_eps:>9.1} {:>9} {:>10.1}  {}",
            self.work.shape,
            vendor(|result| result.microseconds),
            vendor(|result| result.error_eps),
            self.floor_microseconds,
            self.plan,
        );
        match self.work.operation {
            Operation::Cholesky => {}
            Operation::Eigh => text += "; eigh",
            Operation::Eigvalsh => text += "; eigvalsh",
            Operation::Svd => text += "; svd",
            Operation::Svdvals => text += "; svdvals",
            Operation::Qr => text += "; QR",
            Operation::QrWithQ => text += "; QR with Q",
            Operation::Lu => text += "; LU",
            Operation::Inverse | Operation::LuInverse => text += "; inverse",
            Operation::Solve | Operation::FactorAndSolve | Operation::LuSolve => {
                text += &format!("; solve for {}", self.work.columns)
            }
        }
        if self.work.input != Input::Random {
            text += &format!(", {}", spelling(self.work.input));
        }
        if let Some(ours) = self.result.orthogonality_eps {
            let theirs = vendor(|result| result.orthogonality_eps.unwrap_or(f64::NAN));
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
