//! LAPACK's `sytd2`: the Householder reduction of a matrix whose lower triangle stays on the chip, in the registers and
//! the shared memory of one block or of a group.
//!
//! The vectors of a [step](super::tridiagonal) are cut into *segments* of 32 entries, and the matrix into the tiles between
//! two segments. A warp has a few tiles, and at most one segment:
//!
//! ```text
//!   1. tiles      take the last step's v·wᵀ + w·vᵀ from each, and multiply it by x from both sides;   barrier
//!   2. segments   sum B·x, while one thread makes the reflector;                                     barrier
//!   3. segments   make v, w and the next x.                                                          barrier
//! ```
//!
//! A group's blocks exchange their sums once, in part 2. Each then works out part 3 for itself, with the same bits as the
//! others. As the matrix shrinks it needs fewer blocks, so a launch may stop early, and leave the rest to another.
//!
//! | part | job |
//! |---|---|
//! | `share` | which block has which tiles |
//! | `tiles` | where a warp keeps them, and part 1 |
//! | `sums` | part 2's sums, within a block and across a group |

mod memory;
mod share;
mod sums;
mod tiles;

pub use memory::{MAX_WIDTH, max_warps, shared_bytes};
pub use share::{Layout, MAX_CLASSES};
pub use sums::exchange_words;

use super::tridiagonal::{Norm, Reduction, Step, clear_unused};
use crate::Matrices;
use crate::group::Group;
use crate::tile::{Bits, Reflector, Scale, TILE, strided};
use core::hint::select_unpredictable;
use memory::Memory;
use share::Share;
use simt::thread::sync_threads;
use simt::warp::{WARP_SIZE, lane_id, sync_warp, warp_id};
use simt::{Global, keep_rolled};
use sums::{Head, Sums};
use tiles::Tiles;

/// The argument of the kernel.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// The matrices, and where their results go.
    pub reduction: Reduction<T>,
    /// How a group shares one.
    pub layout: Layout,
    /// Receives the lower triangle that is left, if it has any rows: a multiple of 32. It may lie in the input.
    pub remainder: Matrices<T>,
    /// [`exchange_words`] for each group, which start at zero.
    pub exchange: Global<u32>,
    /// The number of matrices, which the groups take in turn.
    pub count: u32,
    /// Whether they are what an earlier launch has left of larger ones.
    pub resumes: bool,
    /// Whether this launch is to clear what the reflectors leave unused of their rows.
    pub clears: bool,
}

family! {
    /// The grid has groups of blocks, each with at least a warp for each of its segments.
    pub fn sytrd_triangle<T: f32 | f64>(Args<T>) = reduce, max_threads = max_warps::<T>() * WARP_SIZE, min_blocks = 1;
}

fn reduce<T: Bits>(args @ Args { reduction, layout, .. }: Args<T>) {
    let (group, warp) = (Group::new(reduction.group_size), warp_id());
    let (share, memory) = (Share::new(layout, group.member), Memory::new(layout));
    let mut sums = Sums::new(memory, share, (group, warp), args.exchange);
    let mut tiles = Tiles::new(memory, share, warp);
    strided(group.index, group.count(), args.count, |matrix| {
        keep_rolled();
        memory.clear();
        tiles.load(reduction.input(matrix, args.resumes));
        scale(&args, matrix, &mut tiles, &mut sums);
        eliminate(&args, matrix, &mut tiles, &mut sums);
        tiles.store(args.remainder.get(matrix));
        if args.clears {
            let (raw, (rank, ranks)) = (reduction.factored.raw.get(matrix), group.rank(warp));
            strided(rank, ranks, raw.rows, |i| clear_unused(raw, i));
        }
    });
}

/// Brings the largest entry to about one, unless an earlier launch has.
#[inline(always)]
fn scale<T: Bits>(
    Args { reduction, resumes, .. }: &Args<T>,
    matrix: u32,
    tiles: &mut Tiles<T>,
    sums: &mut Sums<T>,
) {
    let memory = sums.memory;
    if *resumes {
        if sums.is_leader() {
            memory.store_state(reduction.resume(matrix));
        }
        return;
    }
    let largest = sums.largest(tiles.largest());
    if sums.is_leader() {
        memory.store_state((Scale::new(largest), Norm::new(T::ZERO)));
    }
    sync_threads();
    tiles.scale(memory.state().0);
}

/// Turn `next` does step `next − 1`, and so finishes column `next`. The first has an x of zero, and only reads its column.
#[inline(always)]
fn eliminate<T: Bits>(
    args @ Args { reduction, layout, .. }: &Args<T>,
    matrix: u32,
    tiles: &mut Tiles<T>,
    sums: &mut Sums<T>,
) {
    let (memory, n, left) = (sums.memory, reduction.a.first.rows, args.remainder.first.rows);
    // Rows are counted from a start before the padding, at which every segment begins with a multiple of 32.
    let (origin, own_row) = (layout.end() - n, sums.share.first_row(sums.warp) + lane_id());
    let mut entry = T::ZERO;
    for next in origin..layout.end() {
        keep_rolled();
        let (is_live, x) =
            (own_row / TILE >= next / TILE, select_unpredictable(own_row > next, entry, T::ZERO));
        let quadratic = tiles.update_and_multiply(next);
        if next + left > layout.end() {
            break; // That has taken the last step from what is left.
        }
        sums.begin(
            [if sums.is_home() { x * x } else { T::ZERO }, quadratic],
            (own_row == next).then_some(entry),
        );

        let pair = if is_live { sums.of_own_row(own_row, next) } else { [T::ZERO; 2] };
        if sums.is_leading_warp() {
            let (scale, mut norm) = memory.state();
            let Head { alpha, squares, quadratic, pair } = sums.head(next);
            let step = Step::new(0, Reflector::new(alpha, norm.unless_noise(squares)), pair, quadratic);
            sync_warp(); // All lanes have read the state.
            if sums.is_leader() {
                memory.store_step(step);
                memory.store_state((scale, norm));
            }
        }
        sync_threads();

        let [v, w, of_column] = memory.step(next - 1).row(own_row, x, pair);
        if is_live {
            memory.store_entries(
                sums.warp,
                [select_unpredictable(own_row > next + 1, of_column, T::ZERO), v, w],
            );
        }
        entry = of_column;
        sync_threads();

        let raw = reduction.factored.raw.get(matrix);
        if sums.is_home() & (origin < next) & (next < own_row) & (own_row <= origin + raw.rows) {
            raw.at(own_row - origin - 1, next - origin - 1).store(v);
        }
        if sums.is_leader() {
            record(args, memory, (matrix, next - origin), sums.is_first());
        }
    }
    if sums.is_leader() && sums.is_first() {
        let (scale, norm) = memory.state();
        reduction.complete(matrix, scale, norm);
    }
}

/// Has one thread add the step that has finished a column to the norm, and to T if it `writes`.
#[inline(always)]
fn record<T: Bits>(
    Args { reduction, resumes, .. }: &Args<T>,
    memory: Memory<T>,
    (matrix, column): (u32, u32),
    writes: bool,
) {
    let (step, (scale, mut norm)) = (memory.step(column.wrapping_sub(1)), memory.state());
    if column > 0 || !resumes {
        norm.extend(step);
        memory.store_state((scale, norm));
    }
    if writes {
        reduction.tridiagonals.entries.get(matrix).at(0, column).store(step.next_diagonal());
        if column > 0 {
            reduction.record(matrix, step);
        }
    }
}
