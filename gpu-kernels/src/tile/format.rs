//! The two ways to split f32 values for the tensor cores, and the product of two k-slices in either.
//!
//! Both keep 11 bits in hi and 11 in lo, and a product is `lo·hi + hi·lo + hi·hi`. In TF32 that is known as 3xTF32. In
//! FP16, as in Ootomo and Yokota (2022), it is twice as fast, but the values must be scaled into FP16's range.
//!
//! The tensor cores truncate as they add, which biases a long sum towards zero. So the product of two slices starts
//! from zero and takes its small terms first. The caller adds it to the running sum in ordinary, rounded f32.

use super::SplitOperand;
use simt::warp::lane_id;
use simt::wgmma::{self, Operand, swizzled};
use simt::{Shared, fp16, mma};

/// Sixteen bytes of a k-slice.
pub type Chunk = [u32; 4];

/// What no entry of a scaled factor exceeds. It is near the top of FP16's range so that the low half
/// of a split value is not subnormal.
pub const SCALED_BOUND: f32 = (1 << 14) as f32;

/// A type for hi and lo.
pub trait Format {
    /// The terms in a k-slice. Their hi values fill the first four chunks of a row, and their lo values the others.
    const TERMS: u32;

    /// Multiplies one quarter of the terms that start at `terms` by `scale`, and returns their hi and their lo chunk.
    fn split(terms: Shared<f32>, quarter: u32, scale: f32) -> [Chunk; 2];

    /// One warp's 16×8 product, over two chunks of each row.
    fn mma(a: [u32; 4], b: [u32; 2], sum: [f32; 4]) -> [f32; 4];

    /// Starts a warpgroup's 64×128 product, over two chunks of each row.
    fn wgmma<const ACCUMULATE: bool>(sum: &mut [f32; 64], a: Operand, b: Operand);

    /// The same with A in registers, as for [`mma`](Self::mma).
    fn wgmma_from_registers<const ACCUMULATE: bool>(sum: &mut [f32; 64], a: [u32; 4], b: Operand);
}

/// For values whose bound is known, and which are scaled to at most [`SCALED_BOUND`].
pub struct Fp16;

/// For any values.
pub struct Tf32;

impl Fp16 {
    /// The hi and the lo word of two values.
    #[inline(always)]
    pub fn split_pair([x, y]: [f32; 2]) -> (u32, u32) {
        let hi = fp16::pack([x, y]);
        let [x_hi, y_hi] = fp16::unpack(hi);
        (hi, fp16::pack([x - x_hi, y - y_hi]))
    }
}

impl Format for Fp16 {
    const TERMS: u32 = 32;

    #[inline(always)]
    fn split(terms: Shared<f32>, quarter: u32, scale: f32) -> [Chunk; 2] {
        let terms: [f32; 8] = terms.at(8 * quarter).load_array();
        let (mut hi, mut lo) = ([0; 4], [0; 4]);
        for pair in 0..4 {
            (hi[pair], lo[pair]) = Self::split_pair([terms[2 * pair] * scale, terms[2 * pair + 1] * scale]);
        }
        [hi, lo]
    }

    #[inline(always)]
    fn mma(a: [u32; 4], b: [u32; 2], sum: [f32; 4]) -> [f32; 4] {
        mma::f16_m16n8k16(a, b, sum)
    }

    #[inline(always)]
    fn wgmma<const ACCUMULATE: bool>(sum: &mut [f32; 64], a: Operand, b: Operand) {
        wgmma::f16_m64n128k16::<ACCUMULATE>(sum, a, b);
    }

    #[inline(always)]
    fn wgmma_from_registers<const ACCUMULATE: bool>(sum: &mut [f32; 64], a: [u32; 4], b: Operand) {
        wgmma::f16_m64n128k16_from_registers::<ACCUMULATE>(sum, a, b);
    }
}

impl Format for Tf32 {
    const TERMS: u32 = 16;

    #[inline(always)]
    fn split(terms: Shared<f32>, quarter: u32, scale: f32) -> [Chunk; 2] {
        let parts = terms.at(4 * quarter).load_array::<4>().map(|x| (x * scale).split());
        // The tensor cores would truncate lo. Splitting it once more rounds it instead, but could lose a NaN.
        let rounded = |lo: f32| if lo.is_nan() { lo } else { lo.split().hi };
        [parts.map(|x| x.hi.to_bits()), parts.map(|x| rounded(x.lo).to_bits())]
    }

    #[inline(always)]
    fn mma(a: [u32; 4], b: [u32; 2], sum: [f32; 4]) -> [f32; 4] {
        let (a, b) = (a.map(f32::from_bits), b.map(f32::from_bits));
        let [top, bottom] =
            mma::tf32_m16n8k8([[a[0], a[2]], [a[1], a[3]]], b, [[sum[0], sum[1]], [sum[2], sum[3]]]);
        [top[0], top[1], bottom[0], bottom[1]]
    }

    #[inline(always)]
    fn wgmma<const ACCUMULATE: bool>(sum: &mut [f32; 64], a: Operand, b: Operand) {
        wgmma::tf32_m64n128k8::<ACCUMULATE>(sum, a, b);
    }

    #[inline(always)]
    fn wgmma_from_registers<const ACCUMULATE: bool>(sum: &mut [f32; 64], a: [u32; 4], b: Operand) {
        wgmma::tf32_m64n128k8_from_registers::<ACCUMULATE>(sum, a, b);
    }
}

/// One instruction multiplies a quarter of A's slice by a quarter of B's. These are the quarters of each instruction.
pub type Steps<const S: usize> = [(u32, u32); S];

/// Quarters 0 and 1 are hi, and 2 and 3 lo, so these make `lo·hi + hi·lo + hi·hi`.
pub const SPLIT_STEPS: Steps<6> = [(2, 0), (3, 1), (0, 2), (1, 3), (0, 0), (1, 1)];

/// On Hopper, this thread's part of `A·Bᵀ` for 64 rows of A and 2·N of B. `first` and `next` are the `wgmma`
/// instruction of that size, without and with accumulation.
#[inline(always)]
pub fn product_by_wgmma<const S: usize, const N: usize>(
    [a, b]: [Shared<Chunk>; 2],
    steps: Steps<S>,
    first: impl Fn(&mut [f32; N], Operand, Operand),
    next: impl Fn(&mut [f32; N], Operand, Operand),
) -> [f32; N] {
    let mut product = [0.0; N];
    wgmma::fence(&mut product);
    for i in 0..S {
        let (left, right) = (Operand::new(a, steps[i].0), Operand::new(b, steps[i].1));
        if i == 0 { first(&mut product, left, right) } else { next(&mut product, left, right) }
    }
    wgmma::commit();
    wgmma::wait(&mut product);
    product
}

/// The split product with 128 rows of B, where each warp has the four quarters of its 16 rows of A in registers.
#[inline(always)]
pub fn product_from_registers<F: Format>(a: [[u32; 4]; 4], b: Shared<Chunk>) -> [f32; 64] {
    let mut product = [0.0; 64];
    wgmma::fence(&mut product);
    for i in 0..SPLIT_STEPS.len() {
        let (left, right) = (a[SPLIT_STEPS[i].0 as usize], Operand::new(b, SPLIT_STEPS[i].1));
        match i {
            0 => F::wgmma_from_registers::<false>(&mut product, left, right),
            _ => F::wgmma_from_registers::<true>(&mut product, left, right),
        }
    }
    wgmma::commit();
    wgmma::wait(&mut product);
    product
}

/// [`product_by_wgmma`] in the same layout on sm_80, where each warp loads its operands into registers.
#[inline(always)]
pub fn product_by_mma<F: Format, const S: usize, const N: usize>(
    [a, b]: [Shared<Chunk>; 2],
    steps: Steps<S>,
    warp: u32,
) -> [f32; N] {
    let lane = lane_id();
    let mut left = [[0; 4]; 4];
    for step in 0..4 {
        left[step] = mma::load_patches(a.at(swizzled(16 * warp + lane % 16, 2 * step as u32 + lane / 16)));
    }
    product_of_fragments::<F, S, N>(left, b, steps)
}

/// [`product_by_mma`], with the four quarters of A's slice in registers already.
#[inline(always)]
pub fn product_of_fragments<F: Format, const S: usize, const N: usize>(
    left: [[u32; 4]; 4],
    b: Shared<Chunk>,
    steps: Steps<S>,
) -> [f32; N] {
    let (lane, mut product) = (lane_id(), [0.0; N]);
    for patch in 0..N / 4 {
        // The swizzle repeats every eight rows, so all patches share two address registers.
        let rows = b.at(swizzled(8 * patch as u32, 0));
        let first = mma::load_patches(rows.at(swizzled(lane % 8, lane / 8)));
        let last = mma::load_patches(rows.at(swizzled(lane % 8, 4 + lane / 8)));
        let right = [[first[0], first[1]], [first[2], first[3]], [last[0], last[1]], [last[2], last[3]]];
        let mut sum = [0.0; 4];
        for i in 0..S {
            sum = F::mma(left[steps[i].0 as usize], right[steps[i].1 as usize], sum);
        }
        for i in 0..4 {
            product[4 * patch + i] = sum[i];
        }
    }
    product
}
