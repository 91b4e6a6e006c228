//! LAPACK's `sytd2`: the Householder reduction of a matrix that stays in the shared memory of a block, or of a group.
//!
//! A block has whole rows, so it makes its entries of `B·x` alone. It keeps all of x, v and w, and works them
//! out for itself with the same bits as the others. So a [step](super::tridiagonal) needs one exchange:
//!
//! ```text
//!   take the last step's v·wᵀ + w·vᵀ from the own rows, and multiply them by x;   exchange b and B·x
//!   sum xᵀ·x and xᵀ·B·x;                                                          barrier
//!   make the reflector, and then v, w and the next x.                             barrier
//! ```
//!
//! A block whose rows are all done goes on to the group's next matrix. The first block has the last rows, and
//! writes T.

mod exchange;
mod memory;
mod rows;

pub use memory::{MAX_WARPS, shared_bytes};

use super::tridiagonal::{Norm, Reduction, Step};
use crate::group::Group;
use crate::tile::{Bits, Reflector, Scale, strided};
use exchange::Exchange;
use memory::{Memory, each_entry};
use rows::Rows;
use simt::thread::{block_dim_x, sync_threads, thread_idx_x};
use simt::warp::WARP_SIZE;
use simt::{Global, keep_rolled};

/// The argument of the kernel.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// The matrices, and where their results go.
    pub reduction: Reduction<T>,
    /// [`exchange_words`](crate::group::exchange_words) for each matrix, which start at zero.
    pub exchange: Global<u32>,
    /// The number of matrices, which the groups take in turn.
    pub count: u32,
    /// Whether they are what an earlier launch has left of larger ones.
    pub resumes: bool,
}

family! {
    /// The grid has groups of blocks, which take the matrices in turn.
    pub fn sytrd_resident<T: f32 | f64>(Args<T>) = reduce,
        max_threads = MAX_WARPS * WARP_SIZE, min_blocks = if T::DTYPE.is_double() { 1 } else { 2 };
}

fn reduce<T: Bits>(args @ Args { reduction, count, .. }: Args<T>) {
    let (n, group) = (reduction.a.first.rows, Group::new(reduction.group_size));
    let rows = Rows::new(Memory::new(n), group);
    if rows.has_any_from(0) {
        strided(group.index, group.count(), count, |matrix| reduce_one(args, rows, matrix));
    }
}

#[inline(always)]
fn reduce_one<T: Bits>(
    Args { reduction, exchange: words, resumes, .. }: Args<T>,
    rows: Rows<T>,
    matrix: u32,
) {
    let (memory, entries) = (rows.memory, reduction.tridiagonals.entries.get(matrix));
    let raw = reduction.factored.raw.get(matrix);
    // The last warp has the least else to do.
    let writes_t = rows.is_first() && thread_idx_x() == block_dim_x() - 1;
    let mut exchange = Exchange::new(memory, words, matrix, reduction.group_size);
    let earlier = resumes.then(|| reduction.resume(matrix));
    memory.clear();

    // The first exchange is of column 0, and of each row's largest entry.
    rows.load([reduction.input(matrix, resumes), raw], |i, pair| exchange.send(i, pair));
    let mut largest = T::ZERO;
    exchange.collect(0, |_, [_, size]| largest = largest.larger(size));
    let largest = memory.across_block([largest; 2], T::larger)[0];
    let scale = earlier.map_or(Scale::new(largest), |(scale, _)| scale);
    rows.scale(scale);
    each_entry(0, memory.n, |i| memory.begin_column((i, 0), scale.apply(memory.pair(i)[0])));
    let first_diagonal = scale.apply(memory.pair(0)[0]);
    if writes_t {
        entries.at(0, 0).store(first_diagonal);
    }
    sync_threads();

    let mut norm = earlier.map_or(Norm::new(first_diagonal), |(_, norm)| norm);
    for j in 0..memory.n - 1 {
        keep_rolled();
        rows.update_and_multiply(j, raw, |i, pair| exchange.send(i, pair));
        if !rows.is_first() && !rows.has_any_from(j + 2) {
            return;
        }

        let mut sums = [T::ZERO; 2];
        exchange.collect(j + 1, |x, [_, product]| {
            sums = [x.mul_add(x, sums[0]), x.mul_add(product, sums[1])];
        });
        let [squares, quadratic] = memory.across_block(sums, T::add);

        let reflector = Reflector::new(memory.alpha(j).load(), norm.unless_noise(squares));
        let step = Step::new(j, reflector, memory.pair(j + 1), quadratic);
        each_entry(j + 1, memory.n, |i| {
            let [v, w, entry] = step.row(i, memory.x(i).load(), memory.pair(i));
            memory.v(i).store(v);
            memory.w(i).store(w);
            memory.begin_column((i, j + 1), entry);
        });
        norm.extend(step);
        if writes_t {
            entries.at(0, j + 1).store(step.next_diagonal());
            reduction.record(matrix, step);
        }
        sync_threads();
    }
    if writes_t {
        reduction.complete(matrix, scale, norm);
    }
}
