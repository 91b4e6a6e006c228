//! Two-sided Jacobi in the round-robin order of Brent and Luk: one block per matrix, and one barrier per round.
//!
//! Rows 2I and 2I + 1 are always a pair, and it is the entries that move: each round reads one copy of A and V
//! in shared memory, and writes the other with all rows and columns one place further on.
//!
//! ```text
//!   0   2 → 4 → 6        Thread (I, J) has the 2×2 entries of A and of V where pair I meets pair J.
//!     ↗         ↓        Every warp finds all the rotations, one lane per pair.
//!   1 ← 3 ← 5 ← 7        After a sweep of n − 1 rounds each row has met each other, and is back in its place.
//! ```
//!
//! A diagonal entry changes in every round, and hundreds of roundings would add up in its eigenvalue. So those
//! sums are compensated, as in Kahan's summation.

use super::square::{Square, largest, load, square, store, turn, within};
use super::{Problem, is_negligible, sorted, symmetric_entry};
use crate::tile::{Bits, MAX_SWEEPS, Rotation, Scale, largest_in_block};
use simt::thread::{block_idx_x, sync_threads, thread_idx_x};
use simt::warp::{WARP_SIZE, lane_id};
use simt::{Shared, keep_rolled, rolled};

/// The largest order.
pub const MAX_ORDER: u32 = 48;

family! {
    /// The grid has a block of [`threads`] for each matrix.
    pub fn eigh_jacobi<T: f32 | f64>(Problem<T>) = eigh,
        max_threads = threads(MAX_ORDER), min_blocks = 1;
}

/// The threads for a matrix of order `n`, which is not zero.
pub const fn threads(n: u32) -> u32 {
    n.div_ceil(2).pow(2).next_multiple_of(WARP_SIZE)
}

/// The shared memory: a value from each warp, and two copies of A and V.
pub const fn shared_bytes<T>(n: u32) -> u32 {
    (WARP_SIZE + 2 * Seats { pairs: n.div_ceil(2) }.copy_len()) * size_of::<T>() as u32
}

/// Where entries lie in a copy. An odd order gets a row and a column of zeros.
#[derive(Clone, Copy)]
struct Seats {
    pairs: u32,
}

impl Seats {
    /// V, A, and the [`compensation`] of A's last entry.
    #[inline(always)]
    const fn copy_len(self) -> u32 {
        8 * self.pairs * self.pairs + 1
    }

    /// The four entries of a square lie in four planes, so neighbouring threads use neighbouring banks.
    #[inline(always)]
    fn v(self, i: u32, j: u32) -> u32 {
        ((i % 2 * 2 + j % 2) * self.pairs + i / 2) * self.pairs + j / 2
    }

    /// Only the lower triangle is kept.
    #[inline(always)]
    fn a(self, i: u32, j: u32) -> u32 {
        (2 * self.pairs).pow(2) + self.v(i.max(j), i.min(j))
    }

    #[inline(always)]
    fn next(self, seat: u32) -> u32 {
        match seat {
            _ if seat == 0 || self.pairs == 1 => seat,
            1 => 2,
            _ if seat % 2 == 1 => seat - 2,
            _ => (seat + 2).min(2 * self.pairs - 1),
        }
    }

    #[inline(always)]
    fn route_in_a(self, pairs: [u32; 2]) -> Route {
        Route {
            from: square(pairs, |i, j| self.a(i, j)),
            to: square(pairs, |i, j| self.a(self.next(i), self.next(j))),
        }
    }

    #[inline(always)]
    fn route_in_v(self, pairs: [u32; 2]) -> Route {
        Route { from: square(pairs, |i, j| self.v(i, j)), to: square(pairs, |i, j| self.v(i, self.next(j))) }
    }
}

/// What rounding has taken from a diagonal entry of A. It lies in the next place, which the unused upper triangle
/// leaves free.
#[inline(always)]
fn compensation<T>(diagonal: Shared<T>) -> Shared<T> {
    diagonal.at(1)
}

/// Where every round reads a square, and where it writes it.
#[derive(Clone, Copy)]
struct Route {
    from: Square<u32>,
    to: Square<u32>,
}

/// What a thread does in every round.
#[derive(Clone, Copy)]
struct Work {
    /// Its I and J.
    pairs: [u32; 2],
    /// The square whose rotation it finds, and which the first warp writes.
    diagonal: Route,
    a: Route,
    v: Route,
    has_diagonal: bool,
    has_a: bool,
    has_v: bool,
}

fn eigh<T: Bits>(problem: Problem<T>) {
    let (n, thread, per_warp) = (problem.n(), thread_idx_x(), Shared::<T>::base());
    let seats @ Seats { pairs } = Seats { pairs: n.div_ceil(2).max(1) };
    let own @ [down, right] = [(thread / pairs).min(pairs - 1), thread % pairs];
    let is_seated = thread < pairs * pairs;
    let work = Work {
        pairs: own,
        diagonal: seats.route_in_a([lane_id().min(pairs - 1); 2]),
        a: seats.route_in_a(own),
        v: seats.route_in_v(own),
        has_diagonal: thread < pairs,
        has_a: is_seated && right < down,
        has_v: is_seated && problem.has_vectors(),
    };
    let mut copies = [0, seats.copy_len()].map(|start| per_warp.at(WARP_SIZE + start));

    let (input, is_lower) = (problem.a.get(block_idx_x()), is_seated && right <= down);
    let entries = square(own, |i, j| if is_lower { symmetric_entry(input, i, j) } else { T::ZERO });
    let scale = Scale::new(largest_in_block(per_warp, largest(entries.map(|row| row.map(Scale::size)))));
    if is_lower {
        store(within(copies[0], work.a.from), entries.map(|row| row.map(|entry| scale.apply(entry))));
    }
    if is_seated {
        store(within(copies[0], work.v.from), square(own, |i, j| if i == j { T::ONE } else { T::ZERO }));
    }
    if thread < 2 * pairs {
        compensation(copies[0].at(seats.a(thread, thread))).store(T::ZERO);
    }
    sync_threads();

    let mut sweeps = 0;
    while sweeps < rolled(MAX_SWEEPS)
        && !is_negligible(largest_in_block(per_warp, work.off_diagonal(copies[0])))
    {
        keep_rolled();
        for _ in 1..2 * pairs {
            keep_rolled();
            work.round(copies);
            copies = [copies[1], copies[0]];
            sync_threads();
        }
        sweeps += 1;
    }

    let value = |j: u32| copies[0].at(seats.a(j, j)).load();
    let vector =
        |i: u32, j: u32| if problem.has_vectors() { copies[0].at(seats.v(i, j)).load() } else { T::ZERO };
    sorted::store(problem, (scale, sweeps < MAX_SWEEPS), per_warp, value, vector);
}

impl Work {
    /// The largest magnitude among this thread's entries.
    #[inline(always)]
    fn off_diagonal<T: Bits>(self, copy: Shared<T>) -> T {
        let of_pair = copy.at(self.diagonal.from[1][0]).load().magnitude();
        largest(load(within(copy, self.a.from), self.has_a).map(|row| row.map(T::magnitude))).larger(of_pair)
    }

    #[inline(always)]
    fn round<T: Bits>(self, [from, to]: [Shared<T>; 2]) {
        let [first, off, second] =
            [(0, 0), (1, 0), (1, 1)].map(|(i, j)| from.at(self.diagonal.from[i][j]).load());
        let lost = [0, 1].map(|i| compensation(from.at(self.diagonal.from[i][i])).load());
        let entries =
            [load(within(from, self.a.from), self.has_a), load(within(from, self.v.from), self.has_v)];
        let (Rotation { s, tau }, moved) = Rotation::unless(is_negligible(off), first, second, off);
        let rotations = self.pairs.map(|pair| Rotation { s: s.shuffle(pair), tau: tau.shuffle(pair) });

        let [turned, vectors] = turn(entries, rotations);
        if self.has_diagonal {
            let places = within(to, self.diagonal.to);
            places[1][0].store(T::ZERO);
            add_compensated(places[0][0], first, lost[0] - moved);
            add_compensated(places[1][1], second, lost[1] + moved);
        }
        if self.has_v {
            store(within(to, self.v.to), vectors);
        }
        if self.has_a {
            store(within(to, self.a.to), turned);
        }
    }
}

/// Writes a diagonal entry's new value, and the part of the change that it has no digits for.
#[inline(always)]
fn add_compensated<T: Bits>(to: Shared<T>, entry: T, change: T) {
    let sum = entry + change;
    to.store(sum);
    compensation(to).store(change - (sum - entry));
}
