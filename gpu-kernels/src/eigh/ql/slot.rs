//! Where a thread keeps its matrix.

use crate::tile::Bits;
use simt::Shared;

/// The elements of a [`Slot`].
pub(super) const fn slot_len(n: u32) -> u32 {
    n * n + 2 * n
}

/// A matrix in shared memory: A with both its triangles, which turns into Q and then V, and T's two diagonals.
#[derive(Clone, Copy)]
pub(super) struct Slot<T> {
    pub start: Shared<T>,
    pub n: u32,
    /// If A is, all its reflectors are the identity.
    pub is_tridiagonal: bool,
}

impl<T: Bits> Slot<T> {
    #[inline(always)]
    pub fn column(self, column: u32) -> Shared<T> {
        self.start.at(column * self.n)
    }

    /// T's diagonal, and in the end the eigenvalues.
    #[inline(always)]
    pub fn diagonal(self) -> Shared<T> {
        self.column(self.n)
    }

    /// What lies below each entry of the diagonal.
    #[inline(always)]
    pub fn below(self) -> Shared<T> {
        self.diagonal().at(self.n)
    }
}
