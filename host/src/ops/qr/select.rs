//! Which kernels factor a shape: a pure function of the shape and the device.

use super::config::{LaunchConfig, fills};
use super::shape::{FEW_COLUMNS, Shape};
use super::tier::{ColumnPlan, Peel, QrTier, TreeSizes};
use super::wide::Wide;
use crate::plan::Select;
use crate::runtime::Properties;
use gpu_kernels::qr::block_column::factor;
use gpu_kernels::qr::{narrow, on_chip, small, small_apply, tiny, wide};
use gpu_kernels::tile::{Element, TILE};

impl Shape {
    /// The built-in choice among the block-column kernels.
    pub fn block_columns<T: Element>(self, device: &Properties) -> ColumnPlan {
        let device = &self.share_of(device);
        let kernels = &if self.is_reduced() { factor::reduced_kernels::<T>() } else { factor::kernels() };
        // The block columns to the right of the one that is being factored must keep up with it.
        let busy = (self.n.div_ceil(TILE) / 12).max(2);
        let config_for = |rows: u32| LaunchConfig::choose::<T>(kernels, self.count, busy, rows, device);
        let (config, fragments) = (config_for(self.m), self.m.div_ceil(TILE));
        // One fragment more than a power of two leaves slots idle or lowers the occupancy. Peeling a panel avoids that.
        if fills(device, self.count, self.m)
            && self.reflectors() > 4 * TILE
            && (fragments - 1).is_power_of_two()
            && config_for(self.m - TILE).fits::<T>(self.count, self.m, device)
        {
            return ColumnPlan {
                peel: Some(Peel { panels: 1, config }),
                ..ColumnPlan::new(config_for(self.m - TILE))
            };
        }
        // If the rows are a few too many for one block, peeling the first panels leaves a matrix that fits.
        let spare = fragments.saturating_sub(config.slots * config.warps);
        let pays =
            config.slots >= 2 && (1..=config.slots).contains(&spare) && 8 * spare * TILE <= self.reflectors();
        ColumnPlan { peel: pays.then_some(Peel { panels: spare, config }), ..ColumnPlan::new(config) }
    }

    /// The on-chip kernel has the shorter chain of columns, but does without the tensor cores.
    fn suits_on_chip(self, device: &Properties) -> bool {
        let (Self { count, m, n, .. }, multiprocessors) = (self, device.multiprocessors as usize);
        let at_once = if m.max(n) <= 128 { 2 * multiprocessors } else { multiprocessors };
        count <= at_once || (m <= 128 && m * n <= 104 * 104) || n <= on_chip::WARP_COLUMNS
    }

    pub fn by_block_columns<T: Element>(self, device: &Properties) -> QrTier {
        QrTier::BlockColumns(self.block_columns::<T>(device))
    }

    /// The built-in choice for matrices that are past the small kernels, with no column peeled.
    pub fn large<T: Element>(self, device: &Properties) -> QrTier {
        let driver = self.driver::<T>(device).filter(|&tier| self.allows::<T>(tier, device));
        driver.unwrap_or_else(|| self.by_block_columns::<T>(device))
    }

    /// In a full batch, a few rows past a multiple of 128 cost a fragment in each block column, and often a panel.
    /// Peeling them costs one pass through memory. Its products are in f64, which has room for any f32.
    fn peeled<T: Element>(self, device: &Properties) -> Option<QrTier> {
        let suits = !T::DTYPE.is_double() && device.has_fast_f64 && fills(device, self.count, self.m);
        let columns = self.m % wide::WIDTH;
        (suits && (129..1024).contains(&self.m) && self.n >= self.m && columns <= FEW_COLUMNS)
            .then_some(QrTier::Peeled { columns })
    }

    /// The tier that drives other kernels, if one beats block columns.
    fn driver<T: Element>(self, device: &Properties) -> Option<QrTier> {
        let Self { count, m, n, .. } = self;
        let (multiprocessors, is_double) = (device.multiprocessors, T::DTYPE.is_double());
        let tree = self.tree::<T>(n, device);
        // A group of more than half of the GPU would wait for other streams, and then be slow on dependent columns.
        if self.is_tall()
            && m > multiprocessors / 2 * LaunchConfig::tallest::<T>(device)
            && !device.is_emulator
        {
            let panels =
                QrTier::Blocked { width: 64, tail: 0, look_ahead: 0, tree: Some(self.tree::<T>(64, device)) };
            return Some(if n <= 128 && tree.can_hold(n) { QrTier::Tree(tree) } else { panels });
        }

        // Up to so many entries in the batch, the block-column kernel's products hide behind its chain of columns.
        let hidden = f64::from(multiprocessors)
            * if self.is_reduced() { 500e3 } else { 800e3 / size_of::<T>() as f64 };
        let entries = count as f64 * f64::from(m) * f64::from(n);
        // The width at which what is left has this share of those.
        let tail = |share: f64| {
            let excess = f64::from(m.abs_diff(n)) / 2.0;
            ((excess * excess + share * hidden / count as f64).sqrt() - excess) as u32
        };
        let (k, is_batch) = (self.reflectors(), count > 8);
        if entries < hidden || device.is_emulator {
            return None;
        }
        // One block makes a matrix's T, which is too slow for few matrices with many rows.
        if Wide::exists::<T>(device)
            && !self.is_reduced()
            && m as usize <= 640 * count * (n / m).max(1) as usize
        {
            return (k >= 256).then(|| QrTier::Wide { tail: tail(0.15), sharers: Wide::MOST_SHARERS });
        }
        let width = match k {
            ..1024 => 128,
            1024..4096 => 256,
            4096..12_000 if is_double => 256,
            _ => 512,
        };
        // The panels of a batch, or of a tall matrix, fill the GPU by themselves.
        let look_ahead = if is_batch || self.is_tall() { 0 } else { multiprocessors / 2 };
        let suits = k >= if self.is_reduced() { 4096 } else { 704 } && !(is_batch && entries < 2.2 * hidden);
        suits.then(|| QrTier::Blocked { width, tail: tail(0.2), look_ahead, tree: None })
    }

    /// The built-in tree for panels of this width. Its leaves fill a block.
    fn tree<T: Element>(self, width: u32, device: &Properties) -> TreeSizes {
        let in_a_block = LaunchConfig::tallest::<T>(device);
        let leaf = if width <= FEW_COLUMNS { 2048 } else { in_a_block };
        TreeSizes { leaf, root: leaf.max(device.multiprocessors / 8 * in_a_block) }
    }

    /// The drivers that are worth timing.
    fn drivers<T: Element>(self, device: &Properties) -> Vec<QrTier> {
        let (mut tiers, multiprocessors) = (Vec::new(), device.multiprocessors);
        let leaves_room = |width: u32, tail: u32| tail + 2 * width <= self.n;
        for width in if self.reflectors() < 4096 { [128, 256] } else { [256, 512] } {
            for tail in [2 * width, 4 * width, 8 * width].into_iter().filter(|&tail| leaves_room(width, tail))
            {
                let shares = [0, multiprocessors / 4, multiprocessors / 2];
                tiers.extend(shares.map(|look_ahead| QrTier::Blocked {
                    width,
                    tail,
                    look_ahead,
                    tree: None,
                }));
            }
        }
        let tails = [0, 128, 256, 768]
            .into_iter()
            .filter(|&tail| Wide::exists::<T>(device) && leaves_room(wide::WIDTH, tail));
        tiers.extend(tails.map(|tail| QrTier::Wide { tail, sharers: Wide::MOST_SHARERS }));

        let tree = |width| Some(self.tree::<T>(width, device)).filter(|sizes| self.m > 2 * sizes.root);
        tiers.extend(tree(self.n).map(QrTier::Tree));
        for width in [32, 64, 128].into_iter().filter(|&width| self.is_tall() && leaves_room(width, 0)) {
            tiers.extend([None, tree(width)].map(|tree| QrTier::Blocked {
                width,
                tail: 0,
                look_ahead: 0,
                tree,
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
        } else if self.suits_one_launch::<T>(QrTier::Narrow, 0, device)
            && self.allows::<T>(QrTier::Narrow, device)
        {
            QrTier::Narrow
        } else if self.allows::<T>(small, device) {
            small
        } else if self.allows::<T>(QrTier::OnChip, device) && self.suits_on_chip(device) {
            QrTier::OnChip
        } else {
            let peeled = self.peeled::<T>(device).filter(|&tier| self.allows::<T>(tier, device));
            peeled.unwrap_or_else(|| self.large::<T>(device))
        }
    }

    fn rivals<T: Element>(self, device: &Properties) -> Vec<QrTier> {
        let mut tiers = vec![
            self.large::<T>(device),
            self.by_block_columns::<T>(device),
            QrTier::Tiny,
            QrTier::Narrow,
            QrTier::Fused,
            QrTier::OnChip,
        ];
        tiers.extend([32, 64, 128, 256].map(|threads| QrTier::Small { threads }).iter().filter(
            |tier| matches!(tier, QrTier::Small { threads } if *threads >= self.n.min(small::MAX_THREADS)),
        ));
        tiers.extend(self.drivers::<T>(device));
        let kernels = factor::kernels::<T>();
        let configs = LaunchConfig::in_registers::<T>(&kernels, device).filter(|_| self.m > TILE);
        for config in configs.clone() {
            let (warps, group) = config.size(self.count, self.m, device);
            let at_once = (device.multiprocessors * config.occupancy::<T>(warps, device) / group).max(1);
            let sub_batch = if (at_once as usize) < self.count { at_once.div_ceil(2) } else { u32::MAX };
            let plan = ColumnPlan::new(config);
            let plain = [plan, ColumnPlan { sub_batch, ..plan }];
            let spare = self.m.div_ceil(TILE) - (1 << self.m.div_ceil(TILE).ilog2());
            let peels = configs.clone().map(|config| Some(Peel { panels: spare, config }));
            tiers.extend(
                plain
                    .into_iter()
                    .chain(peels.map(|peel| ColumnPlan { peel, ..plan }))
                    .map(QrTier::BlockColumns),
            );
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
            QrTier::Peeled { columns } => {
                columns < self.reflectors() && narrow::team_size::<T>(self.m, columns).is_some()
            }
            QrTier::Wide { .. } => self.allows_blocks(wide::WIDTH),
            QrTier::Tree(sizes) => self.n > 0 && sizes.can_hold(self.n),
            QrTier::Blocked { width, tail, tree, .. } => {
                self.allows_blocks(width)
                    && tree.is_none_or(|sizes| sizes.can_hold(width.saturating_add(tail)))
            }
            QrTier::Narrow | QrTier::Fused => self.fits_one_launch::<T>(tier),
            QrTier::OnChip => on_chip::kernel::<T>(self.m, self.n).is_some(),
            QrTier::BlockColumns(ColumnPlan { config, sub_batch, peel }) => {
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
    fn a_peeled_plan_fits_any_share_of_a_gpu() {
        for (device, bits) in
            Properties::samples().iter().flat_map(|device| (0..7).map(move |bits| (device, bits)))
        {
            let (device, precision) = (&device.confined_to(1 << bits), Precision::Accurate);
            let shape = Shape { count: 700, m: (512 << bits) + 1, n: 513, precision };
            assert!(shape.allows::<f64>(shape.by_block_columns::<f64>(device), device), "{shape:?}");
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
