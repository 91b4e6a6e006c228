//! Which kernels decompose a shape: a pure function of the shape and the device.

use crate::device::Properties;
use crate::scalar::Kernels;
use gpu_kernels::eigh::{jacobi, reduce, tiny};
use gpu_kernels::tile::BLOCK;
use std::fmt;

/// A way to decompose a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EighTier {
    /// Jacobi's method, a thread to a matrix.
    Tiny,
    /// Jacobi's method, a block to a matrix.
    Jacobi,
    /// Reduction to a tridiagonal matrix, then bisection, or divide and conquer.
    Reduce {
        /// The warps in a block of the reduction.
        warps: u32,
        /// The blocks that share a matrix. More read it sooner, and take longer over each barrier.
        team: u32,
        /// The largest order of a leaf. Smaller ones are less work, and need another level of merges.
        leaf: u32,
    },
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
    /// Past this order a thread's slot leaves too few warps on a multiprocessor.
    const TINY_LIMIT: u32 = 12;

    /// The built-in choice.
    pub fn choose<T: Kernels>(self, device: &Properties) -> EighTier {
        let multiprocessors = device.multiprocessors as usize;
        // A thread takes long over a matrix, which pays only when all multiprocessors have plenty.
        if (self.n <= 3 || self.count > 32 * multiprocessors) && self.allows::<T>(EighTier::Tiny, device) {
            EighTier::Tiny
        } else if self.n <= if self.count > 2 * multiprocessors { 36 } else { 48 } {
            EighTier::Jacobi
        } else {
            self.reduction(device)
        }
    }

    fn reduction(self, device: &Properties) -> EighTier {
        let side = self.n.div_ceil(BLOCK);
        let tiles = side * (side + 1) / 2;
        // A team's barriers cost about as much as five tiles for each warp, and half the tiles are done on average.
        let wanted = if tiles > 10 * reduce::MAX_WARPS { tiles / (2 * reduce::MAX_WARPS) } else { 1 };
        let fills_device = self.count > 4 * device.multiprocessors as usize;
        EighTier::Reduce {
            warps: if fills_device { side } else { tiles + side }.clamp(1, reduce::MAX_WARPS),
            team: wanted.min(self.largest_team(device)),
            leaf: if side <= 32 && self.count * side as usize > 8 * device.multiprocessors as usize {
                16
            } else {
                32
            },
        }
    }

    /// All blocks of all teams must run at once. The emulator runs as many as a launch asks for.
    fn largest_team(self, device: &Properties) -> u32 {
        let resident =
            if device.is_emulator { 24 } else { device.multiprocessors * if self.is_f64 { 1 } else { 2 } };
        (resident as usize / self.count.max(1)).max(1) as u32
    }

    /// The built-in choice, and its rivals.
    pub fn candidates<T: Kernels>(self, device: &Properties) -> Vec<EighTier> {
        let mut tiers = vec![self.choose::<T>(device), EighTier::Tiny, EighTier::Jacobi];
        if let (EighTier::Reduce { warps, team, leaf }, 17..) = (self.reduction(device), self.n) {
            // Each rival changes one size.
            tiers.extend([warps, warps / 2].map(|warps| EighTier::Reduce { warps, team, leaf }));
            tiers.extend([team / 2, 2 * team].map(|team| EighTier::Reduce { warps, team, leaf }));
            tiers.extend(
                [16, 32].map(|leaf| EighTier::Reduce { warps, team, leaf }).iter().filter(|_| self.vectors),
            );
        }
        crate::tuning::distinct(tiers.into_iter().filter(|&tier| self.allows::<T>(tier, device)))
    }

    /// Whether a tier can decompose this shape at all.
    pub fn allows<T: Kernels>(self, tier: EighTier, device: &Properties) -> bool {
        match tier {
            EighTier::Tiny => {
                self.n <= Self::TINY_LIMIT && tiny::shared_bytes::<T>(self.n) <= device.shared_bytes
            }
            EighTier::Jacobi => self.n <= jacobi::MAX_ORDER,
            EighTier::Reduce { warps, team, leaf } => {
                (1..=reduce::MAX_WARPS).contains(&warps)
                    && (1..=self.largest_team(device)).contains(&team)
                    && (2..=jacobi::MAX_ORDER).contains(&leaf)
            }
        }
    }
}

impl fmt::Display for EighTier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tiny => f.write_str("tiny"),
            Self::Jacobi => f.write_str("jacobi"),
            Self::Reduce { warps, team, leaf } => write!(f, "reduce warps={warps} team={team} leaf={leaf}"),
        }
    }
}
