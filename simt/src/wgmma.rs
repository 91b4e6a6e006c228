//! Hopper's asynchronous tensor-core product: four warps multiply operands in shared memory.
//!
//! The sequence is [`fence`], any number of products such as [`f16_m64n64k16`], [`commit`] and [`wait`], by all 128
//! threads of a warpgroup and on one array of accumulators, which holds nothing of use in between.
//! Warp `w` gets rows `16w..16w + 16`, laid out by [`accumulator_position`](crate::mma::accumulator_position).
//!
//! Call these only where [`is_hopper`](crate::is_hopper) holds.

use crate::Shared;
#[cfg(not(target_arch = "nvptx64"))]
use crate::emulator::{Format, Left, current};
#[cfg(target_arch = "nvptx64")]
use crate::intrinsics::converge;

/// Where 16-byte chunk `chunk` of row `row` lies among rows of 128 bytes, counted in chunks. The
/// swizzle spreads a column of chunks over all banks.
#[inline(always)]
pub const fn swizzled(row: u32, chunk: u32) -> u32 {
    row * 8 + (chunk ^ (row % 8))
}

/// The descriptor of rows in shared memory, with 32 bytes of each: 16 terms in FP16, or 8 in TF32.
#[derive(Clone, Copy, Debug)]
pub struct Operand(u64);

impl Operand {
    /// Chunks `2 * step` and `2 * step + 1` of [`swizzled`] rows that start at a multiple of 1024 bytes.
    #[inline(always)]
    pub fn new(rows: Shared<[u32; 4]>, step: u32) -> Self {
        const SWIZZLE_128_BYTES: u64 = 1 << 62;
        const EIGHT_ROWS_APART: u64 = (1024 / 16) << 32;
        Self(SWIZZLE_128_BYTES | EIGHT_ROWS_APART | u64::from(rows.address() / 16 % 0x4000 + 2 * step))
    }
}

/// An instruction that has all accumulators as its first operands, so that the compiler moves no use of them across it.
#[cfg(target_arch = "nvptx64")]
macro_rules! with_accumulators {
    (32, $($rest:tt)+) => {
        with_accumulators!([1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31], $($rest)+)
    };
    (64, $($rest:tt)+) => {
        with_accumulators!([1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33
            34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63], $($rest)+)
    };
    ([$($i:literal)+], $d:ident, $before:literal, $after:literal $(, $($operands:tt)+)?) => {{
        converge();
        ptx!(concat!($before, " {{{0}", $(", {", $i, "}",)+ "}}", $after),
            inout(reg32) $d[0] $(, inout(reg32) $d[$i])+ $(, $($operands)+)?)
    }};
}

/// Hands the accumulators to the tensor cores. A thread has 32 for a result of 64 columns, and 64 for one of 128.
#[inline(always)]
pub fn fence<const N: usize>(d: &mut [f32; N]) {
    const { assert!(N == 32 || N == 64) };
    bodies! {
        gpu => match &mut d[..] {
            d if N == 32 => with_accumulators!(32, d, "wgmma.fence.sync.aligned; //", ""),
            d => with_accumulators!(64, d, "wgmma.fence.sync.aligned; //", ""),
        },
        emulator => current().begin_products(d),
    }
}

/// Starts `d = A·Bᵀ`, or with `ACCUMULATE`, `d += A·Bᵀ`. Sums are truncated, not rounded.
#[inline(always)]
#[cfg_attr(not(target_arch = "nvptx64"), expect(unused_variables))]
pub fn f16_m64n64k16<const ACCUMULATE: bool>(d: &mut [f32; 32], a: Operand, b: Operand) {
    bodies! {
        gpu => with_accumulators!(32, d, "wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16",
            ", {32}, {33}, {34}, 1, 1, 0, 0;", in(reg64) a.0, in(reg64) b.0, const ACCUMULATE as u32),
        emulator => current().start_product(Format::Fp16, Left::Shared(a.0), b.0, ACCUMULATE),
    }
}

/// The same with 128 rows of B.
#[inline(always)]
#[cfg_attr(not(target_arch = "nvptx64"), expect(unused_variables))]
pub fn f16_m64n128k16<const ACCUMULATE: bool>(d: &mut [f32; 64], a: Operand, b: Operand) {
    bodies! {
        gpu => with_accumulators!(64, d, "wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16",
            ", {64}, {65}, {66}, 1, 1, 0, 0;", in(reg64) a.0, in(reg64) b.0, const ACCUMULATE as u32),
        emulator => current().start_product(Format::Fp16, Left::Shared(a.0), b.0, ACCUMULATE),
    }
}

/// The same in TF32. The low 13 bits of each term are ignored.
#[inline(always)]
#[cfg_attr(not(target_arch = "nvptx64"), expect(unused_variables))]
pub fn tf32_m64n128k8<const ACCUMULATE: bool>(d: &mut [f32; 64], a: Operand, b: Operand) {
    bodies! {
        gpu => with_accumulators!(64, d, "wgmma.mma_async.sync.aligned.m64n128k8.f32.tf32.tf32",
            ", {64}, {65}, {66}, 1, 1;", in(reg64) a.0, in(reg64) b.0, const ACCUMULATE as u32),
        emulator => current().start_product(Format::Tf32, Left::Shared(a.0), b.0, ACCUMULATE),
    }
}

/// The same with A in registers, which must be written before the [`fence`].
///
/// Each warp gives its 16 rows. Lane `4g + t` has the bits at (row, k) = (g, t), (g + 8, t), (g, t + 4) and
/// (g + 8, t + 4).
#[inline(always)]
#[cfg_attr(not(target_arch = "nvptx64"), expect(unused_variables))]
pub fn tf32_m64n128k8_from_registers<const ACCUMULATE: bool>(d: &mut [f32; 64], a: [u32; 4], b: Operand) {
    bodies! {
        gpu => with_accumulators!(64, d, "wgmma.mma_async.sync.aligned.m64n128k8.f32.tf32.tf32",
            ", {{{64}, {65}, {66}, {67}}}, {68}, {69}, 1, 1;",
            in(reg32) a[0], in(reg32) a[1], in(reg32) a[2], in(reg32) a[3], in(reg64) b.0, const ACCUMULATE as u32),
        emulator => current().start_product(Format::Tf32, current().left_in_registers(a), b.0, ACCUMULATE),
    }
}

/// [`f16_m64n128k16`] in the same way. The four words are pairs of terms, laid out as a 16×16 result would be.
#[inline(always)]
#[cfg_attr(not(target_arch = "nvptx64"), expect(unused_variables))]
pub fn f16_m64n128k16_from_registers<const ACCUMULATE: bool>(d: &mut [f32; 64], a: [u32; 4], b: Operand) {
    bodies! {
        gpu => with_accumulators!(64, d, "wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16",
            ", {{{64}, {65}, {66}, {67}}}, {68}, {69}, 1, 1, 0;",
            in(reg32) a[0], in(reg32) a[1], in(reg32) a[2], in(reg32) a[3], in(reg64) b.0, const ACCUMULATE as u32),
        emulator => current().start_product(Format::Fp16, current().left_in_registers(a), b.0, ACCUMULATE),
    }
}

/// Closes the group of products that were started since the fence.
#[inline(always)]
pub fn commit() {
    bodies! {
        gpu => {
            converge();
            ptx!("wgmma.commit_group.sync.aligned;")
        },
        emulator => current().commit_products(),
    }
}

/// Waits for the committed products, and takes the accumulators back.
#[inline(always)]
#[track_caller]
pub fn wait<const N: usize>(d: &mut [f32; N]) {
    const { assert!(N == 32 || N == 64) };
    bodies! {
        gpu => match &mut d[..] {
            d if N == 32 => with_accumulators!(32, d, "wgmma.wait_group.sync.aligned 0; //", ""),
            d => with_accumulators!(64, d, "wgmma.wait_group.sync.aligned 0; //", ""),
        },
        emulator => current().finish_products(d),
    }
}
