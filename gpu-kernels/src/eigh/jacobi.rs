//! Jacobi's method in parallel: a block of threads to a matrix, in shared memory.
//!
//! A round pairs off all rows, as a tournament does its players, and rotates every pair at once. Thread
//! (I, J) has the 2×2 entries of A where pair I meets pair J, and two rows of pair J's columns of V:
//!
//! ```text
//!   a warp of its own finds the rotations, while the others read their entries;   barrier
//!   they turn those of A from both sides, and those of V.                         barrier
//! ```
//!
//! A sweep is the n − 1 rounds in which each row meets each other. Only A's lower triangle is kept.

use super::rotation::{MAX_SWEEPS, Rotation, is_negligible};
use super::{Problem, Scale, Sign, precedes};
use crate::status;
use crate::tile::{Bits, across_lanes, share};
use simt::thread::{block_dim_x, block_idx_x, sync_threads, thread_idx_x};
use simt::warp::{WARP_SIZE, lane_id, warp_id};
use simt::{Real, Shared, keep_rolled, kernel, rolled};

/// The largest order.
pub const MAX_ORDER: u32 = 48;

kernel! {
    /// The grid has a block of [`threads`] for each matrix.
    pub const EIGH_JACOBI_F32: Kernel<Problem<f32>> = eigh, max_threads = threads(MAX_ORDER), min_blocks = 1;
    /// The grid has a block of [`threads`] for each matrix.
    pub const EIGH_JACOBI_F64: Kernel<Problem<f64>> = eigh, max_threads = threads(MAX_ORDER), min_blocks = 1;
}

/// The threads for a matrix of order `n`, which is not zero.
pub const fn threads(n: u32) -> u32 {
    n.div_ceil(2).pow(2).next_multiple_of(WARP_SIZE) + WARP_SIZE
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

    let (pairs, mut sweeps) = ((chip.side / 2).max(1), 0);
    let (finds_rotations, meeting) = (warp_id() == 0, thread.wrapping_sub(WARP_SIZE));
    let meeting = (meeting < pairs * pairs).then_some([meeting / pairs, meeting % pairs]);
    while sweeps < rolled(MAX_SWEEPS) && !is_negligible(chip.largest_off_diagonal()) {
        keep_rolled();
        for round in 0..chip.side - 1 {
            keep_rolled();
            chip.round(round, finds_rotations, meeting, problem.has_vectors());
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
    fn rotation(self, pair: u32) -> [Shared<T>; 2] {
        [self.memory.at(2 * pair), self.memory.at(2 * pair + 1)]
    }

    /// Finds a pair's rotation, and makes the pair's own 2×2 entries diagonal.
    #[inline(always)]
    fn find_rotation(self, round: u32, pair: u32) {
        let [p, q] = self.pair(round, pair);
        let places = [self.a(p, p), self.a(q, q), self.a(p, q)];
        let [first, second, off] = places.map(Shared::load);
        let (Rotation { s, tau }, moved) = Rotation::new(first, second, off);
        store([self.rotation(pair)], [[s, tau]]);
        store([places], [[first - moved, second + moved, T::ZERO]]);
    }

    /// `meeting` is this thread's I and J, if it has them.
    #[inline(always)]
    fn round(self, round: u32, finds_rotations: bool, meeting: Option<[u32; 2]>, with_vectors: bool) {
        let (pairs, [down, right]) = (self.side / 2, meeting.unwrap_or([0; 2]));
        let (has_a, has_v) = (right < down, meeting.is_some() && with_vectors);
        let (mut places, mut entries) = ([[[self.memory; 2]; 2]; 2], [[[T::ZERO; 2]; 2]; 2]);
        if !finds_rotations {
            let (rows, columns) = (self.pair(round, down), self.pair(round, right));
            places = [
                rows.map(|i| columns.map(|j| self.a(i, j))),
                [down, down + pairs].map(|i| columns.map(|j| self.v(i, j))),
            ];
            entries = [(0, has_a), (1, has_v)]
                .map(|(of, has)| if has { places[of].map(|row| row.map(Shared::load)) } else { entries[of] });
        } else if lane_id() < pairs {
            self.find_rotation(round, lane_id());
        }
        sync_threads();

        if !finds_rotations {
            let [from_left, from_right] = [down, right]
                .map(|pair| self.rotation(pair).map(Shared::load))
                .map(|[s, tau]| Rotation { s, tau });
            let [[[a, b], [c, d]], of_v] = entries.map(|rows| rows.map(|row| from_right.turn(row)));
            let [[a, c], [b, d]] = [[a, c], [b, d]].map(|column| from_left.turn(column));
            if has_a {
                store(places[0], [[a, b], [c, d]]);
            }
            if has_v {
                store(places[1], of_v);
            }
        }
        sync_threads();
    }
}

#[inline(always)]
fn store<T: Real, const M: usize, const N: usize>(places: [[Shared<T>; N]; M], values: [[T; N]; M]) {
    for i in 0..M * N {
        places[i / N][i % N].store(values[i / N][i % N]);
    }
}
