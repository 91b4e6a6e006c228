//! Choices that several operations share.

use crate::runtime::{Result, require};
use gpu_kernels::{DType, Matrices};

/// One triangle of a square matrix, with the diagonal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Triangle {
    /// On and below the diagonal.
    #[default]
    Lower,
    /// On and above the diagonal.
    Upper,
}

impl Triangle {
    /// The matrices with this triangle as their lower one, which is the one that kernels read.
    pub(crate) fn as_lower<T: Copy>(self, matrices: Matrices<T>) -> Matrices<T> {
        if self == Self::Upper { matrices.transposed() } else { matrices }
    }
}

/// The arithmetic of the large matrix products of an f32 operation.
///
/// The reduced modes allow a larger error where that saves time.
/// On well-conditioned input their error is at most max(20·n, 4000) eps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Precision {
    /// As accurate as LAPACK in the same type.
    #[default]
    Accurate,
    /// Factors are rounded to TF32, which has 11 significant bits.
    Tf32,
    /// Factors are scaled into range and rounded to FP16, which has 11 bits too and twice the speed.
    Fp16,
    /// Products have 11 bits wherever that is faster, which includes smaller matrices than the other two reach. Later
    /// releases may use them in more places, within the same bound.
    Fast,
}

impl Precision {
    /// Fails unless matrices of this type have this mode.
    pub(crate) fn require_for(self, dtype: DType) -> Result<()> {
        require!(
            !dtype.is_double() || self == Self::Accurate,
            "precision {self:?} is for f32 only; use Accurate for f64, or convert the matrices to f32"
        );
        Ok(())
    }
}

/// The side of the unknown on which a triangular matrix stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Side {
    /// `A·X = B`.
    #[default]
    Left,
    /// `X·A = B`.
    Right,
}
