//! Which kernel solves a shape: a pure function of the shape and the device.

use crate::plan::Select;
use crate::runtime::Properties;
use gpu_kernels::tile::{Element, TILE};
use gpu_kernels::triangular::{small, trsm, trsv};
use std::fmt;

/// A way to solve a batch of triangular systems.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SolveTier {
    /// One thread per right-hand side.
    Small,
    /// One right-hand side at a time.
    Trsv {
        /// The warps in a band.
        warps: u32,
    },
    /// 32 right-hand sides at a time. Past the width of a panel, products update the rest.
    Trsm {
        /// The warps in a band.
        warps: u32,
        /// The unknowns in one launch. More are quicker in the products, and leave less of the work to them.
        panel: u32,
    },
    /// The same, where products also do most of a panel. With a Cholesky factor in f32, they are split in FP16.
    Nested {
        /// The warps in a band.
        warps: u32,
        /// The terms of the large products, a multiple of the leaf.
        panel: u32,
        /// The unknowns in one launch.
        leaf: u32,
    },
}

/// `count` systems of order `n`, each with `vectors` right-hand sides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Shape {
    pub count: usize,
    pub n: u32,
    pub vectors: u32,
    /// Whether those are the identity's columns, which spares half of them at each step.
    pub inverts: bool,
    /// Whether the matrix is a Cholesky factor, which takes two passes.
    pub is_factor: bool,
}

impl Shape {
    /// Whether a thread for each right-hand side beats the kernels that work on whole tiles: because those would be
    /// mostly empty, or because the batch is so small that their two extra launches count.
    fn suits_threads<T: Element>(self, multiprocessors: usize) -> bool {
        let (n, vectors) = (self.n as usize, self.vectors as usize);
        let is_short = self.count.saturating_mul(n * (n + vectors)) <= 40_000 * multiprocessors;
        if self.n > TILE {
            // Short calls are quicker with a second warp, and in f32 so are many tiles that are half full.
            return !is_short && (T::DTYPE.is_double() || n <= 44 || vectors <= 16 || self.inverts);
        }
        let most = match vectors {
            3..=8 => TILE,
            _ if T::DTYPE.is_double() && self.inverts => TILE,
            _ if T::DTYPE.is_double() || vectors <= 2 => 28,
            _ => 24,
        };
        self.n <= most || (is_short && self.vectors <= small::THREADS)
    }
}

impl Select for Shape {
    type Tier = SolveTier;

    fn built_in<T: Element>(self, device: &Properties) -> SolveTier {
        let Self { count, n, vectors, inverts, .. } = self;
        let (side, multiprocessors) = (n.div_ceil(TILE).max(1), device.multiprocessors as usize);
        if self.allows::<T>(SolveTier::Small, device) && self.suits_threads::<T>(multiprocessors) {
            return SolveTier::Small;
        }
        // One at a time, each right-hand side reads all of L. That wins while it hides behind the chain of unknowns,
        // which is three times as long for `trsm`.
        let bytes = count.saturating_mul(vectors as usize * n.max(256) as usize * size_of::<T>());
        if vectors <= 2 || (vectors <= 128 && bytes <= multiprocessors * (5 << 10)) {
            let most = if side > trsv::MAX_WARPS { 4 } else { side };
            let fits = |&warps: &u32| trsv::shared_bytes::<T>(n, warps) <= device.shared_bytes;
            return SolveTier::Trsv { warps: (1..=most).rev().find(fits).unwrap_or(1) };
        }
        let tile_rows = count.saturating_mul(vectors.div_ceil(TILE) as usize);
        let tiles = tile_rows.saturating_mul(side as usize) / multiprocessors;
        // With a Cholesky factor in f32 the products are split in FP16, which is quick enough to give them more.
        let work = tiles * if inverts { 2 } else { 1 };
        let products_pay = n > if inverts { 768 } else { 512 };
        if self.is_factor && !T::DTYPE.is_double() && products_pay && work > if n > 1024 { 32 } else { 200 } {
            let leaf = if n <= 1024 {
                256
            } else if tiles > 128 {
                512
            } else {
                1024
            };
            let panel = if inverts && n > 6144 {
                2048
            } else if n > 3072 {
                1024
            } else {
                leaf
            };
            return SolveTier::Nested { warps: 4, panel, leaf };
        }
        // In f64 the products gain more on the kernel, so its panels are narrower.
        let (panel, most_tiles) = match T::DTYPE.is_double() {
            true => (if n <= 2048 { 256 } else { 512 }, 48),
            false => (1024, 32),
        };
        let is_whole = n <= 1024 || tiles <= if inverts { 16 } else { most_tiles };
        let panel = if is_whole { n.max(1) } else { panel };
        // Tall bands shorten the chain. In short ones, fewer warps wait for the others near the diagonal.
        let most = match (tiles.saturating_mul(size_of::<T>()), tile_rows > 4 * multiprocessors) {
            (..=128, _) => trsm::MAX_WARPS,
            (_, true) if side > 4 && panel == n => 2,
            _ => 4,
        };
        let fits = |&warps: &u32| trsm::shared_bytes::<T>(n, warps) <= device.shared_bytes;
        let warps = (1..=most.min(side)).rev().find(fits).unwrap_or(1);
        SolveTier::Trsm { warps, panel }
    }

    fn rivals<T: Element>(self, device: &Properties) -> Vec<SolveTier> {
        let mut tiers = vec![SolveTier::Small];
        for warps in [2, 4, 8]
            .into_iter()
            .filter(|&warps| trsm::shared_bytes::<T>(self.n, warps) <= device.shared_bytes)
        {
            tiers.extend(
                [256, 512, 1024].map(|panel| SolveTier::Trsm { warps, panel: panel.min(self.n.max(1)) }),
            );
            for (panel, leaf) in [(256, 256), (512, 512), (1024, 128), (1024, 256), (1024, 512), (2048, 256)]
            {
                tiers.extend((leaf < self.n).then_some(SolveTier::Nested { warps, panel, leaf }));
            }
        }
        tiers
    }

    fn allows<T: Element>(self, tier: SolveTier, _: &Properties) -> bool {
        match tier {
            SolveTier::Small => (1..=small::MAX_ORDER).contains(&self.n) && self.vectors > 0,
            SolveTier::Nested { panel, leaf, .. } => {
                panel >= leaf && leaf >= TILE && panel.is_multiple_of(leaf)
            }
            _ => true,
        }
    }
}

impl fmt::Display for SolveTier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Small => f.write_str("small"),
            Self::Trsv { warps } => write!(f, "trsv warps={warps}"),
            Self::Trsm { warps, panel } => write!(f, "trsm warps={warps} panel={panel}"),
            Self::Nested { warps, panel, leaf } => {
                write!(f, "nested warps={warps} panel={panel} leaf={leaf}")
            }
        }
    }
}
