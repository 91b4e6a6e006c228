//! `warpfactor solve`.

use crate::cholesky::Matrices;
use crate::failure::{Failure, Result};
use crate::files::{Input, Output, Stored};
use crate::options::{Common, Dtype};
use crate::report::Report;
use crate::terminal;
use clap::Args;
use host::{Batch, Triangle};
use std::path::PathBuf;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    matrices: Matrices,
    /// The right-hand sides, as columns: with A's batch dimensions, or with any if A is one matrix
    #[arg(value_name = "B")]
    right: PathBuf,
    /// Write the solutions to a .npy or .mtx file
    #[arg(short, long, value_name = "X")]
    output: Option<PathBuf>,
}

pub fn run(arguments: &Arguments, common: &Common) -> Result<()> {
    let (a, b) = (arguments.matrices.open()?, Input::open_vectors(&arguments.right)?);
    match common.dtype.unwrap_or(if a.dtype() == b.dtype() { a.dtype() } else { Dtype::F64 }) {
        Dtype::F32 => solve_files::<f32>(a, b, arguments, common),
        Dtype::F64 => solve_files::<f64>(a, b, arguments, common),
    }
}

fn solve_files<T: Stored>(a: Input, b: Input, arguments: &Arguments, common: &Common) -> Result<()> {
    let (shape, [matrices, n, _], [count, rows, columns]) =
        (b.shape().to_vec(), a.batch_shape(), b.batch_shape());
    let batch = |shape: &[usize]| shape[..shape.len().saturating_sub(2)].to_vec();
    if rows != n || (matrices != 1 && batch(a.shape()) != batch(&shape)) {
        let need = if rows == n {
            "A must be one matrix, or have B's batch dimensions".into()
        } else {
            format!("B must have {n} rows")
        };
        return Err(Failure::Input(format!(
            "A has shape {:?} and B has shape {shape:?}, which do not fit: {need}",
            a.shape()
        )));
    }
    let output = arguments.output.as_deref().map(|path| Output::create(path, &shape)).transpose()?;
    let ctx = &common.context()?;
    let progress = terminal::progress(3).with_message("reading");
    let (a, b) = (arguments.matrices.read::<T>(a, Triangle::Lower)?, b.read::<T>()?);
    progress.inc(1);

    progress.set_message("solving");
    let on_device =
        (Batch::from_slice(ctx, [matrices, n, n], &a)?, Batch::from_slice(ctx, [count, n, columns], &b)?);
    let cholesky = arguments.matrices.cholesky(ctx, common);
    let (microseconds, (factor, solution)) = Report::time(ctx, || {
        let factor = cholesky.run(&on_device.0)?;
        factor.solve(&on_device.1).map(|solution| (factor, solution))
    })?;
    let x = solution.x().to_vec()?;
    output.map_or(Ok(()), |output| output.write(&x))?;
    progress.inc(1);

    progress.set_message("checking");
    let (a, size) = (Matrices::with_jitter(a, n, &factor), n * columns);
    let error = |index: usize| {
        let at = index * size;
        checks::solve_error(&a[index % matrices * n * n..][..n * n], &x[at..][..size], &b[at..][..size], n)
    };
    let mut report = Report::new(ctx, common, shape, &factor, &solution.statuses()?, error);
    (report.microseconds, report.residual_is_estimate) =
        (microseconds, checks::solve_error_is_estimate(n, columns));
    drop(progress);
    report.print(common)
}
