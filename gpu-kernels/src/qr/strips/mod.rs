//! QR in compact WY form, a strip of 32 columns at a time.
//!
//! A strip is read into registers once. There it is multiplied by the reflectors of each earlier strip
//! in turn, then factored, and then written once:
//!
//! ```text
//!   V R R C ·       for each earlier V:  C -= V·Tᵀ·(Vᵀ·C)      on the tensor cores
//!   V V R C ·       then, column by column, C becomes R and V   by fused multiply-adds
//!   V V V C ·       and T follows from the dot products of those columns.
//! ```
//!
//! Strips are tasks, which are taken in order. A task waits only for the V that it needs next, so while
//! one strip is being factored the others are brought up to date: that is all the look-ahead there is.
//!
//! | part | job |
//! |---|---|
//! | [`factor`], [`apply`], [`triangles`] | the kernels: the factorization, products with Q, and their T |
//! | `team` | the warps that share a strip, in one block or in many, and their sums |
//! | `strip` | where its rows are |
//! | `reflect`, `panel` | the two steps above |

pub mod apply;
pub mod factor;
mod memory;
mod panel;
mod reflect;
mod strip;
mod team;
pub mod triangles;

pub use memory::shared_bytes;
pub use team::{LEAN_THREADS, MAX_THREADS, MAX_WARPS, Schedule};

use crate::tile::BLOCK;
use crate::{Matrices, Matrix};

/// The T of each strip of reflectors, one below the other: the product of the strip's is `I − V·T·Vᵀ`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Triangles<T>(pub Matrices<T>);

impl<T: Copy> Triangles<T> {
    #[inline(always)]
    fn get(self, matrix: u32, panel: u32) -> Matrix<T> {
        let start = self.0.get(matrix).start.at(panel * BLOCK * BLOCK);
        Matrix { start, row_stride: BLOCK.into(), column_stride: 1, rows: BLOCK, columns: BLOCK }
    }
}
