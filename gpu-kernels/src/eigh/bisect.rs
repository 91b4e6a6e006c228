//! The eigenvalues of tridiagonal matrices by bisection, as in LAPACK's `stebz`: one thread per eigenvalue.
//!
//! This is the Sturm count: `T − x·I` has as many negative pivots as T has eigenvalues below x. All threads of a matrix
//! halve the same interval at the same points until they part, so the results ascend whatever the rounding does.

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
    // A pivot is kept this far from zero, which moves no eigenvalue by more.
    let (entries, least) = (tridiagonals.entries.get(matrix), T::EPSILON * T::EPSILON);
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

    // The ends are powers of two, so an eigenvalue that is a short binary fraction comes out exactly.
    let mut width = T::power_of_two(tridiagonals.bound(matrix).exponent() + 2);
    let mut low = -width;
    for _ in 0..rolled(T::FRACTION + 6) {
        keep_rolled();
        low = select_unpredictable(count_below(low + width) <= own, low + width, low);
        width *= T::from_f64(0.5);
    }
    values.get(matrix).at(0, own).store(low);
}
