//! The scratch memory of a matrix: the vectors of a step, the panel, and the triangle that is left.

use crate::Matrices;
use crate::tile::{Bits, TILE};
use simt::Global;

/// The steps that wait in a panel. It has their v, and then their w, as rows.
pub(super) const PANEL: u32 = TILE / 2;

/// The rows of scratch memory for a matrix of order `n`.
pub const fn scratch_rows(n: u32) -> u32 {
    n.next_multiple_of(TILE) + n.div_ceil(TILE) + TILE + 2
}

/// The lower triangles that the kernel leaves in the scratch memory of matrices of order `n`.
pub fn remainder<T: Copy>(scratch: Matrices<T>, n: u32, steps: u32) -> Matrices<T> {
    let top = scratch_rows(n) - n.next_multiple_of(TILE);
    scratch.part(top + steps..top + n, steps..n).transposed()
}

/// A matrix's scratch memory: rows that are `side` tiles long, and aligned.
#[derive(Clone, Copy)]
pub(super) struct Scratch<T> {
    pub start: Global<T>,
    pub side: u32,
}

impl<T: Bits> Scratch<T> {
    #[inline(always)]
    pub fn row(self, row: u32) -> Global<T> {
        self.start.offset(i64::from(row) * i64::from(self.side * TILE))
    }

    #[inline(always)]
    pub fn x(self) -> Global<T> {
        self.row(0)
    }

    /// Each step's α.
    #[inline(always)]
    pub fn alphas(self) -> Global<T> {
        self.row(1)
    }

    #[inline(always)]
    pub fn panel(self, row: u32, i: u32) -> Global<T> {
        self.start.at((2 + row) * self.side * TILE + i)
    }

    /// Entry i of the partial sum of `A·x` that comes from 32 entries of x.
    #[inline(always)]
    pub fn partial(self, tile: u32, i: u32) -> Global<T> {
        self.panel(TILE + tile, i)
    }

    /// A row of A, from its diagonal block on. Its rows are what the algorithm calls columns.
    #[inline(always)]
    pub fn a(self, row: u32) -> Global<T> {
        self.row(2 + TILE + self.side + row)
    }

    /// Takes entry i of column j, once all earlier steps are in it.
    #[inline(always)]
    pub fn begin_column(self, diagonal: Global<T>, (i, j): (u32, u32), entry: T) {
        if i == j {
            diagonal.store(entry);
        } else if i == j + 1 {
            self.alphas().at(j).store(entry);
        }
        self.x().at(i).store(if i > j + 1 { entry } else { T::ZERO });
    }
}
