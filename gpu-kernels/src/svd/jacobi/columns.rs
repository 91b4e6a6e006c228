//! Where the columns lie in shared memory, and which threads work on which matrix.
//!
//! ```text
//!   a column:   the rows of A, zeros │ the rows of V, zeros │ padding      lane l has vectors l, l + lanes, … of each part
//!   a matrix:   places 0, 2, 4, … and then 1, 3, 5, …                      so neighbouring pairs use neighbouring banks
//! ```

use crate::Matrices;
use crate::tile::{Bits, Place, Walk, strided};
use core::marker::PhantomData;
use simt::thread::{block_dim_x, block_idx_x, thread_idx_x};
use simt::warp::WARP_SIZE;
use simt::{Global, Real, Shared, keep_rolled};

/// What is noted beside each column.
#[derive(Clone, Copy)]
pub(super) enum Note {
    /// Its largest entry, and later its length.
    Size,
    /// During the sweeps, the two parts of a pair's progress. After them, what U's and V's column are divided by.
    First,
    Second,
    /// The place of the column that comes here in the results.
    Source,
}

const NOTES: u32 = 4;

/// How a block's threads and shared memory are shared out.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Seating {
    pub(super) m: u32,
    pub(super) n: u32,
    /// The 16-byte vectors that a lane has of a column of A.
    pub vectors_of_a: u32,
    /// The same of V, which is padded to as many unless there is none.
    pub(super) vectors_of_v: u32,
    /// A pair has two to this power lanes.
    pub(super) lane_bits: u32,
    /// The matrices in a block.
    pub per_block: u32,
}

impl Seating {
    /// For one matrix in a block, with this many lanes to a pair, a power of two.
    pub fn new<T: Real>([m, n]: [u32; 2], has_vectors: bool, lanes: u32) -> Self {
        let vectors_of_a = m.div_ceil(lanes * T::PER_VECTOR as u32);
        let vectors_of_v = if has_vectors { vectors_of_a } else { 0 };
        Self { m, n, lane_bits: lanes.ilog2(), vectors_of_a, vectors_of_v, per_block: 1 }
    }

    #[inline(always)]
    pub(super) fn pairs(self) -> u32 {
        (self.n / 2).max(1)
    }

    /// The threads of one matrix.
    #[inline(always)]
    pub fn team_size(self) -> u32 {
        self.pairs() << self.lane_bits
    }

    /// The threads of a block.
    pub fn threads(self) -> u32 {
        (self.per_block * self.team_size()).next_multiple_of(WARP_SIZE)
    }

    /// The shared memory of a block: a value for each warp, the columns, and their notes.
    pub fn shared_bytes<T: Real>(self) -> u32 {
        (WARP_SIZE + self.per_block * (self.n * self.stride::<T>() + self.notes())) * size_of::<T>() as u32
    }

    /// The elements in so many vectors of each lane.
    #[inline(always)]
    pub(super) fn elements<T: Real>(self, vectors: u32) -> u32 {
        (vectors << self.lane_bits) * T::PER_VECTOR as u32
    }

    /// From one column to the next.
    #[inline(always)]
    pub(super) fn stride<T: Real>(self) -> u32 {
        self.elements::<T>((self.vectors_of_a + self.vectors_of_v) | 1)
    }

    /// Those of a matrix. An odd number keeps neighbouring matrices in different banks.
    #[inline(always)]
    fn notes(self) -> u32 {
        (NOTES * self.n) | 1
    }
}

/// The threads of one matrix, as one of them sees it.
#[derive(Clone, Copy)]
pub(super) struct Team<T> {
    pub seating: Seating,
    /// The block's first matrix, and how many it has.
    first: u32,
    count: u32,
    /// The team's matrix among those. The block's spare threads get one that does not exist.
    matrix: u32,
    /// This thread among the team's.
    pub member: u32,
    element: PhantomData<T>,
}

impl<T: Bits> Team<T> {
    #[inline(always)]
    pub fn new(seating: Seating, total: u32) -> Self {
        let (first, size) = (block_idx_x() * seating.per_block, seating.team_size().max(1));
        let (matrix, member) = (thread_idx_x() / size, thread_idx_x() % size);
        Self {
            seating,
            first,
            count: seating.per_block.min(total - first),
            matrix,
            member,
            element: PhantomData,
        }
    }

    /// The team of another of the block's matrices.
    #[inline(always)]
    pub fn of(self, matrix: u32) -> Self {
        Self { matrix, ..self }
    }

    #[inline(always)]
    pub fn has_matrix(self) -> bool {
        self.matrix < self.count
    }

    /// Its matrix in the batch.
    #[inline(always)]
    pub fn index(self) -> u32 {
        self.first + self.matrix
    }

    /// The start of A's part of the column in a place.
    #[inline(always)]
    pub fn column(self, place: u32) -> Shared<T> {
        let Seating { n, .. } = self.seating;
        let slot = self.matrix * n + place / 2 + place % 2 * n.div_ceil(2);
        Shared::base().at(WARP_SIZE + slot * self.seating.stride::<T>())
    }

    /// The start of V's part.
    #[inline(always)]
    pub fn column_of_v(self, place: u32) -> Shared<T> {
        self.column(place).at(self.seating.elements::<T>(self.seating.vectors_of_a))
    }

    #[inline(always)]
    pub fn note(self, note: Note, place: u32) -> Shared<T> {
        let first = self.of(self.seating.per_block).column(0);
        first.at(self.matrix * self.seating.notes() + note as u32 * self.seating.n + place)
    }

    /// The largest of the first so many notes of a kind, or zero.
    #[inline(always)]
    pub fn largest(self, note: Note, count: u32) -> T {
        let places = 0..if self.has_matrix() { count } else { 0 };
        places.fold(T::ZERO, |most, place| most.larger(self.note(note, place).load()))
    }

    /// Has the team call `work` on each place, with one thread for each.
    #[inline(always)]
    pub fn for_each_column(self, mut work: impl FnMut(u32)) {
        strided(
            self.member,
            self.seating.team_size(),
            if self.has_matrix() { self.seating.n } else { 0 },
            |place| {
                keep_rolled();
                work(place)
            },
        );
    }

    /// Has the block visit the elements of its matrices in the order of memory.
    #[inline(always)]
    pub fn for_each_element(self, order: Walk, all: Matrices<T>, visit: impl Fn(Place, Global<T>)) {
        let (own, [rows, columns]) = (all.skip(self.first.into()), all.size());
        strided(thread_idx_x(), block_dim_x(), self.count * rows * columns, |index| {
            let place = order.place(index);
            visit(place, place.of(own));
        });
    }

    /// Writes all of a column but the rows of A: zeros, and a one in V.
    #[inline(always)]
    pub fn start_column(self, place: u32) {
        let Seating { m, vectors_of_a: of_a, vectors_of_v: of_v, .. } = self.seating;
        let one = self.seating.elements::<T>(of_a) + place;
        strided(m, 1, self.seating.elements::<T>(of_a + of_v), |row| {
            self.column(place).at(row).store(if row == one { T::ONE } else { T::ZERO });
        });
    }
}
