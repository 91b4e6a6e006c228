//! Which kernels factor a shape: a pure function of the shape and the device.

use crate::Precision;
use crate::device::Properties;
use crate::scalar::Kernels;
use gpu_kernels::cholesky::on_chip;
use gpu_kernels::tile::{BLOCK, TILE};
use std::fmt;

/// No GPU holds a matrix this large, and below it all indices of tiles fit in 32 bits.
pub(super) const MAX_ORDER: usize = 1 << 20;

/// A way to factor a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tier {
    /// A thread to a matrix.
    Tiny,
    /// A warp to a matrix.
    Warp,
    /// A block to a matrix.
    OnChip {
        /// The warps in the block.
        warps: u32,
    },
    /// One kernel over the tiles of all matrices.
    Persistent {
        /// The matrices that go through the stages together. Fewer stay in L2; more wait less.
        group: u32,
        /// The blocks on each multiprocessor. Fewer leave the chain of pivots more of it.
        residency: u32,
    },
    /// The persistent kernel for panels, and cuBLAS for the trailing matrix.
    Blocked(Blocking),
}

/// The sizes of the blocked driver, in elements. Each is a multiple of a tile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Blocking {
    /// The width of a panel. Wider ones run cuBLAS faster, but it truncates longer sums.
    pub panel: u32,
    /// The width of a block column of the update. Narrower ones waste less above the diagonal; wider
    /// ones fill the GPU better.
    pub update: u32,
    /// A trailing matrix this small is the last panel: one launch, and always accurate.
    pub tail: u32,
    /// The blocks that factor the next panel while the update goes on, or zero for no look-ahead.
    pub look_ahead: u32,
}

/// All that the choice depends on, beside the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Shape {
    pub count: usize,
    pub n: u32,
    pub is_f64: bool,
    pub precision: Precision,
}

impl Shape {
    /// The built-in choice. Its thresholds are where the tuner's rankings on an H200 change.
    pub fn choose(self, device: &Properties) -> Tier {
        let blocks = self.n.div_ceil(BLOCK);
        let on_chip = Tier::OnChip { warps: blocks.next_power_of_two().min(on_chip::MAX_WARPS) };
        match self.n {
            _ if self.allows(Tier::Tiny, device) => Tier::Tiny,
            0..=32 => Tier::Warp,
            33..=224 if self.allows(on_chip, device) => on_chip,
            33..=10240 => Tier::Persistent { group: self.group(device, 16), residency: self.residency(device) },
            _ => Tier::Blocked(Blocking { panel: 1024, update: 1024, tail: 8192, look_ahead: 0 }),
        }
    }

    /// The group whose tasks are `waves` times as many as the multiprocessors, if that makes several groups.
    fn group(self, device: &Properties, waves: u32) -> u32 {
        let tiles = self.n.div_ceil(TILE);
        let group = (waves * device.multiprocessors).div_ceil((tiles * tiles / 2).max(1));
        if self.count <= 4 * group as usize { u32::MAX } else { group }
    }

    /// Just enough blocks to finish the other tiles in the time that the chain of pivots takes.
    fn residency(self, device: &Properties) -> u32 {
        // Counted in links of the chain: a task takes about one, and each of its products a tenth.
        let tiles = f64::from(self.n.div_ceil(TILE));
        let work = self.count as f64 * (tiles * tiles / 2.0 + tiles.powi(3) / 60.0);
        ((work / tiles / f64::from(device.multiprocessors)).ceil() as u32).clamp(1, 3)
    }

    /// The built-in choice, and its rivals.
    pub fn candidates(self, device: &Properties) -> Vec<Tier> {
        let mut tiers = vec![self.choose(device), Tier::Tiny, Tier::Warp];
        if self.n > 16 {
            tiers.extend([1, 2, 4, 8].map(|warps| Tier::OnChip { warps }));
        }
        if (65..=16384).contains(&self.n) {
            tiers.extend([1, 2, 3].map(|residency| Tier::Persistent { group: u32::MAX, residency }));
            tiers.extend(
                [8, 16, 32].map(|waves| Tier::Persistent { group: self.group(device, waves), residency: 3 }),
            );
        }
        if self.n >= 6144 {
            let ahead = if self.precision == Precision::Accurate { 3 * device.multiprocessors } else { 48 };
            let panels: &[u32] = match (self.is_f64, self.precision) {
                (true, _) => &[256, 512, 1024],
                (false, Precision::Accurate) => &[1024, 1536],
                (false, _) => &[1024, 2048],
            };
            for &panel in panels {
                for (update, tail, look_ahead) in [
                    (1024, 4096, 0),
                    (1024, 8192, 0),
                    (2048, 8192, 0),
                    (1024, 4096, ahead),
                    (1024, 8192, ahead),
                ] {
                    tiers.push(Tier::Blocked(Blocking { panel, update, tail, look_ahead }));
                }
            }
        }
        let mut distinct = Vec::new();
        for tier in tiers {
            if self.allows(tier, device) && !distinct.contains(&tier) {
                distinct.push(tier);
            }
        }
        distinct
    }

    /// Whether a tier can factor this shape at all.
    pub fn allows(self, tier: Tier, device: &Properties) -> bool {
        let (tiny_limit, on_chip_bytes): (_, fn(u32) -> u32) = match self.is_f64 {
            true => (f64::TINY_LIMIT, on_chip::shared_bytes::<f64>),
            false => (f32::TINY_LIMIT, on_chip::shared_bytes::<f32>),
        };
        match tier {
            Tier::Tiny => self.n as usize <= tiny_limit,
            Tier::Warp => self.n <= BLOCK,
            Tier::OnChip { warps } => {
                (1..=on_chip::MAX_WARPS).contains(&warps)
                    && self.n <= 512
                    && on_chip_bytes(self.n) <= device.shared_bytes
            }
            Tier::Persistent { group, residency } => group > 0 && residency > 0,
            Tier::Blocked(Blocking { panel, update, tail, .. }) => {
                [panel, update, tail].iter().all(|&size| size > 0 && size.is_multiple_of(TILE))
            }
        }
    }
}

impl fmt::Display for Tier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Tiny => f.write_str("tiny"),
            Self::Warp => f.write_str("warp"),
            Self::OnChip { warps } => write!(f, "on-chip warps={warps}"),
            Self::Persistent { group: u32::MAX, residency } => write!(f, "persistent residency={residency}"),
            Self::Persistent { group, residency } => {
                write!(f, "persistent residency={residency} group={group}")
            }
            Self::Blocked(Blocking { panel, update, tail, look_ahead }) => {
                write!(f, "blocked panel={panel} update={update} tail={tail} look-ahead={look_ahead}")
            }
        }
    }
}
