//! Which kernels decompose a shape: a pure function of the shape and the device.

use crate::device::Properties;
use crate::scalar::Kernels;
use gpu_kernels::eigh::{jacobi, ql, reduce, tiny};
use gpu_kernels::tile::BLOCK;
use std::fmt;

/// A way to decompose a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EighTier {
    /// Jacobi's method, a thread to a matrix.
    Tiny,
    /// Jacobi's method, a block to a matrix.
    Jacobi,
    /// Reduction and QL iterations, a thread to a matrix.
    TinyQl,
    /// Reduction and QL iterations, a block to a matrix.
    Ql,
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
    /// The built-in choice.
    pub fn choose<T: Kernels>(self, device: &Properties) -> EighTier {
        let multiprocessors = device.multiprocessors as usize;
        // A thread takes long over a matrix, which pays only when all multiprocessors have plenty.
        if (self.n <= 3 || self.count > 32 * multiprocessors) && self.allows::<T>(EighTier::Tiny, device) {
            EighTier::Tiny
        } else if self.n <= if self.count > 2 * multiprocessors { 36 } else { jacobi::MAX_ORDER } {
            EighTier::Jacobi
        } else {
            self.reduction::<T>(device)
        }
    }

    fn reduction<T>(self, device: &Properties) -> EighTier {
        let (side, multiprocessors, most) =
            (self.n.div_ceil(BLOCK), device.multiprocessors as usize, reduce::max_warps::<T>());
        let tiles = side * (side + 1) / 2;
        // Blocks are small enough for the whole batch to run at once, if that leaves them a few warps.
        let room =
            (most as usize / self.count.div_ceil(multiprocessors).max(1)).max(side.min(4) as usize) as u32;
        let warps = (tiles + side).clamp(1, 1 << room.max(1).ilog2());
        // A team's barriers cost about as much as three tiles for each warp, and a third of the tiles are left on average.
        let wanted = if tiles > 9 * most { tiles / (2 * most) } else { 1 };
        EighTier::Reduce {
            warps,
            team: wanted.min((multiprocessors / self.count.max(1)).max(1) as u32),
            leaf: if side <= 32 && self.count * side as usize > 8 * multiprocessors { 16 } else { 32 },
        }
    }

    /// All blocks of all teams must run at once. The emulator runs as many as a launch asks for.
    fn largest_team(self, device: &Properties) -> u32 {
        ((if device.is_emulator { 24 } else { device.multiprocessors }) as usize / self.count.max(1)).max(1)
            as u32
    }

    /// The built-in choice, and its rivals.
    pub fn candidates<T: Kernels>(self, device: &Properties) -> Vec<EighTier> {
        let mut tiers =
            vec![self.choose::<T>(device), EighTier::Tiny, EighTier::TinyQl, EighTier::Jacobi, EighTier::Ql];
        if let (EighTier::Reduce { warps, team, leaf }, 17..) = (self.reduction::<T>(device), self.n) {
            // Each rival changes one size.
            tiers.extend([warps, warps / 2, 2 * warps, 4 * warps].map(|warps| EighTier::Reduce {
                warps,
                team,
                leaf,
            }));
            tiers.extend([team / 2, 2 * team].map(|team| EighTier::Reduce { warps, team, leaf }));
            tiers.extend(
                [16, 32].map(|leaf| EighTier::Reduce { warps, team, leaf }).iter().filter(|_| self.vectors),
            );
        }
        crate::tuning::distinct(tiers.into_iter().filter(|&tier| self.allows::<T>(tier, device)))
    }

    /// Whether a tier can decompose this shape at all.
    pub fn allows<T: Kernels>(self, tier: EighTier, device: &Properties) -> bool {
        let fits = |most: u32, bytes: fn(u32) -> u32| self.n <= most && bytes(self.n) <= device.shared_bytes;
        match tier {
            EighTier::Tiny => fits(tiny::MAX_ORDER, tiny::shared_bytes::<T>),
            EighTier::TinyQl => fits(tiny::MAX_ORDER, ql::thread::shared_bytes::<T>),
            EighTier::Ql => fits(ql::block::MAX_ORDER, ql::block::shared_bytes::<T>),
            EighTier::Jacobi => self.n <= jacobi::MAX_ORDER,
            EighTier::Reduce { warps, team, leaf } => {
                (1..=reduce::max_warps::<T>()).contains(&warps)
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
            Self::TinyQl => f.write_str("tiny ql"),
            Self::Ql => f.write_str("ql"),
            Self::Reduce { warps, team, leaf } => write!(f, "reduce warps={warps} team={team} leaf={leaf}"),
        }
    }
}
