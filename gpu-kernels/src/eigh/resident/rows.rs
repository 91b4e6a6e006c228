//! A block's rows. Groups of them are dealt out from the end, so all blocks run out at about the same time.
//!
//! A group belongs to one warp, whose lanes each take 16 bytes of its rows at a time.

use super::memory::{GROUP, Memory, groups};
use crate::Matrix;
use crate::eigh::tridiagonal::clear_unused;
use crate::eigh::{Scale, symmetric_entry};
use crate::tile::{Bits, across_bits, share, trade_four, warps_in_block};
use core::array::from_fn;
use simt::warp::{WARP_SIZE, lane_id, sync_warp, warp_id};
use simt::{Real, Shared, keep_rolled};

type Group<T> = [T; GROUP as usize];

#[derive(Clone, Copy)]
pub(super) struct Rows<T> {
    pub memory: Memory<T>,
    member: u32,
    team_size: u32,
}

impl<T: Bits> Rows<T> {
    #[inline(always)]
    pub fn new(memory: Memory<T>, member: u32, team_size: u32) -> Self {
        Self { memory, member, team_size }
    }

    #[inline(always)]
    pub fn is_first(self) -> bool {
        self.member == 0
    }

    /// Whether the block has the group of this row, or a later one.
    #[inline(always)]
    pub fn has_any_from(self, row: u32) -> bool {
        self.member + row / GROUP < groups(self.memory.n)
    }

    /// Calls `work` with the first row of each of the warp's groups from `row` on: in the matrix, and in the block.
    #[inline(always)]
    fn each_group(self, row: u32, mut work: impl FnMut(u32, u32)) {
        let (all, mut own) = (groups(self.memory.n), warp_id());
        while self.member + own * self.team_size + row / GROUP < all {
            keep_rolled();
            work((all - 1 - self.member - own * self.team_size) * GROUP, own * GROUP);
            own += warps_in_block();
        }
    }

    /// Reads the rows from a lower triangle, and posts each one's first entry and its largest.
    #[inline(always)]
    pub fn load(self, [a, raw]: [Matrix<T>; 2], post: impl Fn(u32, [T; 2])) {
        let Memory { n, width, .. } = self.memory;
        self.each_group(0, |top, own_top| {
            (top..top + GROUP).for_each(|i| clear_unused(raw, i));
            let mut largest: Group<T> = [T::ZERO; _];
            share(lane_id(), WARP_SIZE, width, |j| {
                keep_rolled();
                let entries: Group<T> = from_fn(|r| symmetric_entry(a, top + r as u32, j));
                largest = from_fn(|r| largest[r].larger(Scale::size(entries[r])));
                (0..GROUP).for_each(|r| self.memory.a(own_top + r, j).store(entries[r as usize]));
            });
            sync_warp();
            let (largest, i) = (of_each_row(largest, T::larger), top + lane_id());
            if lane_id() < GROUP && i < n {
                post(i, [self.memory.a(own_top + lane_id(), 0).load(), largest]);
            }
        });
    }

    #[inline(always)]
    pub fn scale(self, scale: Scale<T>) {
        self.each_group(0, |_, own_top| {
            share(lane_id(), WARP_SIZE, GROUP * self.memory.width, |at| {
                let entry = self.memory.a(own_top, at);
                entry.store(scale.apply(entry.load()));
            });
        });
    }

    /// Applies step j − 1 to the rows below row j, and adds their entries of its v to `raw`. Posts their entries
    /// of column j + 1 and of the product with x.
    #[inline(always)]
    pub fn update_and_multiply(self, j: u32, raw: Matrix<T>, post: impl Fn(u32, [T; 2])) {
        let (memory, per_lane) = (self.memory, T::PER_VECTOR as u32);
        self.each_group(j + 1, |top, own_top| {
            let [v_rows, w_rows]: [Group<T>; 2] = [memory.v(top), memory.w(top)].map(Shared::load_array);
            let mut sums: Group<T> = [T::ZERO; _];
            share(((j + 1) / per_lane + lane_id()) * per_lane, WARP_SIZE * per_lane, memory.width, |left| {
                keep_rolled();
                let [x, v, w] = [memory.x(left), memory.v(left), memory.w(left)].map(|at| vector(at).load());
                let place = |r: usize| vector(memory.a(own_top + r as u32, left));
                let mut rows: Group<T::Vector> = from_fn(|r| place(r).load());
                for r in 0..rows.len() {
                    for k in 0..T::PER_VECTOR {
                        rows[r][k] = (-v_rows[r]).mul_add(w[k], (-w_rows[r]).mul_add(v[k], rows[r][k]));
                        sums[r] = rows[r][k].mul_add(x[k], sums[r]);
                    }
                    place(r).store(rows[r]);
                }
            });
            sync_warp();
            let (product, i) = (of_each_row(sums, T::add), top + lane_id());
            if lane_id() < GROUP && j < i && i < memory.n {
                post(i, [memory.a(own_top + lane_id(), j + 1).load(), product]);
                if j > 0 && i <= raw.rows {
                    raw.at(i - 1, j - 1).store(memory.v(i).load());
                }
            }
        });
    }
}

#[inline(always)]
fn vector<T: Real>(at: Shared<T>) -> Shared<T::Vector> {
    at.cast()
}

/// Combines all lanes' parts. Lane r gets the result for row r of the group.
#[inline(always)]
fn of_each_row<T: Real>(parts: Group<T>, combine: impl Fn(T, T) -> T + Copy) -> T {
    across_bits(trade_four(parts, 1, combine), GROUP.ilog2()..WARP_SIZE.ilog2(), combine)
}
