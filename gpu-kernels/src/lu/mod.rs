//! LU with partial pivoting (`getrf`), and what is made of its factors (`getrs`, `getri`, the determinant).
//!
//! Start with [`elimination`], which is the algorithm itself, with one thread per row.
//!
//! | kernel | for |
//! |---|---|
//! | [`small`] | up to order 32: the factorization and any use of it, in one launch |
//! | [`panel`] | up to 128 columns in one block, or 32 columns in a group of blocks |
//! | [`streamed`] | 32 columns that are too tall for the registers of a group |
//! | [`crout`] | the updates before and after a panel of a larger matrix |
//! | [`wide`] | the columns after the only panel of a few long rows |
//! | [`permute`] | the right-hand sides of a larger solve |
//! | [`diagonal`] | the status and the determinant of a larger matrix |
//!
//! In memory, pivots are LAPACK's: at step k, row k was swapped with row `pivots[k]`, counted from one. In registers they
//! count from zero.

pub mod crout;
mod determinant;
pub mod diagonal;
pub mod elimination;
pub mod panel;
pub mod permute;
mod pivot;
mod search;
pub mod small;
pub mod streamed;
mod substitution;
mod swaps;
pub mod wide;

pub use determinant::Determinants;
pub use search::Exchange;
