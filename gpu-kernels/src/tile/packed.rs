//! 64×64 tiles in the form that the tensor cores read, and the products on them.
//!
//! A packed tile is cut along the product's inner index into k-slices. A slice has 64 rows of 128 bytes, and a row is
//! eight [`swizzled`] chunks of 16 bytes:
//!
//! ```text
//!   f32   hi hi hi hi lo lo lo lo     32 terms, each split into two FP16 values, x ≈ hi + lo
//!   f64    x  x  x  x  x  x  x  x     16 terms
//! ```
//!
//! An f32 product is then three FP16 products, `lo·hi + hi·lo + hi·hi`, as in Ootomo and Yokota (2022). That is
//! 3xTF32's idea at twice the speed. It needs values within FP16's range, which [`Scales`](super::Scales) see to.
//!
//! A packed tile has the same bytes in global and in shared memory, so it moves as one flat copy whatever the size,
//! strides and alignment of the matrix that it came from.

use super::{BLOCK_TILE, Bits, BlockTile, SCALED_BOUND, SplitOperand, Tile};
use crate::Typed;
use core::array::from_fn;
use simt::thread::thread_idx_x;
use simt::warp::lane_id;
use simt::wgmma::{self, Operand, swizzled};
use simt::{Shared, fp16, is_hopper, keep_rolled, mma, rolled};

/// Sixteen bytes of a slice.
pub type Chunk = [u32; 4];

/// The chunks in a slice.
pub const SLICE_CHUNKS: u32 = BLOCK_TILE * 8;
/// The bytes in a slice.
pub const SLICE_BYTES: u32 = SLICE_CHUNKS * size_of::<Chunk>() as u32;

/// A scalar type that tiles can be packed in.
pub trait Element: Bits + SplitOperand + Typed {
    /// The columns of a tile that one slice holds.
    const TERMS: u32 = 128 / size_of::<Self>() as u32;
    /// The slices in a tile.
    const SLICES: u32 = BLOCK_TILE / Self::TERMS;

    /// The power of two that brings the square root of `diagonal` into the range of a packed tile.
    fn scale_for(diagonal: Self) -> Self;

    /// The reciprocal of a scale.
    fn invert_scale(self) -> Self;

    /// Chunks `quarter` and `quarter + 4` of the slice row whose terms start at `terms`.
    fn pack(terms: Shared<Self>, quarter: u32) -> [Chunk; 2];

    /// Subtracts `A·Bᵀ` from the 16 rows of a tile that `warp` holds. All four warps call this together.
    fn subtract_slices(sums: &mut [Self; 32], a: Shared<Chunk>, b: Shared<Chunk>, warp: u32);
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

    #[inline(always)]
    fn pack(terms: Shared<f32>, quarter: u32) -> [Chunk; 2] {
        let terms: [f32; 8] = terms.at(8 * quarter).load_array();
        let (mut hi, mut lo) = ([0; 4], [0; 4]);
        for pair in 0..4 {
            let (x, y) = (terms[2 * pair], terms[2 * pair + 1]);
            hi[pair] = fp16::pack([x, y]);
            let [x_hi, y_hi] = fp16::unpack(hi[pair]);
            lo[pair] = fp16::pack([x - x_hi, y - y_hi]);
        }
        [hi, lo]
    }

    /// The tensor cores truncate as they add. So each slice's product starts from zero, takes its
    /// small terms first, and joins the running sum by an ordinary, rounded subtraction.
    #[inline(always)]
    fn subtract_slices(sums: &mut [f32; 32], a: Shared<Chunk>, b: Shared<Chunk>, warp: u32) {
        let product = if is_hopper() { split_product_wgmma(a, b) } else { split_product_mma(a, b, warp) };
        for i in 0..32 {
            sums[i] -= product[i];
        }
    }
}

/// One instruction multiplies a quarter of A's slice by a quarter of B's. Quarters 0 and 1 are hi, and 2 and 3 lo,
/// so these six pairs make `lo·hi + hi·lo + hi·hi`.
const SPLIT_STEPS: [(u32, u32); 6] = [(2, 0), (3, 1), (0, 2), (1, 3), (0, 0), (1, 1)];

#[inline(always)]
fn split_product_wgmma(a: Shared<Chunk>, b: Shared<Chunk>) -> [f32; 32] {
    let mut product = [0.0; 32];
    wgmma::fence(&mut product);
    for i in 0..SPLIT_STEPS.len() {
        let (left, right) = (Operand::new(a, SPLIT_STEPS[i].0), Operand::new(b, SPLIT_STEPS[i].1));
        match i {
            0 => wgmma::f16_m64n64k16::<false>(&mut product, left, right),
            _ => wgmma::f16_m64n64k16::<true>(&mut product, left, right),
        }
    }
    wgmma::commit();
    wgmma::wait(&mut product);
    product
}

#[inline(always)]
fn split_product_mma(a: Shared<Chunk>, b: Shared<Chunk>, warp: u32) -> [f32; 32] {
    let lane = lane_id();
    let mut left = [[0; 4]; 4];
    for step in 0..4 {
        left[step] = mma::load_patches(a.at(swizzled(16 * warp + lane % 16, 2 * step as u32 + lane / 16)));
    }
    let mut product = [0.0; 32];
    for patch in 0..8 {
        let row = 8 * patch as u32 + lane % 8;
        let hi = mma::load_patches(b.at(swizzled(row, lane / 8)));
        let lo = mma::load_patches(b.at(swizzled(row, 4 + lane / 8)));
        let right = [[hi[0], hi[1]], [hi[2], hi[3]], [lo[0], lo[1]], [lo[2], lo[3]]];
        let mut sum = [0.0; 4];
        for i in 0..SPLIT_STEPS.len() {
            sum = mma::f16_m16n8k16(left[SPLIT_STEPS[i].0 as usize], right[SPLIT_STEPS[i].1 as usize], sum);
        }
        for i in 0..4 {
            product[4 * patch + i] = sum[i];
        }
    }
    product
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

    #[inline(always)]
    fn pack(terms: Shared<f64>, quarter: u32) -> [Chunk; 2] {
        [terms.cast().at(quarter).load(), terms.cast().at(quarter + 4).load()]
    }

    /// The order of the inner index is free. Lane `4g + t` takes chunks 2t and 2t + 1,
    /// which the swizzle puts in different banks. Each slice's product starts from zero, which rounds
    /// less than one long sum.
    #[inline(always)]
    fn subtract_slices(sums: &mut [f64; 32], a: Shared<Chunk>, b: Shared<Chunk>, warp: u32) {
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
            let products: [_; 8] = from_fn(|patch| product(patch as u32));
            *sums = from_fn(|i| sums[i] - products[i / 4][i % 4]);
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
pub fn pack<T: Element>(tile: BlockTile<T>, mut put: impl FnMut(u32, u32, u32, Chunk)) {
    let thread = thread_idx_x();
    for slice in 0..T::SLICES {
        for half in 0..2 {
            let (row, quarter) = (32 * half + thread / 4, thread % 4);
            let terms = tile.at(32 * half, slice * T::TERMS);
            let [first, second] = T::pack(Tile::new(terms, 0).at(thread / 4, 0), quarter);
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
