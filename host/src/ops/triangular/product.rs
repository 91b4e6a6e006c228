//! The products of a blocked solve: by the GEMM kernel in f32, and by cuBLAS in f64.

use super::Copier;
use crate::ops::gemm::{ScaledGemm, Split, SplitGemm};
use crate::plan::Carver;
use crate::runtime::{Context, Gemm, Result, Stream, gemm};
use gpu_kernels::Matrices;
use gpu_kernels::gemm::scaled::{Measuring, Scaling};
use gpu_kernels::gemm::{Band, Operand, Output};
use gpu_kernels::tile::Element;
use gpu_kernels::triangular::copy::{Args, Form};
use simt::Global;

/// Where only a triangle is wanted, cuBLAS does it in block rows this tall. Shorter ones waste less; taller ones fill the
/// GPU better.
const TRIANGLE_STEP: u32 = 1024;

pub(super) enum Product<T> {
    Tf32(SplitGemm),
    Fp16(Box<ScaledGemm>),
    Cublas(Copier<T>),
}

/// `C = α·A·Bᵀ`, or `C += α·A·Bᵀ`. The factors are copied first, so C may overlap them.
#[derive(Clone, Copy)]
pub(super) struct Update<T> {
    pub c: Matrices<T>,
    /// Outside this band, C may be left as it is.
    pub wanted: Band,
    pub factors: [Matrices<T>; 2],
    /// Outside this one, A is zero.
    pub nonzero: Band,
    /// For FP16.
    pub scaling: Scaling,
    pub alpha: f32,
    pub accumulates: bool,
    pub count: u32,
}

#[derive(Clone, Copy)]
pub(super) struct Workspace<T> {
    /// For cuBLAS, the factors in the layout that it likes, whatever the caller's is.
    factors: [Matrices<T>; 2],
    scratch: Global<u8>,
}

impl<T: Element> Product<T> {
    pub fn load(ctx: &Context, scales: bool) -> Result<Self> {
        match (T::DTYPE.is_double(), scales) {
            (true, _) => ctx.device().start_blas().and_then(|()| Copier::load(ctx)).map(Self::Cublas),
            (false, true) => ScaledGemm::load(ctx).map(Box::new).map(Self::Fp16),
            (false, false) => SplitGemm::load(ctx, Split::Tf32).map(Self::Tf32),
        }
    }

    pub fn is_scaled(&self) -> bool {
        matches!(self, Self::Fp16(_))
    }

    /// Room for an m × k A and an n × k B.
    pub fn carve(&self, carver: &mut Carver, count: u32, sizes @ [m, n, k]: [u32; 3]) -> Workspace<T> {
        let (copied, bytes) = match self {
            Self::Tf32(gemm) => (0, gemm.workspace_bytes(count, sizes)),
            Self::Fp16(gemm) => (0, gemm.plain.workspace_bytes(count, sizes)),
            Self::Cublas(_) => (k, gemm::WORKSPACE_BYTES),
        };
        Workspace {
            factors: [m, n].map(|rows| carver.matrices(count, rows, copied)),
            scratch: carver.take(bytes),
        }
    }

    /// Finds the exponents of some rows, if the products need them.
    ///
    /// # Safety
    /// If they do, the memory that `args` names must be valid until the work ends.
    pub unsafe fn measure(&self, stream: Stream<'_>, args: Measuring) -> Result<()> {
        // SAFETY: the caller's promise.
        if let Self::Fp16(gemm) = self { unsafe { gemm.measure(stream, args) } } else { Ok(()) }
    }

    /// # Safety
    /// The update's memory, and a workspace with room for it, must be valid until the work ends.
    pub unsafe fn launch(
        &self,
        stream: Stream<'_>,
        update: Update<T>,
        workspace: Workspace<T>,
    ) -> Result<()> {
        let Update { c, wanted, factors, nonzero, scaling, alpha, accumulates, count } = update;
        let (output, singles) =
            (Output { matrices: c.cast(), wanted, alpha, accumulates }, factors.map(Matrices::cast));
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Self::Tf32(gemm) => {
                    let [a, b] = gemm.pack(stream, singles, count, workspace.scratch)?;
                    stream.end_stage("copies")?;
                    gemm.multiply(stream, output, [Operand { nonzero, ..a }, b], count)?;
                }
                Self::Fp16(gemm) => {
                    gemm.multiply(stream, output, (singles, nonzero), scaling, (count, workspace.scratch))?;
                }
                Self::Cublas(copier) => {
                    let ([m, n], terms, [a, b]) = (c.size(), 0..factors[0].first.columns, workspace.factors);
                    for (from, to) in factors.into_iter().zip([a, b]) {
                        let to = to.part(0..from.first.rows, terms.clone());
                        copier.launch(stream, Args::new(from, to, Form::Same, count))?;
                    }
                    stream.end_stage("copies")?;
                    let step = if wanted == Band::ALL { m } else { TRIANGLE_STEP };
                    for top in (0..m).step_by(step as usize) {
                        let rows = top..m.min(top + step);
                        let columns = wanted.columns(rows.clone(), n);
                        let (a, b) =
                            (a.part(rows.clone(), terms.clone()), b.part(columns.clone(), terms.clone()));
                        let product = Gemm::product(c.part(rows, columns), a, b, count);
                        stream.gemm(
                            workspace.scratch,
                            Gemm { alpha: alpha.into(), beta: accumulates.into(), ..product },
                        )?;
                    }
                }
            }
        }
        stream.end_stage("updates")
    }
}
