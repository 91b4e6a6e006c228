//! What the lanes of one pair do in a round.
//!
//! A matrix that lacks full rank has columns that shrink to nothing, and those have no direction to give to U. So such a
//! column is *refilled* with noise, far below the rounding errors of the others. The rotations then make it orthogonal to
//! them, like any other column, and its length counts as zero.

use super::TOP;
use super::columns::{Note, Team};
use crate::tile::{Bits, Rotation};
use core::array::from_fn;
use core::hint::select_unpredictable;
use simt::thread::sync_threads;
use simt::warp::lane_id;
use simt::{Real, Shared, keep_rolled, rolled};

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
struct Part<T, const VECTORS: usize> {
    first: Shared<T>,
    step: u32,
}

impl<T: Bits, const VECTORS: usize> Part<T, VECTORS> {
    /// The same of what lies so many elements further on.
    #[inline(always)]
    fn moved(self, elements: u32) -> Self {
        Self { first: self.first.at(elements), ..self }
    }

    /// V's part of the column whose part of A this is.
    #[inline(always)]
    fn of_v(self) -> Self {
        self.moved(VECTORS as u32 * self.step)
    }

    #[inline(always)]
    fn at(self, i: usize) -> Shared<T::Vector> {
        self.first.at(i as u32 * self.step).cast()
    }

    #[inline(always)]
    fn load(self) -> [T::Vector; VECTORS] {
        from_fn(|i| self.at(i).load())
    }

    #[inline(always)]
    fn store(self, vectors: [T::Vector; VECTORS]) {
        (0..VECTORS).for_each(|i| self.at(i).store(vectors[i]));
    }

    /// Rotates `held` with `other`. What was held goes to shared memory, and the other takes its place.
    #[inline(always)]
    fn turn_and_swap(
        self,
        rotation: Rotation<T>,
        held: &mut [T::Vector; VECTORS],
        other: [T::Vector; VECTORS],
    ) {
        for i in 0..VECTORS {
            let (x, y) = (held[i], other[i]);
            self.at(i).store(T::vector(|e| rotation.shear([x[e], y[e]])[0]));
            held[i] = T::vector(|e| rotation.shear([x[e], y[e]])[1]);
        }
    }
}

/// One lane of a pair.
pub(super) struct Pair<T: Real, const VECTORS: usize> {
    team: Team<T>,
    /// The place that the pair always has.
    place: u32,
    /// This lane's first row.
    row: u32,
    /// Of the column before that place.
    before: Part<T, VECTORS>,
    /// From there to the column after it.
    stride: u32,
    /// Of the column in the place itself: A's part and V's.
    held: [[T::Vector; VECTORS]; 2],
}

impl<T: Bits, const VECTORS: usize> Pair<T, VECTORS> {
    /// Reads the pair's own column.
    #[inline(always)]
    pub fn take(team: Team<T>) -> Self {
        let (seating, k) = (team.seating, team.member >> team.seating.lane_bits);
        let row = (team.member - (k << seating.lane_bits)) * T::PER_VECTOR as u32;
        let before = Part { first: team.column(2 * k).at(row), step: seating.elements::<T>(1) };
        let held = [[T::Vector::default(); VECTORS]; 2];
        let mut pair = Self { team, place: 2 * k + 1, row, before, stride: seating.stride::<T>(), held };
        if let Some(own) = pair.own() {
            pair.held[0] = own.load();
            if pair.has_v() {
                pair.held[1] = own.of_v().load();
            }
        }
        pair
    }

    /// Writes it again.
    #[inline(always)]
    pub fn put_back(&self) {
        if let Some(own) = self.own() {
            own.store(self.held[0]);
            if self.has_v() {
                own.of_v().store(self.held[1]);
            }
        }
    }

    /// Of the column in the pair's own place. A matrix of one column has none.
    #[inline(always)]
    fn own(&self) -> Option<Part<T, VECTORS>> {
        let n = self.team.seating.n;
        (self.team.has_matrix() && self.place < n).then(|| self.before.moved(n.div_ceil(2) * self.stride))
    }

    #[inline(always)]
    fn has_v(&self) -> bool {
        self.team.seating.vectors_of_v > 0
    }

    /// Rotates the pair's column with its neighbour's, and swaps them, if its matrix `works`. All lanes call this.
    #[inline(always)]
    pub fn meet(&mut self, round: u32, works: bool) -> Progress<T> {
        let meets = works && self.place + round % 2 < self.team.seating.n;
        let neighbour = self.before.moved(round % 2 * self.stride);
        let other = if meets { neighbour.load() } else { [T::Vector::default(); VECTORS] };
        let mut sums =
            (0..VECTORS).fold([T::ZERO; 3], |sums, i| add_products(sums, self.held[0][i], other[i]));
        for bit in 0..self.team.seating.lane_bits {
            keep_rolled();
            sums = sums.map(|sum| sum + sum.shuffle(lane_id() ^ 1 << bit));
        }
        if !meets {
            return Progress::NONE;
        }

        let least = T::power_of_two(2 * (zero_exponent::<T>() - NOISE_BITS - VANISHED_BITS));
        let has_vanished = (sums[0] < least) | (sums[1] < least);
        let (rotation, mut progress) = orthogonalizing(sums, has_vanished);
        neighbour.turn_and_swap(rotation, &mut self.held[0], other);
        if self.has_v() {
            neighbour.of_v().turn_and_swap(rotation, &mut self.held[1], neighbour.of_v().load());
            if has_vanished {
                progress.cosine = T::ONE;
                if sums[0] < least {
                    self.refill(neighbour, round);
                }
            }
        }
        progress
    }

    /// Writes noise over a column that the pair has just passed on. Each entry is a hash of the round, the place and the row.
    #[inline(always)]
    fn refill(&self, a: Part<T, VECTORS>, round: u32) {
        let noise = |row: u32| {
            let mixed = (round << 18 | self.place << 10 | row).wrapping_mul(0x9e37_79b1);
            let hash = (mixed ^ mixed >> 15).wrapping_mul(0x85eb_ca6b) as i32;
            let entry =
                T::from_f64((hash as f32).into()) * T::power_of_two(zero_exponent::<T>() - NOISE_BITS - 31);
            if row < self.team.seating.m { entry } else { T::ZERO }
        };
        for i in 0..rolled(VECTORS as u32) {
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
