//! The sizes of the two-stage reduction's launches, and a model of their time.

use super::select::Shape;
use crate::runtime::Properties;
use gpu_kernels::eigh::band::{chase, panel, stations, update};
use gpu_kernels::tile::{Element, TILE};

/// The most ranges that a pass cuts its rows into. With more, adding their parts up takes longer than they save.
const MOST_RANGES: u32 = 12;

#[derive(Clone, Copy)]
pub(super) struct BandSizes {
    pub update_warps: u32,
    pub panel_warps: u32,
    pub chase_warps: u32,
    /// The matrices in a launch of the chase.
    pub together: u32,
}

impl BandSizes {
    /// `None` if the device cannot hold all of one matrix's stations at once.
    pub fn new<T: Element>(Shape { count, n, .. }: Shape, device: &Properties) -> Option<Self> {
        let most = |limit: u32, bytes: fn(u32) -> u32| {
            (1..=limit).rev().find(|&warps| bytes(warps) <= device.shared_bytes)
        };
        let (blocks, each) =
            (device.resident_blocks(chase::max_warps::<T>()), (n > TILE).then(|| stations(n))?);
        let fitting = blocks * most(chase::max_warps::<T>(), chase::shared_bytes::<T>)? / each;
        let together =
            count.max(1).div_ceil(count.max(1).div_ceil((fitting > 0).then_some(fitting)? as usize)) as u32;
        Some(Self {
            update_warps: most(update::MAX_WARPS, update::shared_bytes::<T>)?,
            panel_warps: most(panel::MAX_WARPS, panel::shared_bytes::<T>)?,
            chase_warps: (together * each).div_ceil(blocks),
            together,
        })
    }

    /// About how long the reduction takes on an H200, with the product with Q₂ if there is one.
    pub fn microseconds<T: Element>(
        self,
        shape @ Shape { count, n, vectors, .. }: Shape,
        device: &Properties,
    ) -> f64 {
        // For each column, each sweep, each entry, and each n³ in the updates and in the product.
        let [panels, chase, copies, updates, product] = match T::DTYPE.is_double() {
            true => [1.95, 2.3, 2.5e-5, 8.7e-8, 11.6e-8],
            false => [1.45, 1.9, 1.6e-5, if shape.rounds_products() { 3.3e-8 } else { 5.4e-8 }, 6.3e-8],
        };
        let (n, turns) = (f64::from(n), count.div_ceil(self.together as usize) as f64);
        let load = count as f64 * 132.0 / f64::from(device.multiprocessors);
        let cubic = updates + if vectors { product } else { 0.0 };
        n * (panels + turns * chase + if vectors { 0.35 } else { 0.0 } + load * n * (copies + n * cubic))
    }

    /// The ranges with which a pass through `side` rows of tiles ends soonest. Starting a block costs about one row.
    pub fn ranges<T>(self, count: usize, side: u32, device: &Properties) -> u32 {
        let waves = |ranges: u32| {
            (count * (ranges * side.div_ceil(self.update_warps)) as usize)
                .div_ceil((update::occupancy::<T>() * device.multiprocessors) as usize)
        };
        (1..=side.min(MOST_RANGES))
            .min_by_key(|&ranges| waves(ranges) * (side.div_ceil(ranges) + 1) as usize)
            .unwrap_or(1)
    }
}
