//! `warpfactor bench`: warpfactor and cuSOLVER on the same input in one process, with every result checked.

mod cholesky;
mod cusolver;
mod eigh;
mod floor;
mod gemm;
mod input;
mod lu;
mod measured;
mod qr;
mod route;
mod row;
mod runner;
mod solvers;
mod solves;
mod suites;
mod svd;
mod vendor;

pub use runner::Runner;
pub use suites::Work;
pub use vendor::{Vendor, VendorResult};

use crate::failure::{Failure, Result};
use crate::options::{Common, Dtype, Factorization, Shape, spelling};
use crate::terminal;
use clap::Args;
use host::unstable::{Timer, properties};
use row::{HEADING, Row};
use std::path::PathBuf;
use suites::Suite;

#[derive(Args)]
pub struct Arguments {
    /// The shapes to time, such as 64x256 or, for QR, SVD and LU, 64x2048x128 [default: the main suite]
    #[arg(value_name = "COUNTxN")]
    shapes: Vec<Shape>,
    /// The factorization to time
    #[arg(long, default_value = "cholesky")]
    op: Factorization,
    /// Sets of shapes, separated by commas
    #[arg(long, value_delimiter = ',')]
    suite: Vec<Suite>,
    /// Time the GEMM kernel beside cuBLAS instead. A shape such as 1x8192x1024 is that of both factors of A·Bᵀ
    #[arg(long, conflicts_with_all = ["op", "suite", "stages", "no_vendor", "cusolver"])]
    gemm: bool,
    /// Show where each call's time goes
    #[arg(long)]
    stages: bool,
    /// Leave cuSOLVER out
    #[arg(long)]
    no_vendor: bool,
    /// Another copy of libcusolver.so, whose routes race with the installed one's
    #[arg(long, value_name = "FILE", conflicts_with = "no_vendor")]
    cusolver: Vec<PathBuf>,
}

pub fn run(arguments: &Arguments, common: &Common) -> Result<()> {
    Vendor::widen_queues();
    let ctx = &common.context()?;
    if ctx.is_emulator() && (arguments.shapes.is_empty() || !arguments.suite.is_empty()) {
        return Err(Failure::Device(
            "the suites need a GPU; on the emulator, name a small shape such as 4x64".into(),
        ));
    }
    if arguments.gemm {
        return gemm::run(ctx, &arguments.shapes, common);
    }
    let mut groups: Vec<Vec<Work>> =
        vec![arguments.shapes.iter().map(|&shape| Work::new(arguments.op, None, shape, common)).collect()];
    let suites = if arguments.shapes.is_empty() && arguments.suite.is_empty() {
        &[Suite::Main]
    } else {
        &arguments.suite[..]
    };
    for &suite in suites {
        let work = suite.work(arguments.op, common);
        if work.is_empty() {
            return Err(Failure::Input(format!(
                "--op {} has no suite {}",
                spelling(arguments.op),
                spelling(suite)
            )));
        }
        groups.push(work);
    }

    let vendor = Vendor::unless(arguments.no_vendor, ctx, &arguments.cusolver)?;
    let versions = vendor.as_ref().map(Vendor::versions);
    let peer = versions
        .as_ref()
        .map_or(String::new(), |versions| format!(", beside cuSOLVER {}", versions.join(" and ")));
    let versions = serde_json::json!(versions);
    let bench = Runner { ctx, timer: Timer::new(ctx)?, vendor, with_stages: arguments.stages };
    let progress = terminal::progress(groups.iter().map(Vec::len).sum());
    let show = |text: &str| if common.json { Ok(()) } else { progress.suspend(|| terminal::print(text)) };
    show(&format!("On {}{peer}; errors in eps\n{HEADING}", ctx.name()))?;

    let mut rows = Vec::new();
    for group in groups {
        let first = rows.len();
        for work in group {
            progress.set_message(work.shape.to_string());
            let row = if work.dtype == Dtype::F32 {
                bench.measure::<f32>(work)
            } else {
                bench.measure::<f64>(work)
            }?;
            show(&row.text())?;
            rows.push(row);
            progress.inc(1);
        }
        let mean = |ratio: fn(&Row) -> Option<f64>| geometric_mean(rows[first..].iter().map(ratio));
        if let Some((best, plain)) = mean(|row| row.ratio).zip(mean(|row| row.plain_ratio)) {
            show(&format!(
                "geometric mean: {best:.2}× the speed of the vendor's best route, {plain:.2}× its best plain one"
            ))?;
        }
    }
    progress.finish_and_clear();

    if common.json {
        let driver = properties(ctx).driver.map(|(major, minor)| format!("{major}.{minor}"));
        terminal::print_json(
            &serde_json::json!({ "device": ctx.name(), "driver": driver, "cusolver": versions, "rows": rows }),
        )?;
    }
    match rows.iter().find(|row| !row.within_bound) {
        None => Ok(()),
        Some(row) => {
            Err(Failure::Matrix(format!("the result for {} is past the accuracy bound", row.work.shape)))
        }
    }
}

fn geometric_mean(ratios: impl Iterator<Item = Option<f64>>) -> Option<f64> {
    let logarithms: Option<Vec<f64>> = ratios.map(|ratio| ratio.map(f64::ln)).collect();
    logarithms.filter(|all| all.len() > 1).map(|all| (all.iter().sum::<f64>() / all.len() as f64).exp())
}
