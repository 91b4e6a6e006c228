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
use super::square::{Square, load, store, turn};
use super::{Problem, Scale, sorted};
use crate::tile::{Bits, share};
use simt::thread::{block_dim_x, block_idx_x, sync_threads, thread_idx_x};
use simt::warp::{WARP_SIZE, lane_id, warp_id};
use simt::{Shared, keep_rolled, kernel, rolled};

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

/// What a thread does in every round.
#[derive(Clone, Copy)]
struct Seat {
    /// Its I and J. Where a rotation is found, they are the same.
    pairs: [u32; 2],
    finds_rotations: bool,
    has_a: bool,
    has_v: bool,
}

impl Seat {
    #[inline(always)]
    fn new(pairs: u32, with_vectors: bool) -> Self {
        let (finds_rotations, index) = (warp_id() == 0, thread_idx_x().wrapping_sub(WARP_SIZE));
        let [down, right] =
            if finds_rotations { [lane_id(); 2] } else { [index / pairs.max(1), index % pairs.max(1)] };
        let (has_a, has_v) =
            (down < pairs && (finds_rotations || right < down), down < pairs && with_vectors);
        Self { pairs: [down, right].map(|pair| pair.min(pairs - 1)), finds_rotations, has_a, has_v }
    }
}

fn eigh<T: Bits>(problem: Problem<T>) {
    let (index, n) = (block_idx_x(), problem.n());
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
    let scale = Scale::new(sorted::largest(chip.per_warp(), largest));
    chip.each_entry(|i, j| {
        if j <= i {
            chip.a(i, j).store(scale.apply(chip.a(i, j).load()));
        }
    });
    sync_threads();

    let (seat, mut sweeps) = (Seat::new(chip.side / 2, problem.has_vectors()), 0);
    while sweeps < rolled(MAX_SWEEPS) && !is_negligible(chip.largest_off_diagonal()) {
        keep_rolled();
        chip.sweep(seat);
        sweeps += 1;
    }

    let (value, vector) = (|j: u32| chip.a(j, j).load(), |i: u32, j: u32| chip.v(i, j).load());
    sorted::store(problem, (scale, sweeps < MAX_SWEEPS), chip.per_warp(), value, vector);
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

    #[inline(always)]
    fn per_warp(self) -> Shared<T> {
        self.memory.at(MAX_ORDER)
    }

    #[inline(always)]
    fn largest_off_diagonal(self) -> T {
        let mut largest = T::ZERO;
        self.each_entry(|i, j| {
            if j < i {
                largest = largest.larger(self.a(i, j).load().magnitude());
            }
        });
        sorted::largest(self.per_warp(), largest)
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

    /// A thread's entries of A in a round.
    #[inline(always)]
    fn places(self, round: u32, seat: Seat) -> Square<Shared<T>> {
        let [rows, columns] = seat.pairs.map(|pair| self.pair(round, pair));
        rows.map(|i| columns.map(|j| self.a(i, j)))
    }

    /// Each kind of warp works out its next addresses while the other kind is busy.
    #[inline(always)]
    fn sweep(self, seat: Seat) {
        let (Seat { pairs: [down, right], finds_rotations, has_a, has_v }, mut of_a) =
            (seat, self.places(0, seat));
        for round in 0..self.side - 1 {
            keep_rolled();
            let (mut of_v, mut entries) = (of_a, [[[T::ZERO; 2]; 2]; 2]);
            if !finds_rotations {
                of_a = self.places(round, seat);
                of_v = [down, down + self.side / 2].map(|i| self.pair(round, right).map(|j| self.v(i, j)));
                entries = [load(of_a, has_a), load(of_v, has_v)];
            } else if has_a {
                let [[first, off], [_, second]] = load(of_a, true);
                let (Rotation { s, tau }, moved) = Rotation::new(first, second, off);
                store([self.rotation(down)], [[s, tau]]);
                store(of_a, [[first - moved, T::ZERO], [T::ZERO, second + moved]]);
            }
            sync_threads();

            if finds_rotations {
                of_a = self.places(round + 1, seat);
            } else {
                let rotations = [down, right].map(|pair| self.rotation(pair).map(Shared::load));
                let [turned, vectors] = turn(entries, rotations.map(|[s, tau]| Rotation { s, tau }));
                if has_a {
                    store(of_a, turned);
                }
                if has_v {
                    store(of_v, vectors);
                }
            }
            sync_threads();
        }
    }
}
