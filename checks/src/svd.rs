//! The errors of a singular value decomposition, and how large they may be.

use crate::qr::{orthogonality, probed};
use crate::{Float, norm, row_major, widened};
use faer::{Mat, MatRef, Side};
use host::Precision;
use host::unstable::{Bound, Errors};

/// The errors of U, the singular values and Vᵀ of the m × n matrix `a`. The factors may be reduced or complete.
pub fn svd_error<T: Float>(
    a: &[T],
    [u, values, vt]: [&[T]; 3],
    [m, n]: [usize; 2],
    estimate: bool,
) -> Errors {
    let [left, right] = [u.len() / m.max(1), vt.len() / n.max(1)];
    let (a, u, vt, k) = (widened(a, m, n), widened(u, m, left), widened(vt, right, n), values.len());
    let stretched = Mat::from_fn(k, n, |i, j| values[i].into() * vt[(i, j)]);
    let residual = norm(&(u.get(.., ..k) * probed(&stretched, estimate) - probed(&a, estimate)));
    let residual = match values.iter().chain([&T::default()]).is_sorted_by(|first, second| first >= second) {
        false => f64::INFINITY,
        true if residual == 0.0 => 0.0,
        true => residual / norm(&a) / T::EPS,
    };
    let worse =
        orthogonality::<T>(&u, estimate).max(orthogonality::<T>(&vt.transpose().to_owned(), estimate));
    Errors { residual, scaled_residual: residual, orthogonality: Some(worse) }
}

/// The largest errors that warpfactor may make on `a`, with this many singular vectors: the floors for any input, or four
/// times faer's in the same type if that is more, up to ten times those floors.
pub fn svd_bound<T: Float>(a: &[T], [m, n]: [usize; 2], vectors: usize) -> Bound {
    let scale = scale_of(&widened(a, m, n));
    let a = &a.iter().map(|&entry| T::round_from(entry.into() / scale)).collect::<Vec<_>>();
    let reference = MatRef::from_row_major_slice(a, m, n).thin_svd().ok().map(|svd| {
        let values: Vec<T> = svd.S().column_vector().iter().copied().collect();
        svd_error(a, [&row_major(svd.U()), &values, &row_major(svd.V().transpose())], [m, n], false)
    });
    let allowed = |reference: Option<f64>, floor: f64| {
        floor.max(
            (Bound::TIMES_REFERENCE * reference.filter(|x| x.is_finite()).unwrap_or(0.0)).min(10.0 * floor),
        )
    };
    let floors = [m.min(n), vectors].map(|order| Bound::on_any_input(Precision::Accurate, order));
    Bound {
        residual: allowed(reference.map(|errors| errors.residual), floors[0].residual),
        orthogonality: allowed(reference.and_then(|errors| errors.orthogonality), floors[1].orthogonality),
    }
}

/// The largest distance of singular values from those found in f64, in eps of the largest. In f64 that includes the
/// reference's own error.
pub fn singular_value_error<T: Float>(a: &[T], values: &[T], [m, n]: [usize; 2]) -> f64 {
    let a = widened(a, m, n);
    let (scale, mut error) = (scale_of(&a), f64::INFINITY);
    for is_refined in [false, true] {
        let Some(exact) = singular_values(&(&a / scale), is_refined) else { return f64::INFINITY };
        let distance = |(&value, &expected): (&T, &f64)| match (value.into() / scale - expected).abs() {
            distance if distance.is_nan() => f64::INFINITY,
            0.0 => 0.0,
            distance => distance / exact[0] / T::EPS,
        };
        error = values.iter().zip(&exact).map(distance).fold(0.0, f64::max);
        if error <= Bound::FLOOR {
            break;
        }
    }
    error
}

/// In descending order, as the eigenvalues of `[0 R; Rᵀ 0]`. faer's own SVD can be wrong in the fourth digit where the
/// values cluster. Its eigenvalues can be tens of eps off, which the Rayleigh quotients of their vectors mend, slowly.
fn singular_values(a: &Mat<f64>, is_refined: bool) -> Option<Vec<f64>> {
    let tall = if a.nrows() < a.ncols() { a.transpose() } else { a.as_ref() };
    let r = if is_refined { triangle(tall.to_owned()) } else { tall.qr().thin_R().to_owned() };
    let n = r.ncols();
    let lower = Mat::from_fn(2 * n, 2 * n, |i, j| if j < n && n <= i { r[(i - n, j)] } else { 0.0 });
    let mut values = if is_refined {
        let eigen = lower.self_adjoint_eigen(Side::Lower).ok()?;
        let products = &lower * eigen.U();
        let pairs = eigen.U().col_iter().zip(products.col_iter());
        pairs.map(|(x, product)| 2.0 * (x.transpose() * product) / x.squared_norm_l2()).collect()
    } else {
        lower.self_adjoint_eigenvalues(Side::Lower).ok()?
    };
    values.sort_by(|first, second| second.total_cmp(first));
    values.truncate(n);
    Some(values)
}

/// The R of a tall matrix, by modified Gram–Schmidt. faer's QR drops what is left of a column if that is tens of eps.
fn triangle(mut a: Mat<f64>) -> Mat<f64> {
    let mut r = Mat::zeros(a.ncols(), a.ncols());
    for k in 0..a.ncols() {
        r[(k, k)] = a.col(k).norm_l2();
        if r[(k, k)] > f64::MIN_POSITIVE.sqrt() {
            let q = a.col(k) / r[(k, k)];
            let projections = q.transpose() * a.get(.., k + 1..);
            r.get_mut(k, k + 1..).copy_from(&projections);
            let mut rest = a.get_mut(.., k + 1..);
            rest -= &q * &projections;
        }
    }
    r
}

/// A power of two near the largest entry. faer does not scale its input, so its squares would leave the range.
fn scale_of(a: &Mat<f64>) -> f64 {
    a.norm_max().max(f64::MIN_POSITIVE).log2().floor().exp2()
}

#[cfg(test)]
mod tests {
    #[test]
    fn wrong_factors_have_their_exact_errors() {
        let (a, identity, stretched) =
            ([4.0f32, 0.0, 0.0, 1.0], &[1.0, 0.0, 0.0, 1.0], &[1.0, 0.0, 0.0, 2.0]);
        let error = |factors| super::svd_error(&a, factors, [2, 2], false);
        assert_eq!(error([identity, &[4.0, 2.0], identity]).residual, 2097152.0);
        assert_eq!(error([identity, &[4.0, -1.0], &[1.0, 0.0, 0.0, -1.0]]).residual, f64::INFINITY);
        assert_eq!(error([identity, &[4.0, 0.5], stretched]).orthogonality, Some(3.0 * 8388608.0));
        assert_eq!(super::singular_value_error(&a, &[4.0, 2.0], [2, 2]).round(), 2097152.0);
    }
}
