//! Tensor-core products of values that are in registers, at the accuracy of their type.
//!
//! TF32 keeps only 11 bits of an f32. So an operand is split into hi + lo, and a product is the three products
//! `lo·hi + hi·lo + hi·hi`. This is known as 3xTF32. f64 has instructions of its own, and needs no split.

use simt::{Real, is_hopper, mma};

/// Two rows of two: what a lane holds of a 16×8 result, and of the left operand over 8 terms.
pub type Quad<T> = [[T; 2]; 2];

/// As `ACCURATE`: 3xTF32 for f32, and f64's own instruction.
pub const FULL_PRECISION: bool = true;
/// As `ACCURATE`: one TF32 product, whose factors keep 11 bits.
pub const PLAIN_TF32: bool = false;

/// A type that the tensor cores multiply.
pub trait SplitOperand: Real {
    /// A value in the form that they take.
    type Parts: Copy;

    /// Brings a value into that form.
    fn split(self) -> Self::Parts;

    /// `sum + A·Bᵀ`, laid out as for [`mma::tf32_m16n8k8`]. Unless `ACCURATE`, f32 factors keep 11 bits.
    fn add_product<const ACCURATE: bool>(
        sum: Quad<Self>,
        a: Quad<Self::Parts>,
        b: [Self::Parts; 2],
    ) -> Quad<Self>;
}

/// A value as hi + lo, where hi has TF32's 11 bits. Of a NaN, only lo is sure to be NaN.
#[derive(Clone, Copy)]
pub struct Split {
    pub(crate) hi: f32,
    pub(crate) lo: f32,
}

impl SplitOperand for f32 {
    type Parts = Split;

    #[inline(always)]
    fn split(self) -> Split {
        let hi = f32::from_bits(self.to_bits().wrapping_add(0x1000) & !0x1fff);
        Split { hi, lo: self - hi }
    }

    /// The tensor cores truncate as they add. So a product starts from zero, takes its small terms first,
    /// and joins the sum by an ordinary, rounded addition.
    #[inline(always)]
    fn add_product<const ACCURATE: bool>(sum: Quad<f32>, a: Quad<Split>, b: [Split; 2]) -> Quad<f32> {
        let (hi, lo) = (|pair: [Split; 2]| pair.map(|x| x.hi), |pair: [Split; 2]| pair.map(|x| x.lo));
        if !ACCURATE {
            return mma::tf32_m16n8k8(a.map(hi), hi(b), sum);
        }
        let product = mma::tf32_m16n8k8(a.map(lo), hi(b), [[0.0; 2]; 2]);
        let product = mma::tf32_m16n8k8(a.map(hi), lo(b), product);
        let product = mma::tf32_m16n8k8(a.map(hi), hi(b), product);
        [0, 1].map(|i| [0, 1].map(|j| sum[i][j] + product[i][j]))
    }
}

impl SplitOperand for f64 {
    type Parts = f64;

    #[inline(always)]
    fn split(self) -> f64 {
        self
    }

    #[inline(always)]
    fn add_product<const ACCURATE: bool>(mut sum: Quad<f64>, a: Quad<f64>, b: [f64; 2]) -> Quad<f64> {
        if is_hopper() {
            return mma::f64_m16n8k8(a, b, sum);
        }
        for i in 0..4 {
            sum[i % 2] = mma::f64_m8n8k4(a[i % 2][i / 2], b[i / 2], sum[i % 2]);
        }
        sum
    }
}
