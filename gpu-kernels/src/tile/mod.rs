//! What one warp or one thread block does to a tile: the operations that kernels are made of.
//!
//! | tile | size | where it is | what is done with it |
//! |---|---|---|---|
//! | [`Tile`] | 32×32 | shared memory | a warp can [`factor`] it, [`solve`] it, or [`subtract_product`] |
//! | [`Fragment`] | 32×32 | a warp's registers | products on the tensor cores, in 3xTF32 or f64 |
//! | [`BlockTile`] | 64×64 | shared memory | four warps work on its four quadrants, each a `Tile` |
//! | [`Accumulator`] | 64×64 | four warps' registers | products on the tensor cores, of [`packed`] tiles from a [`Pipeline`] |
//!
//! The rest are loops that spread work over threads ([`strided`], [`own_item`], [`OwnTile`], [`team`]), sums across a warp
//! ([`all_reduce`], [`reduce_scatter`]), and coalesced access to matrices that are smaller than a tile ([`Staging`],
//! [`Spread`], [`Walk`]).

mod accumulator;
mod bits;
mod columns;
mod factor;
pub mod format;
mod fragment;
mod logarithm;
mod look_ahead;
pub mod packed;
mod per_warp;
mod pipeline;
mod reduce;
mod reflector;
mod rotation;
mod scales;
mod serial;
mod shared;
mod sizes;
mod solve;
mod spectrum;
mod split;
mod spread;
mod staging;
mod strided;
pub mod team;
mod update;
mod walk;
mod whole;
mod window;

pub use accumulator::Accumulator;
pub use bits::Bits;
pub use columns::{Columns, PANEL};
pub use factor::{factor, sqrt_from_inverse};
pub use format::SCALED_BOUND;
pub use fragment::{Fragment, Projection};
pub use logarithm::logarithm;
pub use look_ahead::factor_with_look_ahead;
pub use packed::Element;
pub use per_warp::OwnTile;
pub use pipeline::Pipeline;
pub use reduce::{all_reduce, all_reduce_among, largest_in_block, reduce_scatter, reduce_scatter_four};
pub use reflector::Reflector;
pub use rotation::{MAX_SWEEPS, Rotation};
pub use scales::Scales;
pub use serial::{dot, dot_in_four_sums, each_index, fold, in_eights, in_steps, unrolled};
pub use shared::{BlockTile, Tile};
pub use sizes::{BLOCK_TILE, BLOCK_TILE_THREADS, TILE};
pub use solve::solve;
pub use spectrum::{Scale, Sign, precedes};
pub use split::{FULL_PRECISION, PLAIN_TF32, Quad, SplitOperand};
pub use spread::Spread;
pub use staging::{STAGING_WARPS, Staging, packed_lower};
pub use strided::{own_item, strided, warps_in_block};
pub use update::{panel_product, subtract_product};
pub use walk::{Place, Walk};
pub use whole::WholeTile;
pub use window::Window;
