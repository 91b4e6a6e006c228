//! The operations that kernels are made of.
//!
//! A [`Block`] is 32×32 and belongs to a warp, which works on it with fused multiply-adds: it can
//! [`factor`] one, [`solve`] one against a factor, and [`subtract_product`] of two from a third.
//!
//! A [`Fragment`] is a block in a warp's registers, which it multiplies by others on the tensor cores.
//!
//! A [`Tile`] is 64×64 and belongs to four warps. An [`Accumulator`] holds one in registers and
//! subtracts products from it on the tensor cores, from [`packed`] tiles that a [`Pipeline`] brings in.
//!
//! The rest deals work out ([`share`], [`own_item`]), combines it
//! ([`across_lanes`], [`trade`], [`Mail`]), and moves matrices too small for a block ([`Staging`], [`Walk`]).

mod accumulator;
mod bits;
mod block;
mod columns;
mod deal;
mod factor;
mod fragment;
mod lanes;
mod mail;
pub mod packed;
mod pipeline;
mod reflector;
mod scales;
mod serial;
mod solve;
mod staging;
mod terms;
mod update;
mod walk;
mod window;

pub use accumulator::Accumulator;
pub use bits::Bits;
pub use block::{BLOCK, Block, TILE, TILE_THREADS, Tile};
pub use columns::{Columns, PANEL};
pub use deal::{own_item, share, warps_in_block};
pub use factor::{factor, sqrt_from_inverse};
pub use fragment::{Fragment, Projection};
pub use lanes::{across_bits, across_lanes, trade, trade_four};
pub use mail::{Mail, mail_words};
pub use packed::Element;
pub use pipeline::Pipeline;
pub use reflector::Reflector;
pub use scales::{SCALED_BOUND, Scales};
pub use serial::{fold, in_eights, in_steps, unrolled};
pub use solve::solve;
pub use staging::{STAGING_WARPS, Staging, packed_lower};
pub use terms::Terms;
pub use update::subtract_product;
pub use walk::{Place, Walk};
pub use window::Window;
