//! A few lanes of a warp, and the matrix that they share.

use crate::Matrices;
use crate::qr::scaling::Scaling;
use crate::tile::{Bits, Walk, all_reduce_among, strided};
use core::marker::PhantomData;
use simt::thread::block_idx_x;
use simt::warp::{WARP_SIZE, lane_id, sync_warp, warp_vote_ballot};
use simt::{Shared, copy};

/// How the matrices of a block lie in shared memory. Each has a row-major *slot*, with two rows to spare.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// The base-2 logarithm of the lanes in a team.
    bits: u32,
    rows: u32,
    row_stride: u32,
    slot_len: u32,
}

impl Layout {
    /// For teams of `lanes` lanes, which is a power of two. With an odd row stride, and slots whose rows are an odd
    /// multiple of a team, the 32 lanes read 32 different banks.
    pub fn new(lanes: u32, rows: u32, columns: u32) -> Self {
        let (row_stride, slot_rows) = (columns | 1, ((rows + 2).div_ceil(lanes) | 1) * lanes);
        Self { bits: lanes.ilog2(), rows, row_stride, slot_len: slot_rows.saturating_mul(row_stride) }
    }

    /// The matrices in a block.
    pub const fn teams(self) -> u32 {
        WARP_SIZE >> self.bits
    }

    /// The shared memory of a block.
    pub const fn shared_bytes<T>(self) -> u32 {
        self.slot_len.saturating_mul(self.teams() * size_of::<T>() as u32)
    }
}

/// One lane's view of its team. All lanes of the warp call its methods together.
#[derive(Clone, Copy)]
pub(super) struct Team<T> {
    /// The fields of the [`Layout`]. As one value, LLVM would copy them through local memory.
    bits: u32,
    rows: u32,
    row_stride: u32,
    slot_len: u32,
    /// Which of the block's teams this is.
    number: u32,
    /// The block's first matrix, and how many it has.
    first: u32,
    count: u32,
    element: PhantomData<T>,
}

impl<T: Bits> Team<T> {
    #[inline(always)]
    pub fn new(layout: Layout, total: u32) -> Self {
        let Layout { bits, rows, row_stride, slot_len } = layout;
        let (first, number) = (block_idx_x() * layout.teams(), lane_id() >> bits);
        Self {
            bits,
            rows,
            row_stride,
            slot_len,
            number,
            first,
            count: layout.teams().min(total - first),
            element: PhantomData,
        }
    }

    /// The index of the team's matrix. The last block may have teams without one.
    #[inline(always)]
    pub fn matrix(self) -> Option<u32> {
        (self.number < self.count).then_some(self.first + self.number)
    }

    #[inline(always)]
    fn lanes(self) -> u32 {
        1 << self.bits
    }

    /// Whether this lane is the one that has a row.
    #[inline(always)]
    pub fn owns(self, row: u32) -> bool {
        self.matrix().is_some() && (lane_id() ^ row) & (self.lanes() - 1) == 0
    }

    #[inline(always)]
    pub fn at(self, row: u32, column: u32) -> Shared<T> {
        Shared::base().at(self.number * self.slot_len + row * self.row_stride + column)
    }

    /// Calls `work` on this lane's share of some rows.
    #[inline(always)]
    pub fn for_rows(self, from: u32, to: u32, work: impl FnMut(u32)) {
        let first = from + (lane_id().wrapping_sub(from) & (self.lanes() - 1));
        strided(first, self.lanes(), if self.matrix().is_some() { to } else { 0 }, work);
    }

    /// Replaces each entry in some rows of a column by `map(row, entry)`.
    #[inline(always)]
    pub fn update(self, from: u32, to: u32, column: u32, mut map: impl FnMut(u32, T) -> T) {
        self.for_rows(from, to, |row| self.at(row, column).store(map(row, self.at(row, column).load())));
    }

    /// An entry, from the lane that has it.
    #[inline(always)]
    pub fn broadcast(self, row: u32, column: u32) -> T {
        let (entry, mask) =
            (if self.owns(row) { self.at(row, column).load() } else { T::ZERO }, self.lanes() - 1);
        entry.shuffle(lane_id() & !mask | row & mask)
    }

    /// The sum of `x(row)` times a column's entry, from a row down.
    #[inline(always)]
    pub fn dot(self, from: u32, x: impl Fn(u32) -> T, column: u32) -> T {
        let mut sum = T::ZERO;
        self.for_rows(from, self.rows, |row| sum = x(row).mul_add(self.at(row, column).load(), sum));
        all_reduce_among(sum, 0..self.bits, T::add)
    }

    /// Scales a column so that its squares are in range, and returns what scales it back.
    #[inline(always)]
    pub fn normalize(self, column: u32) -> T {
        let (rows, mut largest) = (self.rows, T::ZERO);
        self.for_rows(0, rows, |row| largest = largest.larger(self.at(row, column).load().magnitude()));
        let scaling = Scaling::new(all_reduce_among(largest, 0..self.bits, T::larger));
        self.update(0, rows, column, |_, entry| entry * scaling.forth);
        scaling.back
    }

    /// LAPACK's `larf`: applies the reflector that lies below entry (j, j) to another column.
    #[inline(always)]
    pub fn reflect(self, j: u32, tau: T, column: u32) {
        let v = |row: u32| {
            let below = self.at(row, j).load();
            if row == j { T::ONE } else { below }
        };
        let multiple = -tau * self.dot(j, v, column);
        self.update(j, self.rows, column, |row, entry| multiple.mul_add(v(row), entry));
    }

    /// Whether any lane of the team says so.
    #[inline(always)]
    pub fn any(self, vote: bool) -> bool {
        let votes = warp_vote_ballot(vote) >> (lane_id() & !(self.lanes() - 1));
        votes << (WARP_SIZE - self.lanes()) != 0
    }

    /// Has the warp start copying its matrices into their slots, from a row and a column on.
    #[inline(always)]
    pub fn fetch(self, matrices: Matrices<T>, order: Walk, (top, left): (u32, u32)) {
        let own = matrices.skip(self.first.into());
        order.for_each(self.count, |place| {
            copy::start(self.of(place.matrix).at(top + place.row, left + place.column), place.of(own));
        });
    }

    /// Has the warp write such a part out, after a barrier. The matrix of a team that `has_failed` becomes NaN.
    #[inline(always)]
    pub fn store(self, matrices: Matrices<T>, order: Walk, (top, left): (u32, u32), has_failed: bool) {
        let (own, failed) = (matrices.skip(self.first.into()), warp_vote_ballot(has_failed));
        sync_warp();
        order.for_each(self.count, |place| {
            let entry = self.of(place.matrix).at(top + place.row, left + place.column).load();
            place.of(own).store(if failed >> (place.matrix << self.bits) & 1 == 0 { entry } else { T::NAN });
        });
    }

    /// The same, with another team's slot.
    #[inline(always)]
    fn of(self, number: u32) -> Self {
        Self { number, ..self }
    }
}
