//! `warpfactor qr`.

use crate::failure::Result;
use crate::files::{Input, Labels, Output, Stored, Wanted};
use crate::options::{Common, Dtype};
use crate::report::Report;
use crate::terminal;
use clap::Args;
use host::{Batch, Qr};
use std::path::PathBuf;

#[derive(Args)]
pub struct Arguments {
    /// A .npy file, with any leading batch dimensions, or a Matrix Market, CSV or TSV file
    #[arg(value_name = "A")]
    path: PathBuf,
    /// Write Q to a .npy, .mtx, .csv or .tsv file
    #[arg(long, value_name = "Q")]
    q: Option<PathBuf>,
    /// Write R to a .npy, .mtx, .csv or .tsv file
    #[arg(long, value_name = "R")]
    r: Option<PathBuf>,
    /// Give Q as many columns as A has rows, and R as many rows
    #[arg(long)]
    complete: bool,
    #[command(flatten)]
    labels: Labels,
}

pub fn run(arguments: &Arguments, common: &Common) -> Result<()> {
    let input = Input::open(&arguments.path, arguments.labels, Wanted::Matrices)?;
    match common.dtype.unwrap_or(input.dtype()) {
        Dtype::F32 => factor_file::<f32>(input, arguments, common),
        Dtype::F64 => factor_file::<f64>(input, arguments, common),
    }
}

fn factor_file<T: Stored>(input: Input, arguments: &Arguments, common: &Common) -> Result<()> {
    let (shape, [count, m, n]) = (input.shape().to_vec(), input.batch_shape());
    let k = if arguments.complete { m } else { m.min(n) };
    let outputs = Output::create_all([
        (&arguments.q, input.with_last(&[m, k])),
        (&arguments.r, input.with_last(&[k, n])),
    ])?;
    let ctx = &common.context()?;
    let progress = terminal::progress(3).with_message("reading");
    let a = input.read::<T>()?;
    progress.inc(1);

    progress.set_message("factoring");
    let batch = Batch::from_slice(ctx, [count, m, n], &a)?;
    let (microseconds, (factor, q, r)) = Report::time(ctx, || {
        let factor = Qr::new(ctx).precision(common.precision.into()).run(&batch)?;
        let (q, r) = if arguments.complete {
            (factor.complete_q()?, factor.complete_r()?)
        } else {
            (factor.q()?, factor.r()?)
        };
        Ok((factor, q, r))
    })?;
    let (q, r) = (q.to_vec()?, r.to_vec()?);
    Output::write_all(outputs, [&q, &r])?;
    progress.inc(1);

    progress.set_message("checking");
    let is_estimate = checks::is_estimate((count * m) as f64 * (k * n.max(k)) as f64) && n.max(k) > 64;
    let errors = |index: usize| {
        let parts = [&q[index * m * k..][..m * k], &r[index * k * n..][..k * n]];
        let error = checks::qr_error(&a[index * m * n..][..m * n], parts, [m, k, n], is_estimate);
        (error.residual, Some(error.orthogonality))
    };
    let mut report = Report::new::<T>(ctx, common, shape, &factor.statuses()?, errors);
    (report.microseconds, report.residual_is_estimate) = (microseconds, is_estimate);
    drop(progress);
    report.print(common)
}
