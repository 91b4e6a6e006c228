//! `warpfactor lu`.

use crate::failure::Result;
use crate::files::{Input, Labels, Output, Stored, Wanted};
use crate::options::{Common, Dtype};
use crate::report::Report;
use crate::terminal;
use clap::Args;
use host::{Batch, Buffer, Lu};
use std::path::PathBuf;

#[derive(Args)]
pub struct Arguments {
    /// A .npy file, with any leading batch dimensions, or a Matrix Market, CSV or TSV file
    #[arg(value_name = "A")]
    path: PathBuf,
    /// Write U, with L below its diagonal, to a .npy, .mtx, .csv or .tsv file
    #[arg(short, long, value_name = "LU")]
    output: Option<PathBuf>,
    /// Write the row that each step swapped with, counted from 1, to a .npy, .mtx, .csv or .tsv file
    #[arg(long, value_name = "P")]
    pivots: Option<PathBuf>,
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
    let k = m.min(n);
    let outputs = Output::create_all([
        (&arguments.output, input.with_last(&[m, n])),
        (&arguments.pivots, input.with_last(&[k])),
    ])?;
    let ctx = &common.context()?;
    let progress = terminal::progress(3).with_message("reading");
    let a = input.read::<T>()?;
    progress.inc(1);

    progress.set_message("factoring");
    let batch = Batch::from_slice(ctx, [count, m, n], &a)?;
    let (microseconds, lu) = Report::time(ctx, || Lu::new(ctx).run(&batch))?;
    let (raw, pivots) = (lu.raw().to_vec()?, lu.pivots().to_vec()?);
    Output::write_both(outputs, &raw, &pivots)?;
    progress.inc(1);

    progress.set_message("checking");
    let is_estimate = checks::is_estimate((count * m) as f64 * (k * n) as f64) && n > 64;
    let error = |index: usize| {
        let [a, raw] = [&a, &raw].map(|all| &all[index * m * n..][..m * n]);
        (checks::lu_error(a, raw, &pivots[index * k..][..k], [m, n], is_estimate), None)
    };
    let mut report = Report::new::<T>(ctx, common, shape, &lu.statuses()?, error);
    (report.microseconds, report.residual_is_estimate) = (microseconds, is_estimate);
    if m == n {
        let read =
            |values: &Buffer<T>| values.to_vec().map(|all| Some(all.into_iter().map(Into::into).collect()));
        let determinants = lu.slogdet()?;
        (report.signs, report.logdet) = (read(determinants.signs())?, read(determinants.logarithms())?);
    }
    drop(progress);
    report.print(common)
}
