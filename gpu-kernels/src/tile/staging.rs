//! Coalesced loads and stores for kernels with one thread per matrix.
//!
//! A warp takes 32 neighbouring matrices. It reads and writes them in the order of memory, and shared
//! memory sorts the elements into a slot for each lane. Slots are an odd number of elements apart, so the
//! lanes hit different banks.

use super::{Walk, strided};
use crate::Matrices;
use simt::thread::block_idx_x;
use simt::warp::{WARP_SIZE, lane_id, sync_warp, warp_id};
use simt::{Global, Real, Shared, copy};

/// The warps in a block. Two keep the largest slots within 48 KiB of shared memory.
pub const STAGING_WARPS: u32 = 2;

/// A lane computes rows and columns only for the first `RUN` matrices, and reuses them in each later run of as many.
/// Longer runs leave fewer lanes idle at their end; shorter ones save index arithmetic.
const RUN: u32 = 4;

/// The place of an entry in a lower triangle whose rows are packed one after the other.
pub const fn packed_lower(row: u32, column: u32) -> u32 {
    row * (row + 1) / 2 + column
}

/// A warp's matrices in shared memory.
#[derive(Clone, Copy)]
pub struct Staging<T> {
    slots: Shared<T>,
    stride: u32,
    first: u32,
    count: u32,
}

impl<T: Real> Staging<T> {
    /// The shared memory of a block whose slots have `len` elements.
    pub const fn shared_bytes(len: u32) -> u32 {
        STAGING_WARPS * WARP_SIZE * (len | 1) * size_of::<T>() as u32
    }

    /// This warp's 32 of `total` matrices.
    #[inline(always)]
    pub fn new(len: u32, total: u32) -> Self {
        let slots = Shared::base().at(warp_id() * WARP_SIZE * (len | 1));
        Self::of_warp(block_idx_x() * STAGING_WARPS + warp_id(), slots, len, total)
    }

    /// Those of this warp of the grid, in slots that start here.
    #[inline(always)]
    pub fn of_warp(warp: u32, slots: Shared<T>, len: u32, total: u32) -> Self {
        let first = warp * WARP_SIZE;
        Self { slots, stride: len | 1, first, count: total.saturating_sub(first).min(WARP_SIZE) }
    }

    /// The index of this lane's matrix, if it has one, and its slot.
    #[inline(always)]
    pub fn own(self) -> (Option<u32>, Shared<T>) {
        ((lane_id() < self.count).then(|| self.first + lane_id()), self.slots.at(lane_id() * self.stride))
    }

    /// The same slots for 32-bit words of any kind, such as pivots, whose bits pass through unchanged.
    #[inline(always)]
    pub fn as_words(self) -> Staging<f32> {
        Staging { slots: self.slots.cast(), stride: self.stride, first: self.first, count: self.count }
    }

    /// Brings in each element to which `layout(row, column)` gives a place in the slot, and waits for all.
    #[inline(always)]
    pub fn fetch(self, matrices: Matrices<T>, order: Walk, layout: impl Fn(u32, u32) -> Option<u32>) {
        self.for_each_element(matrices, order, layout, |_, global, staged| {
            if let Some(staged) = staged {
                copy::start(staged, global);
            }
        });
        copy::wait_all();
        sync_warp();
    }

    /// [`fetch`](Self::fetch), for square matrices that are only read. Returns this lane's slot, and the steps
    /// from one of its rows and columns to the next. The slots must have room for whole matrices.
    ///
    /// A dense batch is copied as it lies, 16 bytes at a time, unless lanes would then crowd into a few banks.
    #[inline(always)]
    pub fn fetch_lower(self, matrices: Matrices<T>, order: Walk) -> (Shared<T>, [u32; 2]) {
        let (own, n) = (matrices.get(self.first), matrices.first.rows);
        let steps = if own.is_row_major() { [n, 1] } else { [1, n] };
        let is_dense = (own.row_stride, own.column_stride, matrices.batch_stride)
            == (steps[0].into(), steps[1].into(), (n * n).into());
        if !is_dense || !own.start.address().is_multiple_of(16) || n.is_multiple_of(4) {
            self.fetch(matrices, order, |row, column| {
                (column <= row).then_some(row * steps[0] + column * steps[1])
            });
            return (self.own().1, steps);
        }
        let (len, per_vector) = (self.count * n * n, T::PER_VECTOR as u32);
        strided(lane_id(), WARP_SIZE, len / per_vector, |vector| {
            copy::start(self.slots.cast::<T::Vector>().at(vector), own.start.cast().at(vector));
        });
        let left_over = len / per_vector * per_vector + lane_id();
        if left_over < len {
            copy::start(self.slots.at(left_over), own.start.at(left_over));
        }
        copy::wait_all();
        sync_warp();
        (self.slots.at(lane_id() * n * n), steps)
    }

    /// Writes the matrices out, after a warp barrier. Elements with no place are zero, and matrices whose
    /// bits are set in `failed` are NaN.
    #[inline(always)]
    pub fn store(
        self,
        matrices: Matrices<T>,
        order: Walk,
        layout: impl Fn(u32, u32) -> Option<u32>,
        failed: u32,
    ) {
        sync_warp();
        self.for_each_element(matrices, order, layout, |matrix, global, staged| {
            let value = staged.map_or(T::ZERO, Shared::load);
            global.store(if failed >> matrix & 1 == 0 { value } else { T::NAN });
        });
    }

    /// Spreads the elements over the lanes, in the order of memory. `visit` gets an element's matrix, its address, and
    /// its place in a slot if it has one.
    #[inline(always)]
    fn for_each_element(
        self,
        matrices: Matrices<T>,
        order: Walk,
        layout: impl Fn(u32, u32) -> Option<u32>,
        visit: impl Fn(u32, Global<T>, Option<Shared<T>>),
    ) {
        let Self { slots, stride, first, count } = self;
        let matrices = matrices.skip(first.into());
        for pass in 0..(RUN * matrices.first.rows * matrices.first.columns).div_ceil(WARP_SIZE) {
            let place = order.place(pass * WARP_SIZE + lane_id());
            let (mut global, offset) = (place.of(matrices), layout(place.row, place.column));
            let mut staged = slots.at(place.matrix * stride + offset.unwrap_or(0));
            let end = if place.matrix < RUN { count } else { 0 };
            for run in 0..WARP_SIZE / RUN {
                let matrix = place.matrix + run * RUN;
                if matrix < end {
                    visit(matrix, global, offset.map(|_| staged));
                }
                (global, staged) =
                    (global.offset(i64::from(RUN) * matrices.batch_stride), staged.at(RUN * stride));
            }
        }
    }
}
