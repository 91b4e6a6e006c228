//! A block of threads to a matrix: one for each column of A or row of V, and a warp whose first lane has the chain.
//!
//! ```text
//!   the chain lists the rotations of pass 1;                                        barrier
//!   it lists those of pass 2, while each other thread turns its row by pass 1's;    barrier   …
//! ```
//!
//! Two lists take turns, so one barrier for each pass keeps them apart. Columns are an odd number of elements
//! apart, so neither a thread to a column nor a thread to a row has a bank conflict.

use super::iteration::{Iteration, Rotation, turn};
use super::reduction::Crew;
use super::{Slot, slot_len};
use crate::eigh::{Problem, Scale, sorted};
use crate::tile::{Bits, in_eights};
use core::ops::Range;
use simt::thread::{block_idx_x, sync_threads, thread_idx_x};
use simt::warp::WARP_SIZE;
use simt::{Shared, keep_rolled, kernel};

/// The largest order. The chain's length grows with its square.
pub const MAX_ORDER: u32 = 128;

kernel! {
    /// The grid has a block of [`threads`] for each matrix.
    pub const EIGH_QL_BLOCK_F32: Kernel<Problem<f32>> = eigh, max_threads = threads(MAX_ORDER), min_blocks = 6;
    /// The grid has a block of [`threads`] for each matrix.
    pub const EIGH_QL_BLOCK_F64: Kernel<Problem<f64>> = eigh, max_threads = threads(MAX_ORDER), min_blocks = 3;
}

/// The threads for a matrix of order `n`.
pub const fn threads(n: u32) -> u32 {
    n.next_multiple_of(WARP_SIZE) + WARP_SIZE
}

/// The shared memory: a value from each warp, two lists, and the matrix.
pub const fn shared_bytes<T>(n: u32) -> u32 {
    (PER_WARP + 2 * list_len(n) + slot_len(n, n | 1)) * size_of::<T>() as u32
}

const PER_WARP: u32 = threads(MAX_ORDER) / WARP_SIZE;

/// Three words, and the rotations.
const fn list_len(n: u32) -> u32 {
    3 + 2 * n
}

#[derive(Clone, Copy)]
struct ByColumn;

impl Crew for ByColumn {
    #[inline(always)]
    fn each(self, columns: Range<u32>, mut work: impl FnMut(u32)) {
        if columns.contains(&thread_idx_x()) {
            work(thread_idx_x());
        }
    }

    #[inline(always)]
    fn sync(self) {
        sync_threads();
    }
}

fn eigh<T: Bits>(problem: Problem<T>) {
    let (n, per_warp) = (problem.n(), Shared::<T>::base());
    let lists = per_warp.at(PER_WARP);
    let slot = Slot { start: lists.at(2 * list_len(n)), n, stride: n | 1 };
    let scale = load(problem, slot, per_warp);
    slot.reduce(ByColumn);
    if problem.has_vectors() {
        slot.form_q(ByColumn);
    }

    let mut chain = (thread_idx_x() == threads(n) - WARP_SIZE).then(|| Iteration::new(slot));
    let mut side = 0;
    let has_converged = loop {
        keep_rolled();
        let list = List(lists.at(side * list_len(n)));
        if let Some(iteration) = &mut chain {
            list.write(iteration);
        }
        sync_threads();
        let (pairs, has_converged) = list.heading();
        if pairs.is_empty() {
            break has_converged;
        }
        ByColumn.each(
            0..problem.vectors.first.rows,
            #[inline(always)]
            |row| list.apply(pairs.clone(), |j| slot.column(j).at(row)),
        );
        side ^= 1;
    };
    let (value, vector) =
        (|j: u32| slot.diagonal().at(j).load(), |i: u32, j: u32| slot.column(j).at(i).load());
    sorted::store(problem, (scale, has_converged), per_warp, value, vector);
}

/// Has each thread fill its column from the lower triangle, scaled.
#[inline(always)]
fn load<T: Bits>(problem: Problem<T>, slot: Slot<T>, per_warp: Shared<T>) -> Scale<T> {
    let (a, own, mut largest) = (problem.a.get(block_idx_x()), thread_idx_x(), T::ZERO);
    let rows = || if own < slot.n { 0..slot.n } else { 0..0 };
    in_eights(
        rows(),
        |i| a.at(i.max(own), i.min(own)).load(),
        |i, entry| {
            largest = largest.larger(Scale::size(entry));
            slot.column(own).at(i).store(entry);
        },
    );
    let scale = Scale::new(sorted::largest(per_warp, largest));
    let entry = |i: u32| slot.column(own).at(i);
    in_eights(rows(), |i| entry(i).load(), |i, value| entry(i).store(scale.apply(value)));
    sync_threads();
    scale
}

/// One pass: its pairs, whether the iteration has converged, and each pair's rotation.
#[derive(Clone, Copy)]
struct List<T>(Shared<T>);

impl<T: Bits> List<T> {
    #[inline(always)]
    fn rotation(self, pair: u32) -> [Shared<T>; 2] {
        [3, 4].map(|first| self.0.at(first + 2 * pair))
    }

    #[inline(always)]
    fn write(self, iteration: &mut Iteration<T>) {
        let pairs = iteration.next_pairs();
        let words = [pairs.start, pairs.end, iteration.has_converged().into()];
        (0..3).for_each(|index| self.0.at(index).cast::<u32>().store(words[index as usize]));
        if !pairs.is_empty() {
            iteration.pass(|pair, rotation| (0..2).for_each(|k| self.rotation(pair)[k].store(rotation[k])));
        }
    }

    #[inline(always)]
    fn heading(self) -> (Range<u32>, bool) {
        let [start, end, has_converged] = [0, 1, 2].map(|index| self.0.at(index).cast::<u32>().load());
        (start..end, has_converged != 0)
    }

    /// Turns one row of V. Each rotation hands its left entry on to the next.
    #[inline(always)]
    fn apply(self, pairs: Range<u32>, entry: impl Fn(u32) -> Shared<T>) {
        let (mut right, from_last) = (entry(pairs.end).load(), |count: u32| pairs.end - 1 - count);
        let read = |count: u32| -> (Rotation<T>, T) {
            (self.rotation(from_last(count)).map(Shared::load), entry(from_last(count)).load())
        };
        in_eights(0..pairs.end - pairs.start, read, |count, (rotation, left)| {
            let finished;
            [right, finished] = turn(rotation, [left, right]);
            entry(from_last(count) + 1).store(finished);
        });
        entry(pairs.start).store(right);
    }
}
