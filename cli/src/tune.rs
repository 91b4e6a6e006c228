//! `warpfactor tune`.

use crate::bench::{Runner, Vendor, VendorResult, Work};
use crate::failure::Result;
use crate::options::{Common, Dtype, Factorization, Shape, spelling};
use crate::terminal;
use clap::{Args, ValueEnum};
use host::unstable::Timer;
use host::unstable::dynamic::Request;
use serde::Serialize;

#[derive(Args)]
pub struct Arguments {
    /// The shapes to tune for, such as 64x256 or, for QR, SVD and LU, 64x2048x128
    #[arg(value_name = "COUNTxN", required = true)]
    shapes: Vec<Shape>,
    /// The factorization to tune
    #[arg(long, default_value = "cholesky")]
    op: Factorization,
    /// Leave cuSOLVER out
    #[arg(long)]
    no_vendor: bool,
    /// Rank the plans of something that uses a factorization. This is for choosing the built-in ones, and may change
    #[arg(long, hide = true, conflicts_with = "op")]
    using: Option<Use>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Use {
    /// Forming QR's Q
    Q,
    /// A solve with a Cholesky factor, for right-hand sides of the shape
    Solve,
    /// An inverse from one
    Inverse,
}

#[derive(Serialize)]
struct Ranking {
    #[serde(flatten)]
    shape: Shape,
    plans: Vec<Plan>,
    vendor: Option<VendorResult>,
}

#[derive(Serialize)]
struct Plan {
    plan: String,
    microseconds: f64,
    error_eps: Option<f64>,
    best: bool,
    built_in: bool,
}

pub fn run(arguments: &Arguments, common: &Common) -> Result<()> {
    let (ctx, dtype) = (&common.context()?, common.dtype.unwrap_or(Dtype::F32));
    let vendor = Vendor::unless(arguments.no_vendor || arguments.using.is_some(), ctx, &[])?;
    let runner = Runner { ctx, timer: Timer::new(ctx)?, vendor, with_stages: false };
    let progress = terminal::progress(arguments.shapes.len());
    let mut rankings = Vec::new();
    for &shape in progress.wrap_iter(arguments.shapes.iter()) {
        progress.set_message(shape.to_string());
        let ranking = rank(&runner, Work::new(arguments.op, None, shape, common), arguments.using)?;
        if !common.json {
            let heading =
                format!("{shape}, {}, {}, on {}", spelling(dtype), spelling(common.precision), ctx.name());
            progress.suspend(|| terminal::print(&format!("{heading}\n{}", ranking.text())))?;
        }
        rankings.push(ranking);
    }
    drop(progress);
    let report = serde_json::json!({ "device": ctx.name(), "dtype": dtype, "precision": common.precision, "shapes": rankings });
    if common.json { terminal::print_json(&report) } else { Ok(()) }
}

fn rank(runner: &Runner<'_>, work @ Work { shape, .. }: Work, using: Option<Use>) -> Result<Ranking> {
    let (Shape { count, m, n }, k) = (shape, shape.m.min(shape.n));
    let (name, shapes) = match using {
        None => (work.operation.name(), vec![[count, m, n]]),
        Some(Use::Q) => ("householder_product", vec![[count, m, k], [count, 1, k]]),
        Some(Use::Solve) => ("cholesky_solve", vec![[count, m, m], [count, m, n]]),
        Some(Use::Inverse) => ("cholesky_inverse", vec![[count, m, n]]),
    };
    let request = Request { name, ..runner.request(work, &shapes) };
    let (built_in, tuning) = (request.prepare()?.to_string(), request.tune()?);
    let vendor = if work.dtype == Dtype::F32 {
        runner.vendor_alone::<f32>(work)
    } else {
        runner.vendor_alone::<f64>(work)
    }?;
    let plans = tuning.ranking().iter().map(|candidate| Plan {
        plan: candidate.plan.clone(),
        microseconds: candidate.microseconds,
        error_eps: candidate.error,
        best: candidate.plan == tuning.best().plan,
        built_in: candidate.plan == built_in,
    });
    Ok(Ranking { shape, plans: plans.collect(), vendor })
}

impl Ranking {
    fn text(&self) -> String {
        let plans = self.plans.iter().map(|plan| {
            let verdict = match (plan.error_eps, plan.best) {
                (Some(error), true) => format!("  best, {error:.1} eps"),
                (Some(error), false) => format!("  rejected, {error:.1} eps"),
                (None, _) => String::new(),
            };
            format!(
                "{:>12.1} µs  {}{}{verdict}",
                plan.microseconds,
                plan.plan,
                if plan.built_in { " (built in)" } else { "" }
            )
        });
        let vendor = self
            .vendor
            .iter()
            .map(|vendor| format!("{:>12.1} µs  cuSOLVER {}", vendor.result.microseconds, vendor.route));
        plans.chain(vendor).collect::<Vec<_>>().join("\n")
    }
}
