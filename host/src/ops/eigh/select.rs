//! Which kernels decompose a shape: a pure function of the shape and the device.

use super::band_sizes::BandSizes;
use super::route::Route;
use super::stages::Stages;
use crate::plan::{Precision, Select};
use crate::runtime::Properties;
use gpu_kernels::eigh::{jacobi, ql, reduce, resident, tiny};
use gpu_kernels::tile::{Element, TILE};
use std::fmt;

/// The least order at which a reduction in two stages is considered.
const TWO_STAGES_FROM: u32 = 384;

/// A way to decompose a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EighTier {
    /// Jacobi's method, one thread per matrix.
    Tiny,
    /// Reduction and QL iterations, one thread per matrix.
    Ql,
    /// Jacobi's method, one block per matrix.
    Jacobi,
    /// Reduction to a tridiagonal matrix, then bisection, or divide and conquer.
    Reduce(Reduce),
}

/// The choices on the way through a tridiagonal matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reduce {
    /// Whether it goes by way of a band matrix. Then the next four are not used.
    pub in_two_stages: bool,
    /// The steps that stream the matrix from global memory, before the rest stays on the chip.
    pub streamed: u32,
    /// The blocks that share a matrix in those steps.
    pub streaming: GroupSize,
    /// The launches that then keep a triangle there.
    pub triangle: Stages,
    /// The blocks that keep whole rows of what those leave, if they leave any.
    pub resident: GroupSize,
    /// The largest order of a leaf. Smaller ones are less work, and need another level of merges.
    pub leaf: u32,
    /// The parts in which the last merge writes its U and multiplies by it. More need less memory.
    pub slabs: u32,
}

/// The size of a group of blocks that shares a matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GroupSize {
    /// More get through the matrix sooner, and take longer over each exchange.
    pub blocks: u32,
    /// In each block.
    pub warps: u32,
}

impl Reduce {
    /// The streamed steps are a multiple of 32, and never include the last.
    pub(super) fn streamed_steps(self, n: u32) -> u32 {
        self.streamed.min(n.saturating_sub(2)) / TILE * TILE
    }

    /// The order of a leaf, and how often merges double it. That may pass n, and the rest is padding.
    pub(super) fn leaves(self, n: u32) -> (u32, u32) {
        let levels = n.div_ceil(self.leaf).next_power_of_two().ilog2();
        (n.div_ceil(1 << levels), levels)
    }
}

/// All that the choice depends on, beside the type and the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Shape {
    pub count: usize,
    pub n: u32,
    pub vectors: bool,
    pub precision: Precision,
}

impl Select for Shape {
    type Tier = EighTier;

    /// The thresholds are where the tuner's rankings on an H200 change.
    fn built_in<T: Element>(self, device: &Properties) -> EighTier {
        let multiprocessors = device.multiprocessors as usize;
        let by_thread = if self.n <= 5 { EighTier::Tiny } else { EighTier::Ql };
        // Jacobi's method does the most arithmetic, in the shortest chain.
        let jacobi_pays_to = match self.count.div_ceil(multiprocessors) {
            // Without vectors a reduction has little left to do, and rotations in f64 are slow.
            0..=5 if T::DTYPE.is_double() && !self.vectors => 32,
            0..=1 => jacobi::MAX_ORDER,
            2..=5 => 40,
            6..=47 => 24,
            // A merge in f64 takes cuBLAS, which orders up to 24 must not need.
            _ if T::DTYPE.is_double() && self.vectors => 24,
            _ => 18,
        };
        if (self.n <= 3 || self.fills_with_threads(device)) && self.allows::<T>(by_thread, device) {
            by_thread
        } else if self.n <= jacobi_pays_to {
            EighTier::Jacobi
        } else {
            EighTier::Reduce(self.reduction::<T>(device))
        }
    }

    fn rivals<T: Element>(self, device: &Properties) -> Vec<EighTier> {
        let mut tiers = vec![EighTier::Tiny, EighTier::Ql, EighTier::Jacobi];
        if self.n > 16 {
            // Each rival changes one size.
            let plan = self.reduction::<T>(device);
            let mut plans = vec![plan];
            // The routes for fewer matrices have larger groups, and those for more have smaller ones.
            let counts = [1, self.count / 2, self.count.saturating_mul(2), 1 << 20];
            plans.extend(
                counts.map(|count| Reduce {
                    slabs: plan.slabs,
                    ..Self { count, ..self }.reduction::<T>(device)
                }),
            );
            if plan.triangle.left_of(self.n) > 0 && !plan.in_two_stages {
                plans.extend(plan.resident.rivals().map(|resident| Reduce { resident, ..plan }));
            }
            if plan.streamed > 0 && !plan.in_two_stages {
                plans.extend(plan.streaming.rivals().map(|streaming| Reduce { streaming, ..plan }));
            }
            if self.n >= TWO_STAGES_FROM {
                plans.push(Reduce { in_two_stages: !plan.in_two_stages, ..plan });
            }
            if self.vectors {
                plans.extend([8, 16, 24, 32].map(|leaf| Reduce { leaf, ..plan }));
            }
            tiers.extend(plans.into_iter().filter(|plan| plan.leaf < self.n).map(EighTier::Reduce));
        }
        tiers
    }

    fn allows<T: Element>(self, tier: EighTier, device: &Properties) -> bool {
        let fits = |most: u32, bytes: fn(u32) -> u32| self.n <= most && bytes(self.n) <= device.shared_bytes;
        match tier {
            EighTier::Tiny => fits(tiny::MAX_ORDER, tiny::shared_bytes::<T>),
            EighTier::Ql => fits(ql::MAX_ORDER, ql::shared_bytes::<T>),
            EighTier::Jacobi => fits(jacobi::MAX_ORDER, jacobi::shared_bytes::<T>),
            EighTier::Reduce(Reduce { leaf, slabs, .. })
                if !(2..=jacobi::MAX_ORDER).contains(&leaf) || slabs == 0 =>
            {
                false
            }
            EighTier::Reduce(Reduce { in_two_stages: true, .. }) if self.n > TILE => {
                BandSizes::new::<T>(self, device).is_some()
            }
            EighTier::Reduce(plan @ Reduce { streaming, triangle, resident, .. }) => {
                // All blocks of a launch with groups must run at once.
                let blocks = |group: GroupSize| device.resident_blocks(group.warps) as usize;
                let rest = self.n - plan.streamed_steps(self.n);
                streaming.is_within(blocks(streaming) / self.count.max(1), reduce::max_warps::<T>())
                    && resident.is_within(blocks(resident), resident::MAX_WARPS)
                    && triangle.of_order(rest).all(|(n, stage)| stage.fits::<T>(n, device))
                    && resident::shared_bytes::<T>(triangle.left_of(rest), resident.blocks)
                        <= device.shared_bytes.into()
            }
        }
    }
}

impl Shape {
    /// Whether a reduction in two stages takes one TF32 product. The residual is then about 6000 eps, which the reduced
    /// modes' bound allows with room to spare from this order on.
    pub(super) fn rounds_products(self) -> bool {
        self.precision == Precision::Fast && self.n >= 768
    }

    /// Two stages round more, so they must be clearly quicker than this. They also do three times the arithmetic.
    fn suits_two_stages<T: Element>(self, microseconds: f64, device: &Properties) -> bool {
        let sizes = BandSizes::new::<T>(self, device)
            .filter(|_| self.n >= TWO_STAGES_FROM && (device.has_fast_f64 || !T::DTYPE.is_double()));
        sizes.is_some_and(|sizes| 1.12 * sizes.microseconds::<T>(self, device) < microseconds)
    }

    /// A thread takes long over a matrix, which pays only when all multiprocessors have plenty.
    fn fills_with_threads(self, device: &Properties) -> bool {
        self.count > 48 * device.multiprocessors as usize
    }

    /// The kernel for the leaves of divide and conquer.
    pub(super) fn for_leaves<T: Element>(self, plan: Reduce, device: &Properties) -> EighTier {
        let (n, levels) = plan.leaves(self.n);
        // The larger ones of a long T take more passes, and then Jacobi's method is as quick.
        let leaves = Self { count: self.count.saturating_mul(1 << levels), n, vectors: true, ..self };
        if leaves.fills_with_threads(device)
            && (n <= 12 || levels <= 2)
            && leaves.allows::<T>(EighTier::Ql, device)
        {
            EighTier::Ql
        } else {
            EighTier::Jacobi
        }
    }

    fn reduction<T: Element>(self, device: &Properties) -> Reduce {
        let (side, multiprocessors) = (self.n.div_ceil(TILE), device.multiprocessors as usize);
        let Route { microseconds, on_chip_from, triangle, resident } = Route::quickest::<T>(self, device);
        let streamed = self.n.saturating_sub(on_chip_from).next_multiple_of(TILE);

        // A group's barriers cost about as much as three tiles for each warp, and a third of the tiles are left on
        // average.
        let (tiles, warps) = (side * (side + 1) / 2, reduce::max_warps::<T>());
        let fits_cache = multiprocessors * (self.n as usize).pow(2) * size_of::<T>() <= device.cache_bytes;
        let streaming = GroupSize {
            blocks: if tiles > 8 * warps {
                (tiles / (2 * warps)).min((multiprocessors / self.count.max(1)).max(1) as u32)
            } else {
                1
            },
            // Two matrices share a multiprocessor as long as L2 holds them all.
            warps: if fits_cache && self.count > multiprocessors { warps / 2 } else { warps },
        };
        let leaf = if side <= 8 && self.count * side as usize > 8 * multiprocessors { 16 } else { 24 };
        let in_two_stages = self.suits_two_stages::<T>(microseconds, device);
        let plan = Reduce { in_two_stages, streamed, streaming, triangle, resident, leaf, slabs: 1 };
        Reduce { slabs: self.slabs::<T>(plan), ..plan }
    }

    /// The fewest with which the large arrays take three times the input, and 64 MiB. Those are the reflectors, the
    /// eigenvectors of the last merge and of its halves, and a slab.
    fn slabs<T>(self, plan: Reduce) -> u32 {
        let (leaf, levels) = plan.leaves(self.n);
        let [input, padded] = [self.n, leaf << levels].map(|order| (order as usize).pow(2));
        let room = 3 * input + (64 << 20) / size_of::<T>() / self.count.max(1);
        let fit = |slabs: &u32| input + 3 * padded / 2 + padded / *slabs as usize <= room;
        if self.vectors { (1..8).find(fit).unwrap_or(8) } else { 1 }
    }
}

impl GroupSize {
    fn is_within(self, blocks: usize, warps: u32) -> bool {
        (1..=blocks.max(1)).contains(&(self.blocks as usize)) && (1..=warps).contains(&self.warps)
    }

    fn rivals(self) -> [Self; 4] {
        let Self { blocks, warps } = self;
        [(blocks / 2, warps), (2 * blocks, warps), (blocks, warps / 2), (blocks, 2 * warps)]
            .map(|(blocks, warps)| Self { blocks, warps })
    }
}

impl fmt::Display for EighTier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tiny => f.write_str("tiny"),
            Self::Ql => f.write_str("ql"),
            Self::Jacobi => f.write_str("jacobi"),
            Self::Reduce(Reduce { in_two_stages, streamed, streaming, triangle, resident, leaf, slabs }) => {
                f.write_str(if *in_two_stages { "two-stage" } else { "reduce" })?;
                if !in_two_stages {
                    if *streamed > 0 {
                        write!(f, " streamed=(steps={streamed} {streaming})")?;
                    }
                    triangle.fmt(f)?;
                    if triangle.left_of(u32::MAX) > 0 {
                        write!(f, " resident=({resident})")?;
                    }
                }
                write!(f, " leaf={leaf}")?;
                if *slabs > 1 { write!(f, " slabs={slabs}") } else { Ok(()) }
            }
        }
    }
}

impl fmt::Display for GroupSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "blocks={} warps={}", self.blocks, self.warps)
    }
}

#[cfg(test)]
mod tests {
    use super::{EighTier, Element, Precision, Properties, Select, Shape};

    fn check<T: Element>(device: &Properties) {
        for n in (0..700).chain((700..9000).step_by(31)).chain([1 << 20]) {
            for count in [0, 1, 2, 7, 21, 66, 67, 132, 133, 700, 3000, 1 << 20] {
                let shape = Shape { count, n, vectors: true, precision: Precision::Accurate };
                let tier = shape.built_in::<T>(device);
                assert!(shape.allows::<T>(tier, device), "`{tier}` for {shape:?} on {}", device.name);
            }
        }
    }

    #[test]
    fn f64_to_order_24_has_no_merges() {
        for device in &Properties::samples() {
            for (count, n) in
                [1, 700, 1 << 20].into_iter().flat_map(|count| (0..=24).map(move |n| (count, n)))
            {
                let tier =
                    Shape { count, n, vectors: true, precision: Precision::Accurate }.built_in::<f64>(device);
                assert!(!matches!(tier, EighTier::Reduce(_)), "{count} × {n} on {}", device.name);
            }
        }
    }

    #[test]
    fn every_shape_has_a_plan_on_every_gpu() {
        for device in &Properties::samples() {
            check::<f32>(device);
            check::<f64>(device);
        }
    }
}
