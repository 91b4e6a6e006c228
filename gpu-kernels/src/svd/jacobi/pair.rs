//! What the lanes of one pair do in a round.
//!
//! A matrix that lacks full rank has columns that shrink to nothing, and those have no direction to give to U. So such a
//! column is *refilled* with noise, far below the rounding errors of the others. The rotations then make it orthogonal to
//! them, like any other column, and its length counts as zero.

use super::TOP;
use super::columns::{Note, Team};
use crate::tile::{Bits, Rotation, unrolled};
use core::hint::select_unpredictable;
use simt::thread::sync_threads;
use simt::warp::{WARP_SIZE, lane_id};
use simt::{Real, Shared, keep_rolled};

/// A column that is shorter than two to this power has a singular value of zero. It is eps²/16 of the largest entry.
pub(super) const fn zero_exponent<T: Bits>() -> i32 {
    TOP - 2 * T::FRACTION as i32 - 4
}

/// The entries of a refilled column are this many bits smaller still, and a column is refilled this many below that.
const NOISE_BITS: i32 = 8;
const VANISHED_BITS: i32 = 12;

/// The largest values that some rotations have met.
#[derive(Clone, Copy)]
pub(super) struct Progress<T> {
    /// Of the angle between two columns.
    cosine: T,
    /// Of a rotation.
    sine: T,
}

impl<T: Bits> Progress<T> {
    pub const NONE: Self = Self { cosine: T::ZERO, sine: T::ZERO };

    #[inline(always)]
    pub fn and(self, other: Self) -> Self {
        Self { cosine: self.cosine.larger(other.cosine), sine: self.sine.larger(other.sine) }
    }

    /// Has the block combine the progress of each team's pairs. It takes a barrier.
    #[inline(always)]
    pub fn of_team(self, team: Team<T>) -> Self {
        let (pair, pairs) = (team.member >> team.seating.lane_bits, team.seating.pairs());
        if team.has_matrix() && team.member == pair << team.seating.lane_bits {
            team.note(Note::First, pair).store(self.cosine);
            team.note(Note::Second, pair).store(self.sine);
        }
        sync_threads();
        Self { cosine: team.largest(Note::First, pairs), sine: team.largest(Note::Second, pairs) }
    }

    /// Whether a sweep with this progress has left the columns orthogonal: because they were, or because its rotations
    /// were too small to undo each other.
    #[inline(always)]
    pub fn has_converged(self) -> bool {
        self.cosine <= T::from_f64(3.0) * T::EPSILON
            || self.cosine * self.cosine.larger(self.sine) <= T::from_f64(0.125) * T::EPSILON
    }
}

/// One lane's vectors of a column of A or of V, in shared memory.
#[derive(Clone, Copy)]
struct Part<T> {
    first: Shared<T>,
    step: u32,
    count: u32,
}

impl<T: Bits> Part<T> {
    /// The same of the column that lies so many elements further on.
    #[inline(always)]
    fn moved(self, elements: u32) -> Self {
        Self { first: self.first.at(elements), ..self }
    }

    #[inline(always)]
    fn at(self, i: usize) -> Shared<T::Vector> {
        self.first.at(i as u32 * self.step).cast()
    }

    /// What the lane does not have is zero.
    #[inline(always)]
    fn load<const VECTORS: usize>(self) -> [T::Vector; VECTORS] {
        let mut vectors = [T::Vector::default(); VECTORS];
        unrolled(VECTORS, self.count, |i| vectors[i] = self.at(i).load());
        vectors
    }

    /// Rotates `held` with `other`. What was held goes to shared memory, and the other takes its place.
    #[inline(always)]
    fn turn_and_swap<const VECTORS: usize>(
        self,
        rotation: Rotation<T>,
        held: &mut [T::Vector; VECTORS],
        other: [T::Vector; VECTORS],
    ) {
        unrolled(VECTORS, self.count, |i| {
            let (x, y) = (held[i], other[i]);
            self.at(i).store(T::vector(|e| rotation.turn([x[e], y[e]])[0]));
            held[i] = T::vector(|e| rotation.turn([x[e], y[e]])[1]);
        });
    }
}

/// One lane of a pair.
pub(super) struct Pair<T: Real, const VECTORS: usize> {
    team: Team<T>,
    /// The place that the pair always has.
    place: u32,
    /// This lane's first row.
    row: u32,
    /// Of the column before that place: A's part and V's.
    before: [Part<T>; 2],
    /// From there to the column after it.
    stride: u32,
    /// Of the column in the place itself.
    held: [[T::Vector; VECTORS]; 2],
}

impl<T: Bits, const VECTORS: usize> Pair<T, VECTORS> {
    /// Reads the pair's own column.
    #[inline(always)]
    pub fn take(team: Team<T>) -> Self {
        let (seating, k) = (team.seating, team.member >> team.seating.lane_bits);
        let (row, step) =
            ((team.member - (k << seating.lane_bits)) * T::PER_VECTOR as u32, seating.elements::<T>(1));
        let before = [
            Part { first: team.column(2 * k).at(row), step, count: seating.vectors_of_a },
            Part { first: team.column_of_v(2 * k).at(row), step, count: seating.vectors_of_v },
        ];
        let held = [[T::Vector::default(); VECTORS]; 2];
        let mut pair = Self { team, place: 2 * k + 1, row, before, stride: seating.stride::<T>(), held };
        pair.held = [pair.own(0).load(), pair.own(1).load()];
        pair
    }

    /// Writes it again.
    #[inline(always)]
    pub fn put_back(&self) {
        for part in 0..2 {
            unrolled(VECTORS, self.own(part).count, |i| self.own(part).at(i).store(self.held[part][i]));
        }
    }

    /// A part of the column in the pair's own place. A matrix of one column has none.
    #[inline(always)]
    fn own(&self, part: usize) -> Part<T> {
        let (n, part) = (self.team.seating.n, self.before[part]);
        let count = if self.team.has_matrix() && self.place < n { part.count } else { 0 };
        Part { count, ..part.moved(n.div_ceil(2) * self.stride) }
    }

    /// Rotates the pair's column with its neighbour's, and swaps them, if its matrix `works`. All lanes call this.
    #[inline(always)]
    pub fn meet(&mut self, round: u32, works: bool) -> Progress<T> {
        let meets = works && self.place + round % 2 < self.team.seating.n;
        let (a, v) =
            (self.before[0].moved(round % 2 * self.stride), self.before[1].moved(round % 2 * self.stride));
        let (mut other, mut sums) = ([T::Vector::default(); VECTORS], [T::ZERO; 3]);
        if meets {
            other = a.load();
            unrolled(VECTORS, a.count, |i| sums = add_products(sums, self.held[0][i], other[i]));
        }
        for bit in 0..WARP_SIZE.ilog2() {
            if bit >= self.team.seating.lane_bits {
                break;
            }
            sums = sums.map(|sum| sum + sum.shuffle(lane_id() ^ 1 << bit));
        }
        if !meets {
            return Progress::NONE;
        }

        let least = T::power_of_two(2 * (zero_exponent::<T>() - NOISE_BITS - VANISHED_BITS));
        let has_vanished = (sums[0] < least) | (sums[1] < least);
        let (rotation, mut progress) = orthogonalizing(sums, has_vanished);
        a.turn_and_swap(rotation, &mut self.held[0], other);
        v.turn_and_swap(rotation, &mut self.held[1], v.load());
        if has_vanished && v.count > 0 {
            progress.cosine = T::ONE;
            if sums[0] < least {
                self.refill(a, round);
            }
        }
        progress
    }

    /// Writes noise over a column that the pair has just passed on. Each entry is a hash of the round, the place and the row.
    #[inline(always)]
    fn refill(&self, a: Part<T>, round: u32) {
        let noise = |row: u32| {
            let mixed = (round << 18 | self.place << 10 | row).wrapping_mul(0x9e37_79b1);
            let hash = (mixed ^ mixed >> 15).wrapping_mul(0x85eb_ca6b) as i32;
            let entry =
                T::from_f64((hash as f32).into()) * T::power_of_two(zero_exponent::<T>() - NOISE_BITS - 31);
            if row < self.team.seating.m { entry } else { T::ZERO }
        };
        for i in 0..a.count {
            keep_rolled();
            a.at(i as usize).store(T::vector(|e| noise(self.row + i * a.step + e as u32)));
        }
    }
}

/// Adds to `[x·x, y·y, x·y]`.
#[inline(always)]
fn add_products<T: Real>(mut sums: [T; 3], x: T::Vector, y: T::Vector) -> [T; 3] {
    for e in 0..T::PER_VECTOR {
        sums = [x[e].mul_add(x[e], sums[0]), y[e].mul_add(y[e], sums[1]), x[e].mul_add(y[e], sums[2])];
    }
    sums
}

/// The rotation that makes two columns with these products orthogonal.
#[inline(always)]
fn orthogonalizing<T: Bits>([xx, yy, xy]: [T; 3], is_skipped: bool) -> (Rotation<T>, Progress<T>) {
    let cosine = xy.magnitude() * xx.quick_inverse_sqrt() * yy.quick_inverse_sqrt();
    let cosine = select_unpredictable(is_skipped, T::ZERO, cosine);
    // The rotation squares these again, so they are brought to about one.
    let scale = T::power_of_two(-xx.larger(yy).exponent());
    let is_negligible = cosine <= T::from_f64(0.5) * T::EPSILON;
    let (rotation, _) = Rotation::unless(is_negligible, xx * scale, yy * scale, xy * scale);
    (rotation, Progress { cosine, sine: rotation.s.magnitude() })
}
