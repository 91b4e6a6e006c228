//! LAPACK's `sytrd` with `latrd`: the first steps of the Householder reduction to a tridiagonal matrix.
//!
//! It streams the matrix from global memory, with one block or one group of blocks per matrix. The
//! kernels that keep it on the chip do the remaining steps.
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
mod scratch;

pub use group::{SUMS_LEN, max_warps, shared_bytes};
pub use scratch::{remainder, scratch_rows};

use super::symmetric_entry;
use super::tridiagonal::{Norm, Reduction, clear_unused};
use crate::tile::{Bits, Scale, TILE, in_eights, strided};
use crate::{Matrices, Matrix};
use group::GroupWarp;
use scratch::Scratch;
use simt::warp::{WARP_SIZE, lane_id};
use simt::{Global, keep_rolled};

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

fn reduce<T: Bits>(args @ Args { reduction, .. }: Args<T>) {
    let (mut group, matrix) = GroupWarp::new(reduction.group_size, args.arrivals, args.sums);
    let (n, entries) = (reduction.a.first.rows, reduction.tridiagonals.entries.get(matrix));
    let scratch = Scratch { start: args.scratch.get(matrix).start, side: n.div_ceil(TILE) };
    let scale = load(
        &mut group,
        reduction.tridiagonals.orient(matrix, reduction.a.get(matrix)),
        scratch,
        entries.start,
    );
    group.sync();

    let mut norm = Norm::new(scratch.a(0).load());
    for j in 0..n {
        keep_rolled();
        let (sums, live) = (product::multiply(&group, scratch, j), scratch.side - (j + 1) / TILE);
        if j == args.steps {
            break; // That product has taken the last panel from the matrix.
        }
        let [dot, squares, quadratic] = group.combine(sums, live, T::add);
        let first = scratch.side - live;
        let partial =
            |rank: u32, other: u32| scratch.partial(other, (first + rank) * TILE + lane_id()).load();
        let product = group.sum_for_each(live, first..scratch.side, partial);
        if group.rank().0 < live {
            let sums = ([dot, norm.unless_noise(squares), quadratic], product);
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
