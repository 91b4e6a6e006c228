//! `warpfactor cholesky`.

use crate::failure::Result;
use crate::files::{Input, Output, Stored};
use crate::options::{Common, Dtype};
use crate::report::Report;
use crate::symmetry::Symmetric;
use crate::terminal;
use clap::Args;
use host::{Batch, Cholesky, CholeskyFactor, Context, Jitter, Triangle};
use std::path::PathBuf;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    matrices: Matrices,
    /// Write the factors to a .npy, .mtx, .csv or .tsv file
    #[arg(short, long, value_name = "L")]
    output: Option<PathBuf>,
    /// Compute the upper factor U, with A = UᵀU
    #[arg(long)]
    upper: bool,
}

/// A file of symmetric positive definite matrices, and how to take them.
#[derive(Args)]
pub struct Matrices {
    #[command(flatten)]
    pub file: Symmetric,
    /// Retry a matrix that is not positive definite up to three times, with a growing shift of its diagonal
    #[arg(long)]
    jitter: bool,
}

impl Matrices {
    pub fn cholesky<'a>(&self, ctx: &'a Context, common: &Common) -> Cholesky<'a> {
        let cholesky = Cholesky::new(ctx).precision(common.precision.into());
        if self.jitter { cholesky.jitter(Jitter::default()) } else { cholesky }
    }

    /// The jitter that each matrix got, if it was asked for.
    pub fn amounts<T: Stored>(factor: &CholeskyFactor<T>) -> Option<Vec<f64>> {
        factor.jitter().map(|jitter| jitter.iter().map(|&amount| amount.into()).collect())
    }

    /// The matrices that were factored in the end, against which the residual counts.
    pub fn with_jitter<T: Stored>(mut a: Vec<T>, n: usize, factor: &CholeskyFactor<T>) -> Vec<T> {
        for (matrix, &jitter) in a.chunks_mut((n * n).max(1)).zip(factor.jitter().unwrap_or_default()) {
            matrix
                .iter_mut()
                .step_by(n + 1)
                .for_each(|entry| *entry = T::round_from((*entry).into() + jitter.into()));
        }
        a
    }
}

pub fn run(arguments: &Arguments, common: &Common) -> Result<()> {
    let input = arguments.matrices.file.open("Cholesky")?;
    match common.dtype.unwrap_or(input.dtype()) {
        Dtype::F32 => factor_file::<f32>(input, arguments, common),
        Dtype::F64 => factor_file::<f64>(input, arguments, common),
    }
}

fn factor_file<T: Stored>(input: Input, arguments: &Arguments, common: &Common) -> Result<()> {
    let (shape, [count, n, _]) = (input.shape().to_vec(), input.batch_shape());
    let output = arguments.output.as_deref().map(|path| Output::create(path, &shape)).transpose()?;
    let ctx = &common.context()?;
    let progress = terminal::progress(3).with_message("reading");
    let triangle = if arguments.upper { Triangle::Upper } else { Triangle::Lower };
    let a = arguments.matrices.file.read::<T>(input, triangle)?;
    progress.inc(1);

    progress.set_message("factoring");
    let (cholesky, batch) = (
        arguments.matrices.cholesky(ctx, common).triangle(triangle),
        Batch::from_slice(ctx, [count, n, n], &a)?,
    );
    let (microseconds, factor) = Report::time(ctx, || cholesky.run(&batch))?;
    let factors = factor.l().to_vec()?;
    output.map_or(Ok(()), |output| output.write(&factors))?;
    progress.inc(1);

    progress.set_message("checking");
    let is_estimate = checks::is_estimate(count as f64 * (n as f64).powi(3)) && n > 64;
    let measure = if is_estimate { checks::estimate_cholesky_error } else { checks::cholesky_error };
    let (a, l) = (
        Matrices::with_jitter(a, n, &factor),
        if arguments.upper { checks::transposed(&factors, n) } else { factors },
    );
    let residual =
        |index: usize| (measure(&a[index * n * n..][..n * n], &l[index * n * n..][..n * n], n).plain, None);
    let mut report = Report::new::<T>(ctx, common, shape, &factor.statuses()?, residual);
    report.jitter = Matrices::amounts(&factor);
    (report.microseconds, report.residual_is_estimate) = (microseconds, is_estimate);
    report.logdet = Some(factor.logdet()?.to_vec()?.into_iter().map(T::into).collect());
    drop(progress);
    report.print(common)
}
