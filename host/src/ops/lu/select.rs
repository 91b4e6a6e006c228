//! Which kernels factor a shape: a pure function of the shape and the device.
//!
//! | rows and columns | tier |
//! |---|---|
//! | to 4; in large batches to 16 | tiny |
//! | to 32 | warp |
//! | more | blocked, which up to 128 columns (f64: 96) is as a rule one panel |

use crate::plan::Select;
use crate::runtime::Properties;
use gpu_kernels::lu::panel;
use gpu_kernels::lu::small::tiny;
use gpu_kernels::tile::{Element, TILE};
use std::fmt;

/// About the multiply-adds that a multiprocessor does in a product while a panel is factored.
const WORK_BESIDE_PANEL: u32 = 12_000_000;

/// A way to factor a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LuTier {
    /// One thread per matrix.
    Tiny,
    /// One warp per matrix.
    Warp,
    /// Panel by panel.
    Blocked(LuBlocking),
}

/// The blocked tier. Each length is a multiple of 32, and is cut to what the kernels and the device hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LuBlocking {
    /// The columns between two large products. More make those quicker, and leave more to the small ones.
    pub width: u32,
    /// The most columns of the last panel.
    pub tail: u32,
    /// The most rows of a panel that one block takes.
    pub block_rows: u32,
    /// The fewest rows for each block of a group. With none, a taller panel is streamed.
    pub group_rows: u32,
    /// A panel runs beside a large product for each so many multiply-adds that a multiprocessor has in that. With
    /// zero there is no look-ahead.
    pub ahead: u32,
}

impl LuBlocking {
    /// As a width: there are no large products.
    pub const WHOLE: u32 = 1 << 30;
}

/// `count` matrices of m × n.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Shape {
    pub count: usize,
    pub m: u32,
    pub n: u32,
}

impl Shape {
    /// The number of pivots.
    pub fn steps(self) -> u32 {
        self.m.min(self.n)
    }

    /// Whether a thread for each matrix is quicker than a warp, whose chain of steps is shorter.
    pub fn is_many(self, device: &Properties) -> bool {
        self.count >= if self.m.max(self.n) > 12 { 64 } else { 32 } * device.multiprocessors as usize
    }

    fn blocking<T: Element>(self, device: &Properties) -> LuBlocking {
        let width = match (self.steps(), self.m.max(self.n)) {
            // The packed factors of its products would be larger than the matrix.
            (..=1024, 16_385..) => LuBlocking::WHOLE,
            (..=1536, _) => 128,
            (..=8192, _) => 256,
            _ => 512,
        };
        // The panels of many matrices fill the GPU by themselves, and a small product is over before one could start.
        let looks_ahead = self.steps() > 1536 && self.count * 8 <= device.multiprocessors as usize;
        let ahead = if looks_ahead { WORK_BESIDE_PANEL } else { 0 };
        LuBlocking { width, tail: panel::max_columns::<T>(), block_rows: 1024, group_rows: 256, ahead }
    }
}

impl Select for Shape {
    type Tier = LuTier;

    fn built_in<T: Element>(self, device: &Properties) -> LuTier {
        match self.m.max(self.n) {
            _ if self.steps() == 0 => LuTier::Warp,
            order if order <= 4 || (order <= tiny::MAX_ORDER && self.is_many(device)) => LuTier::Tiny,
            ..=TILE => LuTier::Warp,
            _ => LuTier::Blocked(self.blocking::<T>(device)),
        }
    }

    fn rivals<T: Element>(self, device: &Properties) -> Vec<LuTier> {
        let usual = self.blocking::<T>(device);
        let mut blockings = vec![LuBlocking { tail: TILE, ..usual }, LuBlocking { tail: 2 * TILE, ..usual }];
        if usual.width < self.steps() {
            blockings.extend([64, 128, 256, 512].map(|width| LuBlocking { width, ..usual }));
            blockings.extend(
                [0, WORK_BESIDE_PANEL, 2 * WORK_BESIDE_PANEL].map(|ahead| LuBlocking { ahead, ..usual }),
            );
        }
        if self.m > 512 {
            blockings.extend([128, 512].map(|group_rows| LuBlocking { group_rows, ..usual }));
            blockings.push(LuBlocking { block_rows: 512, group_rows: 256, ..usual });
        }
        let blocked = blockings.into_iter().filter(|_| self.m.max(self.n) > TILE).map(LuTier::Blocked);
        [LuTier::Tiny, LuTier::Warp].into_iter().chain(blocked).collect()
    }

    fn allows<T: Element>(self, tier: LuTier, _: &Properties) -> bool {
        match tier {
            LuTier::Tiny => self.steps() > 0 && self.m.max(self.n) <= tiny::MAX_ORDER,
            LuTier::Warp => self.steps() == 0 || self.m.max(self.n) <= TILE,
            LuTier::Blocked(LuBlocking { width, tail, block_rows, group_rows, .. }) => {
                let are_tiles =
                    [width, tail, block_rows, group_rows].iter().all(|size| size.is_multiple_of(TILE));
                self.steps() > 0 && are_tiles && width > 0 && tail > 0
            }
        }
    }
}

impl fmt::Display for LuTier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Tiny => f.write_str("tiny"),
            Self::Warp => f.write_str("warp"),
            Self::Blocked(LuBlocking { width, tail, block_rows, group_rows, ahead }) => {
                let width = if width == LuBlocking::WHOLE { "all".into() } else { width.to_string() };
                write!(f, "blocked width={width} tail={tail} rows={block_rows}/{group_rows} ahead={ahead}")
            }
        }
    }
}
