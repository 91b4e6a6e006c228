//! A factored block, column by column: the form in which it is applied to rows held in registers.

use super::{BLOCK, Block};
use simt::{Real, Shared};

/// Padding is skipped this many columns at a time. Each test for it ends a run of code that the
/// compiler could otherwise reorder.
pub(super) const GROUP: usize = 8;

/// The part of a block's Cholesky factor below the diagonal, then the reciprocals of the diagonal.
#[derive(Clone, Copy)]
pub struct Columns<T>(Shared<T>);

impl<T: Real> Columns<T> {
    /// The elements that it takes, which are fewer than a [`Block`]'s.
    pub const LEN: u32 = (BLOCK + 1) * BLOCK;

    /// The columns at an address.
    #[inline(always)]
    pub fn new(start: Shared<T>) -> Self {
        Self(start)
    }

    /// The columns that live in a block's memory.
    #[inline(always)]
    pub fn over(block: Block<T>) -> Self {
        Self(block.at(0, 0))
    }

    #[inline(always)]
    pub(super) fn column(self, j: usize) -> Shared<T> {
        self.0.at(j as u32 * BLOCK)
    }

    #[inline(always)]
    pub(super) fn inverse_diagonal(self) -> Shared<T> {
        self.column(BLOCK as usize)
    }

    /// `row[k] -= row[j] * L[k][j]` for each k > j. All lanes read the same 16 bytes at a time,
    /// which shared memory broadcasts.
    #[inline(always)]
    pub(super) fn eliminate(self, row: &mut [T; BLOCK as usize], j: usize) {
        for v in 0..BLOCK as usize / T::PER_VECTOR {
            let first = v * T::PER_VECTOR;
            if first + T::PER_VECTOR > j + 1 {
                let below = self.column(j).cast::<T::Vector>().at(v as u32).load();
                for e in 0..T::PER_VECTOR {
                    if first + e > j {
                        row[first + e] = (-row[j]).mul_add(below[e], row[first + e]);
                    }
                }
            }
        }
    }
}
