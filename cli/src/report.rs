//! What a command that works on files says of its run.

use crate::failure::{Failure, Result};
use crate::files::Stored;
use crate::options::{Common, Dtype, Precision, spelling};
use crate::terminal;
use host::{Context, Status};
use serde::Serialize;
use std::time::Instant;

/// The entries of a list that the plain report shows.
const LISTED: usize = 10;

#[derive(Serialize)]
pub struct Report {
    device: String,
    shape: Vec<usize>,
    dtype: Dtype,
    precision: Precision,
    pub microseconds: f64,
    /// Of the worst matrix that did not fail, if there is one.
    residual_eps: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    orthogonality_eps: Option<f64>,
    pub residual_is_estimate: bool,
    /// The least and the greatest eigenvalue or singular value of all.
    #[serde(skip_serializing_if = "Option::is_none")]
    spectrum: Option<(f64, f64)>,
    /// For each matrix. That of one that failed is zero.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ranks: Option<Vec<usize>>,
    /// For each matrix. JSON has null for the NaN of one that failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub logdet: Option<Vec<f64>>,
    /// Of each determinant, where those can be negative.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signs: Option<Vec<f64>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub jitter: Option<Vec<f64>>,
    failures: Vec<Failed>,
    /// Whether --rcond would give a singular matrix a solution.
    #[serde(skip)]
    pub offers_rcond: bool,
    #[serde(skip)]
    count: usize,
}

#[derive(Serialize)]
struct Failed {
    matrix: usize,
    pivot: Option<usize>,
    cause: String,
    #[serde(skip)]
    status: Status,
}

impl Report {
    /// Runs `work` to its end, and returns the microseconds that it took, loading its kernels included.
    pub fn time<R>(ctx: &Context, work: impl FnOnce() -> host::Result<R>) -> Result<(f64, R)> {
        ctx.stream().synchronize()?;
        let (start, result) = (Instant::now(), work()?);
        ctx.stream().synchronize()?;
        Ok((start.elapsed().as_secs_f64() * 1e6, result))
    }

    /// `errors` is asked for the residual, and any orthogonality, of each result that did not fail.
    pub fn new<T: Stored>(
        ctx: &Context,
        common: &Common,
        shape: Vec<usize>,
        statuses: &[Status],
        errors: impl Fn(usize) -> (f64, Option<f64>),
    ) -> Self {
        let (healthy, failed): (Vec<_>, Vec<_>) =
            (0..statuses.len()).partition(|&index| statuses[index] == Status::Ok);
        let failure = |matrix: usize| Failed {
            matrix,
            pivot: if let Status::NotPositiveDefinite { pivot } | Status::ZeroPivot { pivot } =
                statuses[matrix]
            {
                Some(pivot)
            } else {
                None
            },
            cause: statuses[matrix].to_string(),
            status: statuses[matrix],
        };
        let (residuals, orthogonalities): (Vec<_>, Vec<_>) = healthy.into_iter().map(errors).unzip();
        Self {
            device: ctx.name().into(),
            shape,
            dtype: T::DTYPE,
            precision: common.precision,
            microseconds: 0.0,
            residual_eps: residuals.into_iter().reduce(f64::max),
            orthogonality_eps: orthogonalities.into_iter().flatten().reduce(f64::max),
            residual_is_estimate: false,
            spectrum: None,
            ranks: None,
            logdet: None,
            signs: None,
            jitter: None,
            failures: failed.into_iter().map(failure).collect(),
            offers_rcond: false,
            count: statuses.len(),
        }
    }

    pub fn with_spectrum<T: Stored>(self, values: &[T]) -> Self {
        let finite = || values.iter().map(|&value| value.into()).filter(|value: &f64| value.is_finite());
        Self { spectrum: finite().reduce(f64::min).zip(finite().reduce(f64::max)), ..self }
    }

    /// Prints the report, and fails if a matrix did.
    pub fn print(&self, common: &Common) -> Result<()> {
        if common.json { terminal::print_json(self) } else { terminal::print(&self.text()) }?;
        let Some(first) = self.failures.first() else { return Ok(()) };
        let advice = match (first.pivot, &self.jitter, self.dtype) {
            (.., dtype) if self.offers_rcond && first.status == Status::Singular => match dtype {
                Dtype::F32 => "; try --dtype f64, or --rcond 1e-6 for the solution of least norm",
                Dtype::F64 => "; try --rcond 1e-14 for the solution of least norm",
            },
            _ if matches!(first.status, Status::ZeroPivot { .. }) => "",
            (None, _, Dtype::F32) if first.status != Status::NotFinite => "; try --dtype f64",
            (None, ..) | (_, Some(_), Dtype::F64) => "",
            (_, Some(_), Dtype::F32) => "; try --dtype f64",
            (_, None, Dtype::F32) => "; try --jitter or --dtype f64",
            (_, None, Dtype::F64) => "; try --jitter",
        };
        Err(Failure::Matrix(match self.count {
            1 => format!("the matrix {}{advice}", first.cause),
            count => format!("matrix {} of {count} {}{advice}", first.matrix, first.cause),
        }))
    }

    fn text(&self) -> String {
        let shape: Vec<_> = self.shape.iter().map(usize::to_string).collect();
        let mut lines = vec![
            format!("device    {}", self.device),
            format!(
                "shape     {}, {}, {}",
                shape.join(" × "),
                spelling(self.dtype),
                spelling(self.precision)
            ),
            format!("time      {:.3} ms", self.microseconds / 1e3),
        ];
        let finite = || self.logdet.iter().flatten().copied().filter(|value| value.is_finite());
        lines.extend(finite().reduce(f64::min).zip(finite().reduce(f64::max)).map(
            |(least, most)| match least == most {
                true => format!("logdet    {least:.6}"),
                false => format!("logdet    {least:.6} to {most:.6}; --json lists each"),
            },
        ));
        let signs = || self.signs.iter().flatten().copied().filter(|sign| !sign.is_nan());
        lines.extend(signs().next().map(|first| match signs().all(|sign| sign == first) {
            true => format!("sign      {first}"),
            false => "sign      varies; --json lists each".into(),
        }));
        lines.extend(self.spectrum.map(|(least, most)| format!("spectrum  {least:.6e} to {most:.6e}")));
        let ranks = || self.ranks.iter().flatten();
        lines.extend(ranks().min().zip(ranks().max()).map(|(least, most)| match least == most {
            true => format!("rank      {least}"),
            false => format!("rank      {least} to {most}; --json lists each"),
        }));
        let method = if self.residual_is_estimate { ", estimated with probe vectors" } else { "" };
        lines.extend(self.residual_eps.map(|residual| format!("residual  {residual:.2} eps{method}")));
        lines.extend(
            self.orthogonality_eps.map(|error| format!("vectors   orthogonal to {error:.2} eps{method}")),
        );
        let jittered = self.jitter.iter().flatten().enumerate().filter(|(_, amount)| **amount > 0.0);
        list(
            &mut lines,
            "jitter",
            jittered.map(|(matrix, amount)| format!("matrix {matrix} got {amount:.3e}")).collect(),
        );
        list(
            &mut lines,
            "failed",
            self.failures.iter().map(|failed| format!("matrix {} {}", failed.matrix, failed.cause)).collect(),
        );
        lines.join("\n")
    }
}

fn list(lines: &mut Vec<String>, label: &str, mut entries: Vec<String>) {
    if entries.len() > LISTED {
        entries[LISTED] = format!("and {} more; --json lists them all", entries.len() - LISTED);
    }
    lines.extend(entries.iter().take(LISTED + 1).map(|entry| format!("{label:<10}{entry}")));
}
