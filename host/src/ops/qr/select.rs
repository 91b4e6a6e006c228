//! Which kernels factor a shape: a pure function of the shape and the device.

use super::config::{LaunchConfig, fills};
use crate::plan::{Precision, Select};
use crate::runtime::{Context, Properties, Result, require};
use gpu_kernels::DType;
use gpu_kernels::qr::block_column::{MAX_WARPS, factor};
use gpu_kernels::qr::{Product, narrow, small, small_apply, tiny};
use gpu_kernels::status::Loss;
use gpu_kernels::tile::{Element, TILE};
use std::fmt;

/// Keeps every index of a row, a thread or a tile within 32 bits, for one matrix and for a chunk.
const MAX_INDEX: usize = 1 << 30;

/// The options that all of QR's operations are loaded with.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings<'a> {
    pub ctx: &'a Context,
    pub precision: Precision,
    pub loss: Loss,
    /// A tier that a test or the tuner forces.
    pub tier: Option<QrTier>,
    /// Whether the built-in choice may apply Q by matrix products. Their sums are longer, and so round more in f64.
    pub allows_products: bool,
}

impl<'a> Settings<'a> {
    pub fn new(ctx: &'a Context) -> Self {
        Self { ctx, precision: Precision::Accurate, loss: Loss::Matrix, tier: None, allows_products: true }
    }

    /// Fails for a size or a precision that the kernels do not have.
    pub(super) fn shape<T: Element>(self, [count, m, n]: [usize; 3]) -> Result<Shape> {
        self.precision.require_for(T::DTYPE)?;
        require!(
            m.max(n) <= MAX_INDEX && most_in_a_launch(m as u32, n as u32) > 0,
            "matrices of {m} × {n} are past the limit of 2³⁰ rows or columns, and 2³⁵ elements"
        );
        Ok(Shape { count, m: m as u32, n: n as u32, precision: self.precision })
    }
}

/// The most matrices of this size that one launch can take.
pub(super) fn most_in_a_launch(rows: u32, columns: u32) -> usize {
    MAX_INDEX / TILE as usize / rows.div_ceil(TILE).max(1) as usize / columns.div_ceil(TILE).max(1) as usize
}

/// A way to factor a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QrTier {
    /// One thread per matrix.
    Tiny,
    /// One thread per column.
    Small {
        /// A block takes the matrices that fit in this many.
        threads: u32,
    },
    /// A thread for each eight rows of a matrix with few columns.
    Narrow,
    /// Block columns of width 32, in registers.
    BlockColumns {
        /// The warps that hold one.
        config: LaunchConfig,
        /// The matrices that are worked on together. A few stay in L2, and many wait less for each other.
        sub_batch: u32,
        /// The first panels, if they get a launch of their own. That pays where the rows that are then left need far
        /// fewer warps or registers.
        peel: Option<Peel>,
    },
    /// Block columns as they are built in, with Q applied by matrix products.
    Products {
        /// The most reflectors in a block. More take fewer passes through memory, and more work for their `VᵀV`.
        width: u32,
    },
}

/// A first launch of the block-column kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Peel {
    /// The panels of 32 reflectors that it makes.
    pub panels: u32,
    /// The warps that hold a block column in it.
    pub config: LaunchConfig,
}

/// All that the choice depends on, beside the type and the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Shape {
    pub count: usize,
    pub m: u32,
    pub n: u32,
    pub precision: Precision,
}

impl Shape {
    /// From this many reflectors on, the reduced modes' bound of 20·n eps leaves room for an 11-bit product.
    const REDUCED_FROM: u32 = 512;

    pub fn reflectors(self) -> u32 {
        self.m.min(self.n)
    }

    pub fn is_reduced(self) -> bool {
        self.precision != Precision::Accurate && self.reflectors() >= Self::REDUCED_FROM
    }

    /// Whether the narrow kernel, if it can hold these matrices, beats the others at a job whose X has this many columns.
    pub fn suits_narrow(self, columns: u32, device: &Properties) -> bool {
        let multiprocessors = device.multiprocessors as usize;
        // A team takes the columns in turn, and as long for one row in each thread as for eight.
        let (team, least_rows) =
            (narrow::team_size(self.m, self.n).unwrap_or(0), if columns <= 2 { 2 } else { 3 });
        let is_wasteful = self.count >= 64 * multiprocessors && self.m < least_rows * team;
        let has_company = self.count >= 4 * multiprocessors && self.m > small_apply::MAX_ROWS;
        columns <= narrow::MAX_COLUMNS * if has_company { 3 } else { 1 } && !is_wasteful
    }

    /// For an X of this shape: the tier that applies reflectors by matrix products, if that beats block columns.
    pub fn products(
        self,
        reflectors: u32,
        product: Product,
        dtype: DType,
        device: &Properties,
    ) -> Option<QrTier> {
        let (Self { m, n: columns, .. }, is_identity) = (self, product == Product::Identity);
        let width = if columns < 128 {
            128
        } else if columns < 512 || m < 4096 {
            256
        } else {
            512
        };
        // Block columns take as long for one reflector as for 32, and need a group of blocks for many rows.
        let is_thin = reflectors <= 16 && (m >= 512 || (m > small_apply::MAX_ROWS && columns >= 1024));
        let is_large = m > 2048 || (m >= 1000 && columns >= 1024);
        let is_streamed =
            m > device.multiprocessors * MAX_WARPS * TILE * if dtype.is_double() { 2 } else { 4 };
        let is_just_past_a_block = (1025..=1280).contains(&m);
        // Each block of reflectors adds a solve and four launches. In f32, block columns are otherwise about as quick.
        let suits_blocks = match dtype.is_double() {
            true => reflectors <= width || columns >= 1024 || m / 16 >= reflectors,
            false if is_identity => reflectors <= 128,
            false => reflectors <= width || (columns >= 512 && m / 3 >= reflectors) || is_just_past_a_block,
        };
        let pays = is_thin || is_streamed || (is_large && suits_blocks);
        (device.has_fast_f64 && pays).then_some(QrTier::Products { width })
    }

    /// The built-in choice among the block-column kernels.
    pub fn block_columns<T: Element>(self, device: &Properties) -> QrTier {
        let kernels = &if self.is_reduced() { factor::reduced_kernels::<T>() } else { factor::kernels() };
        // The block columns to the right of the one that is being factored must keep up with it.
        let busy = (self.n.div_ceil(TILE) / 12).max(2);
        let config_for = |rows: u32| LaunchConfig::choose::<T>(kernels, self.count, busy, rows, device);
        let (config, fragments) = (config_for(self.m), self.m.div_ceil(TILE));
        // One fragment more than a power of two leaves slots idle or lowers the occupancy. Peeling a panel avoids that.
        if fills(device, self.count, self.m)
            && self.reflectors() > 4 * TILE
            && (fragments - 1).is_power_of_two()
        {
            let peel = Some(Peel { panels: 1, config });
            return QrTier::BlockColumns { config: config_for(self.m - TILE), sub_batch: u32::MAX, peel };
        }
        // If the rows are a few too many for one block, peeling the first panels leaves a matrix that fits.
        let spare = fragments.saturating_sub(config.slots * config.warps);
        let pays =
            config.slots >= 2 && (1..=config.slots).contains(&spare) && 8 * spare * TILE <= self.reflectors();
        QrTier::BlockColumns {
            config,
            sub_batch: u32::MAX,
            peel: pays.then_some(Peel { panels: spare, config }),
        }
    }
}

impl Select for Shape {
    type Tier = QrTier;

    fn built_in<T: Element>(self, device: &Properties) -> QrTier {
        let small = QrTier::Small { threads: 128 };
        // A thread takes long over a matrix, which pays only when all multiprocessors have plenty.
        if self.count > 64 * device.multiprocessors as usize && self.allows::<T>(QrTier::Tiny, device) {
            QrTier::Tiny
        } else if self.suits_narrow(0, device) && self.allows::<T>(QrTier::Narrow, device) {
            QrTier::Narrow
        } else if self.allows::<T>(small, device) {
            small
        } else {
            self.block_columns::<T>(device)
        }
    }

    fn rivals<T: Element>(self, device: &Properties) -> Vec<QrTier> {
        let mut tiers = vec![self.block_columns::<T>(device), QrTier::Tiny, QrTier::Narrow];
        tiers.extend([32, 64, 128, 256].map(|threads| QrTier::Small { threads }).iter().filter(
            |tier| matches!(tier, QrTier::Small { threads } if *threads >= self.n.min(small::MAX_THREADS)),
        ));
        let kernels = factor::kernels::<T>();
        let configs = LaunchConfig::in_registers::<T>(&kernels, device).filter(|_| self.m > TILE);
        for config in configs.clone() {
            let (warps, group) = config.size(self.count, self.m, device);
            let at_once = (device.multiprocessors * config.occupancy::<T>(warps, device) / group).max(1);
            let sub_batch = if (at_once as usize) < self.count { at_once.div_ceil(2) } else { u32::MAX };
            tiers.extend([u32::MAX, sub_batch].map(|sub_batch| QrTier::BlockColumns {
                config,
                sub_batch,
                peel: None,
            }));
            let spare = self.m.div_ceil(TILE) - (1 << self.m.div_ceil(TILE).ilog2());
            let peels = configs.clone().map(|config| Some(Peel { panels: spare, config }));
            tiers.extend(peels.map(|peel| QrTier::BlockColumns { config, sub_batch: u32::MAX, peel }));
        }
        tiers
    }

    fn allows<T: Element>(self, tier: QrTier, device: &Properties) -> bool {
        match tier {
            QrTier::Tiny => {
                (1..=tiny::MAX_ROWS).contains(&self.m)
                    && (1..=TILE).contains(&self.n)
                    && tiny::shared_bytes::<T>(self.m, self.n) <= 64 << 10
            }
            QrTier::Small { threads } => {
                let most_rows =
                    if self.n > small::MAX_THREADS { small_apply::MAX_ROWS } else { small::MAX_ROWS };
                (1..=most_rows).contains(&self.m) && self.n > 0 && threads <= small::MAX_THREADS
            }
            QrTier::Products { width } => width > 0,
            QrTier::Narrow => narrow::team_size(self.m, self.n).is_some(),
            QrTier::BlockColumns { config, sub_batch, peel } => {
                let can_hold = |config: LaunchConfig| {
                    factor::kernels::<T>().get(config.slots as usize).is_some_and(Option::is_some)
                        && config.fits::<T>(self.count, self.m, device)
                };
                let panels = 1..self.reflectors().div_ceil(TILE);
                can_hold(config)
                    && sub_batch > 0
                    && peel.is_none_or(|peel| can_hold(peel.config) && panels.contains(&peel.panels))
            }
        }
    }
}

impl fmt::Display for QrTier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Tiny => f.write_str("tiny"),
            Self::Small { threads } => write!(f, "small threads={threads}"),
            Self::Narrow => f.write_str("narrow"),
            Self::Products { width } => write!(f, "products width={width}"),
            Self::BlockColumns { config: LaunchConfig { slots, warps }, sub_batch, peel } => {
                write!(f, "block-columns slots={slots} warps={warps}")?;
                if sub_batch != u32::MAX {
                    write!(f, " sub-batch={sub_batch}")?;
                }
                peel.map_or(Ok(()), |peel| {
                    write!(f, " peel=(panels={} slots={})", peel.panels, peel.config.slots)
                })
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Element, Precision, Properties, Select, Shape};

    fn check<T: Element>(device: &Properties, precision: Precision) {
        for m in (1..300).chain((8..22).flat_map(|bits| [0, 1, 33].map(|more| (1 << bits) + more))) {
            for (count, n) in
                [1, 7, 132, 700, 1 << 20].into_iter().flat_map(|count| [1, 129, 600].map(|n| (count, n)))
            {
                let shape = Shape { count, m, n, precision };
                let tier = shape.built_in::<T>(device);
                assert!(shape.allows::<T>(tier, device), "`{tier}` for {shape:?} on {}", device.name);
            }
        }
    }

    #[test]
    fn every_shape_has_a_plan_on_every_gpu() {
        for device in &Properties::samples() {
            check::<f32>(device, Precision::Accurate);
            check::<f32>(device, Precision::Tf32);
            check::<f64>(device, Precision::Accurate);
        }
    }
}
