//! LAPACK's `sytrd` with `latrd`: the first steps of the Householder reduction to a tridiagonal matrix.
//!
//! It streams the matrix from global memory, with one block or one group of blocks per matrix. The
//! [`resident`](super::resident) kernel does the remaining steps.
//!
//! The v and w of 16 [steps](super::tridiagonal) wait in a panel P, so the matrix is written once for every 16 times
//! that it is read. Reading it, in `symv`, is what bounds the reduction, so only one triangle is kept.
//!
//! A step has two parts, each of which ends with a barrier across the group:
//!
//! | part | a warp takes | and makes |
//! |---|---|---|
//! | `product` | tiles of the matrix and of the panel | their partial sums of `A·x`, `xᵀ·A·x`, `xᵀ·x` and `Pᵀ·x` |
//! | `rows` | 32 rows at a time | the reflector from those sums, then v, w, and the next x |

mod group;
mod product;
mod rows;

pub use group::{SUMS_LEN, max_warps, shared_bytes};

use super::tridiagonal::{Norm, Reduction, clear_unused};
use super::{Scale, symmetric_entry};
use crate::tile::{Bits, TILE, in_eights, strided};
use crate::{Matrices, Matrix};
use group::GroupWarp;
use simt::warp::{WARP_SIZE, lane_id};
use simt::{Global, keep_rolled};

/// The steps that wait in a panel. It has their v, and then their w, as rows.
const PANEL: u32 = TILE / 2;

/// The argument of the kernel.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// The matrices, and where their results go.
    pub reduction: Reduction<T>,
    /// [`scratch_rows`] rows for each matrix, as long as its order rounded up to whole tiles.
    pub scratch: Matrices<T>,
    /// [`SUMS_LEN`] values for each block, if groups have several.
    pub sums: Global<T>,
    /// A word for each group's barrier, which starts at zero.
    pub arrivals: Global<u32>,
    /// The steps to do: a multiple of 32 that leaves at least two rows.
    pub steps: u32,
}

family! {
    /// The grid has a group of blocks for each matrix. A thread has 128 registers in f32, and all in f64.
    pub fn sytrd_streamed<T: f32 | f64>(Args<T>) = reduce,
        max_threads = max_warps::<T>() * WARP_SIZE, min_blocks = 1;
}

/// The rows of scratch memory for a matrix of order `n`.
pub const fn scratch_rows(n: u32) -> u32 {
    n.next_multiple_of(TILE) + n.div_ceil(TILE) + TILE + 2
}

/// The lower triangles that the kernel leaves in the scratch memory of matrices of order `n`.
pub fn remainder<T: Copy>(scratch: Matrices<T>, n: u32, steps: u32) -> Matrices<T> {
    let top = scratch_rows(n) - n.next_multiple_of(TILE);
    scratch.part(top + steps..top + n, steps..n).transposed()
}

/// A matrix's scratch memory: rows that are `side` tiles long, and aligned.
#[derive(Clone, Copy)]
struct Scratch<T> {
    start: Global<T>,
    side: u32,
}

impl<T: Bits> Scratch<T> {
    #[inline(always)]
    fn row(self, row: u32) -> Global<T> {
        self.start.offset(i64::from(row) * i64::from(self.side * TILE))
    }

    #[inline(always)]
    fn x(self) -> Global<T> {
        self.row(0)
    }

    /// Each step's α.
    #[inline(always)]
    fn alphas(self) -> Global<T> {
        self.row(1)
    }

    #[inline(always)]
    fn panel(self, row: u32, i: u32) -> Global<T> {
        self.start.at((2 + row) * self.side * TILE + i)
    }

    /// Entry i of the partial sum of `A·x` that comes from 32 entries of x.
    #[inline(always)]
    fn partial(self, tile: u32, i: u32) -> Global<T> {
        self.panel(TILE + tile, i)
    }

    /// A row of A, from its diagonal block on. Its rows are what the algorithm calls columns.
    #[inline(always)]
    fn a(self, row: u32) -> Global<T> {
        self.row(2 + TILE + self.side + row)
    }

    /// Takes entry i of column j, once all earlier steps are in it.
    #[inline(always)]
    fn begin_column(self, diagonal: Global<T>, (i, j): (u32, u32), entry: T) {
        if i == j {
            diagonal.store(entry);
        } else if i == j + 1 {
            self.alphas().at(j).store(entry);
        }
        self.x().at(i).store(if i > j + 1 { entry } else { T::ZERO });
    }
}

fn reduce<T: Bits>(args @ Args { reduction, .. }: Args<T>) {
    let (mut group, matrix) = GroupWarp::new(reduction.group_size, args.arrivals, args.sums);
    let (n, entries) = (reduction.a.first.rows, reduction.tridiagonals.entries.get(matrix));
    let scratch = Scratch { start: args.scratch.get(matrix).start, side: n.div_ceil(TILE) };
    let scale = load(&mut group, reduction.a.get(matrix), scratch, entries.start);
    group.sync();

    let mut norm = Norm::new(scratch.a(0).load());
    for j in 0..n {
        keep_rolled();
        let (sums, live) = (product::multiply(&group, scratch, j), scratch.side - (j + 1) / TILE);
        if j == args.steps {
            break; // That product has taken the last panel from the matrix.
        }
        let [dot, squares, quadratic] = group.combine(sums, live, T::add);
        if group.rank().0 < live {
            let sums = [dot, norm.unless_noise(squares), quadratic];
            let step = rows::finish(
                &group,
                scratch,
                j,
                sums,
                entries.at(0, j + 1),
                reduction.factored.raw.get(matrix),
            );
            if group.is_first_thread() {
                reduction.record(matrix, step);
            }
            norm.extend(step);
        }
        group.sync();
    }
    let (rank, ranks) = group.rank();
    strided(rank, ranks, args.steps, |i| clear_unused(reduction.factored.raw.get(matrix), i));
    if group.is_first_thread() {
        reduction.complete(matrix, scale, norm);
    }
}

/// Copies the input to the scratch memory, scaled, clears the panel, and begins the first column.
#[inline(always)]
fn load<T: Bits>(
    group: &mut GroupWarp<T>,
    a: Matrix<T>,
    scratch: Scratch<T>,
    diagonal: Global<T>,
) -> Scale<T> {
    let mut largest = T::ZERO;
    each_entry(group, a, |_, _, entry| largest = largest.larger(Scale::size(entry)));
    let scale = Scale::new(group.combine([largest; 3], u32::MAX, T::larger)[1]);
    each_entry(group, a, |i, j, entry| {
        scratch.a(j).at(i).store(scale.apply(entry));
        if j < TILE {
            scratch.panel(j, i).store(T::ZERO);
        }
        if j == 0 {
            scratch.begin_column(diagonal, (i, 0), scale.apply(entry));
        }
    });
    scale
}

/// Has the group call `work(i, j, entry)` for all of the tiles on and below the diagonal, padding included.
#[inline(always)]
fn each_entry<T: Bits>(group: &GroupWarp<T>, a: Matrix<T>, mut work: impl FnMut(u32, u32, T)) {
    let ((rank, ranks), side) = (group.rank(), a.rows.div_ceil(TILE).max(1));
    strided(rank, ranks, side * side, |tile| {
        let (i, first) = (tile / side * TILE + lane_id(), tile % side * TILE);
        if first <= i {
            in_eights(first..first + TILE, |j| symmetric_entry(a, i, j), |j, entry| work(i, j, entry));
        }
    });
}
