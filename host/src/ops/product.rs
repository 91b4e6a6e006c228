//! Matrix products at the full precision of their type, for the Python package's gradients and residuals.
//!
//! An array library's own product obeys settings such as PyTorch's `allow_tf32`, and else leaves the tensor cores idle in
//! f32. This one does neither.

use super::gemm::{Factor, GeneralProduct, Multiplier, Ranges, Scratch, Split, suits_blas};
use crate::plan::{Carver, Chunk, Limits, Operand, Operation, Signature};
use crate::runtime::{Context, Gemm, Result, Stream, gemm, require};
use gpu_kernels::Matrices;
use gpu_kernels::gemm::Band;
use gpu_kernels::tile::Element;
use simt::Global;
use std::fmt;

/// Up to this length, cuBLAS's tiles would be mostly padding.
const TINY_LENGTH: usize = 16;
/// With a shorter side, or fewer multiply-adds, splitting B takes longer than the tensor cores save.
const LEAST_LENGTH: usize = 256;
const LEAST_WORK: usize = 1 << 30;

/// `C = A·B`. Either factor may be one matrix for all.
pub(crate) struct Product<T> {
    count: usize,
    lengths: [usize; 3],
    /// Outside this band, C may be left as it is.
    wanted: Band,
    route: Route<T>,
    /// It takes any strides.
    general: GeneralProduct<T>,
}

enum Route<T> {
    General,
    Cublas,
    /// With whether one B serves all.
    Split(Box<Multiplier<T>>, Ranges, bool),
}

impl<T: Element> Product<T> {
    pub fn load(
        ctx: &Context,
        [a_count, m, k]: [usize; 3],
        [b_count, _, n]: [usize; 3],
        wanted: Band,
    ) -> Result<Self> {
        require!(
            [m, n, k].iter().all(|length| (1..=i32::MAX as usize).contains(length)),
            "warpfactor cannot multiply matrices of {m} × {k} and {k} × {n}"
        );
        let (count, lengths) =
            (if a_count == 1 { b_count } else { a_count }, [m, n, k].map(|length| length as u32));
        let is_large =
            m.min(n).min(k) >= LEAST_LENGTH && count.saturating_mul(m * n).saturating_mul(k) >= LEAST_WORK;
        let route = if is_large && !T::DTYPE.is_double() {
            let ranges = Ranges::new(count, lengths, k as u32, ctx.properties());
            Route::Split(Box::new(Multiplier::load(ctx)?), ranges, b_count == 1)
        } else if m.max(n).max(k) > TINY_LENGTH && ctx.device().start_blas().is_ok() {
            Route::Cublas
        } else {
            Route::General
        };
        let general = GeneralProduct::load(ctx, Split::Tf32, count, lengths)?;
        Ok(Self { count, lengths: [m, k, n], wanted, route, general })
    }

    /// For the split route, which packs Bᵀ.
    fn carve(&self, carver: &mut Carver, b: Matrices<T>, count: u32) -> Option<(Factor<T>, Scratch<T>)> {
        let (Route::Split(multiplier, ranges, is_shared), [m, _, n]) =
            (&self.route, self.lengths.map(|x| x as u32))
        else {
            return None;
        };
        let b = multiplier.factor(carver, b, if *is_shared { 1 } else { count });
        Some((b, multiplier.carve(carver, count, [m, n], *ranges)))
    }
}

impl<T: Element> Operation<T> for Product<T> {
    fn signature(&self) -> Signature {
        let Self { count, lengths: [m, k, n], .. } = *self;
        let factors = [[count, m, k], [count, k, n]].map(|shape| Operand::one_or_all::<T>("factor", shape));
        let product = vec![Operand::matrices::<T>("output", [count, m, n])];
        Signature { has_status: false, ..Signature::new(count, factors.into(), product) }
    }

    /// The kernels count C's entries in 32 bits.
    fn limits(&self) -> Limits {
        let [m, k, n] = self.lengths;
        Limits { allowance: 2 * k * n * size_of::<T>(), ..Limits::NONE.at_most((1 << 30) / (m * n)) }
    }

    fn workspace_bytes(&self, count: u32) -> usize {
        let b = Matrices::dense(Global::NULL, self.lengths[2] as u32, self.lengths[1] as u32);
        let own = Carver::measure(|carver| match self.route {
            Route::Cublas => _ = carver.take::<u8>(gemm::WORKSPACE_BYTES),
            _ => _ = self.carve(carver, b, count),
        });
        own.max(self.general.workspace_bytes(count))
    }

    unsafe fn launch(&self, stream: Stream<'_>, chunk: Chunk<'_, T>, workspace: Global<u8>) -> Result<()> {
        let ([a, b, c], count, carver) = (chunk.first(), chunk.count, &mut Carver::new(workspace));
        let (b, has_lines) = (b.transposed(), suits_blas(a) && suits_blas(b));
        // SAFETY: the caller's promise.
        unsafe {
            match (&self.route, self.carve(carver, b, count)) {
                (Route::Split(multiplier, ranges, _), Some((b, scratch))) if has_lines => {
                    multiplier.pack(stream, b, None)?;
                    multiplier.multiply(stream, (c, self.wanted), (a, b), (count, *ranges), scratch)
                }
                (Route::Cublas, _) if has_lines => {
                    stream.gemm(carver.take(gemm::WORKSPACE_BYTES), Gemm::product(c, a, b, count))
                }
                _ => self.general.launch(stream, [c, a, b], 1.0, count, workspace),
            }
        }
    }
}

impl<T> fmt::Display for Product<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.route {
            Route::General => "general",
            Route::Cublas => "cuBLAS",
            Route::Split(..) => "split",
        })
    }
}
