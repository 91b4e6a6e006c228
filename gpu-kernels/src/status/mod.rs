//! How a matrix gets its status, which is LAPACK's `info`. A positive one is a pivot's index, counted from one.
//!
//! A kernel that has a whole matrix in one block writes the status itself. Where many blocks or launches work on a
//! matrix, they record what they see in [`Failures`], between a [`prologue`] that clears those and an [`epilogue`]
//! that turns them into statuses.

#[cfg(feature = "status")]
pub mod epilogue;
mod failures;
#[cfg(feature = "status")]
pub mod prologue;

pub use failures::Failures;
#[cfg(feature = "cholesky")]
pub(crate) use failures::diagnose;

/// The operation succeeded.
pub const OK: i32 = 0;
/// The input holds a NaN or an infinity.
pub const NOT_FINITE: i32 = -1;
/// A triangular matrix has a zero on its diagonal, or a solution overflows.
pub const SINGULAR: i32 = -2;
/// An entry of the result of QR, or an eigenvalue, is too large for its type.
pub const OVERFLOW: i32 = -3;
/// An iteration reached its limit.
pub const NOT_CONVERGED: i32 = -4;

/// What a failure turns to NaN in its matrix's result.
#[repr(u32)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Loss {
    /// All of it.
    #[default]
    Matrix,
    /// The columns that are not finite. A failed factorization, or a triangle that is not finite, takes all of it.
    Columns,
    /// As `Columns`, in the second step of a solve. The first has filled what it lost with NaN, so the status that
    /// it passes on loses nothing more.
    MarkedColumns,
}
