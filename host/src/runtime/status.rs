//! How the operation went for one matrix.

use super::{Error, Result};
use gpu_kernels::{DType, status};
use std::fmt;

/// The outcome for one matrix. On the device it is an `i32`, which [`from_code`](Self::from_code) reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Status {
    /// Code 0: the result is good.
    Ok,
    /// Code k > 0: the leading k × k part of the matrix is not positive definite.
    NotPositiveDefinite {
        /// k, the failed pivot, counted from one as in LAPACK.
        pivot: usize,
    },
    /// Code -1: the input that was read holds a NaN or an infinity.
    NotFinite,
    /// Code -2: a triangular matrix has a zero on its diagonal, or is so close to it that the result overflows;
    /// or the matrix of a least-squares problem lacks full rank, as far as its type can tell.
    Singular,
    /// Code -3: the input is finite, but an entry of the result is too large for its type.
    Overflow,
    /// Code -4: an iteration of the eigendecomposition or the SVD reached its limit. No input is known that does this.
    NotConverged,
    /// Code k > 0 from LU, which [`from_lu_code`](Self::from_lu_code) reads: the matrix is singular.
    ZeroPivot {
        /// k, the first entry of U's diagonal that is zero, counted from one as in LAPACK.
        pivot: usize,
    },
    /// Code -5 from LU: a pivot that was given with the factors is out of range. Pivot k must be from k to n.
    InvalidPivots,
}

impl Status {
    /// The status that a code stands for, if it stands for one.
    pub fn from_code(code: i32) -> Option<Self> {
        match code {
            status::OK => Some(Self::Ok),
            status::NOT_FINITE => Some(Self::NotFinite),
            status::SINGULAR => Some(Self::Singular),
            status::OVERFLOW => Some(Self::Overflow),
            status::NOT_CONVERGED => Some(Self::NotConverged),
            _ => usize::try_from(code).ok().map(|pivot| Self::NotPositiveDefinite { pivot }),
        }
    }

    /// The same for a code from one of [`Lu`](crate::Lu)'s plans.
    pub fn from_lu_code(code: i32) -> Option<Self> {
        match code {
            status::INVALID_PIVOTS => Some(Self::InvalidPivots),
            1.. => Some(Self::ZeroPivot { pivot: code as usize }),
            _ => Self::from_code(code),
        }
    }

    /// Fails for the first matrix that did. The advice depends on the matrices' type.
    pub(crate) fn check(statuses: &[Self], dtype: DType) -> Result<()> {
        let Some(index) = statuses.iter().position(|&status| status != Self::Ok) else { return Ok(()) };
        Err(Error::Failed {
            index,
            count: statuses.len(),
            status: statuses[index],
            in_f64: dtype.is_double(),
        })
    }
}

/// What is said of the matrix, such as "is not finite: it holds a NaN or an infinity".
impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ok => f.write_str("is done"),
            Self::NotPositiveDefinite { pivot } => {
                write!(f, "is not positive definite: pivot {pivot} is not positive")
            }
            Self::ZeroPivot { pivot } => write!(f, "is singular: pivot {pivot} is zero"),
            Self::InvalidPivots => f.write_str(
                "has pivots that are not LAPACK's, which count rows from 1 and never name an earlier one",
            ),
            Self::Singular => {
                f.write_str("is singular: it lacks full rank to working precision, or the result overflows")
            }
            Self::Overflow => f.write_str("is too large: its result overflows, so scale it down"),
            Self::NotConverged => f.write_str("did not converge: an iteration reached its limit"),
            Self::NotFinite => f.write_str("is not finite: it holds a NaN or an infinity"),
        }
    }
}
