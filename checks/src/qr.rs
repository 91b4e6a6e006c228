//! The errors of a QR factorization and of a least-squares solution, and how large they may be.

use crate::Float;
use faer::{Mat, MatRef};
use host::Precision;
use host::unstable::Bound;
pub use host::unstable::QrError;

/// Past this many multiplications, which take a few seconds, only [`PROBES`] columns of a residual are formed.
const EXACT_LIMIT: f64 = 2e10;
const PROBES: usize = 64;

/// A row-major matrix in f64.
pub fn widened<T: Float>(values: &[T], rows: usize, columns: usize) -> Mat<f64> {
    Mat::from_fn(rows, columns, |i, j| values[i * columns + j].into())
}

/// A matrix's entries in row-major order.
pub fn row_major<T: Copy>(matrix: MatRef<'_, T>) -> Vec<T> {
    matrix.row_iter().flat_map(|row| row.iter().copied()).collect()
}

/// The sum of magnitudes in each column. NaN counts as infinite.
pub fn column_sums(matrix: &Mat<f64>) -> Vec<f64> {
    let sums = matrix.col_iter().map(|column| column.iter().map(|entry| entry.abs()).sum::<f64>());
    sums.map(|sum| if sum.is_nan() { f64::INFINITY } else { sum }).collect()
}

/// The 1-norm.
pub fn norm(matrix: &Mat<f64>) -> f64 {
    column_sums(matrix).into_iter().fold(0.0, f64::max)
}

/// Whether errors are only lower bounds, from some of the columns, when that many multiplications would form them all.
pub fn is_estimate(multiplications: f64) -> bool {
    multiplications > EXACT_LIMIT
}

/// The columns of a matrix that an error is formed from. Errors gather towards the end, so they count back from there.
pub(crate) fn probed(matrix: &Mat<f64>, estimate: bool) -> Mat<f64> {
    let (n, step) = (matrix.ncols(), if estimate { matrix.ncols().div_ceil(PROBES).max(1) } else { 1 });
    Mat::from_fn(matrix.nrows(), n.div_ceil(step), |i, j| matrix[(i, n - 1 - j * step)])
}

/// `‖QᵀQ − I‖` in eps.
pub(crate) fn orthogonality<T: Float>(q: &Mat<f64>, estimate: bool) -> f64 {
    let identity = Mat::identity(q.ncols(), q.ncols());
    norm(&(q.transpose() * probed(q, estimate) - probed(&identity, estimate))) / T::EPS
}

/// The errors of Q, which is m × k, and R, which is k × n, as the factors of `a`.
pub fn qr_error<T: Float>(a: &[T], [q, r]: [&[T]; 2], [m, k, n]: [usize; 3], estimate: bool) -> QrError {
    errors::<T>(&widened(a, m, n), &widened(q, m, k), &widened(r, k, n), estimate)
}

fn errors<T: Float>(a: &Mat<f64>, q: &Mat<f64>, r: &Mat<f64>, estimate: bool) -> QrError {
    let (columns, ratio) =
        (probed(a, estimate), |top: f64, size: f64| if top == 0.0 { 0.0 } else { top / size / T::EPS });
    let residual = q * probed(r, estimate) - &columns;
    let by_column = column_sums(&residual).into_iter().zip(column_sums(&columns));
    QrError {
        residual: ratio(norm(&residual), norm(a)),
        by_column: by_column.map(|(top, size)| ratio(top, size)).fold(0.0, f64::max),
        orthogonality: orthogonality::<T>(q, estimate),
    }
}

/// The largest errors that warpfactor may make on `a`: in `Accurate`, four times faer's in the same type, or
/// max(20, 4√n) for residuals and max(40, 2n) for orthogonality if that is more.
pub fn qr_bound<T: Float>(a: &[T], m: usize, n: usize, precision: Precision) -> QrError {
    let k = m.min(n);
    let qr = MatRef::from_row_major_slice(a, m, n).qr();
    let reference =
        qr_error(a, [&row_major(qr.compute_thin_Q().as_ref()), &row_major(qr.thin_R())], [m, k, n], false);
    let allowed = |reference: f64, floor: f64| {
        // faer drops what is small beside the whole matrix, and an error like that is no yardstick.
        if reference < 100.0 * floor { floor.max(Bound::TIMES_REFERENCE * reference) } else { floor }
    };
    let floors = Bound::on_any_input(precision, k);
    let residual = floors.residual.max(Bound::on_any_input(Precision::Accurate, n).residual);
    QrError {
        residual: allowed(reference.residual, residual),
        by_column: allowed(reference.by_column, residual),
        orthogonality: allowed(reference.orthogonality, floors.orthogonality),
    }
}

/// The first `columns` columns of the Q that a raw form stands for, by LAPACK's definition, in f64.
pub fn q_from_reflectors<T: Float>(raw: &[T], tau: &[T], [m, n]: [usize; 2], columns: usize) -> Mat<f64> {
    let mut q = Mat::<f64>::identity(m, columns);
    for (j, &tau) in tau.iter().enumerate().rev() {
        let v = Mat::from_fn(m, 1, |i, _| if i > j { raw[i * n + j].into() } else { f64::from(i == j) });
        q -= (&v * faer::Scale(tau.into())) * (v.transpose() * &q);
    }
    q
}

/// How far X is from solving the least-squares problem of an m × n matrix A, in eps. With `E = B − A·X`, it is
/// `‖AᵀE‖/(‖Aᵀ‖·(‖A‖·‖X‖ + ‖B‖))` for m > n, and `‖E‖/(‖A‖·‖X‖ + ‖B‖)` otherwise.
pub fn least_squares_error<T: Float>(a: &[T], x: &[T], b: &[T], lengths @ [m, n, _]: [usize; 3]) -> f64 {
    solution_error([a, x, b], lengths, m > n)
}

/// The first of those for any shape, since a matrix that lacks full rank may leave a residual too.
pub fn normal_equations_error<T: Float>(a: &[T], x: &[T], b: &[T], lengths: [usize; 3]) -> f64 {
    solution_error([a, x, b], lengths, true)
}

fn solution_error<T: Float>([a, x, b]: [&[T]; 3], [m, n, columns]: [usize; 3], is_projected: bool) -> f64 {
    let (a, x, b) = (widened(a, m, n), widened(x, n, columns), widened(b, m, columns));
    let (estimate, size) = (is_estimate((m * n) as f64 * columns as f64), norm(&a) * norm(&x) + norm(&b));
    let residual = probed(&b, estimate) - &a * probed(&x, estimate);
    let (top, transpose) = (norm(&residual), a.transpose().to_owned());
    if top == 0.0 || top.is_infinite() {
        return top;
    }
    if is_projected && norm(&a) == 0.0 {
        return 0.0;
    }
    let relative = residual * faer::Scale(size.recip());
    (if is_projected { norm(&(&transpose * relative)) / norm(&transpose) } else { norm(&relative) }) / T::EPS
}

#[cfg(test)]
mod tests {
    use super::{least_squares_error, qr_error};

    #[test]
    fn wrong_factors_have_their_exact_errors() {
        let (a, identity) = ([1024.0f32, 0.0, 0.0, 1.0], [1.0, 0.0, 0.0, 1.0]);
        let error = qr_error(&a, [&identity, &[1024.0, 0.0, 0.0, 2.0]], [2; 3], false);
        assert_eq!((error.residual, error.by_column, error.orthogonality), (8192.0, 8388608.0, 0.0));
        assert_eq!(qr_error(&a, [&[1.0, 0.0, 0.0, 2.0], &a], [2; 3], true).orthogonality, 3.0 * 8388608.0);
        assert_eq!(qr_error(&a, [&identity, &[f32::NAN; 4]], [2; 3], false).residual, f64::INFINITY);
    }

    #[test]
    fn only_the_mean_fits_a_constant() {
        let error = |x: f32| least_squares_error(&[1.0, 1.0], &[x], &[1.0, 3.0], [2, 1, 1]);
        assert_eq!((error(2.0), error(0.0), error(f32::NAN)), (0.0, 8388608.0, f64::INFINITY));
    }

    #[test]
    fn a_problem_without_unknowns_is_solved() {
        assert_eq!(least_squares_error::<f32>(&[], &[], &[1.0, 3.0], [2, 0, 1]), 0.0);
    }
}
