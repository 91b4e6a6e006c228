//! `warpfactor selftest`: every kernel and kind of plan, on small matrices with known outcomes.

mod cholesky;
mod eigh;
mod qr;

use crate::failure::{Failure, Result};
use crate::options::Common;
use crate::terminal;
use checks::Float;
use host::Context;
use serde::Serialize;

#[derive(Serialize)]
struct Check {
    name: String,
    /// What went wrong, if anything did.
    fault: Option<String>,
}

/// A check's outcome: any error is a fault to report, and the other checks still run.
type Verdict = std::result::Result<(), Box<dyn std::error::Error>>;

pub fn run(common: &Common) -> Result<()> {
    let ctx = &common.context()?;
    let checks: Vec<Check> = check_type::<f32>(ctx).into_iter().chain(check_type::<f64>(ctx)).collect();
    let failed = checks.iter().filter(|check| check.fault.is_some()).count();
    if common.json {
        terminal::print_json(&serde_json::json!({ "device": ctx.name(), "checks": checks }))?;
    } else {
        for Check { name, fault } in &checks {
            terminal::print(&format!(
                "{name:<34}{}",
                fault.as_ref().map_or("ok".into(), |fault| format!("FAILED: {fault}"))
            ))?;
        }
        terminal::print(&format!(
            "{} of {} checks passed on {}",
            checks.len() - failed,
            checks.len(),
            ctx.name()
        ))?;
    }
    if failed == 0 { Ok(()) } else { Err(Failure::Device(format!("{failed} checks failed"))) }
}

fn check_type<T: Float>(ctx: &Context) -> Vec<Check> {
    let (progress, mut checks) = (terminal::progress(3), Vec::new());
    let mut record = |name: String, verdict: Verdict| {
        progress.set_message(name.clone());
        checks.push(Check {
            name: format!("{} {name}", T::NAME),
            fault: verdict.err().map(|fault| fault.to_string()),
        });
    };
    for family in progress.wrap_iter([cholesky::check::<T>, qr::check::<T>, eigh::check::<T>].into_iter()) {
        family(ctx, &mut record);
    }
    checks
}
