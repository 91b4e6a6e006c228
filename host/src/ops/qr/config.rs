//! How many warps and blocks hold a block column, and in how many registers.

use crate::runtime::Properties;
use gpu_kernels::qr::block_column::{self, BySlots, MAX_WARPS};
use gpu_kernels::tile::{Element, TILE};

/// The warps that share a block column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LaunchConfig {
    /// The 32 × 32 fragments in each warp's registers, or none to stream them. More share a step's fixed cost;
    /// fewer finish the step sooner.
    pub slots: u32,
    /// The most warps in a block. A block column that needs more goes to a group of blocks.
    pub warps: u32,
}

impl LaunchConfig {
    /// The built-in choice among these kernels, for `count` matrices of this height that each have work for `busy`
    /// groups at once.
    pub(super) fn choose<T: Element>(
        kernels: &BySlots<impl Sized>,
        count: usize,
        busy: u32,
        rows: u32,
        device: &Properties,
    ) -> Self {
        let configs: Vec<_> = Self::in_registers::<T>(kernels, device)
            .filter(|config| config.fits::<T>(count, rows, device))
            .collect();
        let size = |config: &Self| config.size(count, rows, device);
        let mut alone = configs.iter().filter(|config| config.slots < 4 && size(config).1 == 1);

        let best = if fills(device, count, rows) {
            // A step takes a fixed time, worth about three slots, plus its slots' own. Up to four blocks on a
            // multiprocessor hide each other's waits.
            let cost = |config: &&Self| {
                60 * (3 + config.slots) / config.occupancy::<T>(size(config).0, device).min(4)
            };
            alone.min_by_key(cost)
        } else {
            // Going from one block to two doubles the time of a step. More cost little, if all can be resident.
            let has_room = |config: &&Self| {
                count * (busy * size(config).1) as usize <= device.resident_blocks(MAX_WARPS) as usize
            };
            alone.next().or(configs.iter().find(has_room))
        };
        best.or(configs.last()).copied().unwrap_or(Self::widest::<T>(0, device))
    }

    /// The widest configuration of each kernel that keeps its block column in registers.
    pub(super) fn in_registers<T: Element>(
        kernels: &BySlots<impl Sized>,
        device: &Properties,
    ) -> impl Iterator<Item = Self> + Clone {
        let has_kernel = |&slots: &usize| kernels[slots].is_some();
        (1..kernels.len()).filter(has_kernel).map(|slots| Self::widest::<T>(slots as u32, device))
    }

    /// The warps in a block and the blocks in a group, for `count` matrices with this many rows.
    pub(super) fn size(self, count: usize, rows: u32, device: &Properties) -> (u32, u32) {
        let warps = rows.div_ceil(TILE).div_ceil(if self.slots == 0 { 2 } else { self.slots }).max(1);
        let fair_share = (device.resident_blocks(MAX_WARPS) as usize / count.max(1)).max(1) as u32;
        let group = warps.div_ceil(self.warps).min(if self.slots == 0 { fair_share } else { u32::MAX });
        (warps.div_ceil(group).min(self.warps), group)
    }

    /// The same slots, and as many warps as the device has shared memory for.
    pub(super) fn widest<T: Element>(slots: u32, device: &Properties) -> Self {
        let fits = |&warps: &u32| block_column::shared_bytes::<T>(warps, slots.max(1)) <= device.shared_bytes;
        Self { slots, warps: (1..=MAX_WARPS).rev().find(fits).unwrap_or(1) }
    }

    /// The most rows that one block holds.
    pub(super) fn tallest<T: Element>(device: &Properties) -> u32 {
        let slots = if T::DTYPE.is_double() { 2 } else { 4 };
        slots * Self::widest::<T>(slots, device).warps * TILE
    }

    pub(super) fn fits<T: Element>(self, count: usize, rows: u32, device: &Properties) -> bool {
        (1..=Self::widest::<T>(self.slots, device).warps).contains(&self.warps)
            && self.size(count, rows, device).1 <= device.resident_blocks(MAX_WARPS)
    }

    /// The blocks that a multiprocessor holds, by their registers and their shared memory.
    pub(super) fn occupancy<T: Element>(self, warps: u32, device: &Properties) -> u32 {
        let most_warps = if self.slots == 1 && !T::DTYPE.is_double() {
            block_column::LEAN_THREADS / 32
        } else {
            MAX_WARPS
        };
        (most_warps / warps)
            .min(device.shared_bytes / block_column::shared_bytes::<T>(warps, self.slots.max(1)))
            .max(1)
    }
}

/// Whether `count` matrices fill the GPU: it cannot give each a block of its own with a warp for every 32 rows.
pub(super) fn fills(device: &Properties, count: usize, rows: u32) -> bool {
    let multiprocessors = device.multiprocessors as usize;
    let warps = multiprocessors * (block_column::LEAN_THREADS / TILE) as usize;
    count >= multiprocessors && count.saturating_mul(rows.div_ceil(TILE) as usize) > warps
}
