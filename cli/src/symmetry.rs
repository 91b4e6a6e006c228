//! Deciding which triangle of a file's matrices is meant.

use crate::failure::{self, Failure};
use crate::files::{Input, Labels, Stored};
use checks::Float;
use clap::{Args, ValueEnum};
use host::Triangle;
use std::path::PathBuf;

/// Mirror images may differ by this much of their scale, which covers numbers that were computed in
/// f32 or printed with six digits.
const ROUNDING: f64 = 1e-5;

/// A file of symmetric matrices.
#[derive(Args)]
pub struct Symmetric {
    /// A .npy file, with any leading batch dimensions, or a Matrix Market, CSV or TSV file
    #[arg(value_name = "A")]
    path: PathBuf,
    /// Read only this triangle of A, and ignore the other
    #[arg(long)]
    triangle: Option<Side>,
    #[command(flatten)]
    pub labels: Labels,
}

#[derive(Clone, Copy, ValueEnum)]
enum Side {
    Lower,
    Upper,
}

impl Symmetric {
    fn refuse(&self, cause: String) -> Failure {
        Failure::Input(format!("{}: {cause}", self.path.display()))
    }

    pub fn open(&self, operation: &str) -> failure::Result<Input> {
        Input::open_squares(&self.path, self.labels, operation)
    }

    /// The matrices, made exactly symmetric.
    pub fn read<T: Stored>(&self, input: Input, preferred: Triangle) -> failure::Result<Vec<T>> {
        self.read_or_advise(input, preferred, "")
    }

    /// The same, with more advice for matrices that are not symmetric.
    pub fn read_or_advise<T: Stored>(
        &self,
        input: Input,
        preferred: Triangle,
        advice: &str,
    ) -> failure::Result<Vec<T>> {
        let named = self
            .triangle
            .map(|side| if matches!(side, Side::Upper) { Triangle::Upper } else { Triangle::Lower });
        let (n, mut values) = (input.batch_shape()[1], input.read::<T>()?);
        symmetrize(&mut values, n, named, preferred).map_err(|cause| self.refuse(cause + advice))?;
        Ok(values)
    }
}

/// Makes each n × n matrix symmetric. Its values come from the `named` triangle; or else from the only
/// one that is not all zero; or else, if the two agree, from the `preferred` one.
fn symmetrize<T: Float>(
    values: &mut [T],
    n: usize,
    named: Option<Triangle>,
    preferred: Triangle,
) -> Result<(), String> {
    let count = values.len() / (n * n).max(1);
    for (index, matrix) in values.chunks_exact_mut((n * n).max(1)).enumerate() {
        let source = named.map_or_else(|| choose(matrix, n, preferred), Ok).map_err(|entry| {
            let subject = if count == 1 { "the matrix".into() } else { format!("matrix {index} of {count}") };
            format!(
                "{subject} is not symmetric: {entry}; say which triangle to read with --triangle lower|upper"
            )
        })?;
        for (i, j) in below_diagonal(n) {
            let (from, to) =
                if source == Triangle::Upper { (j * n + i, i * n + j) } else { (i * n + j, j * n + i) };
            matrix[to] = matrix[from];
        }
    }
    Ok(())
}

fn below_diagonal(n: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..n).flat_map(|i| (0..i).map(move |j| (i, j)))
}

fn choose<T: Float>(matrix: &[T], n: usize, preferred: Triangle) -> Result<Triangle, String> {
    let at = |i: usize, j: usize| -> f64 { matrix[i * n + j].into() };
    if below_diagonal(n).all(|(i, j)| at(j, i) == 0.0) {
        return Ok(Triangle::Lower);
    }
    if below_diagonal(n).all(|(i, j)| at(i, j) == 0.0) {
        return Ok(Triangle::Upper);
    }
    let agree = |&(i, j): &(usize, usize)| {
        let (lower, upper) = (at(i, j), at(j, i));
        let scale = (at(i, i).abs().sqrt() * at(j, j).abs().sqrt()).max(lower.abs());
        match (lower.is_finite(), upper.is_finite()) {
            (true, true) => (lower - upper).abs() <= ROUNDING * scale,
            (lower, upper) => lower == upper,
        }
    };
    match below_diagonal(n).find(|entry| !agree(entry)) {
        None => Ok(preferred),
        Some((i, j)) => {
            let (lower, upper, row, column) = (matrix[i * n + j], matrix[j * n + i], i + 1, j + 1);
            Err(format!(
                "row {row}, column {column} is {lower:?}, but row {column}, column {row} is {upper:?}"
            ))
        }
    }
}
