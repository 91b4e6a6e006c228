//! 64×64 tiles in the form that the tensor cores read, and the products on them.
//!
//! A packed tile is cut along the product's inner index into k-slices. A slice has 64 rows of 128 bytes, and a row is
//! eight [`swizzled`] chunks of 16 bytes:
//!
//! ```text
//!   f32       hi hi hi hi lo lo lo lo     32 terms, each split into two FP16 values, x ≈ hi + lo
//!   Rounded   hi hi hi hi hi hi hi hi     64 terms, each rounded to FP16
//!   f64        x  x  x  x  x  x  x  x     16 terms
//! ```
//!
//! [`format`](super::format) has the arithmetic of that split, and one in TF32 with 16 terms.
//!
//! A packed tile has the same bytes in global and in shared memory, so it moves as one flat copy whatever the size,
//! strides and alignment of the matrix that it came from.

use super::format::{Format, Fp16, SPLIT_STEPS, Steps, product_by_mma, product_by_wgmma};
use super::{BLOCK_TILE, Bits, BlockTile, SCALED_BOUND, SplitOperand, TILE, Tile};
use crate::Typed;
use core::array::from_fn;
use simt::thread::thread_idx_x;
use simt::warp::{lane_id, sync_warp};
use simt::wgmma::{f16_m64n64k16, swizzled};
use simt::{Shared, fp16, is_hopper, keep_rolled, mma, rolled};

pub use super::format::Chunk;

/// The chunks in a slice.
pub const SLICE_CHUNKS: u32 = BLOCK_TILE * 8;
/// The bytes in a slice.
pub const SLICE_BYTES: u32 = SLICE_CHUNKS * size_of::<Chunk>() as u32;

/// A way to pack tiles of `T`. Each scalar type stands for the one that keeps its precision.
pub trait Packing<T> {
    /// The columns of a tile that one slice holds.
    const TERMS: u32;
    /// The slices in a tile.
    const SLICES: u32 = BLOCK_TILE / Self::TERMS;

    /// Chunks `quarter` and `quarter + 4` of the slice row whose terms start at `terms`, in a [`BlockTile`].
    fn pack(terms: Shared<T>, quarter: u32) -> [Chunk; 2];

    /// Subtracts `A·Bᵀ` from the 16 rows of a tile that `warp` holds. All four warps call this together.
    fn subtract_slices(sums: &mut [T; 32], slices: [Shared<Chunk>; 2], warp: u32);
}

/// A scalar type that tiles can be packed in.
pub trait Element: Bits + SplitOperand + Typed + Packing<Self> {
    /// The power of two that brings the square root of `diagonal` into the range of a packed tile.
    fn scale_for(diagonal: Self) -> Self;

    /// The reciprocal of a scale.
    fn invert_scale(self) -> Self;
}

impl Element for f32 {
    #[inline(always)]
    fn scale_for(diagonal: f32) -> f32 {
        // The diagonal is under 2^(exponent - 126), and so its root under 2^(⌈exponent / 2⌉ - 63).
        let exponent = diagonal.to_bits() >> 23 & 0xff;
        f32::from_bits(SCALED_BOUND.to_bits() + (63 << 23) - (exponent.div_ceil(2) << 23))
    }

    #[inline(always)]
    fn invert_scale(self) -> f32 {
        f32::from_bits(2 * 1f32.to_bits() - self.to_bits())
    }
}

/// f64 has tensor-core instructions of its own, so it is neither scaled nor split.
impl Element for f64 {
    #[inline(always)]
    fn scale_for(_: f64) -> f64 {
        1.0
    }

    #[inline(always)]
    fn invert_scale(self) -> f64 {
        1.0
    }
}

impl Packing<f32> for f32 {
    const TERMS: u32 = Fp16::TERMS;

    #[inline(always)]
    fn pack(terms: Shared<f32>, quarter: u32) -> [Chunk; 2] {
        Fp16::split(terms, quarter, 1.0)
    }

    #[inline(always)]
    fn subtract_slices(sums: &mut [f32; 32], slices: [Shared<Chunk>; 2], warp: u32) {
        subtract_in_fp16(sums, slices, SPLIT_STEPS, warp);
    }
}

/// f32 with 11 bits: half of the bytes, and one product in the place of three.
pub struct Rounded;

impl Packing<f32> for Rounded {
    const TERMS: u32 = BLOCK_TILE;

    #[inline(always)]
    fn pack(terms: Shared<f32>, quarter: u32) -> [Chunk; 2] {
        [0, TILE].map(|column| {
            let terms: [f32; 8] = BlockTile(terms).at(0, column).at(8 * quarter).load_array();
            from_fn(|pair| fp16::pack([terms[2 * pair], terms[2 * pair + 1]]))
        })
    }

    #[inline(always)]
    fn subtract_slices(sums: &mut [f32; 32], slices: [Shared<Chunk>; 2], warp: u32) {
        subtract_in_fp16(sums, slices, [(0, 0), (1, 1), (2, 2), (3, 3)], warp);
    }
}

#[inline(always)]
fn subtract_in_fp16<const S: usize>(
    sums: &mut [f32; 32],
    slices: [Shared<Chunk>; 2],
    steps: Steps<S>,
    warp: u32,
) {
    let product = match is_hopper() {
        true => product_by_wgmma(slices, steps, f16_m64n64k16::<false>, f16_m64n64k16::<true>),
        false => product_by_mma::<Fp16, S, 32>(slices, steps, warp),
    };
    for i in 0..32 {
        sums[i] -= product[i];
    }
}

impl Packing<f64> for f64 {
    const TERMS: u32 = 16;

    #[inline(always)]
    fn pack(terms: Shared<f64>, quarter: u32) -> [Chunk; 2] {
        [terms.cast().at(quarter).load(), terms.cast().at(quarter + 4).load()]
    }

    /// The order of the inner index is free. Lane `4g + t` takes chunks 2t and 2t + 1,
    /// which the swizzle puts in different banks. Each slice's product starts from zero, which rounds
    /// less than one long sum.
    #[inline(always)]
    fn subtract_slices(sums: &mut [f64; 32], [a, b]: [Shared<Chunk>; 2], warp: u32) {
        let (g, t) = (lane_id() / 4, lane_id() % 4);
        let terms = |slice: Shared<Chunk>, patch: u32, half: usize| -> [f64; 2] {
            slice.at(swizzled(g, 2 * t + half as u32)).at(swizzled(8 * patch, 0)).cast().load()
        };
        let left = [0, 1].map(|half| [terms(a, 2 * warp, half), terms(a, 2 * warp + 1, half)]);
        let product = |patch: u32| -> [f64; 4] {
            let mut sum = [[0.0; 2]; 2];
            for half in 0..2 {
                let (left, right) = (left[half], terms(b, patch, half));
                if is_hopper() {
                    sum = mma::f64_m16n8k8(left, right, sum);
                } else {
                    for i in 0..4 {
                        sum[i % 2] = mma::f64_m8n8k4(left[i % 2][i / 2], right[i / 2], sum[i % 2]);
                    }
                }
            }
            [sum[0][0], sum[0][1], sum[1][0], sum[1][1]]
        };

        if is_hopper() {
            for half in 0..2 {
                let products: [_; 4] = from_fn(|patch| product((4 * half + patch) as u32));
                (0..16).for_each(|i| sums[16 * half + i] -= products[i / 4][i % 4]);
                sync_warp(); // Else ptxas starts all eight products at once, which leaves no registers for their loads.
            }
        } else {
            // sm_80 has registers for only two 16×8 products at a time. A rolled loop cannot index registers, so each
            // pass updates the first eight sums and rotates them to the end.
            for pass in 0..rolled(4) {
                keep_rolled();
                let products = [product(2 * pass), product(2 * pass + 1)];
                *sums =
                    from_fn(|i| if i < 24 { sums[i + 8] } else { sums[i - 24] - products[i / 4 - 6][i % 4] });
            }
        }
    }
}

/// Packs a tile with four warps: `put(slice, row, chunk, value)` receives each chunk once.
#[inline(always)]
pub fn pack<T: Element, P: Packing<T>>(tile: BlockTile<T>, put: impl FnMut(u32, u32, u32, Chunk)) {
    pack_with(tile, P::TERMS, P::pack, put);
}

/// The same for slices of `terms` terms, with `split` in the place of [`Packing::pack`].
#[inline(always)]
pub fn pack_with<T: Element>(
    tile: BlockTile<T>,
    terms: u32,
    split: impl Fn(Shared<T>, u32) -> [Chunk; 2],
    mut put: impl FnMut(u32, u32, u32, Chunk),
) {
    let thread = thread_idx_x();
    for slice in 0..BLOCK_TILE / terms {
        for half in 0..2 {
            let (row, quarter) = (32 * half + thread / 4, thread % 4);
            let corner = tile.at(32 * half, slice * terms);
            let [first, second] = split(Tile::new(corner, 0).at(thread / 4, 0), quarter);
            put(slice, row, quarter, first);
            put(slice, row, quarter + 4, second);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Element, SCALED_BOUND};

    #[test]
    fn a_scaled_root_lies_just_under_the_bound() {
        for diagonal in [f32::MIN_POSITIVE, 1e-30, 0.49, 0.5, 1.0, 1.99, 2.0, 3.99, 4.0, 1e30, f32::MAX] {
            let scale = f32::scale_for(diagonal);
            let root = f64::from(diagonal).sqrt() * f64::from(scale) / f64::from(SCALED_BOUND);
            assert!((0.5..1.0).contains(&root), "{diagonal} scales to {root} of the bound");
            assert_eq!(scale * scale.invert_scale(), 1.0);
        }
    }
}
