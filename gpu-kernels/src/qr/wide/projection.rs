//! A lane's part of `P = CᵀV`, and its sum over the thread blocks that share the rows.

use super::columns::{Slices, Split};
use crate::group::Group;
use crate::tile::Bits;
use crate::tile::format::Chunk;
use core::array::from_fn;
use core::hint::select_unpredictable;
use simt::grid::GridBarrier;
use simt::thread::{block_dim_x, thread_idx_x};
use simt::warp::warp_vote_ballot;
use simt::{Global, Real, Shared, keep_rolled};

/// The vectors that a thread hands to the other blocks: its sums, and their scales.
pub const VECTORS: u32 = 17;

/// P can be larger than any entry of C, and W larger again. So a column with entries past this power of two is scaled
/// down by the second.
const HUGE: i32 = 64;
const HEADROOM: i32 = 24;

pub(super) struct Projection {
    pub sums: Slices,
    /// What each of the lane's two columns is scaled by.
    pub scales: [f32; 2],
}

impl Projection {
    pub const ZERO: Self = Self { sums: [[0.0; 16]; 4], scales: [1.0; 2] };

    /// Has a warpgroup add the product of 32 rows with a k-slice of a square.
    #[inline(always)]
    pub fn add(&mut self, c: Split, v: Shared<Chunk>) {
        let is_huge = c.factors.map(|factor| factor > f32::power_of_two(HUGE));
        if warp_vote_ballot(is_huge[0] | is_huge[1]) != 0 {
            self.lower(
                is_huge.map(|is_huge| select_unpredictable(is_huge, f32::power_of_two(-HEADROOM), 1.0)),
            );
        }
        c.times(self.scales).add_product(&mut self.sums, v);
    }

    /// Lowers the scales to these, where those are smaller.
    #[inline(always)]
    fn lower(&mut self, scales: [f32; 2]) {
        let ratios: [f32; 2] =
            from_fn(|half| select_unpredictable(scales[half] < self.scales[half], scales[half], 1.0));
        (0..64).for_each(|i| self.sums[i / 16][i % 16] *= ratios[i / 2 % 2]);
        self.scales = from_fn(|half| self.scales[half] * ratios[half]);
    }

    /// Gives all blocks of a group the sum of their parts, with the same bits. The buffers have [`VECTORS`] for each of
    /// the group's threads.
    #[inline(always)]
    pub fn all_reduce(&mut self, group: Group, barrier: &mut GridBarrier, buffers: Global<[f32; 4]>) {
        let place = |member: u32, v: usize| {
            buffers.at((member * VECTORS + v as u32) * block_dim_x() + thread_idx_x())
        };
        (0..16).for_each(|v| place(group.member, v).store(from_fn(|e| self.sums[v / 4][v % 4 * 4 + e])));
        place(group.member, 16).store([self.scales[0], self.scales[1], 0.0, 0.0]);
        barrier.sync();

        *self = Self::ZERO;
        for member in 0..group.size() {
            keep_rolled();
            let parts: [[f32; 4]; VECTORS as usize] = from_fn(|v| place(member, v).load());
            let scales = [parts[16][0], parts[16][1]];
            self.lower(scales);
            let ratios: [f32; 2] = from_fn(|half| {
                select_unpredictable(self.scales[half] < scales[half], self.scales[half], 1.0)
            });
            for i in 0..64 {
                let sum = &mut self.sums[i / 16][i % 16];
                *sum = Real::mul_add(parts[i / 4][i % 4], ratios[i / 2 % 2], *sum);
            }
        }
    }

    /// What undoes the scales.
    #[inline(always)]
    pub fn scales_back(&self) -> [f32; 2] {
        self.scales.map(|scale| f32::power_of_two(-scale.exponent()))
    }
}
