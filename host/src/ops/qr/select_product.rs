//! Which kernels apply or form a Q: a pure function of the shape and the device.

use super::config::LaunchConfig;
use super::shape::Shape;
use super::tier::{ColumnPlan, QrTier};
use super::wide::Wide;
use crate::plan::Select;
use crate::runtime::Properties;
use gpu_kernels::DType;
use gpu_kernels::qr::block_column::{MAX_WARPS, apply};
use gpu_kernels::qr::{Product, small_apply};
use gpu_kernels::tile::{Element, TILE};

/// All that the choice depends on, beside the type and the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct ProductShape {
    /// Of the product, with Q on the left.
    pub x: Shape,
    pub reflectors: u32,
    pub product: Product,
    /// As in the [`Settings`](super::shape::Settings).
    pub allows_products: bool,
}

impl ProductShape {
    /// Of the reflectors.
    pub fn v(self) -> Shape {
        Shape { n: self.reflectors, ..self.x }
    }

    fn fills(self, device: &Properties) -> bool {
        let Shape { count, m, n, .. } = self.x;
        count as f64 * f64::from(m) * f64::from(n) >= 30e3 * f64::from(device.multiprocessors)
    }

    /// In f64, block columns of more than 512 rows have half the throughput, which shows once they fill the GPU.
    fn outgrows_block_columns(self, dtype: DType, device: &Properties) -> bool {
        dtype.is_double() && self.x.m > 512 && self.x.n >= 1024 && self.fills(device)
    }

    /// The tier that applies reflectors by products in f64, if that beats block columns.
    fn products(self, dtype: DType, device: &Properties) -> Option<QrTier> {
        let Self { x: Shape { m, n: columns, .. }, reflectors, product, allows_products } = self;
        let is_identity = product == Product::Identity;
        let width = if columns < 128 {
            128
        } else if columns < 512 || m < 4096 {
            256
        } else {
            512
        };
        // Block columns take as long for one reflector as for 32, and need a group of blocks for many rows.
        let is_thin = reflectors <= 16 && (m >= 512 || (m > small_apply::MAX_ROWS && columns >= 1024));
        let is_large =
            m > 2048 || (m >= 1000 && columns >= 1024) || self.outgrows_block_columns(dtype, device);
        // Such a group would wait for more than half of the GPU, or stream its rows.
        let is_huge =
            m > device.multiprocessors / 2 * MAX_WARPS * TILE * if dtype.is_double() { 2 } else { 4 };
        let is_just_past_a_block = (1025..=1280).contains(&m);
        // Each block of reflectors adds a solve and four launches. In f32, block columns are otherwise about as quick.
        let suits_blocks = match dtype.is_double() {
            true => reflectors <= width || columns >= 1024 || m / 16 >= reflectors,
            false if is_identity => reflectors <= 128 || (reflectors >= 512 && m / 16 >= reflectors),
            false => reflectors <= width || (columns >= 512 && m / 3 >= reflectors) || is_just_past_a_block,
        };
        let pays = is_thin || is_huge || (is_large && suits_blocks);
        (allows_products && device.has_fast_f64 && pays).then_some(QrTier::Products { width })
    }

    /// The tier that applies 128 reflectors or more at a time on the tensor cores, if that beats the others.
    fn wide_blocks<T: Element>(self, device: &Properties) -> Option<QrTier> {
        let Self { x: x @ Shape { count, m, n, .. }, reflectors, .. } = self;
        let entries = count as f64 * f64::from(m) * f64::from(n);
        if device.is_emulator || reflectors < 96 {
            return None;
        }
        // Products make a tall Q from VᵀV alone.
        if self.product == Product::Identity
            && m / 16 >= reflectors
            && self.products(T::DTYPE, device).is_some()
        {
            return None;
        }
        if Wide::exists::<T>(device) {
            // In µs on an H200. The other tiers are bound by their products and copies, or by their chain of panels.
            let speed = f64::from(device.multiprocessors) / 132.0;
            let [m, k] = [m, reflectors].map(f64::from);
            let others = (entries * (4.0 * k * (1.0 - k / m / 2.0) / 27e6 + 8e-6) / speed).max(k / 7.0);
            if Wide::microseconds(x, reflectors, device) < 0.85 * others {
                return Some(QrTier::Wide { tail: 0, sharers: Wide::MOST_SHARERS });
            }
        }
        let width = match count {
            0..=2 if reflectors >= 3072 => 512,
            0..=16 => 256,
            _ => 128,
        };
        let least = if m < 1000 && self.outgrows_block_columns(T::DTYPE, device) { 320 } else { 640 };
        let pays = reflectors >= least && n >= 256 && self.fills(device);
        pays.then_some(QrTier::Blocked { width, tail: 0, look_ahead: 0, tree: None })
    }

    /// The built-in choice among the other tiers.
    pub fn without_wide_blocks<T: Element>(self, device: &Properties) -> QrTier {
        let [narrow, fused] = [QrTier::Narrow, QrTier::Fused]
            .map(|tier| self.v().suits_one_launch::<T>(tier, self.x.n, device).then_some(tier));
        let small = Some(QrTier::Small { threads: small_apply::THREADS });
        let preferred = [narrow, fused, self.products(T::DTYPE, device), small];
        let allowed = preferred.into_iter().flatten().find(|&tier| self.allows::<T>(tier, device));
        allowed.unwrap_or_else(|| self.block_columns::<T>(device))
    }

    /// The built-in choice among the block-column kernels.
    pub fn block_columns<T: Element>(self, device: &Properties) -> QrTier {
        let device = &self.v().share_of(device);
        let tasks = self.x.count.saturating_mul(self.x.n.div_ceil(TILE) as usize);
        let config = LaunchConfig::choose::<T>(&apply::kernels::<T>(), tasks, 1, self.x.m, device);
        QrTier::BlockColumns(ColumnPlan::new(config))
    }
}

impl Select for ProductShape {
    type Tier = QrTier;

    fn built_in<T: Element>(self, device: &Properties) -> QrTier {
        let wide = self.wide_blocks::<T>(device).filter(|&tier| self.allows::<T>(tier, device));
        wide.unwrap_or_else(|| self.without_wide_blocks::<T>(device))
    }

    fn rivals<T: Element>(self, device: &Properties) -> Vec<QrTier> {
        let mut tiers = vec![
            QrTier::Narrow,
            QrTier::Fused,
            QrTier::Small { threads: small_apply::THREADS },
            self.block_columns::<T>(device),
        ];
        for width in [128, 256, 512].into_iter().filter(|&width| width == 128 || width / 2 < self.reflectors)
        {
            tiers.extend([
                QrTier::Products { width },
                QrTier::Blocked { width, tail: 0, look_ahead: 0, tree: None },
            ]);
        }
        tiers.extend(
            Wide::exists::<T>(device).then_some(QrTier::Wide { tail: 0, sharers: Wide::MOST_SHARERS }),
        );
        tiers
    }

    fn allows<T: Element>(self, tier: QrTier, _: &Properties) -> bool {
        match tier {
            QrTier::Tiny | QrTier::Small { .. } => small_apply::kernel::<T>(self.x.m).is_some(),
            QrTier::Narrow | QrTier::Fused => self.v().fits_one_launch::<T>(tier),
            QrTier::BlockColumns(_) => true,
            QrTier::Products { width } => width > 0 && self.reflectors > 0,
            QrTier::Blocked { width, .. } => self.x.allows_blocks(width) && self.reflectors > 0,
            QrTier::Wide { .. } => self.reflectors > 0,
            QrTier::OnChip | QrTier::Tree(_) | QrTier::Peeled { .. } => false,
        }
    }
}
