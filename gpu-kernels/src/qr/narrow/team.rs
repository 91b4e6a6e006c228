//! The threads that share a matrix: which has which rows, and how they combine their values.

use crate::tile::warps_in_block;
use crate::{Matrix, status};
use core::array::from_fn;
use simt::thread::{block_dim_x, block_idx_x, sync_threads, thread_idx_x};
use simt::warp::{WARP_SIZE, lane_id, warp_vote_ballot};
use simt::{Global, Real, Shared, keep_rolled};

/// The most threads in a team.
pub const MAX_THREADS: u32 = 256;
/// The most columns.
pub const MAX_COLUMNS: u32 = 16;

/// A row of values for each warp.
const EXCHANGE_LEN: u32 = MAX_THREADS / WARP_SIZE * MAX_COLUMNS;
/// The shared memory of a block: two exchanges, which alternate so that each use needs one barrier.
pub const SHARED_BYTES: u32 = 2 * EXCHANGE_LEN * size_of::<f64>() as u32;

/// One thread's view of its team. All threads of the block call its methods together.
pub(super) struct Team {
    /// The index of its matrix. The last block may have teams without one.
    pub matrix: u32,
    pub has_matrix: bool,
    /// This thread's number in it, and so its first row.
    pub rank: u32,
    size: u32,
    turn: u32,
}

impl Team {
    #[inline(always)]
    pub fn new(size: u32, count: u32) -> Self {
        let size = size.max(1);
        let matrix = block_idx_x() * (block_dim_x() / size) + thread_idx_x() / size;
        Self { matrix, has_matrix: matrix < count, rank: thread_idx_x() % size, size, turn: 0 }
    }

    /// The row of this thread's `i`th entry.
    #[inline(always)]
    pub fn row(&self, i: usize) -> u32 {
        self.rank + i as u32 * self.size
    }

    /// Reads a column. What lies outside the matrix is zero.
    #[inline(always)]
    pub fn load<T: Real, const ROWS: usize>(&self, matrix: Matrix<T>, column: u32) -> [T; ROWS] {
        let mut entries = [T::ZERO; ROWS];
        self.for_each_inside::<T, ROWS>(matrix, column, |i, at| entries[i] = at.load());
        entries
    }

    /// Writes what [`load`](Self::load) reads, or NaN unless the status is OK.
    #[inline(always)]
    pub fn store<T: Real, const ROWS: usize>(
        &self,
        matrix: Matrix<T>,
        column: u32,
        entries: [T; ROWS],
        status: i32,
    ) {
        self.for_each_inside::<T, ROWS>(matrix, column, |i, at| {
            at.store(if status == status::OK { entries[i] } else { T::NAN })
        });
    }

    #[inline(always)]
    fn for_each_inside<T: Real, const ROWS: usize>(
        &self,
        matrix: Matrix<T>,
        column: u32,
        mut visit: impl FnMut(usize, Global<T>),
    ) {
        let rows = if self.has_matrix && column < matrix.columns { matrix.rows } else { 0 };
        let mut at = matrix.at(self.rank, column);
        for i in 0..ROWS {
            if self.row(i) < rows {
                visit(i, at);
            }
            at = at.offset(i64::from(self.size) * matrix.row_stride);
        }
    }

    /// Combines each of the values from `first` on over the team. All its threads get the same bits.
    #[inline(always)]
    pub fn all_reduce<T: Real, const N: usize>(
        &mut self,
        mut values: [T; N],
        first: usize,
        combine: impl Fn(T, T) -> T,
    ) -> [T; N] {
        let mut distance = self.size.min(WARP_SIZE) / 2;
        while distance > 0 {
            keep_rolled();
            each_from(first, &mut values, |_, value| combine(value, value.shuffle(lane_id() ^ distance)));
            distance /= 2;
        }
        if self.size > WARP_SIZE {
            let rows = self.exchange(lane_id() == 0, values, first);
            each_from(first, &mut values, |c, _| rows.at(c).load());
            for warp in 1..warps_in_block() {
                keep_rolled();
                each_from(first, &mut values, |c, value| {
                    combine(value, rows.at(warp * MAX_COLUMNS + c).load())
                });
            }
        }
        values
    }

    /// The values from `first` on, as the thread with this rank has them. It is one of the first warp.
    #[inline(always)]
    pub fn broadcast<T: Real, const N: usize>(
        &mut self,
        mut values: [T; N],
        first: usize,
        rank: u32,
    ) -> [T; N] {
        if self.size > WARP_SIZE {
            let row = self.exchange(self.rank == rank, values, first);
            each_from(first, &mut values, |c, _| row.at(c).load());
        } else {
            each_from(first, &mut values, |_, value| self.within_warp(value, rank));
        }
        values
    }

    /// A value as the thread with this rank has it. Only the team's first warp gets the right one.
    #[inline(always)]
    pub fn within_warp<T: Real>(&self, value: T, rank: u32) -> T {
        value.shuffle(thread_idx_x() - self.rank + rank)
    }

    /// The worst of the threads' statuses.
    #[inline(always)]
    pub fn worst(&mut self, own: i32) -> i32 {
        if self.size <= WARP_SIZE && warp_vote_ballot(own != status::OK) == 0 {
            return status::OK;
        }
        let worse =
            |a: f32, b: f32| f32::from_bits(status::worse(a.to_bits() as i32, b.to_bits() as i32) as u32);
        self.all_reduce([f32::from_bits(own as u32)], 0, worse)[0].to_bits() as i32
    }

    /// Has some threads write their values to their warps' rows, and returns the first row after a barrier.
    #[inline(always)]
    fn exchange<T: Real, const N: usize>(&mut self, writes: bool, values: [T; N], first: usize) -> Shared<T> {
        self.turn ^= 1;
        let rows = Shared::<f64>::base().at(self.turn * EXCHANGE_LEN).cast();
        for c in 0..N {
            if writes && c >= first {
                rows.at(thread_idx_x() / WARP_SIZE * MAX_COLUMNS + c as u32).store(values[c]);
            }
        }
        sync_threads();
        rows
    }
}

/// Replaces each value from `first` on with `map(index, value)`.
#[inline(always)]
fn each_from<T: Real, const N: usize>(first: usize, values: &mut [T; N], map: impl Fn(u32, T) -> T) {
    *values = from_fn(
        #[inline(always)]
        |c| if c >= first { map(c as u32, values[c]) } else { values[c] },
    );
}
