//! The eigenvalues of tridiagonal matrices by bisection, as in LAPACK's `stebz`: one lane per eigenvalue.
//!
//! This is the Sturm count: `T − x·I` has as many negative pivots as T has eigenvalues below x. All threads of a matrix
//! halve the same interval at the same points until they part, so the results ascend whatever the rounding does.
//!
//! An interval is halved by the number of floating-point values in it, and not by its length. That takes about as many
//! steps, and finds a small eigenvalue to as many digits as a large one. Those of a graded matrix then keep their sign.
//!
//! Where the GPU has lanes to spare, several share an eigenvalue. They count at all the points that the next few steps
//! may come to, and so take those steps at once.

use super::tridiagonal::Tridiagonals;
use crate::Matrices;
use crate::tile::{Bits, team};
use core::hint::select_unpredictable;
use simt::keep_rolled;
use simt::warp::{WARP_SIZE, lane_id, warp_vote_ballot};

/// With more lanes than two to this power, doubling them saves little.
pub const MOST_LANE_BITS: u32 = 3;

/// The argument of the kernel.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// The matrices.
    pub tridiagonals: Tridiagonals<T>,
    /// Receives a row for each.
    pub values: Matrices<T>,
    /// Two to this power lanes share an eigenvalue.
    pub lane_bits: u32,
}

family! {
    /// The grid has a block of one warp for each 32 lanes of each matrix.
    pub fn eigh_bisect<T: f32 | f64>(Args<T>) = bisect,
        max_threads = WARP_SIZE, min_blocks = 32;
}

fn bisect<T: Bits>(Args { tridiagonals, values, lane_bits }: Args<T>) {
    let n = tridiagonals.entries.first.columns;
    let (matrix, thread) = team::own_column(n << lane_bits);
    let (own, rank, bits) = (thread >> lane_bits, thread & ((1 << lane_bits) - 1), lane_bits.max(1));
    let (entries, points) =
        (tridiagonals.entries.get(matrix), Points::<T>::around(tridiagonals.bound(matrix)));

    // A record has two rows of T, each as its diagonal entry and the square of the one before that.
    let (far, least) = (T::power_of_two(60), T::from_f64(0.5) * points.get(1));
    let row = |i: u32| {
        let off = if 0 < i && i < n { entries.at(1, i - 1).load() } else { T::ZERO };
        [if i < n { entries.at(0, i).load() } else { far }, off * off]
    };
    let record = |i: u32| {
        let ([a, b], [c, d]) = (row(2 * i), row(2 * i + 1));
        [a, b, c, d]
    };
    let count_below = |x: T| {
        let (mut below, mut inverse) = (0, T::ZERO);
        team::each_four(n.div_ceil(2), [far, T::ZERO, far, T::ZERO], record, |_, records| {
            for k in 0..8 {
                let (diagonal, square) = (records[k / 2][k % 2 * 2], records[k / 2][k % 2 * 2 + 1]);
                // A pivot is kept away from zero, which moves no eigenvalue by more.
                let pivot = (-square).mul_add(inverse, diagonal - x);
                let pivot = select_unpredictable(pivot.magnitude() < least, least, pivot);
                below += u32::from(pivot < T::ZERO);
                inverse = pivot.reciprocal();
            }
        });
        below
    };

    let (mut low, mut width) = (-1i64 << Points::<T>::BITS, 1i64 << Points::<T>::BITS);
    for _ in 0..(Points::<T>::BITS + 1).div_ceil(bits) {
        keep_rolled();
        // Bit i says whether the eigenvalue lies at the ith point of the interval or above.
        let is_above = count_below(points.get(low + ((i64::from(rank.max(1)) * width) >> (bits - 1)))) <= own;
        let (votes, mut point) = (warp_vote_ballot(is_above) >> (lane_id() - rank) << (bits - lane_bits), 0);
        for bit in (0..bits).rev() {
            (low, point) = select_unpredictable(
                votes >> (point + (1 << bit)) & 1 == 1,
                (low + width, point + (1 << bit)),
                (low, point),
            );
            width /= 2;
        }
    }
    if own < n && rank == 0 {
        values.get(matrix).at(0, own).store(points.get(low));
    }
}

/// The points at which eigenvalues are looked for, in ascending order: zero, and with either sign, every value of the
/// type in a range of binades.
#[derive(Clone, Copy)]
struct Points<T> {
    /// Where that range starts.
    bottom: T,
}

impl<T: Bits> Points<T> {
    /// Enough to reach from the matrix's norm to below eps² of it.
    const BINADES: u32 = T::FRACTION.next_power_of_two() * 2;
    /// There are two to this power on each side of zero.
    const BITS: u32 = T::FRACTION + Self::BINADES.ilog2();

    /// Those that enclose all values of this magnitude.
    #[inline(always)]
    fn around(bound: T) -> Self {
        Self { bottom: T::power_of_two(bound.exponent() + 2 - Self::BINADES as i32) }
    }

    /// Point 0 is zero.
    #[inline(always)]
    fn get(self, index: i64) -> T {
        let magnitude = T::with_bits(self.bottom.bits() + index.unsigned_abs());
        select_unpredictable(index > 0, magnitude, select_unpredictable(index < 0, -magnitude, T::ZERO))
    }
}
