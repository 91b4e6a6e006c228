//! Which kernels factor a shape: a pure function of the shape and the device.

use crate::Precision;
use crate::device::Properties;
use crate::scalar::Kernels;
use gpu_kernels::qr::strips::{self, MAX_WARPS};
use gpu_kernels::qr::{small, tiny};
use gpu_kernels::tile::BLOCK;
use std::fmt;

/// A way to factor a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QrTier {
    /// A thread to a matrix.
    Tiny,
    /// A thread to a column.
    Small {
        /// A block takes the matrices that fit in this many.
        threads: u32,
    },
    /// Strips of 32 columns.
    Strips {
        /// Who holds a strip.
        crew: Crew,
        /// The matrices that go through their strips together. Fewer stay in L2; more wait less.
        group: u32,
        /// The first strips of reflectors, if they get a launch of their own. That pays where the rows that are
        /// then left fit a much smaller crew.
        lead: Option<Lead>,
    },
}

/// A first launch of the strip kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lead {
    /// The strips of reflectors that it makes.
    pub strips: u32,
    /// Who holds a strip in it.
    pub crew: Crew,
}

/// The warps that share a strip.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Crew {
    /// The fragments in each warp's registers, or none to stream them. More share a step's fixed cost;
    /// fewer finish the step sooner.
    pub slots: u32,
    /// The most warps in a block. A strip that needs more goes to a team of blocks.
    pub warps: u32,
}

impl Crew {
    /// The built-in choice among kernels with these slots, for `count` matrices of this height that each
    /// have work for `busy` teams at once.
    pub(super) fn choose<T: Kernels>(
        kernels: &[(u32, impl Sized)],
        count: usize,
        busy: u32,
        rows: u32,
        device: &Properties,
    ) -> Self {
        let crews = kernels
            .iter()
            .filter(|(slots, _)| *slots > 0)
            .map(|&(slots, _)| Self::widest::<T>(slots, device));
        let crews: Vec<_> = crews.filter(|crew| crew.fits::<T>(count, rows, device)).collect();
        let size = |crew: &Self| crew.size(count, rows, device);
        let mut alone = crews.iter().filter(|crew| crew.slots < 4 && size(crew).1 == 1);

        let best = if fills(device, count, rows) {
            // A step takes about as long as three slots more would, and other blocks fill that time.
            let cost =
                |crew: &&Self| 60 * (3 + crew.slots) / crew.residency::<T>(size(crew).0, device).min(4);
            alone.min_by_key(cost)
        } else {
            // A second block doubles the time of a step, after which more cost little while there is room.
            let has_room = |crew: &&Self| count * (busy * size(crew).1) as usize <= resident(device) as usize;
            alone.next().or(crews.iter().find(has_room))
        };
        best.or(crews.last()).copied().unwrap_or(Self::widest::<T>(0, device))
    }

    /// The warps in a block and the blocks in a team, for `count` matrices with this many rows.
    pub(super) fn size(self, count: usize, rows: u32, device: &Properties) -> (u32, u32) {
        let warps = rows.div_ceil(BLOCK).div_ceil(if self.slots == 0 { 2 } else { self.slots }).max(1);
        let fair_share = (resident(device) as usize / count.max(1)).max(1) as u32;
        let team = warps.div_ceil(self.warps).min(if self.slots == 0 { fair_share } else { u32::MAX });
        (warps.div_ceil(team).min(self.warps), team)
    }

    /// The same slots, and as many warps as the device has shared memory for.
    pub(super) fn widest<T: Kernels>(slots: u32, device: &Properties) -> Self {
        let fits = |&warps: &u32| strips::shared_bytes::<T>(warps, slots.max(1)) <= device.shared_bytes;
        Self { slots, warps: (1..=MAX_WARPS).rev().find(fits).unwrap_or(1) }
    }

    fn fits<T: Kernels>(self, count: usize, rows: u32, device: &Properties) -> bool {
        (1..=Self::widest::<T>(self.slots, device).warps).contains(&self.warps)
            && self.size(count, rows, device).1 <= resident(device)
    }

    /// The blocks that a multiprocessor holds, by their registers and their shared memory.
    pub(super) fn residency<T: Kernels>(self, warps: u32, device: &Properties) -> u32 {
        let most_warps = if self.slots == 1 && !T::IS_F64 { strips::LEAN_THREADS / 32 } else { MAX_WARPS };
        (most_warps / warps)
            .min(device.shared_bytes / strips::shared_bytes::<T>(warps, self.slots.max(1)))
            .max(1)
    }
}

/// Whether the strips of `count` matrices are too many to each have a block with a warp for every fragment.
fn fills(device: &Properties, count: usize, rows: u32) -> bool {
    let multiprocessors = device.multiprocessors as usize;
    let warps = multiprocessors * (strips::LEAN_THREADS / BLOCK) as usize;
    count >= multiprocessors && count.saturating_mul(rows.div_ceil(BLOCK) as usize) > warps
}

/// The blocks that are sure to run at once. The emulator runs as many as a launch asks for.
pub(super) fn resident(device: &Properties) -> u32 {
    if device.is_emulator { 8 } else { device.multiprocessors }
}

/// All that the choice depends on, beside the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Shape {
    pub count: usize,
    pub m: u32,
    pub n: u32,
    pub is_f64: bool,
    pub precision: Precision,
}

impl Shape {
    /// From this many reflectors on, the reduced modes' bound of 20·n eps leaves room for an 11-bit product.
    const REDUCED_FROM: u32 = 512;

    pub fn reflectors(self) -> u32 {
        self.m.min(self.n)
    }

    pub fn is_reduced(self) -> bool {
        self.precision != Precision::Accurate && self.reflectors() >= Self::REDUCED_FROM
    }

    /// The built-in choice.
    pub fn choose<T: Kernels>(self, device: &Properties) -> QrTier {
        let small = QrTier::Small { threads: 128 };
        // A thread takes long over a matrix, which pays only when all multiprocessors have plenty.
        if self.count > 64 * device.multiprocessors as usize && self.allows::<T>(QrTier::Tiny, device) {
            QrTier::Tiny
        } else if self.allows::<T>(small, device) {
            small
        } else {
            self.choose_strips::<T>(device)
        }
    }

    /// The built-in choice among the strip kernels.
    pub fn choose_strips<T: Kernels>(self, device: &Properties) -> QrTier {
        let kernels = if self.is_reduced() { T::QR_STRIPS_REDUCED } else { T::QR_STRIPS };
        // The strips behind the one that is being factored must keep up with it.
        let busy = (self.n.div_ceil(BLOCK) / 12).max(2);
        let crew_for = |rows: u32| Crew::choose::<T>(kernels, self.count, busy, rows, device);
        let (crew, fragments) = (crew_for(self.m), self.m.div_ceil(BLOCK));
        // One fragment more than a power of two leaves a multiprocessor with idle slots, or with fewer warps.
        if fills(device, self.count, self.m)
            && self.reflectors() > 4 * BLOCK
            && (fragments - 1).is_power_of_two()
        {
            let lead = Some(Lead { strips: 1, crew });
            return QrTier::Strips { crew: crew_for(self.m - BLOCK), group: u32::MAX, lead };
        }
        // A few rows too many for one block are got out of the way first.
        let spare = fragments.saturating_sub(crew.slots * crew.warps);
        let pays =
            crew.slots >= 2 && (1..=crew.slots).contains(&spare) && 8 * spare * BLOCK <= self.reflectors();
        QrTier::Strips { crew, group: u32::MAX, lead: pays.then_some(Lead { strips: spare, crew }) }
    }

    /// The built-in choice, and its rivals.
    pub fn candidates<T: Kernels>(self, device: &Properties) -> Vec<QrTier> {
        let mut tiers = vec![self.choose::<T>(device), self.choose_strips::<T>(device), QrTier::Tiny];
        tiers.extend(
            [32, 64, 128, 256]
                .map(|threads| QrTier::Small { threads })
                .iter()
                .filter(|tier| matches!(tier, QrTier::Small { threads } if *threads >= self.n)),
        );
        let kernels = T::QR_STRIPS.iter().filter(|&&(slots, _)| slots > 0 && self.m > BLOCK);
        let crews = kernels.map(|&(slots, _)| Crew::widest::<T>(slots, device));
        for crew in crews.clone() {
            let (warps, team) = crew.size(self.count, self.m, device);
            let at_once = (device.multiprocessors * crew.residency::<T>(warps, device) / team).max(1);
            let group = if (at_once as usize) < self.count { at_once.div_ceil(2) } else { u32::MAX };
            tiers.extend([u32::MAX, group].map(|group| QrTier::Strips { crew, group, lead: None }));
            let spare = self.m.div_ceil(BLOCK) - (1 << self.m.div_ceil(BLOCK).ilog2());
            let leads = crews.clone().map(|crew| Some(Lead { strips: spare, crew }));
            tiers.extend(leads.map(|lead| QrTier::Strips { crew, group: u32::MAX, lead }));
        }
        crate::tuning::distinct(tiers.into_iter().filter(|&tier| self.allows::<T>(tier, device)))
    }

    /// Whether a tier can factor this shape at all.
    pub fn allows<T: Kernels>(self, tier: QrTier, device: &Properties) -> bool {
        match tier {
            QrTier::Tiny => {
                (1..=tiny::HEIGHTS[1]).contains(&(self.m as usize))
                    && (1..=BLOCK).contains(&self.n)
                    && tiny::shared_bytes::<T>(self.m, self.n) <= 64 << 10
            }
            QrTier::Small { threads } => {
                (1..=small::HEIGHTS[2]).contains(&(self.m as usize))
                    && (1..=small::MAX_THREADS).contains(&self.n)
                    && threads <= small::MAX_THREADS
            }
            QrTier::Strips { crew, group, lead } => {
                let can_hold = |crew: Crew| {
                    T::QR_STRIPS.iter().any(|&(slots, _)| slots == crew.slots)
                        && crew.fits::<T>(self.count, self.m, device)
                };
                let strips = 1..self.reflectors().div_ceil(BLOCK);
                can_hold(crew)
                    && group > 0
                    && lead.is_none_or(|lead| can_hold(lead.crew) && strips.contains(&lead.strips))
            }
        }
    }
}

impl fmt::Display for QrTier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Tiny => f.write_str("tiny"),
            Self::Small { threads } => write!(f, "small threads={threads}"),
            Self::Strips { crew: Crew { slots, warps }, group, lead } => {
                write!(f, "strips slots={slots} warps={warps}")?;
                if group != u32::MAX {
                    write!(f, " group={group}")?;
                }
                lead.map_or(Ok(()), |lead| {
                    write!(f, " lead=(strips={} slots={})", lead.strips, lead.crew.slots)
                })
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Kernels, Precision, Properties, Shape};

    fn check<T: Kernels>(device: &Properties, precision: Precision) {
        for m in (1..300).chain((8..22).flat_map(|bits| [0, 1, 33].map(|more| (1 << bits) + more))) {
            for (count, n) in
                [1, 7, 132, 700, 1 << 20].into_iter().flat_map(|count| [1, 129, 600].map(|n| (count, n)))
            {
                let shape = Shape { count, m, n, is_f64: T::IS_F64, precision };
                let tier = shape.choose::<T>(device);
                assert!(shape.allows::<T>(tier, device), "`{tier}` for {shape:?} on {}", device.name);
            }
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
