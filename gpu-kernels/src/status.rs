//! The status that each matrix gets. A positive value is the failed pivot, counted from one.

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
