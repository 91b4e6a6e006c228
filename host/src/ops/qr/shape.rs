//! What all of QR's operations are loaded from: the options, and a shape with what it allows.

use super::tier::QrTier;
use crate::plan::Precision;
use crate::runtime::{Context, Properties, Result, require};
use gpu_kernels::qr::block_column::MAX_WARPS;
use gpu_kernels::qr::{fused, narrow, small_apply};
use gpu_kernels::status::Loss;
use gpu_kernels::tile::{Element, TILE};
use std::ops::Range;

/// Keeps every index of a row, a thread or a tile within 32 bits, for one matrix and for a chunk.
const MAX_INDEX: usize = 1 << 30;

/// Up to so many columns, the narrow kernel has the shortest chain of steps, and so suits any count.
pub(super) const FEW_COLUMNS: u32 = 8;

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
    pub(super) fn one_launch<T: Element>(self, tiers: &[QrTier], a: Shape, columns: u32) -> Option<QrTier> {
        let is_chosen = |tier| {
            self.tier.map_or_else(
                || a.suits_one_launch::<T>(tier, columns, self.ctx.properties()),
                |forced| forced == tier,
            )
        };
        tiers.iter().copied().find(|&tier| a.fits_one_launch::<T>(tier) && is_chosen(tier))
    }

    /// Fails for a size that the kernels do not have.
    pub fn require_size<T: Element>(self, shape: [usize; 3]) -> Result<()> {
        self.shape::<T>(shape).map(drop)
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
pub(crate) fn most_in_a_launch(rows: u32, columns: u32) -> usize {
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

    pub fn is_tall(self) -> bool {
        self.m / 8 >= self.n
    }

    /// The part of a device that groups of blocks may wait for. Those of a tall matrix leave some to other streams.
    pub fn share_of(self, device: &Properties) -> Properties {
        let has_groups = self.m > MAX_WARPS * 2 * TILE && !device.is_emulator;
        let left = if self.is_tall() && has_groups { device.multiprocessors / 8 } else { 0 };
        device.confined_to(device.multiprocessors - left)
    }

    /// The columns of each panel of a blocked driver. The last has up to `tail` more reflectors, and all other columns.
    pub fn panels(self, width: u32, tail: u32) -> impl Iterator<Item = Range<u32>> {
        let last = self.reflectors().saturating_sub(tail).saturating_sub(1) / width * width;
        (0..=last)
            .step_by(width as usize)
            .map(move |start| start..if start < last { start + width } else { self.n })
    }

    /// Whether blocks of this many reflectors can be applied to these matrices by GEMMs.
    pub fn allows_blocks(self, width: u32) -> bool {
        (1..=MAX_INDEX).contains(&(width as usize * self.n as usize)) && self.m > 0
    }

    pub fn is_reduced(self) -> bool {
        self.precision != Precision::Accurate && self.reflectors() >= Self::REDUCED_FROM
    }

    /// Whether the narrow or the fused kernel can hold these matrices.
    pub fn fits_one_launch<T: Element>(self, tier: QrTier) -> bool {
        match tier {
            QrTier::Fused => self.reflectors() > 0 && self.m.max(self.n) <= fused::MAX_ORDER,
            _ => narrow::team_size::<T>(self.m, self.n).is_some(),
        }
    }

    /// Whether it then beats the others at a job whose X has this many columns.
    pub fn suits_one_launch<T: Element>(self, tier: QrTier, columns: u32, device: &Properties) -> bool {
        let multiprocessors = device.multiprocessors as usize;
        if tier == QrTier::Fused {
            // All its blocks run at once, so the batch takes as long as one matrix.
            return self.count <= 2 * multiprocessors && columns <= fused::MAX_THREADS;
        }
        if self.n > FEW_COLUMNS {
            // Its registers leave room for few warps, so each column of X costs more. Short matrices have kernels of their own.
            let most_columns = if self.n <= 12 && self.m <= 512 { 12 } else { 6 };
            let fills_on_chip =
                columns == 0 && !T::DTYPE.is_double() && self.n > 12 && (97..=128).contains(&self.m);
            return self.m > small_apply::MAX_ROWS && columns <= most_columns && !fills_on_chip;
        }
        // A team takes the columns in turn, and as long for one row in each thread as for eight.
        let (team, least_rows) =
            (narrow::team_size::<T>(self.m, self.n).unwrap_or(0), if columns <= 2 { 2 } else { 3 });
        let is_wasteful = self.count >= 64 * multiprocessors && self.m < least_rows * team;
        let has_company = self.count >= 4 * multiprocessors && self.m > small_apply::MAX_ROWS;
        columns <= FEW_COLUMNS * if has_company { 3 } else { 1 } && !is_wasteful
    }
}
