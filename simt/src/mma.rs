//! Tensor-core products by one warp: `D = A·Bᵀ + C`, with every operand spread over the 32 lanes.
//!
//! Lane `4g + t` holds, of each 8×8 patch of the result, the pair at row `g`, columns `2t` and
//! `2t + 1`. [`accumulator_position`] states that map. The rows of both A and B run along k.

use crate::Shared;
#[cfg(not(target_arch = "nvptx64"))]
use crate::emulator::{current, tensor};
#[cfg(target_arch = "nvptx64")]
use crate::intrinsics::converge;

pub use crate::hardware::accumulator_position;

/// Loads four 8×8 patches of FP16. Lanes `8p..8p + 8` name the 16-byte rows of patch `p`, and lane
/// `4g + t` receives pair `t` of row `g` of each: the layout that [`f16_m16n8k16`] takes.
#[inline(always)]
#[track_caller]
pub fn load_patches(row: Shared<[u32; 4]>) -> [u32; 4] {
    bodies! {
        gpu => {
            let (a, b, c, d);
            converge();
            ptx!("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {{{}, {}, {}, {}}}, [{}];",
                out(reg32) a, out(reg32) b, out(reg32) c, out(reg32) d, in(reg32) row.address());
            [a, b, c, d]
        },
        emulator => current().collective(row.load(), |rows| {
            core::array::from_fn(|lane| [0, 8, 16, 24].map(|first| rows[first + lane / 4][lane % 4]))
        }),
    }
}

/// A 16×8 result over 16 terms in FP16, accumulated in FP32 with truncation.
///
/// `a` holds the patches at (row, k) = (0, 0), (8, 0), (0, 8) and (8, 8); `b` those at k = 0 and 8.
#[inline(always)]
#[track_caller]
pub fn f16_m16n8k16(a: [u32; 4], b: [u32; 2], c: [f32; 4]) -> [f32; 4] {
    bodies! {
        gpu => {
            let mut d = c;
            converge();
            ptx!("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 \
                  {{{0}, {1}, {2}, {3}}}, {{{4}, {5}, {6}, {7}}}, {{{8}, {9}}}, {{{0}, {1}, {2}, {3}}};",
                inout(reg32) d[0], inout(reg32) d[1], inout(reg32) d[2], inout(reg32) d[3],
                in(reg32) a[0], in(reg32) a[1], in(reg32) a[2], in(reg32) a[3], in(reg32) b[0], in(reg32) b[1]);
            d
        },
        emulator => current().collective((a, b, c), tensor::f16_m16n8k16),
    }
}

/// A 16×8 result over 8 terms in TF32, accumulated in FP32 with truncation. The low 13 bits of each
/// term are ignored. The operands are laid out as for [`f64_m16n8k8`].
#[inline(always)]
#[track_caller]
pub fn tf32_m16n8k8(a: [[f32; 2]; 2], b: [f32; 2], c: [[f32; 2]; 2]) -> [[f32; 2]; 2] {
    bodies! {
        gpu => {
            let mut d = c;
            converge();
            ptx!("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 \
                  {{{0}, {1}, {2}, {3}}}, {{{4}, {5}, {6}, {7}}}, {{{8}, {9}}}, {{{0}, {1}, {2}, {3}}};",
                inout(reg32) d[0][0], inout(reg32) d[0][1], inout(reg32) d[1][0], inout(reg32) d[1][1],
                in(reg32) a[0][0], in(reg32) a[1][0], in(reg32) a[0][1], in(reg32) a[1][1],
                in(reg32) b[0], in(reg32) b[1]);
            d
        },
        emulator => current().collective((a, b, c), tensor::tf32_m16n8k8),
    }
}

/// An 8×8 result over 4 terms in f64. Lane `4g + t` gives term `t` of row `g` of both operands.
#[inline(always)]
#[track_caller]
pub fn f64_m8n8k4(a: f64, b: f64, c: [f64; 2]) -> [f64; 2] {
    bodies! {
        gpu => {
            let mut d = c;
            converge();
            ptx!("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {{{0}, {1}}}, {{{2}}}, {{{3}}}, {{{0}, {1}}};",
                inout(reg64) d[0], inout(reg64) d[1], in(reg64) a, in(reg64) b);
            d
        },
        emulator => current().collective(([[a]], [b], [c]), tensor::f64_product)[0],
    }
}

/// A 16×8 result over 8 terms in f64, at twice the rate of [`f64_m8n8k4`]. Hopper only.
///
/// Lane `4g + t` gives terms `t` and `t + 4` of rows `g` and `g + 8` of A, and of row `g` of B.
#[inline(always)]
#[track_caller]
pub fn f64_m16n8k8(a: [[f64; 2]; 2], b: [f64; 2], c: [[f64; 2]; 2]) -> [[f64; 2]; 2] {
    bodies! {
        gpu => {
            let mut d = c;
            converge();
            ptx!("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 \
                  {{{0}, {1}, {2}, {3}}}, {{{4}, {5}, {6}, {7}}}, {{{8}, {9}}}, {{{0}, {1}, {2}, {3}}};",
                inout(reg64) d[0][0], inout(reg64) d[0][1], inout(reg64) d[1][0], inout(reg64) d[1][1],
                in(reg64) a[0][0], in(reg64) a[1][0], in(reg64) a[0][1], in(reg64) a[1][1],
                in(reg64) b[0], in(reg64) b[1]);
            d
        },
        emulator => {
            current().require_hopper();
            current().collective((a, b, c), tensor::f64_product)
        },
    }
}
