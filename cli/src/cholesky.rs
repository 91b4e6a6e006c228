//! `warpfactor cholesky`.

use crate::failure::{Failure, Result};
use crate::files::{Input, Output, Stored};
use crate::options::{Common, Dtype};
use crate::report::Report;
use crate::symmetry::symmetrize;
use crate::terminal;
use clap::{Args, ValueEnum};
use host::{Batch, Cholesky, CholeskyFactor, Context, Jitter, Triangle};
use std::path::PathBuf;

/// Past this many multiplications, which take the host a few seconds, the residual is estimated.
const EXACT_RESIDUAL_LIMIT: f64 = 2e10;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    matrices: Matrices,
    /// Write the factors to a .npy or .mtx file
    #[arg(short, long, value_name = "L")]
    output: Option<PathBuf>,
    /// Compute the upper factor U, with A = UᵀU
    #[arg(long)]
    upper: bool,
}

/// A file of symmetric positive definite matrices, and how to take them.
#[derive(Args)]
pub struct Matrices {
    /// A .npy file, with any leading batch dimensions, or a Matrix Market file
    #[arg(value_name = "A")]
    path: PathBuf,
    /// Read only this triangle of A, and ignore the other
    #[arg(long)]
    triangle: Option<Side>,
    /// Retry a matrix that is not positive definite up to three times, with a growing shift of its diagonal
    #[arg(long)]
    jitter: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Side {
    Lower,
    Upper,
}

impl Matrices {
    fn refuse(&self, cause: String) -> Failure {
        Failure::Input(format!("{}: {cause}", self.path.display()))
    }

    pub fn open(&self) -> Result<Input> {
        let input = Input::open(&self.path)?;
        match input.batch_shape() {
            [_, rows, columns] if rows == columns => Ok(input),
            [_, rows, columns] => {
                Err(self
                    .refuse(format!("Cholesky needs square matrices, but the file holds {rows} × {columns}")))
            }
        }
    }

    /// The matrices, made exactly symmetric.
    pub fn read<T: Stored>(&self, input: Input, preferred: Triangle) -> Result<Vec<T>> {
        let named = self
            .triangle
            .map(|side| if matches!(side, Side::Upper) { Triangle::Upper } else { Triangle::Lower });
        let (n, mut values) = (input.batch_shape()[1], input.read::<T>()?);
        symmetrize(&mut values, n, named, preferred).map_err(|cause| self.refuse(cause))?;
        Ok(values)
    }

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
    let input = arguments.matrices.open()?;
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
    let a = arguments.matrices.read::<T>(input, triangle)?;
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
    let is_estimate = count as f64 * (n as f64).powi(3) > EXACT_RESIDUAL_LIMIT && n > 64;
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
