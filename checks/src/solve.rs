//! The error of a solution, and right-hand sides to solve for.

use crate::Float;
use faer::Mat;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rand_distr::StandardNormal;

/// Past this many multiplications in a product, only [`PROBES`] of its columns are formed.
const EXACT_LIMIT: f64 = 2e10;
const PROBES: usize = 64;

/// `len` standard normal values.
pub fn normal<T: Float>(len: usize, seed: u64) -> Vec<T> {
    let mut random = SmallRng::seed_from_u64(seed);
    (0..len).map(|_| T::round_from(random.sample(StandardNormal))).collect()
}

/// The identity of order n.
pub fn identity<T: Float>(n: usize) -> Vec<T> {
    (0..n * n).map(|at| T::round_from(f64::from(at / n == at % n))).collect()
}

/// Whether [`solve_error`] is only a lower bound, from some of the columns, at this size.
pub fn solve_error_is_estimate(n: usize, columns: usize) -> bool {
    (n * n) as f64 * columns as f64 > EXACT_LIMIT && columns > PROBES
}

/// `‖A·X − B‖/(‖A‖·‖X‖)` in the 1-norm and in units of eps, for an n × n matrix A. It is infinite if X is not finite.
pub fn solve_error<T: Float>(a: &[T], x: &[T], b: &[T], n: usize) -> f64 {
    if x.iter().any(|&value| !value.into().is_finite()) {
        return f64::INFINITY;
    }
    let columns = x.len() / n.max(1);
    let step = if solve_error_is_estimate(n, columns) { columns.div_ceil(PROBES) } else { 1 };
    let probes: Vec<usize> = (0..columns).step_by(step).collect();
    let transpose = Mat::<f64>::from_fn(n, n, |j, i| a[i * n + j].into());
    let product = transpose.transpose()
        * Mat::<f64>::from_fn(n, probes.len(), |i, c| x[i * columns + probes[c]].into());
    let sum = |(c, &j): (usize, &usize)| {
        (0..n).map(|i| (product[(i, c)] - b[i * columns + j].into()).abs()).sum::<f64>()
    };
    let residual = probes.iter().enumerate().map(sum).fold(0.0, f64::max);
    if residual == 0.0 { 0.0 } else { residual / norm(a, n) / norm(x, columns) / T::EPS }
}

fn norm<T: Float>(values: &[T], columns: usize) -> f64 {
    let mut sums = vec![0.0; columns];
    for row in values.chunks(columns) {
        sums.iter_mut().zip(row).for_each(|(sum, &value)| *sum += value.into().abs());
    }
    sums.into_iter().fold(0.0, f64::max)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_wrong_solution_has_its_exact_error() {
        let (a, b) = ([2.0f32, 0.0, 1.0, 4.0], [2.0, 9.0]);
        assert_eq!(super::solve_error(&a, &[1.0, 2.0], &b, 2), 0.0);
        assert_eq!(super::solve_error(&a, &[1.0, 3.0], &b, 2), f64::from(1 << 21));
        assert_eq!(super::solve_error(&a, &[1.0, f32::NAN], &b, 2), f64::INFINITY);
    }
}
