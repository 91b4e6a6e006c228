//! The status that each matrix gets. A positive value is the failed pivot, counted from one.

/// The operation succeeded.
pub const OK: i32 = 0;
/// The input holds a NaN or an infinity.
pub const NOT_FINITE: i32 = -1;
/// A triangular matrix has a zero on its diagonal, or a solution overflows.
pub const SINGULAR: i32 = -2;
/// An entry of an orthogonal transformation's result is too large for its type.
pub const OVERFLOW: i32 = -3;
