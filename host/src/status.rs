//! How the operation went for one matrix.

use gpu_kernels::status;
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
    /// Code -1: the triangle that was read holds a NaN or an infinity.
    NotFinite,
}

impl Status {
    /// The status that a code stands for, if it stands for one.
    pub fn from_code(code: i32) -> Option<Self> {
        match code {
            status::OK => Some(Self::Ok),
            status::NOT_FINITE => Some(Self::NotFinite),
            _ => usize::try_from(code).ok().map(|pivot| Self::NotPositiveDefinite { pivot }),
        }
    }
}

/// What is said of the matrix, such as "is not finite: it holds a NaN or an infinity".
impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ok => f.write_str("is factored"),
            Self::NotPositiveDefinite { pivot } => {
                write!(f, "is not positive definite: pivot {pivot} is not positive")
            }
            Self::NotFinite => f.write_str("is not finite: it holds a NaN or an infinity"),
        }
    }
}
