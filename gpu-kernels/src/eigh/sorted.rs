//! The last step of a decomposition in shared memory: the eigenpairs' order, their signs, and the scale.

use super::Problem;
use crate::status;
use crate::tile::{Bits, Scale, Sign, largest_in_block, precedes};
use simt::thread::{block_idx_x, thread_idx_x};
use simt::{Real, Shared};

/// Has one thread sort n values by selection, with their vectors of `rows` entries, which lie n apart.
/// Returns the largest magnitude before scaling.
#[inline(always)]
pub(super) fn sort<T: Bits>(
    values: Shared<T>,
    vectors: Shared<T>,
    [n, rows]: [u32; 2],
    scale: Scale<T>,
) -> T {
    let (v, mut largest) = (|row: u32, column: u32| vectors.at(column * n + row), T::ZERO);
    for j in 0..n {
        let value = |i: u32| values.at(i).load();
        let least = (j..n).fold(j, |least, i| if value(i) < value(least) { i } else { least });
        let sign = (0..rows).fold(Sign::UNKNOWN, |sign, row| sign.see(v(row, least).load()));
        largest = largest.larger(value(least).magnitude());
        take(values.at(j), values.at(least), scale.back);
        (0..rows).for_each(|row| take(v(row, j), v(row, least), sign.factor()));
    }
    largest
}

/// Swaps two elements, and multiplies the one that ends up at `to`.
#[inline(always)]
fn take<T: Real>(to: Shared<T>, from: Shared<T>, factor: T) {
    let taken = from.load();
    from.store(to.load());
    to.store(taken * factor);
}

/// Has a block write its matrix's results and status, with one thread per eigenpair. `vector` takes a row and a column.
#[inline(always)]
pub(super) fn store<T: Bits>(
    problem: Problem<T>,
    (scale, has_converged): (Scale<T>, bool),
    per_warp: Shared<T>,
    value: impl Fn(u32) -> T,
    vector: impl Fn(u32, u32) -> T,
) {
    let (index, n, thread) = (block_idx_x(), problem.n(), thread_idx_x());
    let own = if thread < n { value(thread) } else { T::ZERO };
    let status = scale.status(has_converged, largest_in_block(per_warp, own.magnitude()));
    let one_or_nan = if status == status::OK { T::ONE } else { T::NAN };
    if thread < n {
        let rank = (0..n).filter(|&j| precedes((value(j), j), (own, thread))).count() as u32;
        let sign =
            (0..n).fold(Sign::UNKNOWN, |sign, row| sign.see(vector(row, thread))).factor() * one_or_nan;
        problem.values.get(index).at(0, rank).store(own * scale.back * one_or_nan);
        let vectors = problem.vectors.get(index);
        (0..vectors.rows).for_each(|row| vectors.at(row, rank).store(vector(row, thread) * sign));
    }
    if thread == 0 {
        problem.status.at(index).store(status);
    }
}
