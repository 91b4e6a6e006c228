//! The operations that kernels are made of, at two sizes.
//!
//! A [`Block`] is 32×32 and belongs to a warp, which works on it with fused multiply-adds: it can
//! [`factor`] one, [`solve`] one against a factor, and [`subtract_product`] of two from a third.
//!
//! A [`Fragment`] is a block in a warp's registers, which it multiplies by others on the tensor cores.
//!
//! A [`Tile`] is 64×64 and belongs to four warps. An [`Accumulator`] holds one in registers and
//! subtracts products from it on the tensor cores, from [`packed`] tiles that a [`Pipeline`] brings in.

mod accumulator;
mod bits;
mod block;
mod columns;
mod factor;
mod fragment;
mod lanes;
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
pub use factor::{factor, sqrt_from_inverse};
pub use fragment::{Fragment, Projection};
pub use lanes::{across_lanes, trade};
pub use packed::Element;
pub use pipeline::Pipeline;
pub use reflector::Reflector;
pub use scales::{SCALED_BOUND, Scales};
pub use serial::{fold, in_eights, in_steps};
pub use solve::solve;
pub use staging::{STAGING_WARPS, Staging, packed_lower};
pub use terms::Terms;
pub use update::subtract_product;
pub use walk::{Place, Walk};
pub use window::Window;

/// Calls `work` on the share of `0..count` that falls to one of several warps.
#[inline(always)]
pub fn share(warp: u32, warps: u32, count: u32, mut work: impl FnMut(u32)) {
    let mut item = warp;
    while item < count {
        work(item);
        item += warps;
    }
}
