//! `warpfactor eigh`.

use crate::failure::Result;
use crate::files::{Input, Output, Stored};
use crate::options::{Common, Dtype};
use crate::report::Report;
use crate::symmetry::Symmetric;
use crate::terminal;
use clap::Args;
use host::{Batch, Eigh, Triangle};
use std::path::PathBuf;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    matrices: Symmetric,
    /// Write the ascending eigenvalues to a .npy, .mtx, .csv or .tsv file
    #[arg(long, value_name = "W")]
    values: Option<PathBuf>,
    /// Write the eigenvectors, as columns, to a .npy, .mtx, .csv or .tsv file
    #[arg(long, value_name = "V")]
    vectors: Option<PathBuf>,
}

pub fn run(arguments: &Arguments, common: &Common) -> Result<()> {
    let input = arguments.matrices.open("an eigendecomposition")?;
    match common.dtype.unwrap_or(input.dtype()) {
        Dtype::F32 => decompose_file::<f32>(input, arguments, common),
        Dtype::F64 => decompose_file::<f64>(input, arguments, common),
    }
}

/// The eigenvectors are always computed, since the residual needs them.
fn decompose_file<T: Stored>(input: Input, arguments: &Arguments, common: &Common) -> Result<()> {
    let (shape, [count, n, _]) = (input.shape().to_vec(), input.batch_shape());
    let outputs = Output::create_all([
        (&arguments.values, input.with_last(&[n])),
        (&arguments.vectors, shape.clone()),
    ])?;
    let ctx = &common.context()?;
    let progress = terminal::progress(3).with_message("reading");
    let a = arguments.matrices.read::<T>(input, Triangle::Lower)?;
    progress.inc(1);

    progress.set_message("decomposing");
    let batch = Batch::from_slice(ctx, [count, n, n], &a)?;
    let (microseconds, eigen) =
        Report::time(ctx, || Eigh::new(ctx).precision(common.precision.into()).run(&batch))?;
    let (values, vectors) =
        (eigen.values().to_vec()?, eigen.vectors().map_or(Ok(Vec::new()), Batch::to_vec)?);
    Output::write_all(outputs, [&values, &vectors])?;
    progress.inc(1);

    progress.set_message("checking");
    let is_estimate = checks::is_estimate(2.0 * count as f64 * (n as f64).powi(3)) && n > 64;
    let errors = |index: usize| {
        let [a, vectors] = [&a, &vectors].map(|all| &all[index * n * n..][..n * n]);
        let error = checks::eigh_error(a, &values[index * n..][..n], vectors, is_estimate);
        (error.residual, Some(error.orthogonality))
    };
    let mut report = Report::new::<T>(ctx, common, shape, &eigen.statuses()?, errors).with_spectrum(&values);
    (report.microseconds, report.residual_is_estimate) = (microseconds, is_estimate);
    drop(progress);
    report.print(common)
}
