//! The accuracy bound of docs/accuracy.md, in the one place where its numbers stand.

use super::Precision;

/// The errors of a result in the 1-norm and in units of eps, each for the worst matrix of a batch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Errors {
    /// Relative to the norm of the matrix.
    pub residual: f64,
    /// The same with a unit diagonal, or in the worst column, which shows errors in small rows and columns too.
    pub scaled_residual: f64,
    /// `‖QᵀQ − I‖`, if there is a Q.
    pub orthogonality: Option<f64>,
}

/// The errors that are allowed whatever a reference makes: the bound's floors.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bound {
    /// For both residuals.
    pub residual: f64,
    /// For orthogonality.
    pub orthogonality: f64,
}

impl Bound {
    /// The lowest floor. It is also the whole bound for the residual of a solve.
    pub const FLOOR: f64 = 20.0;

    /// Above the floor, an error may be this many times a reference's.
    #[cfg(feature = "unstable")]
    pub const TIMES_REFERENCE: f64 = 4.0;

    /// For the benchmark's well-conditioned matrices of order `n`.
    pub fn on_benchmark(precision: Precision, n: usize) -> Self {
        let floor =
            if precision == Precision::Accurate { Self::FLOOR } else { (Self::FLOOR * n as f64).max(4000.0) };
        Self { residual: floor, orthogonality: floor }
    }

    /// For any matrices of order `n`.
    pub fn on_any_input(precision: Precision, n: usize) -> Self {
        let (floor, n) = (Self::on_benchmark(precision, n).residual, n as f64);
        Self { residual: floor.max(4.0 * n.sqrt()), orthogonality: floor.max(2.0 * n).max(40.0) }
    }

    /// The floors, or what a reference's errors allow if that is more.
    #[cfg(feature = "unstable")]
    pub fn admits_beside(self, errors: Errors, reference: Option<Errors>) -> bool {
        let meets = |floor: f64, error: fn(Errors) -> f64| {
            let theirs = reference.map(error).filter(|error| error.is_finite()).unwrap_or(0.0);
            error(errors) <= floor.max(Self::TIMES_REFERENCE * theirs)
        };
        meets(self.residual, |errors| errors.residual)
            && meets(self.residual, |errors| errors.scaled_residual)
            && meets(self.orthogonality, |errors| errors.orthogonality.unwrap_or(0.0))
    }
}

#[cfg(test)]
mod tests {
    use super::{Bound, Precision};

    #[test]
    fn the_floors_are_the_manuals() {
        let floors = |bound: Bound| [bound.residual, bound.orthogonality];
        assert_eq!(floors(Bound::on_benchmark(Precision::Accurate, 10_000)), [20.0, 20.0]);
        assert_eq!(floors(Bound::on_any_input(Precision::Accurate, 4)), [20.0, 40.0]);
        assert_eq!(floors(Bound::on_any_input(Precision::Accurate, 100)), [40.0, 200.0]);
        assert_eq!(floors(Bound::on_any_input(Precision::Tf32, 100)), [4000.0, 4000.0]);
        assert_eq!(floors(Bound::on_benchmark(Precision::Fp16, 1000)), [20_000.0, 20_000.0]);
    }
}
