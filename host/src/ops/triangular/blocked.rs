//! A pass through large systems with many right-hand sides: panels by the `trsm` kernel, and the rest by products.
//!
//! Each panel of unknowns is solved, and then subtracted from the right-hand sides of the panels still to come.

use super::Copier;
use super::pass::{Pass, Pattern};
use crate::ops::gemm::{Split, SplitGemm, subtraction_from};
use crate::plan::Carver;
use crate::runtime::{Context, Gemm, Result, Stream, gemm};
use gpu_kernels::Matrices;
use gpu_kernels::gemm::{Band, Operand};
use gpu_kernels::tile::Element;
use gpu_kernels::triangular::Systems;
use gpu_kernels::triangular::copy::{Args, Form};
use simt::Global;
use std::ops::Range;

/// Where only a triangle of an update is wanted, cuBLAS does it in block columns this wide. Narrower ones waste less;
/// wider ones fill the GPU better.
const TRIANGLE_STEP: u32 = 2048;

pub(super) struct Blocked {
    pub panel: u32,
    /// For f32, in TF32 because nothing bounds a solution in advance. cuBLAS does f64.
    gemm: Option<SplitGemm>,
}

#[derive(Clone, Copy)]
pub(super) struct Workspace<T> {
    /// For cuBLAS, a panel of the solutions and one of the matrix, in the layout that it likes whatever the caller's
    /// is.
    factors: [Matrices<T>; 2],
    for_product: Global<u8>,
}

impl Blocked {
    pub fn load<T: Element>(ctx: &Context, panel: u32) -> Result<Self> {
        let gemm = match T::DTYPE.is_double() {
            true => ctx.device().start_blas().map(|()| None),
            false => SplitGemm::load(ctx, Split::Tf32).map(Some),
        };
        Ok(Self { panel, gemm: gemm? })
    }

    pub fn carve<T: Element>(&self, carver: &mut Carver, count: u32, n: u32, vectors: u32) -> Workspace<T> {
        let (copied, bytes) = match &self.gemm {
            Some(gemm) => (0, gemm.workspace_bytes(count, [vectors, n - self.panel, self.panel])),
            None => (self.panel, gemm::WORKSPACE_BYTES),
        };
        Workspace {
            factors: [vectors, n].map(|rows| carver.matrices(count, rows, copied)),
            for_product: carver.take(bytes),
        }
    }

    /// `trsm` takes each panel with its number.
    ///
    /// # Safety
    /// The pass's matrices and the workspace must be valid until the work ends.
    pub unsafe fn launch<T: Element>(
        &self,
        stream: Stream<'_>,
        pass: Pass<T>,
        Workspace { factors: [left, right], for_product }: Workspace<T>,
        copier: &Copier<T>,
        trsm: impl Fn(Pass<T>, u32) -> Result<()>,
    ) -> Result<()> {
        let (Systems { l, b, x, failures, b_is_input, .. }, count) = (pass.systems, pass.count);
        let (n, vectors) = (l.first.rows, x.first.rows);
        // SAFETY: the caller's promise covers this and every step below, which touch parts of the same memory.
        let copy = |args| unsafe { copier.launch(stream, args) }.and_then(|()| stream.end_stage("copies"));
        if b_is_input {
            copy(Args { failures, ..Args::new(b, x, Form::Same, count) })?;
        }

        // The short panel comes last in both directions, so every sum is over whole panels.
        let in_order = |range: Range<u32>| if pass.backward { n - range.end..n - range.start } else { range };
        for start in (0..n).step_by(self.panel as usize) {
            let end = n.min(start + self.panel);
            let panel = in_order(start..end);
            let rows = match pass.pattern {
                Pattern::Full => 0..vectors,
                Pattern::StartsAtDiagonal => in_order(0..end),
                Pattern::EndsAtDiagonal => in_order(start..n),
            };
            let (diagonal, solved) = (l.part(panel.clone(), panel.clone()), x.part(rows.clone(), panel));
            let systems = Systems { l: diagonal, b: solved, x: solved, b_is_input: false, ..pass.systems };
            trsm(Pass { systems, ..pass }, start / self.panel)?;
            if end == n {
                break;
            }

            let (terms, rest) = (in_order(start..end), in_order(end..n));
            let is_triangle = pass.pattern == Pattern::EndsAtDiagonal;
            let rows = if is_triangle { in_order(end..n) } else { rows };
            let (solved, beside) = (x.part(rows.clone(), terms.clone()), l.part(rest.clone(), terms.clone()));
            if let Some(gemm) = &self.gemm {
                let (nonzero, wanted) =
                    self.bands(pass, [&terms, &rest].map(|columns| rows.start as i32 - columns.start as i32));
                let output = subtraction_from(x.part(rows, rest).cast(), wanted);
                // SAFETY: as above.
                unsafe {
                    let [solved, beside] =
                        gemm.pack(stream, [solved.cast(), beside.cast()], count, for_product)?;
                    stream.end_stage("copies")?;
                    gemm.multiply(stream, output, [Operand { nonzero, ..solved }, beside], count)?;
                }
            } else {
                let copy_of = |factor: Matrices<T>, rows: Range<u32>| factor.part(rows, 0..end - start);
                copy(Args::new(solved, copy_of(left, rows.clone()), Form::Same, count))?;
                copy(Args::new(beside, copy_of(right, rest), Form::Same, count))?;
                let width = if is_triangle { TRIANGLE_STEP } else { n };
                for first in (end..n).step_by(width as usize) {
                    let columns = in_order(first..n.min(first + width));
                    let rows = if is_triangle { in_order(first..n) } else { rows.clone() };
                    let (left, right) = (copy_of(left, rows.clone()), copy_of(right, columns.clone()));
                    // SAFETY: as above.
                    unsafe {
                        stream.gemm(for_product, Gemm::subtract(x.part(rows, columns), left, right, count))
                    }?;
                }
            }
            stream.end_stage("updates")?;
        }
        Ok(())
    }

    /// For an inversion: where the solved part of X is not zero, and what is wanted of the updated part. The numbers
    /// say which diagonal of each is X's main one.
    fn bands<T>(&self, pass: Pass<T>, [solved, updated]: [i32; 2]) -> (Band, Band) {
        // `trsm` solves whole diagonal blocks, so those are updated whole.
        let overhang = self.panel as i32 - 1;
        match (pass.pattern, pass.backward) {
            (Pattern::Full, _) => (Band::ALL, Band::ALL),
            (Pattern::StartsAtDiagonal, false) => (Band::upper(solved), Band::ALL),
            (Pattern::StartsAtDiagonal, true) => (Band::lower(solved), Band::ALL),
            (Pattern::EndsAtDiagonal, false) => (Band::ALL, Band::lower(updated + overhang)),
            (Pattern::EndsAtDiagonal, true) => (Band::ALL, Band::upper(updated - overhang)),
        }
    }
}
