//! Blocked QR (`geqrf`) in the compact WY form of Schreiber and Van Loan: left-looking, by block columns of width 32.
//!
//! A block column C is read into registers once. There it is multiplied by the reflectors of each earlier one in turn,
//! then factored, and then written once:
//!
//! ```text
//!   V R R C ·       for each earlier V:  C -= V·Tᵀ·(Vᵀ·C)       larfb, on the tensor cores
//!   V V R C ·       then, column by column, C becomes R and V   geqr2, by fused multiply-adds
//!   V V V C ·       and T follows from those columns' products  larft
//! ```
//!
//! Block columns are tasks, which are taken in order. A task waits only for the V that it needs next, so while one is
//! being factored the later ones are brought up to date. That is the look-ahead.
//!
//! A warp holds its part of C as [`Fragment`](crate::tile::Fragment)s of 32 rows. A *slot* is the registers for one.
//!
//! | part | job |
//! |---|---|
//! | [`factor`], [`apply`], [`larft`] | the kernels: `geqrf`, `ormqr`, and the T factors for that |
//! | `group` | the warps that share a block column, in one block or in many, and their sums |
//! | `column` | which warp has which rows |
//! | `reflect`, `panel`, `t_factor` | the three steps above |
//! | `cholesky_qr` | a shorter way through the second step, where that is safe |

#[cfg(feature = "qr-apply")]
pub mod apply;
#[cfg(feature = "qr-factor")]
mod cholesky_qr;
mod column;
#[cfg(feature = "qr-factor")]
pub mod factor;
mod group;
#[cfg(feature = "qr-apply")]
pub mod larft;
mod memory;
#[cfg(feature = "qr-factor")]
mod panel;
mod reflect;
mod t_factor;

pub use group::{LEAN_THREADS, MAX_THREADS, Schedule};
pub use memory::{MAX_WARPS, shared_bytes};
pub use t_factor::TFactors;

/// Kernels by the number of slots in each warp's registers. The first, with none, streams its rows from memory.
pub type BySlots<Args> = [Option<simt::Kernel<Args>>; 5];
