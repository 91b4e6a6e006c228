//! The error of an LU factorization, and how large it may be.

use crate::qr::probed;
use crate::{Float, norm, widened};
use faer::{Mat, MatRef};
use host::Precision;
use host::unstable::Bound;

/// `‖L·U − P·A‖/‖A‖` in eps for the m × n matrix `a`. It is infinite if an entry of L is above one, or if a pivot is
/// none that LAPACK could give.
pub fn lu_error<T: Float>(
    a: &[T],
    lu: &[T],
    pivots: &[i32],
    size @ [m, n]: [usize; 2],
    estimate: bool,
) -> f64 {
    let mut rows: Vec<usize> = (0..m).collect();
    for (k, &pivot) in pivots.iter().enumerate() {
        match usize::try_from(pivot) {
            Ok(pivot) if k < pivot && pivot <= m => rows.swap(k, pivot - 1),
            _ => return f64::INFINITY,
        }
    }
    let lu = widened(lu, m, n);
    let is_bounded = (0..n).all(|j| (j + 1..m).all(|i| lu[(i, j)].abs() <= 1.0));
    if is_bounded { residual(a, &lu, &rows, size, estimate) } else { f64::INFINITY }
}

/// `rows` has the row of A for each row of the product.
fn residual<T: Float>(a: &[T], lu: &Mat<f64>, rows: &[usize], [m, n]: [usize; 2], estimate: bool) -> f64 {
    let l = Mat::from_fn(m, m.min(n), |i, j| if i > j { lu[(i, j)] } else { f64::from(i == j) });
    let u = Mat::from_fn(m.min(n), n, |i, j| if i <= j { lu[(i, j)] } else { 0.0 });
    let a = Mat::<f64>::from_fn(m, n, |i, j| a[rows[i] * n + j].into());
    match norm(&(l * probed(&u, estimate) - probed(&a, estimate))) {
        exact @ (0.0 | f64::INFINITY) => exact,
        residual => residual / norm(&a) / T::EPS,
    }
}

/// The largest error that warpfactor may make on `a`: the floor for any input, or four times faer's in the same type if
/// that is more.
pub fn lu_bound<T: Float>(a: &[T], size @ [m, n]: [usize; 2]) -> f64 {
    let reference = MatRef::from_row_major_slice(a, m, n).partial_piv_lu();
    let lu =
        Mat::from_fn(m, n, |i, j| if i > j { reference.L()[(i, j)] } else { reference.U()[(i, j)] }.into());
    let theirs =
        Some(residual(a, &lu, reference.P().arrays().0, size, false)).filter(|error| error.is_finite());
    Bound::on_any_input(Precision::Accurate, m.min(n))
        .residual
        .max(Bound::TIMES_REFERENCE * theirs.unwrap_or(0.0))
}

#[cfg(test)]
mod tests {
    #[test]
    fn wrong_factors_have_their_exact_errors() {
        let error = |lu: [f32; 4], pivots: [i32; 2]| {
            super::lu_error(&[1.0, 2.0, 2.0, 2.0], &lu, &pivots, [2, 2], false)
        };
        assert_eq!(error([2.0, 2.0, 0.5, 1.0], [2, 2]), 0.0);
        assert_eq!(error([2.0, 2.0, 0.5, 2.0], [2, 2]), 2097152.0);
        assert_eq!(error([2.0, 2.0, 0.5, 1.0], [2, 1]), f64::INFINITY);
        assert_eq!(error([1.0, 2.0, 2.0, -2.0], [1, 2]), f64::INFINITY);
    }
}
