//! A whole decomposition in shared memory: Householder reduction, Q in the matrix's place, then QL iterations.
//!
//! That takes a third of the rotations of Jacobi's method, and each turns V alone. But they form one
//! chain, so only the work on V can be shared.
//!
//! | kernel | a matrix has |
//! |---|---|
//! | [`thread`] | a thread |
//! | [`block`] | a thread for each column, and one for the chain |

pub mod block;
mod iteration;
mod reduction;
pub mod thread;

use crate::tile::Bits;
use simt::Shared;

/// The elements of a [`Slot`].
const fn slot_len(n: u32, stride: u32) -> u32 {
    n * stride + 2 * n
}

/// A matrix in shared memory: A with both its triangles, which turns into Q and then V, and T's two diagonals.
#[derive(Clone, Copy)]
struct Slot<T> {
    start: Shared<T>,
    n: u32,
    /// From one column to the next.
    stride: u32,
}

impl<T: Bits> Slot<T> {
    #[inline(always)]
    fn column(self, column: u32) -> Shared<T> {
        self.start.at(column * self.stride)
    }

    /// T's diagonal, and in the end the eigenvalues.
    #[inline(always)]
    fn diagonal(self) -> Shared<T> {
        self.column(self.n)
    }

    /// What lies below each entry of the diagonal.
    #[inline(always)]
    fn below(self) -> Shared<T> {
        self.diagonal().at(self.n)
    }
}
