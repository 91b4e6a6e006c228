//! Which kernels decompose a shape: a pure function of the shape and the device.

use crate::device::Properties;
use crate::scalar::Kernels;
use gpu_kernels::eigh::{jacobi, ql, reduce, resident, systolic, tiny};
use gpu_kernels::tile::BLOCK;
use std::fmt;

/// A way to decompose a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EighTier {
    /// Jacobi's method, a thread to a matrix.
    Tiny,
    /// Jacobi's method, a block to a matrix.
    Jacobi,
    /// The same in Brent and Luk's order, with fewer barriers and twice the shared memory.
    Systolic,
    /// Reduction and QL iterations, a thread to a matrix.
    TinyQl,
    /// Reduction and QL iterations, a block to a matrix.
    Ql,
    /// Reduction to a tridiagonal matrix, then bisection, or divide and conquer.
    Reduce(Reduce),
}

/// The choices on the way through a tridiagonal matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reduce {
    /// Whether a matrix stays in shared memory. Its steps are shorter there, but fewer matrices fit at once.
    pub is_resident: bool,
    /// The warps in a block of the reduction.
    pub warps: u32,
    /// The blocks that share a matrix. More read it sooner, and take longer over each barrier.
    pub team: u32,
    /// The largest order of a leaf. Smaller ones are less work, and need another level of merges.
    pub leaf: u32,
}

/// All that the choice depends on, beside the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Shape {
    pub count: usize,
    pub n: u32,
    pub is_f64: bool,
    pub vectors: bool,
}

impl Shape {
    /// The built-in choice.
    pub fn choose<T: Kernels>(self, device: &Properties) -> EighTier {
        let multiprocessors = device.multiprocessors as usize;
        // A thread takes long over a matrix, which pays only when all multiprocessors have plenty.
        if (self.n <= 3 || self.count > 32 * multiprocessors) && self.allows::<T>(EighTier::Tiny, device) {
            EighTier::Tiny
        } else if self.n <= if self.count > 2 * multiprocessors { 36 } else { jacobi::MAX_ORDER } {
            EighTier::Jacobi
        } else {
            EighTier::Reduce(self.reduction::<T>(device))
        }
    }

    fn reduction<T>(self, device: &Properties) -> Reduce {
        let (side, multiprocessors, most) =
            (self.n.div_ceil(BLOCK), device.multiprocessors as usize, reduce::max_warps::<T>());
        let tiles = side * (side + 1) / 2;
        // Blocks are small enough for the whole batch to run at once, if that leaves them a few warps.
        let room =
            (most as usize / self.count.div_ceil(multiprocessors).max(1)).max(side.min(4) as usize) as u32;
        let warps = (tiles + side).clamp(1, 1 << room.max(1).ilog2());
        // A team's barriers cost about as much as three tiles for each warp, and a third of the tiles are left on average.
        let wanted = if tiles > 9 * most { tiles / (2 * most) } else { 1 };
        Reduce {
            is_resident: false,
            warps,
            team: wanted.min((multiprocessors / self.count.max(1)).max(1) as u32),
            leaf: if side <= 32 && self.count * side as usize > 8 * multiprocessors { 16 } else { 32 },
        }
    }

    /// The built-in choice, and its rivals.
    pub fn candidates<T: Kernels>(self, device: &Properties) -> Vec<EighTier> {
        let mut tiers = vec![
            self.choose::<T>(device),
            EighTier::Tiny,
            EighTier::TinyQl,
            EighTier::Jacobi,
            EighTier::Systolic,
            EighTier::Ql,
        ];
        if self.n > 16 {
            // Each rival changes one size.
            let plan @ Reduce { warps, team, .. } = self.reduction::<T>(device);
            let mut plans =
                [warps, warps / 2, 2 * warps, 4 * warps].map(|warps| Reduce { warps, ..plan }).to_vec();
            plans.extend([team / 2, 2 * team].map(|team| Reduce { team, ..plan }));
            plans.extend([16, 32].map(|leaf| Reduce { leaf, ..plan }).iter().filter(|_| self.vectors));
            plans.extend(self.resident::<T>(plan.leaf, device));
            tiers.extend(plans.into_iter().map(EighTier::Reduce));
        }
        crate::tuning::distinct(tiers.into_iter().filter(|&tier| self.allows::<T>(tier, device)))
    }

    /// The teams that hold the most matrices at once, and larger ones where the batch leaves room.
    fn resident<T>(self, leaf: u32, device: &Properties) -> Vec<Reduce> {
        let blocks = device.multiprocessors;
        let Some(least) = (1..=blocks).find(|&team| self.fits_resident::<T>(team, device)) else {
            return Vec::new();
        };
        let snug = blocks / (blocks / least);
        let widest = ((blocks as usize / self.count.max(1)) as u32).min(resident::groups(self.n)).max(snug);
        let plan = |team: u32, warps: u32| Reduce { is_resident: true, warps, team, leaf };
        let teams = [snug, 2 * snug, 4 * snug, widest / 2, widest].map(|team| team.clamp(snug, widest));
        let narrow = [2, 4].map(|warps| plan(1, warps)).into_iter().filter(|_| snug == 1);
        teams.map(|team| plan(team, resident::MAX_WARPS)).into_iter().chain(narrow).collect()
    }

    fn fits_resident<T>(self, team: u32, device: &Properties) -> bool {
        resident::shared_bytes::<T>(self.n, team) <= device.shared_bytes.into()
    }

    /// Whether a tier can decompose this shape at all.
    pub fn allows<T: Kernels>(self, tier: EighTier, device: &Properties) -> bool {
        let fits = |most: u32, bytes: fn(u32) -> u32| self.n <= most && bytes(self.n) <= device.shared_bytes;
        match tier {
            EighTier::Tiny => fits(tiny::MAX_ORDER, tiny::shared_bytes::<T>),
            EighTier::TinyQl => fits(tiny::MAX_ORDER, ql::thread::shared_bytes::<T>),
            EighTier::Ql => fits(ql::block::MAX_ORDER, ql::block::shared_bytes::<T>),
            EighTier::Systolic => fits(jacobi::MAX_ORDER, systolic::shared_bytes::<T>),
            EighTier::Jacobi => self.n <= jacobi::MAX_ORDER,
            EighTier::Reduce(Reduce { is_resident, warps, team, leaf }) => {
                // All blocks of a launch with teams must run at once. The emulator runs as many as it is asked to.
                let blocks = if device.is_emulator { 24 } else { device.multiprocessors as usize };
                let (most_warps, teams) = if is_resident {
                    (resident::MAX_WARPS, 1)
                } else {
                    (reduce::max_warps::<T>(), self.count.max(1))
                };
                (1..=most_warps).contains(&warps)
                    && (1..=(blocks / teams).max(1)).contains(&(team as usize))
                    && (2..=jacobi::MAX_ORDER).contains(&leaf)
                    && (!is_resident || self.fits_resident::<T>(team, device))
            }
        }
    }
}

impl fmt::Display for EighTier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tiny => f.write_str("tiny"),
            Self::Jacobi => f.write_str("jacobi"),
            Self::Systolic => f.write_str("systolic"),
            Self::TinyQl => f.write_str("tiny ql"),
            Self::Ql => f.write_str("ql"),
            Self::Reduce(Reduce { is_resident, warps, team, leaf }) => {
                let name = if *is_resident { "resident" } else { "reduce" };
                write!(f, "{name} warps={warps} team={team} leaf={leaf}")
            }
        }
    }
}
