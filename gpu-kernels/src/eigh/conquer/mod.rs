//! The eigenvectors of tridiagonal matrices, by divide and conquer.
//!
//! T is torn into leaves, which Jacobi's method decomposes. Then neighbours are merged, level by level. In the
//! eigenvectors of its two halves, a merged matrix is `D + ρ·z·zᵀ` with a diagonal D. A level finds the
//! eigenvectors U of that, and one GEMM multiplies the halves' by them.
//!
//! | step | a thread has | and finds |
//! |---|---|---|
//! | [`tear`] | an entry of a leaf | |
//! | `sort` | an entry of D | its place among both halves' |
//! | `deflate` | (a warp has a merge) | which entries are eigenvalues already; the others are *poles* |
//! | `secular` | (four have) a pole | the eigenvalue above it |
//! | `weigh` | an entry | the z for which those eigenvalues are exact, and the place of its own |
//! | `vectors` | a column of U | |
//!
//! U comes from that second z, by the method of Gu and Eisenstat, so it is orthogonal however close the
//! eigenvalues are. T is padded with large diagonal entries until all merges of a level have one size.

mod deflate;
mod secular;
pub mod tear;
mod vectors;

use super::tridiagonal::Tridiagonals;
use crate::tile::{Bits, own_item};
use crate::{Failures, Matrices};
use simt::thread::block_idx_x;
use simt::warp::{WARP_SIZE, warp_id};
use simt::{Global, kernel};

/// The threads in a block.
pub const THREADS: u32 = 64;
/// The lanes that share the search for a root. More end it sooner; fewer repeat less of its fixed cost.
const LANES: u32 = 4;

/// The threads that each step of a level has for a merge of this size.
pub const fn threads(size: u32) -> [u32; 5] {
    [size, WARP_SIZE, (size * LANES).next_multiple_of(WARP_SIZE), size, size]
}

/// The arrays of numbers that a level needs, each with an element for each row of each merge.
#[derive(Clone, Copy)]
enum Number {
    /// Ascending: D, and after deflation, the eigenvalue that each entry turns into.
    Diagonal,
    Z,
    /// The rotation with which an entry took over the z of an earlier one.
    Cosine,
    Sine,
    /// From here on, there is one for each pole.
    Pole,
    PoleZ,
    /// An eigenvalue is the nearest pole and an offset, from which its distances to all poles follow accurately.
    Origin,
    Offset,
    Weight,
}

/// The same for indices.
#[derive(Clone, Copy)]
enum Index {
    /// Where an entry was before sorting.
    Source,
    /// Its place among the poles, or how it was deflated.
    Role,
    /// The entry whose z it took over, if any.
    Absorbed,
    /// Which entry each pole is.
    PoleEntry,
    /// Which entry turns into each eigenvalue.
    Order,
    /// The first is the number of poles.
    Poles,
}

/// The arrays in [`Args::numbers`].
pub const NUMBERS: u32 = Number::Weight as u32 + 1;
/// The arrays in [`Args::indices`].
pub const INDICES: u32 = Index::Poles as u32 + 1;

/// The role of an entry whose z is negligible.
const DECOUPLED: u32 = u32::MAX;
/// The role of an entry whose z a later one took over.
const ROTATED: u32 = u32::MAX - 1;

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
    /// Receives each merge's U.
    pub u: Matrices<T>,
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
}

kernel! {
    /// Sorts, in f32.
    pub const EIGH_SORT_F32: Kernel<Args<f32>> = |args| by_row(args, deflate::sort), max_threads = THREADS, min_blocks = 8;
    /// Deflates, in f32.
    pub const EIGH_DEFLATE_F32: Kernel<Args<f32>> = by_warp, max_threads = THREADS, min_blocks = 8;
    /// Finds the roots, in f32.
    pub const EIGH_SECULAR_F32: Kernel<Args<f32>> = by_lanes, max_threads = THREADS, min_blocks = 8;
    /// Weighs the poles, in f32.
    pub const EIGH_WEIGH_F32: Kernel<Args<f32>> = |args| by_row(args, vectors::weigh), max_threads = THREADS, min_blocks = 8;
    /// Writes U, in f32.
    pub const EIGH_VECTORS_F32: Kernel<Args<f32>> = |args| by_row(args, vectors::column), max_threads = THREADS, min_blocks = 8;
    /// Sorts, in f64.
    pub const EIGH_SORT_F64: Kernel<Args<f64>> = |args| by_row(args, deflate::sort), max_threads = THREADS, min_blocks = 8;
    /// Deflates, in f64.
    pub const EIGH_DEFLATE_F64: Kernel<Args<f64>> = by_warp, max_threads = THREADS, min_blocks = 8;
    /// Finds the roots, in f64.
    pub const EIGH_SECULAR_F64: Kernel<Args<f64>> = by_lanes, max_threads = THREADS, min_blocks = 8;
    /// Weighs the poles, in f64.
    pub const EIGH_WEIGH_F64: Kernel<Args<f64>> = |args| by_row(args, vectors::weigh), max_threads = THREADS, min_blocks = 8;
    /// Writes U, in f64.
    pub const EIGH_VECTORS_F64: Kernel<Args<f64>> = |args| by_row(args, vectors::column), max_threads = THREADS, min_blocks = 4;
}

#[inline(always)]
fn by_row<T: Bits>(args: Args<T>, step: impl Fn(Merge<T>, u32)) {
    let (index, row) = own_item(THREADS, args.u.first.rows);
    if index < args.count {
        step(Merge { args, index }, row);
    }
}

fn by_warp<T: Bits>(args: Args<T>) {
    let index = block_idx_x() * (THREADS / WARP_SIZE) + warp_id();
    if index < args.count {
        deflate::deflate(Merge { args, index });
    }
}

fn by_lanes<T: Bits>(args: Args<T>) {
    let (warp, warps) =
        (block_idx_x() * (THREADS / WARP_SIZE) + warp_id(), threads(args.u.first.rows)[2] / WARP_SIZE);
    if warp / warps.max(1) < args.count {
        secular::solve(Merge { args, index: warp / warps.max(1) }, warp % warps.max(1) * (WARP_SIZE / LANES));
    }
}

/// One merge.
#[derive(Clone, Copy)]
struct Merge<T> {
    args: Args<T>,
    index: u32,
}

impl<T: Bits> Merge<T> {
    #[inline(always)]
    fn size(self) -> u32 {
        self.args.u.first.rows
    }

    #[inline(always)]
    fn matrix(self) -> u32 {
        self.index / self.args.per_matrix.max(1)
    }

    #[inline(always)]
    fn values(self) -> Global<T> {
        self.args.values.at(self.index * self.size())
    }

    #[inline(always)]
    fn number(self, array: Number, at: u32) -> Global<T> {
        self.args.numbers.at((self.index * NUMBERS + array as u32) * self.size()).at(at)
    }

    #[inline(always)]
    fn index(self, array: Index, at: u32) -> Global<u32> {
        self.args.indices.at((self.index * INDICES + array as u32) * self.size()).at(at)
    }

    /// An eigenvalue to sort by. Were one NaN, the places would collide, so it fails the matrix and counts as zero.
    #[inline(always)]
    fn sortable(self, value: T) -> T {
        if value.is_finite() {
            return value;
        }
        self.args.failures.spoiled(self.matrix());
        T::ZERO
    }

    /// The entry of T that joins the two halves.
    #[inline(always)]
    fn coupling(self) -> T {
        let (entries, first) =
            (self.args.tridiagonals.entries.get(self.matrix()), self.index % self.args.per_matrix.max(1));
        let last_of_half = first * self.size() + self.size() / 2 - 1;
        if last_of_half < entries.columns { entries.at(1, last_of_half).load() } else { T::ZERO }
    }

    /// With this ρ, z has a norm of √2.
    #[inline(always)]
    fn rho(self) -> T {
        self.coupling().magnitude()
    }
}
