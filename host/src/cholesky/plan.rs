//! Which kernels factor a shape: a pure function of the shape and the device.

use crate::Precision;
use crate::device::Properties;
use crate::scalar::Kernels;
use gpu_kernels::cholesky::{on_chip, tiny, wide_warp};
use gpu_kernels::tile::{BLOCK, TILE};
use std::fmt;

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
    /// The width of a panel. Wider ones leave more of the work to the persistent kernel.
    pub panel: u32,
    /// The columns that are applied to the trailing matrix at once, a whole number of panels. More run
    /// cuBLAS faster, but it truncates longer sums: so in f32's `Accurate` it is one panel.
    pub depth: u32,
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
        let (blocks, multiprocessors) = (self.n.div_ceil(BLOCK), device.multiprocessors as usize);
        let fills_device = self.count > multiprocessors;
        let on_chip = Tier::OnChip {
            warps: match blocks {
                0..=3 if fills_device => 2,
                4..=5 if fills_device && self.is_f64 => 4,
                4..=5 if fills_device => blocks,
                _ => blocks.next_power_of_two().min(on_chip::MAX_WARPS),
            },
        };
        let (blocked_from, blocking) = self.blocking(device);
        // A thread takes long over a larger matrix, which pays only when all multiprocessors have plenty.
        let tiny_pays = self.n as usize <= tiny::SMALL || self.count > 64 * multiprocessors;

        if tiny_pays && self.allows(Tier::Tiny, device) {
            Tier::Tiny
        } else if self.allows(Tier::Warp, device) {
            Tier::Warp
        } else if blocks <= if fills_device { 6 } else { 7 } && self.allows(on_chip, device) {
            on_chip
        } else if self.n <= blocked_from {
            Tier::Persistent { group: self.group(device, 6), residency: self.residency(device) }
        } else {
            Tier::Blocked(blocking)
        }
    }

    /// The order past which the blocked driver wins, and its sizes.
    fn blocking(self, device: &Properties) -> (u32, Blocking) {
        let sizes =
            |panel, depth, tail, look_ahead| Blocking { panel, depth, update: 1024, tail, look_ahead };
        match (self.is_f64, self.precision) {
            (true, _) => (7168, sizes(1024, 4096, 4096, 2 * device.multiprocessors)),
            (false, Precision::Accurate) => (11264, sizes(1536, 1536, 8192, 0)),
            // The updates' factors must stay well within half the size of the input.
            (false, _) => (9216, sizes(512, if self.n > 20480 { 8192 } else { 4096 }, 8192, 16)),
        }
    }

    /// The group whose tasks are `waves` times as many as the multiprocessors, if that makes several groups.
    fn group(self, device: &Properties, waves: u32) -> u32 {
        let tiles = self.n.div_ceil(TILE);
        let group = (waves * device.multiprocessors).div_ceil((tiles * tiles / 2).max(1)).max(16);
        if self.count <= 4 * group as usize { u32::MAX } else { group }
    }

    /// Just enough blocks to finish the other tiles in the time that the chain of pivots takes.
    fn residency(self, device: &Properties) -> u32 {
        // Counted in links of the chain, a task takes about one, and each of its products this much.
        let (product, most) = if self.is_f64 { (0.2, 2) } else { (0.1, 3) };
        let tiles = f64::from(self.n.div_ceil(TILE));
        let work = self.count as f64 * (tiles * (tiles - 1.0) / 2.0 + product * tiles.powi(3) / 6.0);
        ((work / tiles / f64::from(device.multiprocessors)).ceil() as u32).clamp(1, most)
    }

    /// The built-in choice, and its rivals.
    pub fn candidates(self, device: &Properties) -> Vec<Tier> {
        let mut tiers = vec![self.choose(device), Tier::Tiny, Tier::Warp];
        if self.n > 16 {
            tiers.extend((1..=on_chip::MAX_WARPS).map(|warps| Tier::OnChip { warps }));
        }
        if (65..=16384).contains(&self.n) {
            tiers.extend([1, 2, 3].map(|residency| Tier::Persistent { group: u32::MAX, residency }));
            tiers.extend(
                [4, 8, 16].map(|waves| Tier::Persistent { group: self.group(device, waves), residency: 3 }),
            );
        }
        if self.n >= 6144 {
            // Each rival changes one size.
            let usual = self.blocking(device).1;
            let one_panel = usual.depth == usual.panel;
            let panels = [512, 1024, 1536, 2048].map(|panel| Blocking {
                panel,
                depth: if one_panel { panel } else { usual.depth },
                ..usual
            });
            let depths = [2048, 4096, 8192, 16384].map(|depth| Blocking { depth, ..usual });
            let updates = [512, 1024, 2048].map(|update| Blocking { update, ..usual });
            let tails = [4096, 6144, 8192].map(|tail| Blocking { tail, ..usual });
            let ahead =
                [0, 8, 16, 32, 2 * device.multiprocessors].map(|look_ahead| Blocking { look_ahead, ..usual });
            tiers.extend(
                [&panels[..], &depths, &updates, &tails, &ahead].concat().into_iter().map(Tier::Blocked),
            );
        }
        crate::tuning::distinct(tiers.into_iter().filter(|&tier| self.allows(tier, device)))
    }

    /// Whether a tier can factor this shape at all.
    pub fn allows(self, tier: Tier, device: &Properties) -> bool {
        let (tiny_limit, on_chip_bytes): (_, fn(u32) -> u32) = match self.is_f64 {
            true => (f64::TINY_LIMIT, on_chip::shared_bytes::<f64>),
            false => (f32::TINY_LIMIT, on_chip::shared_bytes::<f32>),
        };
        match tier {
            Tier::Tiny => self.n as usize <= tiny_limit,
            Tier::Warp => self.n <= BLOCK + wide_warp::MAX_BORDER,
            Tier::OnChip { warps } => {
                (1..=on_chip::MAX_WARPS).contains(&warps)
                    && self.n <= 512
                    && on_chip_bytes(self.n) <= device.shared_bytes
            }
            Tier::Persistent { group, residency } => group > 0 && residency > 0,
            Tier::Blocked(Blocking { panel, depth, update, tail, .. }) => {
                let is_split = !self.is_f64 && self.precision == Precision::Accurate;
                [panel, depth, update, tail].iter().all(|&size| size > 0 && size.is_multiple_of(TILE))
                    && if is_split { depth == panel } else { depth.is_multiple_of(panel) }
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
            Self::Blocked(Blocking { panel, depth, update, tail, look_ahead }) => {
                write!(
                    f,
                    "blocked panel={panel} depth={depth} update={update} tail={tail} look-ahead={look_ahead}"
                )
            }
        }
    }
}
