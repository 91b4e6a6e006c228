//! What the steps of a merge share: their argument, and the arrays in which each leaves its results for the next.

use crate::eigh::tridiagonal::Tridiagonals;
use crate::tile::{Bits, own_item};
use crate::{Failures, Matrices};
use simt::Global;

/// The threads in a block, in the first three steps.
pub const THREADS: u32 = 64;

/// The argument of a level's kernels.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// The matrices.
    pub tridiagonals: Tridiagonals<T>,
    /// The eigenvalues of all halves, one after the other. They are replaced with those of the merges.
    pub values: Global<T>,
    /// The eigenvectors of all halves.
    pub halves: Matrices<T>,
    /// Receives each merge's U, or a slab of its columns.
    pub u: Matrices<T>,
    /// The first of those columns.
    pub left: u32,
    /// [`NUMBERS`] elements of scratch memory for each eigenvalue.
    pub numbers: Global<T>,
    /// [`INDICES`] for each.
    pub indices: Global<u32>,
    /// Where an iteration that does not converge is recorded.
    pub failures: Failures,
    /// The merges in a matrix.
    pub per_matrix: u32,
    /// The merges in all.
    pub count: u32,
    /// Two to this power lanes share the search for a root. More end it sooner; fewer repeat less of its fixed cost.
    pub lane_bits: u32,
}

/// The arrays of numbers. Each has an element for each row of each merge.
#[derive(Clone, Copy)]
pub(super) enum Number {
    /// Ascending: D, and after deflation, the eigenvalue that each entry turns into.
    Diagonal,
    /// z, in the same order.
    Z,
    /// For a rotated entry: the rotation's cosine over the z that the entry had gathered, and its sine.
    Factor,
    Sine,
    /// D and z without the deflated entries. From here on, only the first elements are used: one for each pole.
    Pole,
    PoleZ,
    /// An eigenvalue is the nearest pole and an offset, from which its distances to all poles follow accurately.
    Origin,
    Offset,
    /// The recomputed z.
    LownerZ,
}

/// The arrays of indices.
#[derive(Clone, Copy)]
pub(super) enum Index {
    /// Where an entry was before sorting.
    Source,
    /// Its place among the poles, or else [`DECOUPLED`] or [`ROTATED`].
    Role,
    /// The pole that its z ends in, or else [`DECOUPLED`].
    Chain,
    /// For a rotated entry: the first whose z it had gathered, and the one that took that over.
    First,
    Heir,
    /// Which entry each pole is.
    PoleEntry,
    /// Which entry turns into each eigenvalue.
    Order,
    /// The number of poles, in the first element.
    Poles,
}

/// The arrays in [`Args::numbers`].
pub const NUMBERS: u32 = Number::LownerZ as u32 + 1;
/// The arrays in [`Args::indices`].
pub const INDICES: u32 = Index::Poles as u32 + 1;

/// The role of an entry whose z is negligible.
pub(super) const DECOUPLED: u32 = u32::MAX;
/// The role of an entry whose z a later one took over.
pub(super) const ROTATED: u32 = u32::MAX - 1;

/// One merge.
#[derive(Clone, Copy)]
pub(super) struct Merge<T> {
    pub args: Args<T>,
    pub index: u32,
}

impl<T: Bits> Merge<T> {
    /// This thread's merge and row, in a grid with a thread for each row of each merge.
    #[inline(always)]
    pub fn of_thread(args: Args<T>) -> Option<(Self, u32)> {
        let (index, row) = own_item(THREADS, args.u.first.rows);
        (index < args.count).then_some((Self { args, index }, row))
    }

    #[inline(always)]
    pub fn size(self) -> u32 {
        self.args.u.first.rows
    }

    #[inline(always)]
    pub fn matrix(self) -> u32 {
        self.index / self.args.per_matrix.max(1)
    }

    #[inline(always)]
    pub fn values(self) -> Global<T> {
        self.args.values.at(self.index * self.size())
    }

    #[inline(always)]
    pub fn number(self, array: Number, at: u32) -> Global<T> {
        self.args.numbers.at((self.index * NUMBERS + array as u32) * self.size()).at(at)
    }

    #[inline(always)]
    pub fn index(self, array: Index, at: u32) -> Global<u32> {
        self.args.indices.at((self.index * INDICES + array as u32) * self.size()).at(at)
    }

    /// An eigenvalue to sort by. A NaN would give two entries one place, so it fails the matrix and counts as zero.
    #[inline(always)]
    pub fn sortable(self, value: T) -> T {
        if value.is_finite() {
            return value;
        }
        self.args.failures.broke_down(self.matrix());
        T::ZERO
    }

    /// The entry of T that joins the two halves.
    #[inline(always)]
    pub fn coupling(self) -> T {
        let (entries, first) =
            (self.args.tridiagonals.entries.get(self.matrix()), self.index % self.args.per_matrix.max(1));
        let last_of_half = first * self.size() + self.size() / 2 - 1;
        if last_of_half < entries.columns { entries.at(1, last_of_half).load() } else { T::ZERO }
    }

    /// With this ρ, z has a norm of √2.
    #[inline(always)]
    pub fn rho(self) -> T {
        self.coupling().magnitude()
    }
}
