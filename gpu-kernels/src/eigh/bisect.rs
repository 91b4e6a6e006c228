//! The eigenvalues of tridiagonal matrices by bisection, as in LAPACK's `stebz`: one thread per eigenvalue.
//!
//! This is the Sturm count: `T − x·I` has as many negative pivots as T has eigenvalues below x. All threads of a matrix
//! halve the same interval at the same points until they part, so the results ascend whatever the rounding does.
//!
//! An interval is halved by the number of floating-point values in it, and not by its length. That takes about as many
//! steps, and finds a small eigenvalue to as many digits as a large one. Those of a graded matrix then keep their sign.

use super::tridiagonal::Tridiagonals;
use crate::Matrices;
use crate::tile::{Bits, in_eights, own_item};
use core::hint::select_unpredictable;
use simt::{keep_rolled, rolled};

/// The threads in a block.
pub const THREADS: u32 = 64;

/// The argument of the kernel.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// The matrices.
    pub tridiagonals: Tridiagonals<T>,
    /// Receives a row for each.
    pub values: Matrices<T>,
    /// How many there are.
    pub count: u32,
}

family! {
    /// The grid has a thread for each eigenvalue.
    pub fn eigh_bisect<T: f32 | f64>(Args<T>) = bisect,
        max_threads = THREADS, min_blocks = 8;
}

fn bisect<T: Bits>(Args { tridiagonals, values, count }: Args<T>) {
    let n = tridiagonals.entries.first.columns.max(1);
    let (matrix, own) = own_item(THREADS, n);
    if matrix >= count {
        return;
    }
    let (entries, points) =
        (tridiagonals.entries.get(matrix), Points::<T>::around(tridiagonals.bound(matrix)));
    // A pivot is kept this far from zero, which moves no eigenvalue by more.
    let least = T::from_f64(0.5) * points.get(1);
    let count_below = |x: T| {
        let (mut below, mut taken) = (0, T::ZERO);
        in_eights(
            0..n,
            |i| [0, 1].map(|row| entries.at(row, i).load()),
            |_, [diagonal, off]| {
                let pivot = (diagonal - x) - taken;
                let pivot = select_unpredictable(pivot.magnitude() < least, least, pivot);
                below += u32::from(pivot < T::ZERO);
                taken = off * off * pivot.reciprocal();
            },
        );
        below
    };

    let (mut low, mut width) = (-1 << Points::<T>::BITS, 1 << Points::<T>::BITS);
    for _ in 0..rolled(Points::<T>::BITS + 1) {
        keep_rolled();
        low = select_unpredictable(count_below(points.get(low + width)) <= own, low + width, low);
        width /= 2;
    }
    values.get(matrix).at(0, own).store(points.get(low));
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
