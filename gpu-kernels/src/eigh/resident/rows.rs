//! A block's rows. Bundles of them are distributed cyclically, from the end, so all blocks run out at about the same
//! time.
//!
//! A bundle belongs to one warp, whose lanes each take 16 bytes of its rows at a time.

use super::memory::{BUNDLE, Memory, bundles};
use crate::Matrix;
use crate::eigh::symmetric_entry;
use crate::eigh::tridiagonal::clear_unused;
use crate::group::Group;
use crate::tile::{Bits, Scale, all_reduce_among, reduce_scatter_four, strided, warps_in_block};
use core::array::from_fn;
use simt::warp::{WARP_SIZE, lane_id, sync_warp, warp_id};
use simt::{Real, Shared, keep_rolled};

type Bundle<T> = [T; BUNDLE as usize];

#[derive(Clone, Copy)]
pub(super) struct Rows<T> {
    pub memory: Memory<T>,
    group: Group,
}

impl<T: Bits> Rows<T> {
    #[inline(always)]
    pub fn new(memory: Memory<T>, group: Group) -> Self {
        Self { memory, group }
    }

    #[inline(always)]
    pub fn is_first(self) -> bool {
        self.group.member == 0
    }

    /// Whether the block has the bundle of this row, or a later one.
    #[inline(always)]
    pub fn has_any_from(self, row: u32) -> bool {
        self.group.member + row / BUNDLE < bundles(self.memory.n)
    }

    /// Calls `work` with the first row of each of the warp's bundles from `row` on: in the matrix, and in the block.
    #[inline(always)]
    fn each_bundle(self, row: u32, mut work: impl FnMut(u32, u32)) {
        let (all, mut own) = (bundles(self.memory.n), warp_id());
        while self.group.member + own * self.group.size() + row / BUNDLE < all {
            keep_rolled();
            work((all - 1 - self.group.member - own * self.group.size()) * BUNDLE, own * BUNDLE);
            own += warps_in_block();
        }
    }

    /// Reads the rows from a lower triangle, and sends each one's first entry and its largest.
    #[inline(always)]
    pub fn load(self, [a, raw]: [Matrix<T>; 2], send: impl Fn(u32, [T; 2])) {
        let Memory { n, width, .. } = self.memory;
        self.each_bundle(0, |top, own_top| {
            (top..top + BUNDLE).for_each(|i| clear_unused(raw, i));
            let mut largest: Bundle<T> = [T::ZERO; _];
            strided(lane_id(), WARP_SIZE, width, |j| {
                keep_rolled();
                let entries: Bundle<T> = from_fn(|r| symmetric_entry(a, top + r as u32, j));
                largest = from_fn(|r| largest[r].larger(Scale::size(entries[r])));
                (0..BUNDLE).for_each(|r| self.memory.a(own_top + r, j).store(entries[r as usize]));
            });
            sync_warp();
            let (largest, i) = (of_each_row(largest, T::larger), top + lane_id());
            if lane_id() < BUNDLE && i < n {
                send(i, [self.memory.a(own_top + lane_id(), 0).load(), largest]);
            }
        });
    }

    #[inline(always)]
    pub fn scale(self, scale: Scale<T>) {
        self.each_bundle(0, |_, own_top| {
            strided(lane_id(), WARP_SIZE, BUNDLE * self.memory.width, |at| {
                let entry = self.memory.a(own_top, at);
                entry.store(scale.apply(entry.load()));
            });
        });
    }

    /// Applies step j − 1 to the rows below row j, and adds their entries of its v to `raw`. Sends their entries
    /// of column j + 1 and of the product with x.
    #[inline(always)]
    pub fn update_and_multiply(self, j: u32, raw: Matrix<T>, send: impl Fn(u32, [T; 2])) {
        let (memory, per_lane) = (self.memory, T::PER_VECTOR as u32);
        self.each_bundle(j + 1, |top, own_top| {
            let [v_rows, w_rows]: [Bundle<T>; 2] = [memory.v(top), memory.w(top)].map(Shared::load_array);
            let mut sums: Bundle<T> = [T::ZERO; _];
            strided(
                ((j + 1) / per_lane + lane_id()) * per_lane,
                WARP_SIZE * per_lane,
                memory.width,
                |left| {
                    keep_rolled();
                    let [x, v, w] =
                        [memory.x(left), memory.v(left), memory.w(left)].map(|at| vector(at).load());
                    let place = |r: usize| vector(memory.a(own_top + r as u32, left));
                    let mut rows: Bundle<T::Vector> = from_fn(|r| place(r).load());
                    for r in 0..rows.len() {
                        for k in 0..T::PER_VECTOR {
                            // Two fused steps would round the entry twice, which doubles the errors of small eigenvalues.
                            rows[r][k] -= v_rows[r].mul_add(w[k], w_rows[r] * v[k]);
                            sums[r] = rows[r][k].mul_add(x[k], sums[r]);
                        }
                        place(r).store(rows[r]);
                    }
                },
            );
            sync_warp();
            let (product, i) = (of_each_row(sums, T::add), top + lane_id());
            if lane_id() < BUNDLE && j < i && i < memory.n {
                send(i, [memory.a(own_top + lane_id(), j + 1).load(), product]);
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

/// Combines all lanes' parts. Lane r gets the result for row r of the bundle.
#[inline(always)]
fn of_each_row<T: Real>(parts: Bundle<T>, combine: impl Fn(T, T) -> T + Copy) -> T {
    all_reduce_among(reduce_scatter_four(parts, 1, combine), BUNDLE.ilog2()..WARP_SIZE.ilog2(), combine)
}
