//! Multiplies the rows of a matrix by singular values, or by the pseudo-inverse of Σ; and counts the rank.

use crate::tile::{Bits, Place, Walk, in_eights, own_item};
use crate::{Failures, Matrices};
use simt::Global;

/// The threads in a block of [`svd_rank`].
pub const RANK_THREADS: u32 = 128;

/// Singular values up to the larger of these count as zero.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Cutoff<T> {
    /// As a share of the largest.
    pub relative: T,
    /// As it stands.
    pub absolute: T,
}

impl<T: Bits> Cutoff<T> {
    /// Whether a singular value counts. NaN does not.
    #[inline(always)]
    pub fn keeps(self, value: T, largest: T) -> bool {
        value > (self.relative * largest).larger(self.absolute)
    }
}

/// The argument of [`svd_weigh`], which is a [`Walk::sweep`] over `to`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// Matrices with a row for each singular value.
    pub from: Matrices<T>,
    /// The result, which may be the same memory.
    pub to: Matrices<T>,
    /// The order of that.
    pub order: Walk,
    /// A row of descending singular values for each matrix.
    pub values: Matrices<T>,
    /// Those that a division leaves out.
    pub cutoff: Cutoff<T>,
    /// Where a result that is not finite is recorded.
    pub failures: Failures,
    /// Whether it divides, and does not multiply.
    pub divides: bool,
}

/// The argument of [`svd_rank`].
#[repr(C)]
#[derive(Clone, Copy)]
pub struct RankArgs<T> {
    /// A row of descending singular values for each matrix, or one for all.
    pub values: Matrices<T>,
    /// Receives a copy of them for each matrix.
    pub copy: Matrices<T>,
    /// Those that do not count.
    pub cutoff: Cutoff<T>,
    /// Receives the ranks.
    pub ranks: Global<i32>,
    /// The number of matrices.
    pub count: u32,
}

family! {
    /// `Σ·X` or `Σ⁺·X`.
    pub fn svd_weigh<T: f32 | f64>(Args<T>) = weigh, max_threads = Walk::THREADS;
    /// The grid has a thread for each matrix.
    pub fn svd_rank<T: f32 | f64>(RankArgs<T>) = rank, max_threads = RANK_THREADS;
}

fn weigh<T: Bits>(Args { from, to, order, values, cutoff, failures, divides }: Args<T>) {
    let read = |place: Place| {
        let value = |i: u32| values.get(place.matrix).at(0, i).load();
        [place.of(from).load(), value(place.row), value(0)]
    };
    order.sweep(
        read,
        #[inline(always)]
        |place, [entry, value, largest]| {
            let result = match divides {
                false => entry * value,
                true if cutoff.keeps(value, largest) => entry / value,
                // A NaN stays.
                true => entry * T::ZERO,
            };
            place.of(to).store(result);
            failures.observe(place.matrix, value.is_finite(), result.is_finite());
        },
    );
}

fn rank<T: Bits>(RankArgs { values, copy, cutoff, ranks, count }: RankArgs<T>) {
    let (matrix, _) = own_item(RANK_THREADS, 1);
    if matrix >= count {
        return;
    }
    let (value, mut largest, mut rank) = (|i: u32| values.get(matrix).at(0, i).load(), T::ZERO, 0);
    in_eights(0..values.first.columns, value, |i, value| {
        largest = largest.larger(value);
        rank += i32::from(cutoff.keeps(value, largest));
        copy.get(matrix).at(0, i).store(value);
    });
    ranks.at(matrix).store(rank);
}
