//! `warpfactor lstsq`.

use crate::failure::Result;
use crate::files::{Input, Labels, Output, Stored, Wanted};
use crate::options::{Common, Dtype};
use crate::report::Report;
use crate::solve::{Sides, common_dtype};
use crate::terminal;
use clap::Args;
use host::{Batch, Qr, Svd};
use std::path::PathBuf;

#[derive(Args)]
pub struct Arguments {
    /// A .npy file, with any leading batch dimensions, or a Matrix Market, CSV or TSV file
    #[arg(value_name = "A")]
    path: PathBuf,
    #[command(flatten)]
    sides: Sides,
    /// Take matrices of any rank, by the SVD: a singular value counts as zero if it is at most R times the largest
    #[arg(long, value_name = "R")]
    rcond: Option<f64>,
    #[command(flatten)]
    labels: Labels,
}

pub fn run(arguments: &Arguments, common: &Common) -> Result<()> {
    let a = Input::open(&arguments.path, arguments.labels, Wanted::Matrices)?;
    let (b, output) = arguments.sides.open(&a, arguments.labels)?;
    match common_dtype(common, &a, &b) {
        Dtype::F32 => solve_files::<f32>(a, b, output, arguments.rcond, common),
        Dtype::F64 => solve_files::<f64>(a, b, output, arguments.rcond, common),
    }
}

fn solve_files<T: Stored>(
    a: Input,
    b: Input,
    output: Option<Output>,
    rcond: Option<f64>,
    common: &Common,
) -> Result<()> {
    let ([matrices, m, n], [count, _, columns]) = (a.batch_shape(), b.batch_shape());
    let (ctx, shape) = (&common.context()?, a.shape().to_vec());
    let progress = terminal::progress(3).with_message("reading");
    let (a, b) = (a.read::<T>()?, b.read::<T>()?);
    progress.inc(1);

    progress.set_message("solving");
    let on_device =
        (Batch::from_slice(ctx, [matrices, m, n], &a)?, Batch::from_slice(ctx, [count, m, columns], &b)?);
    let qr = Qr::new(ctx).precision(common.precision.into());
    let (microseconds, (solution, svd)) = Report::time(ctx, || {
        let Some(rcond) = rcond else { return Ok((qr.solve(&on_device.0, &on_device.1)?, None)) };
        let svd = Svd::new(ctx).tolerance(rcond).run(&on_device.0)?;
        Ok((svd.solve(&on_device.1)?, Some(svd)))
    })?;
    let x = solution.x().to_vec()?;
    output.map_or(Ok(()), |output| output.write(&x))?;
    progress.inc(1);

    progress.set_message("checking");
    let error = |index: usize| {
        let (a, x) = (&a[index % matrices * m * n..][..m * n], &x[index * n * columns..][..n * columns]);
        let measure =
            if rcond.is_some() { checks::normal_equations_error } else { checks::least_squares_error };
        (measure(a, x, &b[index * m * columns..][..m * columns], [m, n, columns]), None)
    };
    let mut report = Report::new::<T>(ctx, common, shape, &solution.statuses()?, error);
    report.offers_rcond = svd.is_none();
    if let Some(svd) = svd {
        report = report.with_spectrum(&svd.values().to_vec()?);
        report.ranks = Some(svd.ranks()?);
    }
    (report.microseconds, report.residual_is_estimate) =
        (microseconds, checks::is_estimate((m * n) as f64 * columns as f64) && columns > 64);
    drop(progress);
    report.print(common)
}
