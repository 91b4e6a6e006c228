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
        /// The unknowns that are applied to all the rest at once, a whole number of panels.
        depth: u32,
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
}

impl Shape {
    /// Whether a thread for each right-hand side beats the kernels that work on whole tiles: because those would be
    /// mostly empty, or because the batch is so small that their two extra launches count.
    fn suits_threads(self, multiprocessors: usize) -> bool {
        let (n, vectors) = (self.n as usize, self.vectors as usize);
        let is_short = self.count.saturating_mul(n * (n + vectors)) <= 40_000 * multiprocessors;
        n <= 12 || (n <= 24 && vectors <= 16) || (is_short && self.vectors <= small::THREADS)
    }
}

impl Select for Shape {
    type Tier = SolveTier;

    fn built_in<T: Element>(self, device: &Properties) -> SolveTier {
        let Self { count, n, vectors, inverts } = self;
        let (side, multiprocessors) = (n.div_ceil(TILE).max(1), device.multiprocessors as usize);
        if let Ok(text) = std::env::var("WF_TIER") {
            // LAB
            return match text.split(',').map(|x| x.parse().unwrap()).collect::<Vec<u32>>()[..] {
                // LAB
                [warps] => SolveTier::Trsv { warps }, // LAB
                [warps, panel, depth] => SolveTier::Trsm { warps, panel, depth }, // LAB
                _ => SolveTier::Small,                // LAB
            }; // LAB
        } // LAB
        if self.allows::<T>(SolveTier::Small, device) && self.suits_threads(multiprocessors) {
            return SolveTier::Small;
        }
        // One at a time, each right-hand side reads all of L. That wins while it hides behind the chain of unknowns,
        // which is longer for `trsm`, and much longer once that goes by panels.
        let bytes = count.saturating_mul(vectors as usize * n.max(256) as usize * size_of::<T>());
        let hidden_bytes = multiprocessors * if n > 512 { 16 << 10 } else { 6 << 10 };
        if vectors <= 2 || (vectors <= 32 && bytes <= hidden_bytes) {
            let most = if T::DTYPE.is_double() && side > trsv::MAX_WARPS { 4 } else { trsv::MAX_WARPS };
            let fits = |&warps: &u32| trsv::shared_bytes::<T>(n, warps) <= device.shared_bytes;
            return SolveTier::Trsv { warps: (1..=side.min(most)).rev().find(fits).unwrap_or(1) };
        }
        let tile_rows = count.saturating_mul(vectors.div_ceil(TILE) as usize);
        let most =
            if tile_rows > 4 * multiprocessors { side.div_ceil(2).min(4) } else { side.min(trsm::MAX_WARPS) };
        let fits = |&warps: &u32| trsm::shared_bytes::<T>(n, warps) <= device.shared_bytes;
        let warps = (1..=most).rev().find(fits).unwrap_or(1);
        let is_short =
            tile_rows.saturating_mul(side as usize) <= 32 * multiprocessors / if inverts { 2 } else { 1 };
        let panel = if n <= 1024 || is_short { n.max(1) } else { 512 };
        SolveTier::Trsm { warps, panel, depth: if panel < n && n >= 4096 { 1024 } else { panel } }
    }

    fn allows<T: Element>(self, tier: SolveTier, _: &Properties) -> bool {
        tier != SolveTier::Small || ((1..=small::MAX_ORDER).contains(&self.n) && self.vectors > 0)
    }
}

impl fmt::Display for SolveTier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Small => f.write_str("small"),
            Self::Trsv { warps } => write!(f, "trsv warps={warps}"),
            Self::Trsm { warps, panel, depth } => write!(f, "trsm warps={warps} panel={panel} depth={depth}"),
        }
    }
}
