//! Jacobi's method in parallel: a block of threads to a matrix, in shared memory.
//!
//! A round pairs off all rows, as a tournament does its players, and rotates every pair at once. Thread
//! (I, J) has the 2×2 entries of A where pair I meets pair J, and two rows of pair J's columns of V:
//!
//! ```text
//!   the first threads each find one pair's rotation;               barrier
//!   all turn their entries of A from both sides, and those of V.   barrier
//! ```
//!
//! A sweep is the n − 1 rounds in which each row meets each other. Only A's lower triangle is kept.

use super::rotation::{MAX_SWEEPS, Rotation, is_negligible};
use super::{Problem, Scale, Sign, precedes};
use crate::status;
use crate::tile::{Bits, across_lanes, share};
use simt::thread::{block_dim_x, block_idx_x, sync_threads, thread_idx_x};
use simt::warp::{WARP_SIZE, lane_id};
use simt::{Real, Shared, keep_rolled, kernel, rolled};

/// The largest order.
pub const MAX_ORDER: u32 = 64;

kernel! {
    /// The grid has a block of [`threads`] for each matrix.
    pub const EIGH_JACOBI_F32: Kernel<Problem<f32>> = eigh, max_threads = threads(MAX_ORDER), min_blocks = 1;
    /// The grid has a block of [`threads`] for each matrix.
    pub const EIGH_JACOBI_F64: Kernel<Problem<f64>> = eigh, max_threads = threads(MAX_ORDER), min_blocks = 1;
}

/// The threads for a matrix of order `n`, which is not zero.
pub const fn threads(n: u32) -> u32 {
    n.div_ceil(2).pow(2).next_multiple_of(WARP_SIZE)
}

/// The shared memory: the rotations, a value from each warp, A and V.
pub const fn shared_bytes<T>(n: u32) -> u32 {
    let side = n.next_multiple_of(2);
    (HEAD + 2 * side * (side + 1)) * size_of::<T>() as u32
}

const HEAD: u32 = MAX_ORDER + WARP_SIZE;

/// The matrices, whose side is even: an odd order gets a row and a column of zeros.
#[derive(Clone, Copy)]
struct OnChip<T> {
    memory: Shared<T>,
    side: u32,
}

fn eigh<T: Bits>(problem: Problem<T>) {
    let (index, n, thread) = (block_idx_x(), problem.n(), thread_idx_x());
    let chip = OnChip { memory: Shared::<T>::base(), side: n.next_multiple_of(2).max(2) };
    let mut largest = T::ZERO;
    chip.each_entry(|i, j| {
        if j <= i {
            let entry = if i < n { problem.a.get(index).at(i, j).load() } else { T::ZERO };
            largest = largest.larger(Scale::size(entry));
            chip.a(i, j).store(entry);
        }
        chip.v(i, j).store(if i == j { T::ONE } else { T::ZERO });
    });
    let scale = Scale::new(chip.largest(largest));
    chip.each_entry(|i, j| {
        if j <= i {
            chip.a(i, j).store(scale.apply(chip.a(i, j).load()));
        }
    });
    sync_threads();

    let mut sweeps = 0;
    while sweeps < rolled(MAX_SWEEPS) && !is_negligible(chip.largest_off_diagonal()) {
        keep_rolled();
        for round in 0..chip.side - 1 {
            keep_rolled();
            chip.round(round, problem.has_vectors());
        }
        sweeps += 1;
    }

    let value = |j: u32| chip.a(j, j).load();
    let own = if thread < n { value(thread) } else { T::ZERO };
    let status = scale.status(sweeps < MAX_SWEEPS, chip.largest(own.magnitude()));
    let spoil = if status == status::OK { T::ONE } else { T::NAN };
    if thread < n {
        let rank = (0..n).filter(|&j| precedes((value(j), j), (own, thread))).count() as u32;
        let sign =
            (0..n).fold(Sign::UNKNOWN, |sign, row| sign.see(chip.v(row, thread).load())).factor() * spoil;
        problem.values.get(index).at(0, rank).store(own * scale.back * spoil);
        let vectors = problem.vectors.get(index);
        (0..vectors.rows).for_each(|row| vectors.at(row, rank).store(chip.v(row, thread).load() * sign));
    }
    if thread == 0 {
        problem.status.at(index).store(status);
    }
}

impl<T: Bits> OnChip<T> {
    #[inline(always)]
    fn a(self, i: u32, j: u32) -> Shared<T> {
        self.memory.at(HEAD + i.max(j) * (self.side + 1) + i.min(j))
    }

    #[inline(always)]
    fn v(self, i: u32, j: u32) -> Shared<T> {
        self.memory.at(HEAD + (self.side + i) * (self.side + 1) + j)
    }

    #[inline(always)]
    fn each_entry(self, mut work: impl FnMut(u32, u32)) {
        let side = self.side.max(1);
        share(thread_idx_x(), block_dim_x(), side * side, |at| work(at / side, at % side));
    }

    /// The largest of all threads' values. A barrier stands at either end.
    #[inline(always)]
    fn largest(self, own: T) -> T {
        let (of_warps, own) = (self.memory.at(MAX_ORDER), across_lanes(own, T::larger));
        sync_threads();
        if lane_id() == 0 {
            of_warps.at(thread_idx_x() / WARP_SIZE).store(own);
        }
        sync_threads();
        across_lanes(of_warps.at(lane_id().min(block_dim_x() / WARP_SIZE - 1)).load(), T::larger)
    }

    #[inline(always)]
    fn largest_off_diagonal(self) -> T {
        let mut largest = T::ZERO;
        self.each_entry(|i, j| {
            if j < i {
                largest = largest.larger(self.a(i, j).load().magnitude());
            }
        });
        self.largest(largest)
    }

    /// The rows of a pair: the last row stays put, and the others move round a circle.
    #[inline(always)]
    fn pair(self, round: u32, pair: u32) -> [u32; 2] {
        let circle = self.side - 1;
        let wrap = |row: u32| row.min(row.wrapping_sub(circle));
        [wrap(round + pair), if pair == 0 { circle } else { wrap(round + circle - pair) }]
    }

    #[inline(always)]
    fn round(self, round: u32, with_vectors: bool) {
        let (thread, pairs) = (thread_idx_x(), (self.side / 2).max(1));
        let place = |pair: u32| self.memory.at(2 * pair);
        if thread < pairs {
            let [p, q] = self.pair(round, thread);
            let (first, second) = (self.a(p, p).load(), self.a(q, q).load());
            let (rotation, moved) = Rotation::new(first, second, self.a(p, q).load());
            place(thread).store(rotation.s);
            place(thread).at(1).store(rotation.tau);
            self.a(p, p).store(first - moved);
            self.a(q, q).store(second + moved);
            self.a(p, q).store(T::ZERO);
        }
        sync_threads();

        let (down, right) = (thread / pairs, thread % pairs);
        if down < pairs {
            let rotation = |pair: u32| Rotation { s: place(pair).load(), tau: place(pair).at(1).load() };
            let (rows, columns, from_right) =
                (self.pair(round, down), self.pair(round, right), rotation(right));
            if right < down {
                update(rows.map(|i| columns.map(|j| self.a(i, j))), |entries| {
                    let [[a, b], [c, d]] = entries.map(|row| from_right.turn(row));
                    let [[a, c], [b, d]] = [[a, c], [b, d]].map(|column| rotation(down).turn(column));
                    [[a, b], [c, d]]
                });
            }
            if with_vectors {
                let places = [down, down + pairs].map(|i| columns.map(|j| self.v(i, j)));
                update(places, |entries| entries.map(|row| from_right.turn(row)));
            }
        }
        sync_threads();
    }
}

#[inline(always)]
fn update<T: Real>(places: [[Shared<T>; 2]; 2], change: impl FnOnce([[T; 2]; 2]) -> [[T; 2]; 2]) {
    let changed = change(places.map(|row| row.map(Shared::load)));
    for i in 0..4 {
        places[i / 2][i % 2].store(changed[i / 2][i % 2]);
    }
}
