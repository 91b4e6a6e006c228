//! Tiny matrices: a thread to a matrix, which stays in its slot of shared memory.
//!
//! Warp barriers stand on either side of the arithmetic, where [`Staging`] has elements change hands.

use super::iteration::{Iteration, turn};
use super::reduction::Crew;
use super::{Slot, slot_len};
use crate::eigh::tiny::{Args, MAX_ORDER, THREADS};
use crate::eigh::{Scale, sorted};
use crate::status;
use crate::tile::{Bits, Staging};
use core::array::from_fn;
use core::ops::Range;
use simt::warp::warp_vote_ballot;
use simt::{Real, keep_rolled, kernel};

kernel! {
    /// For f32.
    pub const EIGH_QL_THREAD_F32: Kernel<Args<f32>> = eigh, max_threads = THREADS, min_blocks = 8;
    /// For f64.
    pub const EIGH_QL_THREAD_F64: Kernel<Args<f64>> = eigh, max_threads = THREADS, min_blocks = 8;
}

/// The shared memory of a block.
pub const fn shared_bytes<T: Real>(n: u32) -> u32 {
    Staging::<T>::shared_bytes(slot_len(n, n))
}

#[derive(Clone, Copy)]
struct Alone;

impl Crew for Alone {
    #[inline(always)]
    fn each(self, columns: Range<u32>, work: impl FnMut(u32)) {
        columns.for_each(work);
    }

    #[inline(always)]
    fn sync(self) {}
}

fn eigh<T: Bits>(Args { problem, orders }: Args<T>) {
    let n = problem.n();
    let staging = Staging::new(slot_len(n, n), problem.count);
    staging.fetch(problem.a, orders[0], |row, column| (column <= row).then_some(column * n + row));

    let mut status = status::OK;
    if let (Some(index), start) = staging.own() {
        status = decompose(Slot { start, n, stride: n }, problem.vectors.first.rows);
        problem.status.at(index).store(status);
    }
    let failed = warp_vote_ballot(status != status::OK);
    staging.store(problem.values, orders[1], |_, j| Some(n * n + j), failed);
    staging.store(problem.vectors, orders[2], |row, column| Some(column * n + row), failed);
}

/// V has n `rows`, or none.
#[inline(always)]
fn decompose<T: Bits>(slot: Slot<T>, rows: u32) -> i32 {
    let (n, mut largest) = (slot.n, T::ZERO);
    let lower = |work: &mut dyn FnMut(u32, u32, T)| {
        (0..n).for_each(|j| (j..n).for_each(|i| work(i, j, slot.column(j).at(i).load())));
    };
    lower(&mut |_, _, entry| largest = largest.larger(Scale::size(entry)));
    let scale = Scale::new(largest);
    lower(&mut |i, j, entry| {
        [(i, j), (j, i)].into_iter().for_each(|(i, j)| slot.column(j).at(i).store(scale.apply(entry)))
    });

    slot.reduce(Alone);
    if rows > 0 {
        slot.form_q(Alone);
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
        let write = |j: u32, column: [T; MAX_ORDER as usize]| {
            (0..MAX_ORDER).filter(|&i| i < rows).for_each(|i| slot.column(j).at(i).store(column[i as usize]));
        };
        let mut right = read(pairs.end);
        iteration.pass(
            #[inline(always)]
            |j, rotation| {
                let left = read(j);
                let turned: [_; MAX_ORDER as usize] = from_fn(|i| turn(rotation, [left[i], right[i]]));
                write(j + 1, turned.map(|pair| pair[1]));
                right = turned.map(|pair| pair[0]);
            },
        );
        write(pairs.start, right);
    }
    let largest = sorted::sort(slot.diagonal(), slot.start, [n, rows], scale);
    scale.status(iteration.has_converged(), largest)
}
