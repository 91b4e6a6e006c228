//! Which kernels factor a shape: a pure function of the shape and the device.

use super::config::{LaunchConfig, fills};
use super::shape::Shape;
use super::tier::{Peel, QrTier, TreeSizes};
use super::wide::Wide;
use crate::plan::Select;
use crate::runtime::Properties;
use gpu_kernels::qr::block_column::factor;
use gpu_kernels::qr::{narrow, small, small_apply, tiny, wide};
use gpu_kernels::tile::{Element, TILE};

impl Shape {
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
        for tail in [0, 128, 256]
            .into_iter()
            .filter(|tail| Wide::exists::<T>(device) && tail + 3 * wide::WIDTH <= self.n)
        {
            tiers.extend([0, multiprocessors / 2].map(|look_ahead| QrTier::Wide { tail, look_ahead }));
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
            QrTier::Wide { .. } => self.allows_blocks(wide::WIDTH),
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
    use super::{Element, Properties, QrTier, Select, Shape};
    use crate::plan::Precision;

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
