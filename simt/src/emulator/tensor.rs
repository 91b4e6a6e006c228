//! The arithmetic of the tensor cores.
//!
//! Hopper multiplies FP16 values exactly, aligns the 16 products and the accumulator to the largest
//! of their exponents, drops what lies more than 25 bits below it, adds, and truncates the sum to FP32.

use crate::hardware::accumulator_position;
use half::f16;
use half::slice::{HalfBitsSliceExt, HalfFloatSliceExt};
use std::array::from_fn;

/// `N` rows of 16 terms.
pub(super) type Rows<const N: usize> = [[f32; 16]; N];

/// The bits below the largest exponent that take part in a sum.
const KEPT: f32 = (1 << 25) as f32;

/// Widens rows that are each two chunks of four FP16 pairs.
pub(super) fn unpack_rows<const N: usize>(rows: [[[u32; 4]; 2]; N]) -> Rows<N> {
    rows.map(|row| {
        let bits: [u16; 16] = from_fn(|k| (row[k / 8][k / 2 % 4] >> (k % 2 * 16)) as u16);
        let mut terms = [0.0; 16];
        bits.reinterpret_cast::<f16>().convert_to_f32_slice(&mut terms);
        terms
    })
}

/// Distributes a result over the lanes.
pub(super) fn fragments<const N: usize, const PER_LANE: usize>(c: &[[f32; N]; 16]) -> [[f32; PER_LANE]; 32] {
    from_fn(|lane| {
        from_fn(|index| {
            let (row, column) = accumulator_position(lane as u32, index as u32);
            c[row as usize][column as usize]
        })
    })
}

#[inline(always)]
fn max(a: f32, b: f32) -> f32 {
    if a > b { a } else { b } // Unlike `f32::max`, this is one vector instruction.
}

#[inline(always)]
fn power_of_two(x: f32) -> f32 {
    f32::from_bits(x.to_bits() & 0x7f80_0000)
}

/// `c += a·bᵀ`.
pub(super) fn accumulate<const N: usize>(a: &Rows<16>, b: &Rows<N>, c: &mut [[f32; N]; 16]) {
    let all_finite = |values: &[f32]| values.iter().fold(true, |all, x| all & x.is_finite());
    if all_finite(a.as_flattened()) && all_finite(b.as_flattened()) && all_finite(c.as_flattened()) {
        return accumulate_finite(a, b, c);
    }
    // Infinities and NaNs spread as in ordinary arithmetic, and leave the other results alone.
    let plain: [[f32; N]; 16] =
        from_fn(|i| from_fn(|j| (0..16).fold(c[i][j], |sum, k| sum + a[i][k] * b[j][k])));
    let tame = |x: f32| if x.is_finite() { x } else { 0.0 };
    *c = c.map(|row| row.map(tame));
    accumulate_finite(&a.map(|row| row.map(tame)), &b.map(|row| row.map(tame)), c);
    for (result, &plain) in c.as_flattened_mut().iter_mut().zip(plain.as_flattened()) {
        if !plain.is_finite() {
            *result = plain;
        }
    }
}

fn accumulate_finite<const N: usize>(a: &Rows<16>, b: &Rows<N>, c: &mut [[f32; N]; 16]) {
    let magnitude =
        |x: f32| if x == 0.0 { 0.0 } else { max(power_of_two(x), f16::MIN_POSITIVE.to_f32_const()) };
    let by_term: [[f32; N]; 16] = from_fn(|k| from_fn(|j| b[j][k]));
    let magnitudes = by_term.map(|terms| terms.map(magnitude));
    for (a, c) in a.iter().zip(c) {
        // The floor keeps `KEPT / largest` finite.
        let mut largest = c.map(|x| max(power_of_two(x), f32::MIN_POSITIVE * KEPT));
        for k in 0..16 {
            let left = magnitude(a[k]);
            for j in 0..N {
                largest[j] = max(left * magnitudes[k][j], largest[j]);
            }
        }
        let scale = largest.map(|x| KEPT / x);
        let mut sums = [[0i32; N]; 2];
        for k in 0..16 {
            for j in 0..N {
                // SAFETY: the product is finite and under four times `largest`, so this is under 2²⁷.
                let term = unsafe { (a[k] * by_term[k][j] * scale[j]).to_int_unchecked() };
                // Eight cannot overflow, and a check would keep the loop from being vectorised.
                sums[k / 8][j] = sums[k / 8][j].wrapping_add(term);
            }
        }
        for j in 0..N {
            let sum = f64::from(sums[0][j]) + f64::from(sums[1][j]) + f64::from((c[j] * scale[j]) as i32);
            let truncated = f64::from_bits(sum.to_bits() >> 29 << 29);
            c[j] = truncated as f32 / scale[j];
        }
    }
}

/// A lane's share of A, B and C.
type F16Operands = ([u32; 4], [u32; 2], [f32; 4]);

pub(crate) fn f16_m16n8k16(lanes: &[F16Operands; 32]) -> [[f32; 4]; 32] {
    let a = from_fn(|row| from_fn(|chunk| from_fn(|t| lanes[row % 8 * 4 + t].0[chunk * 2 + row / 8])));
    let b = from_fn(|row| from_fn(|chunk| from_fn(|t| lanes[row * 4 + t].1[chunk])));
    let mut c: [[f32; 8]; 16] =
        from_fn(|row| from_fn(|column| lanes[row % 8 * 4 + column / 2].2[row / 8 * 2 + column % 2]));
    accumulate(&unpack_rows(a), &unpack_rows(b), &mut c);
    fragments(&c)
}

/// A lane's share of A, B and C.
type Tf32Operands = ([[f32; 2]; 2], [f32; 2], [[f32; 2]; 2]);

/// `c += a·bᵀ` in TF32. The products are summed in f64, so only the truncation of the sum is modelled, and not that of
/// its terms.
pub(super) fn accumulate_tf32<const N: usize>(a: &[[f32; 8]; 16], b: &[[f32; 8]; N], c: &mut [[f32; N]; 16]) {
    let term = |x: f32| f64::from(f32::from_bits(x.to_bits() & !0x1fff));
    let by_term: [[f64; N]; 8] = from_fn(|k| from_fn(|column| term(b[column][k])));
    for (a, c) in a.iter().zip(c) {
        let mut sums = c.map(f64::from);
        for k in 0..8 {
            let left = term(a[k]);
            sums = from_fn(|column| sums[column] + left * by_term[k][column]);
        }
        *c = sums.map(|sum| f64::from_bits(sum.to_bits() >> 29 << 29) as f32);
    }
}

pub(crate) fn tf32_m16n8k8(lanes: &[Tf32Operands; 32]) -> [[[f32; 2]; 2]; 32] {
    let a = from_fn(|row| from_fn(|k| lanes[row % 8 * 4 + k % 4].0[row / 8][k / 4]));
    let b = from_fn(|row| from_fn(|k| lanes[row * 4 + k % 4].1[k / 4]));
    let mut c: [[f32; 8]; 16] =
        from_fn(|row| from_fn(|column| lanes[row % 8 * 4 + column / 2].2[row / 8][column % 2]));
    accumulate_tf32(&a, &b, &mut c);
    fragments(&c).map(|[a, b, c, d]| [[a, b], [c, d]])
}

/// A lane's share of A, B and C, for `8M` rows and `4K` terms.
type F64Operands<const M: usize, const K: usize> = ([[f64; K]; M], [f64; K], [[f64; 2]; M]);

/// The f64 product is a chain of ordinary fused multiply-adds.
pub(crate) fn f64_product<const M: usize, const K: usize>(
    lanes: &[F64Operands<M, K>; 32],
) -> [[[f64; 2]; M]; 32] {
    from_fn(|lane| {
        from_fn(|m| {
            from_fn(|e| {
                let (row, column) = (lane / 4, lane % 4 * 2 + e);
                (0..4 * K).fold(lanes[lane].2[m][e], |sum, k| {
                    lanes[row * 4 + k % 4].0[m][k / 4].mul_add(lanes[column * 4 + k % 4].1[k / 4], sum)
                })
            })
        })
    })
}
