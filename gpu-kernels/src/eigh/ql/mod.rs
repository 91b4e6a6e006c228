//! LAPACK's `syev` for tiny matrices: Householder reduction and QL iterations, with one thread per matrix.
//!
//! That takes a third of the rotations of Jacobi's method, and each turns V alone. A matrix stays in its slot of shared
//! memory. Warp barriers stand on either side of the arithmetic, because in [`Staging`] a lane moves other lanes'
//! elements.

mod iteration;
mod reduction;
mod slot;

use super::sorted;
use super::tiny::{Args, THREADS};
use crate::tile::{Bits, Scale, Staging, unrolled};
use crate::{Typed, status};
use core::array::from_fn;
use iteration::{Iteration, turn};
use simt::warp::warp_vote_ballot;
use simt::{Kernel, Real, keep_rolled};
use slot::{Slot, slot_len};

/// The largest order. Past it, shared memory holds too few matrices to keep a multiprocessor busy.
pub const MAX_ORDER: u32 = 16;

family! {
    /// For n ≤ 12. The grid has a thread for each matrix.
    pub fn eigh_ql_12<T: f32 | f64>(Args<T>) = eigh::<T, 12>, max_threads = THREADS, min_blocks = if T::DTYPE.is_double() { 4 } else { 8 };
    /// The same for n ≤ 16.
    pub fn eigh_ql_16<T: f32 | f64>(Args<T>) = eigh::<T, 16>, max_threads = THREADS, min_blocks = 2;
}

/// The kernel with the fewest registers that hold a column.
pub fn kernel<T: Typed>(n: u32) -> Option<Kernel<Args<T>>> {
    if n <= 12 { eigh_ql_12() } else { eigh_ql_16() }
}

/// The shared memory of a block.
pub const fn shared_bytes<T: Real>(n: u32) -> u32 {
    Staging::<T>::shared_bytes(slot_len(n))
}

fn eigh<T: Bits, const MAX: usize>(Args { problem, orders, is_tridiagonal }: Args<T>) {
    let n = problem.n();
    let staging = Staging::new(slot_len(n), problem.count);
    staging.fetch(problem.a, orders[0], |row, column| (column <= row).then_some(column * n + row));

    let mut status = status::OK;
    if let (Some(index), start) = staging.own() {
        status = decompose::<T, MAX>(Slot { start, n, is_tridiagonal }, problem.vectors.first.rows);
        problem.status.at(index).store(status);
    }
    let failed = warp_vote_ballot(status != status::OK);
    staging.store(problem.values, orders[1], |_, j| Some(n * n + j), failed);
    staging.store(problem.vectors, orders[2], |row, column| Some(column * n + row), failed);
}

/// V has n `rows`, or none.
#[inline(always)]
fn decompose<T: Bits, const MAX: usize>(slot: Slot<T>, rows: u32) -> i32 {
    let (n, mut largest) = (slot.n, T::ZERO);
    for j in 0..n {
        (j..n).for_each(|i| largest = largest.larger(Scale::size(slot.column(j).at(i).load())));
    }
    let scale = Scale::new(largest);
    for j in 0..n {
        for i in j..n {
            let entry = scale.apply(slot.column(j).at(i).load());
            slot.column(j).at(i).store(entry);
            slot.column(i).at(j).store(entry);
        }
    }

    slot.reduce();
    if rows > 0 {
        slot.form_q();
    }

    let mut iteration = Iteration::new(slot);
    while let pairs = iteration.next_pairs()
        && !pairs.is_empty()
    {
        keep_rolled();
        if rows == 0 {
            iteration.pass(|_, _| ());
            continue;
        }
        // Each rotation hands its left column on to the next, in registers. Reading the last row again spares branches.
        let read = |j: u32| from_fn(|i| slot.column(j).at((rows - 1).min(i as u32)).load());
        let write = |j: u32, column: [T; MAX]| {
            let start = slot.column(j);
            unrolled(MAX, rows, |i| start.at(i as u32).store(column[i]));
        };
        let mut right = read(pairs.end);
        iteration.pass(
            #[inline(always)]
            |j, rotation| {
                let left = read(j);
                let turned: [_; MAX] = from_fn(|i| turn(rotation, [left[i], right[i]]));
                write(j + 1, turned.map(|pair| pair[1]));
                right = turned.map(|pair| pair[0]);
            },
        );
        write(pairs.start, right);
    }
    let largest = sorted::sort(slot.diagonal(), slot.start, [n, rows], scale);
    scale.status(iteration.has_converged(), largest)
}
