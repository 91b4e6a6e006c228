//! The ways to factor a batch, and to apply its Q.

use super::config::LaunchConfig;
use super::wide::Wide;
use crate::runtime::Context;
use gpu_kernels::tile::Element;
use std::fmt;

/// A way to factor a batch, or to apply its Q.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QrTier {
    /// One thread per matrix.
    Tiny,
    /// One thread per column.
    Small {
        /// A block takes the matrices that fit in this many.
        threads: u32,
    },
    /// A thread for each eight rows of a matrix with few columns.
    Narrow,
    /// One block per small matrix, with the whole of any operation in one launch.
    Fused,
    /// One block per matrix, in its registers.
    OnChip,
    /// Block columns of width 32, in registers.
    BlockColumns(ColumnPlan),
    /// Block columns as they are built in, with Q applied by matrix products.
    Products {
        /// The most reflectors in a block. More take fewer passes through memory, and more work for their `VᵀV`.
        width: u32,
    },
    /// Panels of 128 columns, each applied by a kernel that keeps W in registers. It is for f32 on Hopper.
    Wide {
        /// As for `Blocked`.
        tail: u32,
        /// The most blocks that share 128 columns, where those are too few to fill the GPU.
        sharers: u32,
    },
    /// The first columns by the narrow kernel, and the rest as is built in.
    Peeled {
        /// At most eight.
        columns: u32,
    },
    /// A tree of factorizations, for tall matrices.
    Tree(TreeSizes),
    /// Wide panels, each applied to the rest by GEMMs.
    Blocked {
        /// The columns in a panel. More make quicker GEMMs, and leave less of the work to them.
        width: u32,
        /// The last panel has up to this many more. A small matrix is bound by its chain of columns, which GEMMs
        /// only lengthen.
        tail: u32,
        /// The multiprocessors on which a panel is factored while the others finish the update before it, or zero to
        /// take turns.
        look_ahead: u32,
        /// The panels' tree, if they are to have one.
        tree: Option<TreeSizes>,
    },
}

/// The launches of a factorization by block columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ColumnPlan {
    /// The warps that hold a block column.
    pub config: LaunchConfig,
    /// The matrices that are worked on together. A few stay in L2, and many wait less for each other.
    pub sub_batch: u32,
    /// The first panels, if they get a launch of their own. That pays where the rows that are then left need far
    /// fewer warps or registers.
    pub peel: Option<Peel>,
}

impl ColumnPlan {
    /// One launch for all columns of all matrices.
    pub fn new(config: LaunchConfig) -> Self {
        Self { config, sub_batch: u32::MAX, peel: None }
    }
}

/// A first launch of the block-column kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Peel {
    /// The panels of 32 reflectors that it makes.
    pub panels: u32,
    /// The warps that hold a block column in it.
    pub config: LaunchConfig,
}

/// The sizes of a tree of factorizations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TreeSizes {
    /// The most rows in a leaf, which must be four times the columns or more. With more, there are fewer levels.
    pub leaf: u32,
    /// The most rows in the root, which must be a leaf's or more. With more, it takes a larger group of blocks.
    pub root: u32,
}

impl QrTier {
    /// The blocked driver needs cuBLAS in f64, and QR must run without that too.
    pub(super) fn can_run<T: Element>(self, ctx: &Context) -> bool {
        match self {
            Self::Blocked { .. } => !T::DTYPE.is_double() || ctx.device().start_blas().is_ok(),
            Self::Wide { .. } => Wide::exists::<T>(ctx.properties()),
            _ => true,
        }
    }
}

impl TreeSizes {
    /// Whether each level of this tree shortens a matrix with so many columns.
    pub(super) fn can_hold(self, columns: u32) -> bool {
        columns <= self.leaf / 4 && self.leaf <= self.root
    }
}

impl fmt::Display for QrTier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Tiny => f.write_str("tiny"),
            Self::Small { threads } => write!(f, "small threads={threads}"),
            Self::Narrow => f.write_str("narrow"),
            Self::Fused => f.write_str("fused"),
            Self::Products { width } => write!(f, "products width={width}"),
            Self::Wide { tail, sharers } => write!(f, "wide tail={tail} sharers={sharers}"),
            Self::Peeled { columns } => write!(f, "peeled columns={columns}"),
            Self::Tree(sizes) => sizes.fmt(f),
            Self::Blocked { width, tail, look_ahead, tree } => {
                write!(f, "blocked width={width} tail={tail} look-ahead={look_ahead}")?;
                tree.map_or(Ok(()), |sizes| write!(f, " panels=({sizes})"))
            }
            Self::OnChip => f.write_str("on-chip"),
            Self::BlockColumns(ColumnPlan { config: LaunchConfig { slots, warps }, sub_batch, peel }) => {
                write!(f, "block-columns slots={slots} warps={warps}")?;
                if sub_batch != u32::MAX {
                    write!(f, " sub-batch={sub_batch}")?;
                }
                peel.map_or(Ok(()), |peel| {
                    write!(f, " peel=(panels={} slots={})", peel.panels, peel.config.slots)
                })
            }
        }
    }
}

impl fmt::Display for TreeSizes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "tree leaf={} root={}", self.leaf, self.root)
    }
}
