//! `warpfactor svd`.

use crate::failure::Result;
use crate::files::{Input, Labels, Output, Stored, Wanted};
use crate::options::{Common, Dtype};
use crate::report::Report;
use crate::terminal;
use clap::Args;
use host::{Batch, Svd};
use std::path::PathBuf;

#[derive(Args)]
pub struct Arguments {
    /// A .npy file, with any leading batch dimensions, or a Matrix Market, CSV or TSV file
    #[arg(value_name = "A")]
    path: PathBuf,
    /// Write the left singular vectors, as columns, to a .npy, .mtx, .csv or .tsv file
    #[arg(long, value_name = "U")]
    u: Option<PathBuf>,
    /// Write the descending singular values to a .npy, .mtx, .csv or .tsv file
    #[arg(long, value_name = "S")]
    values: Option<PathBuf>,
    /// Write the right singular vectors, as rows, to a .npy, .mtx, .csv or .tsv file
    #[arg(long, value_name = "VT")]
    vt: Option<PathBuf>,
    /// Make U and VT square
    #[arg(long)]
    complete: bool,
    #[command(flatten)]
    labels: Labels,
}

pub fn run(arguments: &Arguments, common: &Common) -> Result<()> {
    let input = Input::open(&arguments.path, arguments.labels, Wanted::Matrices)?;
    match common.dtype.unwrap_or(input.dtype()) {
        Dtype::F32 => decompose_file::<f32>(input, arguments, common),
        Dtype::F64 => decompose_file::<f64>(input, arguments, common),
    }
}

/// The vectors are always computed, since the residual needs them.
fn decompose_file<T: Stored>(input: Input, arguments: &Arguments, common: &Common) -> Result<()> {
    let (shape, [count, m, n]) = (input.shape().to_vec(), input.batch_shape());
    let [left, right] = if arguments.complete { [m, n] } else { [m.min(n); 2] };
    let outputs = Output::create_all([
        (&arguments.u, input.with_last(&[m, left])),
        (&arguments.values, input.with_last(&[m.min(n)])),
        (&arguments.vt, input.with_last(&[right, n])),
    ])?;
    let ctx = &common.context()?;
    let progress = terminal::progress(3).with_message("reading");
    let a = input.read::<T>()?;
    progress.inc(1);

    progress.set_message("decomposing");
    let batch = Batch::from_slice(ctx, [count, m, n], &a)?;
    let (microseconds, svd) = Report::time(ctx, || Svd::new(ctx).complete(arguments.complete).run(&batch))?;
    let [u, vt] = [svd.u(), svd.vt()].map(|vectors| vectors.map_or(Ok(Vec::new()), Batch::to_vec));
    let (u, values, vt) = (u?, svd.values().to_vec()?, vt?);
    Output::write_all(outputs, [&u, &values, &vt])?;
    progress.inc(1);

    progress.set_message("checking");
    let widest = left.max(right);
    let is_estimate =
        checks::is_estimate(3.0 * (count * m.max(n)) as f64 * (widest as f64).powi(2)) && widest > 64;
    let errors = |index: usize| {
        let [a, u, values, vt] =
            [&a, &u, &values, &vt].map(|all| &all[all.len() / count * index..][..all.len() / count]);
        let error = checks::svd_error(a, [u, values, vt], [m, n], is_estimate);
        (error.residual, error.orthogonality)
    };
    let mut report = Report::new::<T>(ctx, common, shape, &svd.statuses()?, errors).with_spectrum(&values);
    (report.microseconds, report.residual_is_estimate) = (microseconds, is_estimate);
    report.ranks = Some(svd.ranks()?);
    drop(progress);
    report.print(common)
}
