//! Which kernels factor a shape: a pure function of the shape and the device.

use super::config::{LaunchConfig, fills};
use super::tier::{Peel, QrTier, TreeSizes};
use crate::plan::{Precision, Select};
use crate::runtime::{Context, Properties, Result, require};
use gpu_kernels::qr::block_column::factor;
use gpu_kernels::qr::{fused, narrow, small, small_apply, tiny};
use gpu_kernels::status::Loss;
use gpu_kernels::tile::{Element, TILE};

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

    /// Which of these tiers, if any, is to do a whole job on these matrices, with an X of this many columns.
    pub(super) fn one_launch(self, tiers: &[QrTier], a: Shape, columns: u32) -> Option<QrTier> {
        let is_chosen = |tier| {
            self.tier.map_or_else(
                || a.suits_one_launch(tier, columns, self.ctx.properties()),
                |forced| forced == tier,
            )
        };
        tiers.iter().copied().find(|&tier| a.fits_one_launch(tier) && is_chosen(tier))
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

    /// Whether blocks of this many reflectors can be applied to these matrices by GEMMs.
    pub fn allows_blocks(self, width: u32) -> bool {
        (1..=MAX_INDEX).contains(&(width as usize * self.n as usize)) && self.m > 0
    }

    pub fn is_reduced(self) -> bool {
        self.precision != Precision::Accurate && self.reflectors() >= Self::REDUCED_FROM
    }

    /// Whether the narrow or the fused kernel can hold these matrices.
    pub fn fits_one_launch(self, tier: QrTier) -> bool {
        match tier {
            QrTier::Fused => self.reflectors() > 0 && self.m.max(self.n) <= fused::MAX_ORDER,
            _ => narrow::team_size(self.m, self.n).is_some(),
        }
    }

    /// Whether it then beats the others at a job whose X has this many columns.
    pub fn suits_one_launch(self, tier: QrTier, columns: u32, device: &Properties) -> bool {
        let multiprocessors = device.multiprocessors as usize;
        if tier == QrTier::Fused {
            // All its blocks run at once, so the batch takes as long as one matrix.
            return self.count <= 2 * multiprocessors && columns <= fused::MAX_THREADS;
        }
        // A team takes the columns in turn, and as long for one row in each thread as for eight.
        let (team, least_rows) =
            (narrow::team_size(self.m, self.n).unwrap_or(0), if columns <= 2 { 2 } else { 3 });
        let is_wasteful = self.count >= 64 * multiprocessors && self.m < least_rows * team;
        let has_company = self.count >= 4 * multiprocessors && self.m > small_apply::MAX_ROWS;
        columns <= narrow::MAX_COLUMNS * if has_company { 3 } else { 1 } && !is_wasteful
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

    /// The trees that are worth timing for panels of this width.
    fn trees<T: Element>(self, width: u32, device: &Properties) -> impl Iterator<Item = TreeSizes> + use<T> {
        let in_a_block = |slots| slots * LaunchConfig::widest::<T>(slots, device).warps * TILE;
        let tallest = if width <= narrow::MAX_COLUMNS {
            2048
        } else {
            in_a_block(if T::DTYPE.is_double() { 2 } else { 4 })
        };
        let trees = [in_a_block(2), tallest]
            .into_iter()
            .flat_map(|leaf| [leaf, 16 * leaf].map(|root| TreeSizes { leaf, root }));
        trees.filter(move |sizes| self.m > 2 * sizes.root)
    }

    /// The blocked drivers that are worth timing.
    fn blockings<T: Element>(self, device: &Properties) -> Vec<QrTier> {
        let (mut tiers, multiprocessors) = (Vec::new(), device.multiprocessors);
        // Up to about this order, the block-column kernel's updates hide behind its chain of columns.
        let chain_bound =
            (600_000 * multiprocessors as usize / size_of::<T>() / self.count.max(1)).isqrt() as u32;
        for width in if self.reflectors() < 8192 { [128, 256] } else { [256, 512] } {
            for tail in [chain_bound / 2, chain_bound].into_iter().filter(|tail| tail + 2 * width <= self.n) {
                let shares = [0, multiprocessors / 4, multiprocessors / 2];
                tiers.extend(shares.map(|look_ahead| QrTier::Blocked {
                    width,
                    tail,
                    look_ahead,
                    tree: None,
                }));
            }
        }
        for width in [32, 64, 128].into_iter().filter(|&width| 2 * width <= self.n) {
            let trees = self.trees::<T>(width, device);
            tiers.extend(trees.map(|sizes| QrTier::Blocked {
                width,
                tail: 0,
                look_ahead: 0,
                tree: Some(sizes),
            }));
        }
        tiers
    }
}

impl Select for Shape {
    type Tier = QrTier;

    fn built_in<T: Element>(self, device: &Properties) -> QrTier {
        let small = QrTier::Small { threads: 128 };
        // A thread takes long over a matrix, which pays only when all multiprocessors have plenty.
        if self.count > 64 * device.multiprocessors as usize && self.allows::<T>(QrTier::Tiny, device) {
            QrTier::Tiny
        } else if self.suits_one_launch(QrTier::Narrow, 0, device) && self.allows::<T>(QrTier::Narrow, device)
        {
            QrTier::Narrow
        } else if self.allows::<T>(small, device) {
            small
        } else {
            self.block_columns::<T>(device)
        }
    }

    fn rivals<T: Element>(self, device: &Properties) -> Vec<QrTier> {
        let mut tiers = vec![self.block_columns::<T>(device), QrTier::Tiny, QrTier::Narrow, QrTier::Fused];
        tiers.extend([32, 64, 128, 256].map(|threads| QrTier::Small { threads }).iter().filter(
            |tier| matches!(tier, QrTier::Small { threads } if *threads >= self.n.min(small::MAX_THREADS)),
        ));
        tiers.extend(self.trees::<T>(self.n, device).map(QrTier::Tree).chain(self.blockings::<T>(device)));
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
            QrTier::Tree(sizes) => self.n > 0 && sizes.can_hold(self.n),
            QrTier::Blocked { width, tail, tree, .. } => {
                self.allows_blocks(width)
                    && tree.is_none_or(|sizes| sizes.can_hold(width.saturating_add(tail)))
            }
            QrTier::Narrow | QrTier::Fused => self.fits_one_launch(tier),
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

#[cfg(test)]
mod tests {
    use super::{Element, Precision, Properties, QrTier, Select, Shape};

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
    fn large_and_tall_matrices_have_drivers_to_time() {
        for device in &Properties::samples() {
            let has = |m, n, is_wanted: fn(&QrTier) -> bool| {
                let shape = Shape { count: 1, m, n, precision: Precision::Accurate };
                shape
                    .rivals::<f64>(device)
                    .iter()
                    .any(|tier| is_wanted(tier) && shape.allows::<f64>(*tier, device))
            };
            assert!(has(8192, 8192, |tier| matches!(tier, QrTier::Blocked { look_ahead: 1.., .. })));
            assert!(has(200_000, 512, |tier| matches!(tier, QrTier::Blocked { tree: Some(_), .. })));
            assert!(has(1_000_000, 32, |tier| matches!(tier, QrTier::Tree(_))));
            assert!(!has(300, 300, |tier| matches!(tier, QrTier::Tree(_) | QrTier::Blocked { .. })));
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
