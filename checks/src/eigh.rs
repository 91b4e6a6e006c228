//! The errors of an eigendecomposition, and how large they may be.

use crate::qr::{orthogonality, probed};
use crate::{Float, norm, row_major, widened};
use faer::{Mat, MatRef, Side};
use host::Precision;
use host::unstable::Bound;
pub use host::unstable::EighError;

/// The errors of eigenvalues and eigenvectors of the symmetric matrix `a`.
pub fn eigh_error<T: Float>(a: &[T], values: &[T], vectors: &[T], estimate: bool) -> EighError {
    let n = values.len();
    let (a, v) = (widened(a, n, n), widened(vectors, n, n));
    let stretched = Mat::from_fn(n, n, |i, j| v[(i, j)] * values[j].into());
    let residual = norm(&(&a * probed(&v, estimate) - probed(&stretched, estimate)));
    let residual = if residual == 0.0 { 0.0 } else { residual / norm(&a) / T::EPS };
    EighError {
        residual: if values.is_sorted() { residual } else { f64::INFINITY },
        orthogonality: orthogonality::<T>(&v, estimate),
    }
}

/// The largest errors that warpfactor may make on `a`: max(20, 4√n) for the residual and max(40, 2n) for
/// orthogonality, or four times faer's in the same type if that is more, up to ten times those floors.
pub fn eigh_bound<T: Float>(a: &[T], n: usize) -> EighError {
    let reference = MatRef::from_row_major_slice(a, n, n).self_adjoint_eigen(Side::Lower).map(|eigen| {
        let values: Vec<T> = eigen.S().column_vector().iter().copied().collect();
        eigh_error(a, &values, &row_major(eigen.U()), false)
    });
    let reference = reference.unwrap_or_default();
    // On some sparse matrices faer's error is ten times LAPACK's, so what it can excuse is limited.
    let allowed =
        |reference: f64, floor: f64| floor.max((Bound::TIMES_REFERENCE * reference).min(10.0 * floor));
    let floors = Bound::on_any_input(Precision::Accurate, n);
    EighError {
        residual: allowed(reference.residual, floors.residual),
        orthogonality: allowed(reference.orthogonality, floors.orthogonality),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn wrong_eigenpairs_have_their_exact_errors() {
        let (a, identity) = ([1.0f32, 0.0, 0.0, 4.0], [1.0, 0.0, 0.0, 1.0]);
        assert_eq!(super::eigh_error(&a, &[2.0, 4.0], &identity, false).residual, 2097152.0);
        assert_eq!(super::eigh_error(&a, &[4.0, 1.0], &[0.0, 1.0, 1.0, 0.0], false).residual, f64::INFINITY);
        assert_eq!(
            super::eigh_error(&a, &[1.0, 4.0], &[2.0, 0.0, 0.0, 1.0], false).orthogonality,
            3.0 * 8388608.0
        );
    }
}
