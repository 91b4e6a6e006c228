//! Hopper's asynchronous tensor-core product: four warps multiply operands in shared memory.
//!
//! The sequence is [`fence`], any number of [`f16_m64n64k16`], [`commit`] and [`wait`], by all 128
//! threads of a warpgroup and on one array of accumulators, which holds nothing of use in between.
//! Warp `w` gets rows `16w..16w + 16`, laid out by [`accumulator_position`](crate::mma::accumulator_position).
//!
//! Call these only where [`is_hopper`](crate::is_hopper) holds.

use crate::Shared;
#[cfg(not(target_arch = "nvptx64"))]
use crate::emulator::current;
#[cfg(target_arch = "nvptx64")]
use crate::intrinsics::converge;

/// Where 16-byte chunk `chunk` of row `row` lies among rows of 128 bytes, counted in chunks. The
/// swizzle spreads a column of chunks over all banks.
#[inline(always)]
pub const fn swizzled(row: u32, chunk: u32) -> u32 {
    row * 8 + (chunk ^ (row % 8))
}

/// The descriptor of 64 rows by 16 FP16 terms in shared memory.
#[derive(Clone, Copy, Debug)]
pub struct Operand(u64);

impl Operand {
    /// Chunks `2 * step` and `2 * step + 1` of 64 [`swizzled`] rows that start at a multiple of 1024 bytes.
    #[inline(always)]
    pub fn new(rows: Shared<[u32; 4]>, step: u32) -> Self {
        const SWIZZLE_128_BYTES: u64 = 1 << 62;
        const EIGHT_ROWS_APART: u64 = (1024 / 16) << 32;
        Self(SWIZZLE_128_BYTES | EIGHT_ROWS_APART | u64::from(rows.address() / 16 % 0x4000 + 2 * step))
    }

    /// The address of one of a row's two chunks, as the hardware decodes it.
    #[cfg(not(target_arch = "nvptx64"))]
    pub(crate) fn chunk_address(self, row: u32, chunk: u32) -> u32 {
        let plain = self.0 as u32 % 0x4000 * 16 + row * 128 + chunk * 16;
        plain ^ (plain / 128 % 8 * 16)
    }
}

/// An instruction that has all 32 accumulators as its first operands, so that the compiler moves no
/// use of them across it.
#[cfg(target_arch = "nvptx64")]
macro_rules! with_accumulators {
    ($d:ident, $before:literal, $after:literal $(, $($operands:tt)*)?) => {
        with_accumulators!(@ $d, $before, $after, [$($($operands)*)?],
            1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31)
    };
    (@ $d:ident, $before:literal, $after:literal, [$($($operands:tt)+)?], $($i:literal)+) => {{
        converge();
        ptx!(concat!($before, " {{{0}", $(", {", $i, "}",)+ "}}", $after),
            inout(reg32) $d[0] $(, inout(reg32) $d[$i])+ $(, $($operands)+)?)
    }};
}

/// Hands the accumulators to the tensor cores.
#[inline(always)]
pub fn fence(d: &mut [f32; 32]) {
    bodies! {
        gpu => with_accumulators!(d, "wgmma.fence.sync.aligned; //", ""),
        emulator => current().begin_products(d),
    }
}

/// Starts `d = A·Bᵀ`, or with `ACCUMULATE`, `d += A·Bᵀ`. Sums are truncated, not rounded.
#[inline(always)]
#[cfg_attr(not(target_arch = "nvptx64"), expect(unused_variables))]
pub fn f16_m64n64k16<const ACCUMULATE: bool>(d: &mut [f32; 32], a: Operand, b: Operand) {
    bodies! {
        gpu => with_accumulators!(d, "wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16",
            ", {32}, {33}, {34}, 1, 1, 0, 0;", in(reg64) a.0, in(reg64) b.0, const ACCUMULATE as u32),
        emulator => current().start_product(a, b, ACCUMULATE),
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
pub fn wait(d: &mut [f32; 32]) {
    bodies! {
        gpu => with_accumulators!(d, "wgmma.wait_group.sync.aligned 0; //", ""),
        emulator => *d = current().finish_products(),
    }
}
