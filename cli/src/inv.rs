//! `warpfactor inv`.

use crate::failure::Result;
use crate::files::{Input, Labels, Output, Stored};
use crate::options::{Common, Dtype};
use crate::report::Report;
use crate::terminal;
use clap::Args;
use host::{Batch, Lu};
use std::path::PathBuf;

#[derive(Args)]
pub struct Arguments {
    /// A .npy file, with any leading batch dimensions, or a Matrix Market, CSV or TSV file
    #[arg(value_name = "A")]
    path: PathBuf,
    /// Write the inverses to a .npy, .mtx, .csv or .tsv file
    #[arg(short, long, value_name = "X")]
    output: Option<PathBuf>,
    #[command(flatten)]
    labels: Labels,
}

pub fn run(arguments: &Arguments, common: &Common) -> Result<()> {
    let input = Input::open_squares(&arguments.path, arguments.labels, "an inverse")?;
    match common.dtype.unwrap_or(input.dtype()) {
        Dtype::F32 => invert_file::<f32>(input, arguments, common),
        Dtype::F64 => invert_file::<f64>(input, arguments, common),
    }
}

fn invert_file<T: Stored>(input: Input, arguments: &Arguments, common: &Common) -> Result<()> {
    let (shape, [count, n, _]) = (input.shape().to_vec(), input.batch_shape());
    let [output] = Output::create_all([(&arguments.output, shape.clone())])?;
    let ctx = &common.context()?;
    let progress = terminal::progress(3).with_message("reading");
    let a = input.read::<T>()?;
    progress.inc(1);

    progress.set_message("inverting");
    let batch = Batch::from_slice(ctx, [count, n, n], &a)?;
    let (microseconds, inverse) = Report::time(ctx, || Lu::new(ctx).inverse(&batch))?;
    let x = inverse.x().to_vec()?;
    output.map_or(Ok(()), |output| output.write(&x))?;
    progress.inc(1);

    progress.set_message("checking");
    let identity = checks::identity(if count > 0 { n } else { 0 });
    let error = |index: usize| {
        let [a, x] = [&a, &x].map(|all| &all[index * n * n..][..n * n]);
        (checks::solve_error(a, x, &identity, n), None)
    };
    let mut report = Report::new::<T>(ctx, common, shape, &inverse.statuses()?, error);
    (report.microseconds, report.residual_is_estimate) =
        (microseconds, checks::solve_error_is_estimate(n, n));
    drop(progress);
    report.print(common)
}
