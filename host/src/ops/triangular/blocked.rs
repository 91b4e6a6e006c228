//! A pass through large systems with many right-hand sides: panels by the `trsm` kernel, the rest by cuBLAS.
//!
//! Each panel of unknowns is solved, and then subtracted from the right-hand sides of all the panels
//! still to come. Both factors of that product are first copied to the workspace, which gives cuBLAS
//! the layout that it likes whatever the caller's is, and in f32 splits them for 3xTF32.

use super::Copier;
use super::pass::{Pass, Pattern};
use crate::plan::Carver;
use crate::runtime::{Context, Gemm, Result, Stream, gemm};
use gpu_kernels::Matrices;
use gpu_kernels::tile::Element;
use gpu_kernels::triangular::Systems;
use gpu_kernels::triangular::copy::{Args, Form};
use simt::Global;
use std::ops::Range;

/// Where only a triangle of an update is wanted, it goes in block columns this wide. Narrower ones
/// waste less; wider ones fill the GPU better.
const TRIANGLE_STEP: u32 = 2048;

pub(super) struct Blocked {
    panel: u32,
}

#[derive(Clone, Copy)]
pub(super) struct Workspace<T> {
    /// A panel of the solutions, and one of the matrix.
    factors: [Matrices<T>; 2],
    blas: Global<u8>,
}

/// The parts that a factor is copied in.
const fn parts<T: Element>() -> u32 {
    if T::DTYPE.is_double() { 1 } else { 3 }
}

impl Blocked {
    pub fn new(ctx: &Context, panel: u32) -> Result<Self> {
        ctx.device().start_blas().map(|()| Self { panel })
    }

    pub fn carve<T: Element>(&self, carver: &mut Carver, count: u32, n: u32, vectors: u32) -> Workspace<T> {
        let factors = [vectors, n].map(|rows| carver.matrices(count, rows, parts::<T>() * self.panel));
        Workspace { factors, blas: carver.take(gemm::WORKSPACE_BYTES) }
    }

    /// # Safety
    /// The pass's matrices and the workspace must be valid until the work ends.
    pub unsafe fn launch<T: Element>(
        &self,
        stream: Stream<'_>,
        pass: Pass<T>,
        workspace: Workspace<T>,
        copier: &Copier<T>,
        trsm: impl Fn(Pass<T>) -> Result<()>,
    ) -> Result<()> {
        let (Systems { l, b, x, failures, b_is_input, .. }, count) = (pass.systems, pass.count);
        let (n, vectors) = (l.first.rows, x.first.rows);
        // SAFETY: the caller's promise covers this and every step below, which touch parts of the same memory.
        let copy = |args| unsafe { copier.launch(stream, args) }.and_then(|()| stream.end_stage("copies"));
        if b_is_input {
            copy(Args { failures, ..Args::new(b, x, Form::Same, count) })?;
        }

        let panels = n.div_ceil(self.panel);
        for step in 0..panels {
            // The short panel comes last in both directions, so every product is a whole panel deep.
            let in_order =
                |range: Range<u32>| if pass.backward { n - range.end..n - range.start } else { range };
            let (start, end) = (step * self.panel, n.min((step + 1) * self.panel));
            let (panel, rest) = (in_order(start..end), in_order(end..n));
            let rows = match pass.pattern {
                Pattern::Full => 0..vectors,
                Pattern::StartsAtDiagonal => in_order(0..end),
                Pattern::EndsAtDiagonal => in_order(start..n),
            };
            let solved = x.part(rows.clone(), panel.clone());
            let diagonal = l.part(panel.clone(), panel.clone());
            trsm(Pass {
                systems: Systems { l: diagonal, b: solved, x: solved, b_is_input: false, ..pass.systems },
                ..pass
            })?;
            if rest.is_empty() {
                break;
            }

            let ([left, right], terms) = (workspace.factors, 0..parts::<T>() * self.panel);
            let forms =
                if T::DTYPE.is_double() { [Form::Same; 2] } else { [Form::LeftSplit, Form::RightSplit] };
            copy(Args::new(solved, left.part(rows.clone(), terms.clone()), forms[0], count))?;
            copy(Args::new(
                l.part(rest.clone(), panel),
                right.part(rest.clone(), terms.clone()),
                forms[1],
                count,
            ))?;

            let width = if pass.pattern == Pattern::EndsAtDiagonal { TRIANGLE_STEP } else { n };
            for first in (end..n).step_by(width as usize) {
                let columns = in_order(first..n.min(first + width));
                let rows =
                    if pass.pattern == Pattern::EndsAtDiagonal { in_order(first..n) } else { rows.clone() };
                let (left, right) =
                    (left.part(rows.clone(), terms.clone()), right.part(columns.clone(), terms.clone()));
                let product = Gemm {
                    tf32: !T::DTYPE.is_double(),
                    ..Gemm::subtract(x.part(rows, columns), left, right, count)
                };
                // SAFETY: as above.
                unsafe { stream.gemm(workspace.blas, product) }?;
            }
            stream.end_stage("updates")?;
        }
        Ok(())
    }
}
