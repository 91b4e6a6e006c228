//! The launches that keep a triangle on the chip. As a matrix shrinks it needs fewer blocks, and more matrices go at once.

use crate::runtime::Properties;
use gpu_kernels::eigh::triangle::{Layout, MAX_CLASSES, MAX_WIDTH, max_warps, shared_bytes};
use gpu_kernels::tile::TILE;
use std::array::from_fn;
use std::fmt;

/// One launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stage {
    /// The order that it leaves, a multiple of 32. A matrix that is no larger skips it.
    pub until: u32,
    /// A group has half their square as its blocks. More get through the tiles sooner, and take longer over each exchange.
    pub classes: u32,
    /// The least warps in a block.
    pub warps: u32,
}

/// The launches in their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stages([Option<Stage>; 8]);

impl Stages {
    /// No launch.
    pub const NONE: Self = Self([None; 8]);

    /// From at most eight, each as its fields in their order.
    #[cfg(feature = "unstable")]
    pub fn new(stages: &[[u32; 3]]) -> Self {
        Self(from_fn(|index| {
            stages.get(index).map(|&[until, classes, warps]| Stage { until, classes, warps })
        }))
    }

    /// The same after one more, if there is room for that.
    pub(super) fn after(self, first: Stage) -> Option<Self> {
        self.0[7]
            .is_none()
            .then(|| Self(from_fn(|index| index.checked_sub(1).map_or(Some(first), |index| self.0[index]))))
    }

    /// Those that a matrix of order `n` goes through, each with the order that it starts at.
    pub(super) fn of_order(self, n: u32) -> impl Iterator<Item = (u32, Stage)> {
        let with_starts = self.0.into_iter().flatten().scan(n, |left, stage| {
            let start = *left;
            *left = start.min(stage.until);
            Some((start, stage))
        });
        with_starts.filter(|&(start, stage)| stage.until < start)
    }

    /// The order that they leave of it.
    pub(super) fn left_of(self, n: u32) -> u32 {
        self.of_order(n).last().map_or(n, |(_, stage)| stage.until)
    }
}

impl Stage {
    /// The layout, the warps in a block, and its shared memory, for a start at order `n`.
    pub(super) fn size<T>(self, n: u32) -> (Layout, u32, u32) {
        let layout = Layout::new(n, self.classes);
        let warps = self.warps.max(layout.segments()).min(max_warps::<T>());
        (layout, warps, shared_bytes::<T>(layout, warps))
    }

    /// The groups that run at once.
    pub(super) fn groups<T>(layout: Layout, device: &Properties) -> u32 {
        device.resident_blocks(max_warps::<T>()) / layout.blocks()
    }

    pub(super) fn fits<T>(self, n: u32, device: &Properties) -> bool {
        let is_valid = (1..=MAX_CLASSES).contains(&self.classes) && self.until.is_multiple_of(TILE);
        is_valid && n <= self.classes * MAX_WIDTH * TILE && {
            let (layout, warps, bytes) = self.size::<T>(n);
            layout.segments() <= warps
                && bytes <= device.shared_bytes
                && Self::groups::<T>(layout, device) > 0
        }
    }
}

impl fmt::Display for Stages {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.of_order(u32::MAX).try_for_each(|(_, Stage { until, classes, warps })| {
            write!(f, " triangle=(classes={classes} warps={warps}")?;
            if until > 0 { write!(f, " until={until})") } else { f.write_str(")") }
        })
    }
}
