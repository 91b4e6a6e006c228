//! `warpfactor cholesky`.

use crate::failure::{Failure, Result};
use crate::files::{Input, Output, Stored};
use crate::options::{Common, Dtype, Precision, spelling};
use crate::symmetry::symmetrize;
use crate::terminal;
use clap::{Args, ValueEnum};
use host::{Batch, Buffer, Cholesky, Context, Status, Triangle};
use serde::Serialize;
use std::path::PathBuf;
use std::time::Instant;

/// Past this many multiplications, which take the host a few seconds, the residual is estimated.
const EXACT_RESIDUAL_LIMIT: f64 = 2e10;
/// The failures that the plain report lists.
const LISTED_FAILURES: usize = 10;

#[derive(Args)]
pub struct Arguments {
    /// A .npy file, with any leading batch dimensions, or a Matrix Market file
    #[arg(value_name = "A")]
    input: PathBuf,
    /// Write the factors to a .npy or .mtx file
    #[arg(short, long, value_name = "L")]
    output: Option<PathBuf>,
    /// Compute the upper factor U, with A = UᵀU
    #[arg(long)]
    upper: bool,
    /// Read only this triangle, and ignore the other
    #[arg(long)]
    triangle: Option<Side>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Side {
    Lower,
    Upper,
}

#[derive(Serialize)]
struct Report {
    device: String,
    shape: Vec<usize>,
    dtype: Dtype,
    precision: Precision,
    microseconds: f64,
    /// Of the worst matrix that was factored, if any was.
    residual_eps: Option<f64>,
    residual_is_estimate: bool,
    failures: Vec<Failed>,
}

#[derive(Serialize)]
struct Failed {
    matrix: usize,
    pivot: Option<usize>,
    cause: String,
}

pub fn run(arguments: &Arguments, common: &Common) -> Result<()> {
    let input = Input::open(&arguments.input)?;
    match common.dtype.unwrap_or(input.dtype()) {
        Dtype::F32 => factor_file::<f32>(input, arguments, common),
        Dtype::F64 => factor_file::<f64>(input, arguments, common),
    }
}

fn factor_file<T: Stored>(input: Input, arguments: &Arguments, common: &Common) -> Result<()> {
    let in_file = |cause: String| Failure::Input(format!("{}: {cause}", arguments.input.display()));
    let (shape, [count, n, columns]) = (input.shape().to_vec(), input.batch_shape());
    if n != columns {
        return Err(in_file(format!("Cholesky needs square matrices, but the file holds {n} × {columns}")));
    }
    let output = arguments.output.as_deref().map(|path| Output::create(path, &shape)).transpose()?;
    let ctx = &common.context()?;
    let progress = terminal::progress(4).with_message("reading");

    let triangle = if arguments.upper { Triangle::Upper } else { Triangle::Lower };
    let named = arguments
        .triangle
        .map(|side| if matches!(side, Side::Upper) { Triangle::Upper } else { Triangle::Lower });
    let mut a = input.read::<T>()?;
    symmetrize(&mut a, n, named, triangle).map_err(in_file)?;
    progress.inc(1);

    progress.set_message("factoring");
    let cholesky = Cholesky::new(ctx).triangle(triangle).precision(common.precision.into());
    let (microseconds, factors, statuses) = factor(ctx, cholesky, [count, n, n], &a)?;
    progress.inc(1);

    progress.set_message("writing");
    output.map_or(Ok(()), |output| output.write(&factors))?;
    progress.inc(1);

    progress.set_message("checking");
    let is_estimate = count as f64 * (n as f64).powi(3) > EXACT_RESIDUAL_LIMIT && n > 64;
    let measure = if is_estimate { checks::estimate_cholesky_error } else { checks::cholesky_error };
    let l = if arguments.upper { checks::transposed(&factors, n) } else { factors };
    let healthy = (0..count).filter(|&index| statuses[index] == Status::Ok).map(|index| index * n * n);
    let residual = healthy.map(|at| measure(&a[at..][..n * n], &l[at..][..n * n], n).plain).reduce(f64::max);
    drop(progress);

    let failed = statuses.iter().enumerate().filter(|(_, status)| **status != Status::Ok);
    let report = Report {
        device: ctx.name().into(),
        shape,
        dtype: T::DTYPE,
        precision: common.precision,
        microseconds,
        residual_eps: residual,
        residual_is_estimate: is_estimate,
        failures: failed.map(|(matrix, status)| Failed::new(matrix, *status)).collect(),
    };
    if common.json { terminal::print_json(&report) } else { terminal::print(&report.text()) }?;
    report.outcome(count)
}

/// Returns the time from the first launch to the end of the last, the factors, and their statuses.
fn factor<T: Stored>(
    ctx: &Context,
    cholesky: Cholesky<'_>,
    shape: [usize; 3],
    a: &[T],
) -> Result<(f64, Vec<T>, Vec<Status>)> {
    let plan = cholesky.prepare(shape)?;
    let mut batch = Batch::from_slice(ctx, shape, a)?;
    let (mut workspace, mut codes) =
        (Buffer::zeros(ctx, plan.workspace_bytes())?, Buffer::zeros(ctx, shape[0])?);
    ctx.stream().synchronize()?;
    let start = Instant::now();
    plan.enqueue_in_place(ctx.stream(), &mut batch, &mut workspace, &mut codes)?;
    ctx.stream().synchronize()?;
    let microseconds = start.elapsed().as_secs_f64() * 1e6;
    let statuses: Option<_> = codes.to_vec()?.into_iter().map(Status::from_code).collect();
    Ok((
        microseconds,
        batch.to_vec()?,
        statuses.ok_or(Failure::Device("the device wrote an unknown status".into()))?,
    ))
}

impl Failed {
    fn new(matrix: usize, status: Status) -> Self {
        let pivot = if let Status::NotPositiveDefinite { pivot } = status { Some(pivot) } else { None };
        Self { matrix, pivot, cause: status.to_string() }
    }
}

impl Report {
    fn text(&self) -> String {
        let shape: Vec<_> = self.shape.iter().map(usize::to_string).collect();
        let mut lines = vec![
            format!("device    {}", self.device),
            format!(
                "shape     {}, {}, {}",
                shape.join(" × "),
                spelling(self.dtype),
                spelling(self.precision)
            ),
            format!("time      {:.3} ms", self.microseconds / 1e3),
        ];
        let method = if self.residual_is_estimate { ", estimated with probe vectors" } else { "" };
        lines.extend(self.residual_eps.map(|residual| format!("residual  {residual:.2} eps{method}")));
        let listed = self.failures.iter().take(LISTED_FAILURES);
        lines.extend(listed.map(|failed| format!("failed    matrix {} {}", failed.matrix, failed.cause)));
        if self.failures.len() > LISTED_FAILURES {
            lines.push(format!(
                "failed    and {} more; --json lists them all",
                self.failures.len() - LISTED_FAILURES
            ));
        }
        lines.join("\n")
    }

    fn outcome(&self, count: usize) -> Result<()> {
        let Some(first) = self.failures.first() else { return Ok(()) };
        let advice = match (first.pivot, self.dtype) {
            (None, _) => "",
            (Some(_), Dtype::F32) => "; add jitter to the diagonal or use --dtype f64",
            (Some(_), Dtype::F64) => "; add jitter to the diagonal",
        };
        Err(Failure::Matrix(match count {
            1 => format!("the matrix {}{advice}", first.cause),
            _ => format!("matrix {} of {count} {}{advice}", first.matrix, first.cause),
        }))
    }
}
