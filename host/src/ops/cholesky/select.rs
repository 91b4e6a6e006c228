//! Which kernels factor a shape: a pure function of the shape and the device.

use crate::plan::{Precision, Select};
use crate::runtime::Properties;
use gpu_kernels::cholesky::{on_chip, tiny, wide_warp};
use gpu_kernels::tile::{BLOCK_TILE, Element, TILE};
use std::fmt;

/// A way to factor a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CholeskyTier {
    /// One thread per matrix.
    Tiny,
    /// One warp per matrix.
    Warp,
    /// One block per matrix.
    OnChip {
        /// The warps in the block.
        warps: u32,
    },
    /// One kernel over the tiles of all matrices.
    Persistent {
        /// The matrices that go through the stages together. A few stay in L2, and many wait less for each other.
        sub_batch: u32,
        /// The blocks on each multiprocessor. With fewer, the block on the chain of pivots has less competition.
        occupancy: u32,
    },
    /// The persistent kernel for panels, and products for the trailing matrix.
    Blocked(Blocking),
}

/// The sizes of the blocked driver, in elements. Each is a multiple of a tile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Blocking {
    /// The width of a panel. Wider ones leave more of the work to the persistent kernel.
    pub panel: u32,
    /// The columns that are applied to the trailing matrix at once, a whole number of panels. More run
    /// cuBLAS faster. In f32's `Accurate` it is one panel.
    pub depth: u32,
    /// The width of a block column of cuBLAS's update. Narrower ones waste less above the diagonal; wider
    /// ones fill the GPU better.
    pub update: u32,
    /// A trailing matrix this small is the last panel: one launch, and always accurate.
    pub tail: u32,
    /// The blocks that factor the next panel while the update goes on, or zero for no look-ahead.
    pub look_ahead: u32,
}

/// All that the choice depends on, beside the type and the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Shape {
    pub count: usize,
    pub n: u32,
    pub precision: Precision,
}

impl Select for Shape {
    type Tier = CholeskyTier;

    /// The thresholds are where the tuner's rankings on an H200 change.
    fn built_in<T: Element>(self, device: &Properties) -> CholeskyTier {
        let (tiles, multiprocessors) = (self.n.div_ceil(TILE), device.multiprocessors as usize);
        let fills_device = self.count > multiprocessors;
        let on_chip = CholeskyTier::OnChip {
            warps: match tiles {
                0..=2 if self.count > 4 * multiprocessors && !T::DTYPE.is_double() => 1,
                0..=3 if fills_device && (T::DTYPE.is_double() || self.n <= 72) => 2,
                4..=5 if fills_device && T::DTYPE.is_double() => 4,
                4..=5 if fills_device => tiles,
                _ => tiles.next_power_of_two().min(on_chip::MAX_WARPS),
            },
        };
        let (blocked_from, blocking) = self.blocking::<T>(device);
        // A thread takes long over a larger matrix, which pays only when all multiprocessors have plenty.
        let tiny_pays = self.n as usize <= tiny::SMALL || self.count > 64 * multiprocessors;

        if tiny_pays && self.allows::<T>(CholeskyTier::Tiny, device) {
            CholeskyTier::Tiny
        } else if self.allows::<T>(CholeskyTier::Warp, device) {
            CholeskyTier::Warp
        } else if tiles <= if fills_device { 6 } else { 7 } && self.allows::<T>(on_chip, device) {
            on_chip
        } else if self.n <= blocked_from {
            CholeskyTier::Persistent {
                sub_batch: self
                    .sub_batch(device, if T::DTYPE.is_double() || self.rounds_tiles() { 6 } else { 4 }),
                occupancy: self.occupancy::<T>(device),
            }
        } else {
            CholeskyTier::Blocked(blocking)
        }
    }

    fn rivals<T: Element>(self, device: &Properties) -> Vec<CholeskyTier> {
        let mut tiers = vec![CholeskyTier::Tiny, CholeskyTier::Warp];
        if self.n > 16 {
            tiers.extend((1..=on_chip::MAX_WARPS).map(|warps| CholeskyTier::OnChip { warps }));
        }
        if (65..=16384).contains(&self.n) {
            tiers.extend(
                [1, 2, 3].map(|occupancy| CholeskyTier::Persistent { sub_batch: u32::MAX, occupancy }),
            );
            tiers.extend([4, 8, 16].map(|waves| CholeskyTier::Persistent {
                sub_batch: self.sub_batch(device, waves),
                occupancy: 3,
            }));
        }
        if self.n >= 6144 {
            // Each rival changes one size.
            let usual = self.blocking::<T>(device).1;
            let one_panel = usual.depth == usual.panel;
            let panels = [512, 1024, 1536, 2048].map(|panel| Blocking {
                panel,
                depth: if one_panel { panel } else { usual.depth },
                ..usual
            });
            let depths = [2048, 4096, 8192, 16384].map(|depth| Blocking { depth, ..usual });
            let updates =
                [512, 1024, 2048].map(|update| if one_panel { usual } else { Blocking { update, ..usual } });
            let tails = [4096, 6144, 8192].map(|tail| Blocking { tail, ..usual });
            let ahead = [0, 8, 16, 32, device.multiprocessors, 2 * device.multiprocessors]
                .map(|look_ahead| Blocking { look_ahead, ..usual });
            tiers.extend(
                [&panels[..], &depths, &updates, &tails, &ahead]
                    .concat()
                    .into_iter()
                    .map(CholeskyTier::Blocked),
            );
        }
        tiers
    }

    fn allows<T: Element>(self, tier: CholeskyTier, device: &Properties) -> bool {
        match tier {
            CholeskyTier::Tiny => self.n as usize <= tiny::max_order::<T>(),
            CholeskyTier::Warp => self.n <= TILE + wide_warp::MAX_BORDER,
            CholeskyTier::OnChip { warps } => {
                (1..=on_chip::MAX_WARPS).contains(&warps)
                    && self.n <= 512
                    && on_chip::shared_bytes::<T>(self.n) <= device.shared_bytes
            }
            CholeskyTier::Persistent { sub_batch, occupancy } => sub_batch > 0 && occupancy > 0,
            CholeskyTier::Blocked(Blocking { panel, depth, update, tail, .. }) => {
                let is_split = !T::DTYPE.is_double() && self.precision == Precision::Accurate;
                [panel, depth, update, tail].iter().all(|&size| size > 0 && size.is_multiple_of(BLOCK_TILE))
                    && if is_split { depth == panel } else { depth.is_multiple_of(panel) }
            }
        }
    }
}

impl Shape {
    /// Whether the persistent kernel rounds to FP16. A product is then off by at most 8192 eps, which the bound of 20·n
    /// allows from this order on.
    pub(super) fn rounds_tiles(self) -> bool {
        self.precision == Precision::Fast && self.n >= 410
    }

    /// The order past which the blocked driver wins, and its sizes.
    fn blocking<T: Element>(self, device: &Properties) -> (u32, Blocking) {
        let sizes =
            |panel, depth, tail, look_ahead| Blocking { panel, depth, update: 1024, tail, look_ahead };
        match (T::DTYPE.is_double(), self.precision) {
            (true, _) => (7168, sizes(1024, 4096, 4096, 2 * device.multiprocessors)),
            (false, Precision::Accurate) => {
                let panel = if self.n > 24576 { 2048 } else { 1536 };
                (9728, sizes(panel, panel, 8192, device.multiprocessors))
            }
            (false, mode) => {
                // The updates' factors must stay well within half the size of the input.
                let depth = if self.n > 20480 { 8192 } else { 4096 };
                (if mode == Precision::Fast { 14336 } else { 9216 }, sizes(512, depth, 8192, 16))
            }
        }
    }

    /// The sub-batch whose tasks are `waves` times as many as the multiprocessors, if that makes several of them.
    fn sub_batch(self, device: &Properties, waves: u32) -> u32 {
        let tiles = self.n.div_ceil(BLOCK_TILE);
        let sub_batch = (waves * device.multiprocessors).div_ceil((tiles * tiles / 2).max(1)).max(16);
        if self.count <= 3 * sub_batch as usize { u32::MAX } else { sub_batch }
    }

    /// Just enough blocks to finish the other tiles in the time that the chain of pivots takes.
    fn occupancy<T: Element>(self, device: &Properties) -> u32 {
        // Counted in links of the chain, a task takes about one, and each of its products this much.
        let (product, most) = if T::DTYPE.is_double() { (0.2, 2) } else { (0.1, 3) };
        let tiles = f64::from(self.n.div_ceil(BLOCK_TILE));
        let work = self.count as f64 * (tiles * (tiles - 1.0) / 2.0 + product * tiles.powi(3) / 6.0);
        ((work / tiles / f64::from(device.multiprocessors)).ceil() as u32).clamp(1, most)
    }
}

impl fmt::Display for CholeskyTier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Tiny => f.write_str("tiny"),
            Self::Warp => f.write_str("warp"),
            Self::OnChip { warps } => write!(f, "on-chip warps={warps}"),
            Self::Persistent { sub_batch: u32::MAX, occupancy } => {
                write!(f, "persistent occupancy={occupancy}")
            }
            Self::Persistent { sub_batch, occupancy } => {
                write!(f, "persistent occupancy={occupancy} sub-batch={sub_batch}")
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
