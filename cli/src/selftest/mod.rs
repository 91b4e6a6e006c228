//! `warpfactor selftest`: every kernel and kind of plan, on small matrices with known outcomes.

mod cholesky;
mod eigh;
mod lu;
mod qr;
mod svd;
mod verdict;

use crate::failure::{Failure, Result};
use crate::options::Common;
use crate::terminal;
use checks::Float;
use host::Context;
use host::unstable::dynamic::operations;
use host::unstable::measure::selftest;
use serde::Serialize;
use verdict::Verdict;

#[derive(Serialize)]
struct Check {
    name: String,
    /// What went wrong, if anything did.
    fault: Option<String>,
}

pub fn run(common: &Common) -> Result<()> {
    let ctx = &common.context()?;
    let families = [
        (
            f32::NAME,
            [
                promises::<f32>,
                cholesky::check::<f32>,
                qr::check::<f32>,
                eigh::check::<f32>,
                svd::check::<f32>,
                lu::check::<f32>,
            ],
        ),
        (
            f64::NAME,
            [
                promises::<f64>,
                cholesky::check::<f64>,
                qr::check::<f64>,
                eigh::check::<f64>,
                svd::check::<f64>,
                lu::check::<f64>,
            ],
        ),
    ];
    let (progress, mut checks, mut shown) =
        (terminal::progress(families.iter().map(|(_, of_type)| of_type.len()).sum()), Vec::new(), Ok(()));
    for (dtype, families) in families {
        for family in progress.wrap_iter(families.into_iter()) {
            family(ctx, &mut |name: String, verdict: Verdict| {
                let check = Check {
                    name: format!("{dtype} {name}"),
                    fault: verdict.err().map(|fault| fault.to_string()),
                };
                progress.set_message(check.name.clone());
                // If a kernel hangs, what is shown by then tells which.
                if !common.json && shown.is_ok() {
                    shown = progress.suspend(|| terminal::print(&check.text()));
                }
                checks.push(check);
            });
        }
    }
    drop(progress);
    shown?;

    let failed = checks.iter().filter(|check| check.fault.is_some()).count();
    if common.json {
        terminal::print_json(&serde_json::json!({ "device": ctx.name(), "checks": checks }))?;
    } else {
        terminal::print(&format!(
            "{} of {} checks passed on {}",
            checks.len() - failed,
            checks.len(),
            ctx.name()
        ))?;
    }
    if failed == 0 { Ok(()) } else { Err(Failure::Device(format!("{failed} checks failed"))) }
}

/// What every operation in the library's table promises. The other checks force each tier of a family in turn.
fn promises<T: Float>(ctx: &Context, record: &mut dyn FnMut(String, Verdict)) {
    for operation in operations() {
        record(format!("operation {}", operation.name), selftest::<T>(ctx, operation).map_err(Into::into));
    }
}

impl Check {
    fn text(&self) -> String {
        let verdict = self.fault.as_ref().map_or("ok".into(), |fault| format!("FAILED: {fault}"));
        format!("{:<36}{verdict}", self.name)
    }
}
