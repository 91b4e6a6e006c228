//! The error of a Cholesky factor, and how large it may be.

use crate::Float;
use faer::{Mat, MatRef, Side};
use host::Precision;
use host::unstable::Bound;
pub use host::unstable::CholeskyError;

/// The columns of the residual that an estimate forms.
const PROBES: usize = 32;

/// The error of the factor `l` of the symmetric n × n matrix `a`. All of `l` counts, its zeros too.
pub fn cholesky_error<T: Float>(a: &[T], l: &[T], n: usize) -> CholeskyError {
    error_in_columns(a, l, n, &(0..n).collect::<Vec<_>>())
}

/// A lower bound on [`cholesky_error`] in O(n²) time, from probing the residual with unit vectors.
pub fn estimate_cholesky_error<T: Float>(a: &[T], l: &[T], n: usize) -> CholeskyError {
    // Errors gather towards the end, so the probes count back from there.
    error_in_columns(a, l, n, &(0..n).rev().step_by(n.div_ceil(PROBES).max(1)).collect::<Vec<_>>())
}

fn error_in_columns<T: Float>(a: &[T], l: &[T], n: usize, columns: &[usize]) -> CholeskyError {
    let a = |i: usize, j: usize| -> f64 { a[i * n + j].into() };
    let l = Mat::<f64>::from_fn(n, n, |k, i| l[i * n + k].into());
    let product = l.transpose() * Mat::from_fn(n, columns.len(), |k, c| l[(k, columns[c])]);
    let error = |weights: &[f64]| {
        let sum = |j: usize, entry: &dyn Fn(usize) -> f64| {
            (0..n).map(|i| entry(i).abs() * weights[i] * weights[j]).sum::<f64>()
        };
        let residuals = columns.iter().enumerate().map(|(c, &j)| sum(j, &|i| product[(i, c)] - a(j, i)));
        let residual =
            residuals.map(|sum| if sum.is_nan() { f64::INFINITY } else { sum }).fold(0.0, f64::max);
        let norm = (0..n).map(|j| sum(j, &|i| a(j, i))).fold(0.0, f64::max);
        if residual == 0.0 || residual.is_infinite() { residual } else { residual / norm / T::EPS }
    };
    let to_unit_diagonal: Vec<f64> = (0..n).map(|i| a(i, i).sqrt().recip()).collect();
    CholeskyError { plain: error(&vec![1.0; n]), scaled: error(&to_unit_diagonal) }
}

/// The largest errors that warpfactor may make on `a`: in `Accurate`, four times faer's in the same
/// type, or max(20, 4√n) if that is more.
pub fn bound<T: Float>(a: &[T], n: usize, precision: Precision) -> CholeskyError {
    let floor = Bound::on_any_input(precision, n).residual;
    let reference = MatRef::from_row_major_slice(a, n, n).llt(Side::Lower).map_or_else(
        |_| CholeskyError::default(),
        |llt| cholesky_error(a, &(0..n * n).map(|at| llt.L()[(at / n, at % n)]).collect::<Vec<T>>(), n),
    );
    let allowed = |reference: f64| {
        if reference.is_finite() { floor.max(Bound::TIMES_REFERENCE * reference) } else { floor }
    };
    CholeskyError { plain: allowed(reference.plain), scaled: allowed(reference.scaled) }
}

#[cfg(test)]
mod tests {
    use super::{cholesky_error, estimate_cholesky_error};

    #[test]
    fn the_scaled_error_sees_a_small_row() {
        // The last entry of L·Lᵀ is 4 instead of 1.
        let (a, l) = ([(1u64 << 40) as f32, 0.0, 0.0, 1.0], [(1 << 20) as f32, 0.0, 0.0, 2.0]);
        let error = cholesky_error(&a, &l, 2);
        assert_eq!((error.plain, error.scaled), (3.0 / f64::from(1 << 17), 3.0 * f64::from(1 << 23)));
        assert_eq!(estimate_cholesky_error(&a, &l, 2), error);
    }

    #[test]
    fn nan_and_a_dirty_upper_triangle_are_errors() {
        let identity = [1.0, 0.0, 0.0, 1.0];
        assert_eq!(cholesky_error(&identity, &identity, 2).worst(), 0.0);
        assert_eq!(cholesky_error(&identity, &[1.0, 0.0, 0.0, f64::NAN], 2).worst(), f64::INFINITY);
        assert!(cholesky_error(&identity, &[1.0, 1e-9, 0.0, 1.0], 2).worst() > 1e6);
    }
}
