//! `warpfactor solve`.

use crate::cholesky::Matrices;
use crate::failure::{Failure, Result};
use crate::files::{Input, Labels, Output, Stored, Wanted};
use crate::options::{Common, Dtype};
use crate::report::Report;
use crate::terminal;
use clap::Args;
use host::{Batch, Lu, Triangle};
use std::path::PathBuf;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    matrices: Matrices,
    #[command(flatten)]
    sides: Sides,
    /// Take any square matrices, and solve by LU with partial pivoting
    #[arg(long, conflicts_with_all = ["jitter", "triangle"])]
    general: bool,
}

/// The right-hand sides of a solve, and where its solutions go.
#[derive(Args)]
pub struct Sides {
    /// The right-hand sides, as columns: with A's batch dimensions, or with any if A is one matrix
    #[arg(value_name = "B")]
    right: PathBuf,
    /// Write the solutions to a .npy, .mtx, .csv or .tsv file
    #[arg(short, long, value_name = "X")]
    output: Option<PathBuf>,
}

impl Sides {
    /// Opens B and the output, if they fit A.
    pub fn open(&self, a: &Input, labels: Labels) -> Result<(Input, Option<Output>)> {
        let b = Input::open(&self.right, labels, Wanted::Vectors)?;
        let ([matrices, m, n], [_, rows, columns]) = (a.batch_shape(), b.batch_shape());
        if rows != m || (matrices != 1 && a.with_last(&[]) != b.with_last(&[])) {
            let need = match rows == m {
                true => "A must be one matrix, or have B's batch dimensions".into(),
                false => format!("B must have {m} rows"),
            };
            return Err(Failure::Input(format!(
                "A has shape {:?} and B has shape {:?}, which do not fit: {need}",
                a.shape(),
                b.shape()
            )));
        }
        let shape = b.with_last(&[n, columns][..b.shape().len().min(2)]);
        let [output] = Output::create_all([(&self.output, shape)])?;
        Ok((b, output))
    }
}

/// The type that was asked for, or else one that holds both files.
pub fn common_dtype(common: &Common, a: &Input, b: &Input) -> Dtype {
    common.dtype.unwrap_or(if a.dtype() == b.dtype() { a.dtype() } else { Dtype::F64 })
}

pub fn run(arguments: &Arguments, common: &Common) -> Result<()> {
    let a = arguments.matrices.file.open(if arguments.general { "a solve" } else { "Cholesky" })?;
    let (b, output) = arguments.sides.open(&a, arguments.matrices.file.labels)?;
    match common_dtype(common, &a, &b) {
        Dtype::F32 => solve_files::<f32>([a, b], output, arguments, common),
        Dtype::F64 => solve_files::<f64>([a, b], output, arguments, common),
    }
}

fn solve_files<T: Stored>(
    [a, b]: [Input; 2],
    output: Option<Output>,
    arguments: &Arguments,
    common: &Common,
) -> Result<()> {
    let (shape, [matrices, n, _], [count, _, columns]) =
        (b.shape().to_vec(), a.batch_shape(), b.batch_shape());
    let ctx = &common.context()?;
    let progress = terminal::progress(3).with_message("reading");
    let a = match arguments.general {
        true => a.read::<T>(),
        false => arguments.matrices.file.read_or_advise(a, Triangle::Lower, ", or use --general"),
    };
    let (mut a, b) = (a?, b.read::<T>()?);
    progress.inc(1);

    progress.set_message("solving");
    let on_device =
        (Batch::from_slice(ctx, [matrices, n, n], &a)?, Batch::from_slice(ctx, [count, n, columns], &b)?);
    let cholesky = arguments.matrices.cholesky(ctx, common);
    let (microseconds, (factor, solution)) = Report::time(ctx, || {
        if arguments.general {
            return Ok((None, Lu::new(ctx).solve(&on_device.0, &on_device.1)?));
        }
        let factor = cholesky.run(&on_device.0)?;
        factor.solve(&on_device.1).map(|solution| (Some(factor), solution))
    })?;
    let x = solution.x().to_vec()?;
    output.map_or(Ok(()), |output| output.write(&x))?;
    progress.inc(1);

    progress.set_message("checking");
    if let Some(factor) = &factor {
        a = Matrices::with_jitter(a, n, factor);
    }
    let size = n * columns;
    let error = |index: usize| {
        let at = index * size;
        (
            checks::solve_error(
                &a[index % matrices * n * n..][..n * n],
                &x[at..][..size],
                &b[at..][..size],
                n,
            ),
            None,
        )
    };
    let mut report = Report::new::<T>(ctx, common, shape, &solution.statuses()?, error);
    report.jitter = factor.as_ref().and_then(Matrices::amounts);
    (report.microseconds, report.residual_is_estimate) =
        (microseconds, checks::solve_error_is_estimate(n, columns));
    drop(progress);
    report.print(common)
}
