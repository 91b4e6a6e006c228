//! A pass through large systems with many right-hand sides: panels by the `trsm` kernel, and the rest by products.
//!
//! Each panel of unknowns is solved, and then subtracted from the right-hand sides of the panels still to come. A
//! panel may be solved in the same way itself, by narrower *leaves*.
//!
//! Nothing bounds a solution in advance, so its f32 products are split in TF32. But a Cholesky factor can be
//! equilibrated: with D the sizes of its rows, `D⁻¹·L` has no large entry, and the unknowns are y in the first pass and
//! `D·x` in the second. Those can be split in FP16, once each solved panel is scaled by its own largest entries.

use super::Copier;
use super::pass::{Pass, Pattern};
use super::select::Shape;
use crate::ops::gemm::{ScaledGemm, Split, SplitGemm, subtraction_from};
use crate::plan::Carver;
use crate::runtime::{Context, Gemm, Result, Stream, gemm};
use gpu_kernels::Matrices;
use gpu_kernels::gemm::scaled::{Exponents, Measuring, Scaling};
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
    shape: Shape,
    /// A multiple of the leaf.
    panel: u32,
    /// The unknowns in one launch of `trsm`.
    pub leaf: u32,
    product: Product,
}

enum Product {
    Tf32(Box<SplitGemm>),
    Fp16(Box<ScaledGemm>),
    /// For f64.
    Cublas,
}

#[derive(Clone, Copy)]
pub(super) struct Workspace<T> {
    /// For cuBLAS, a panel of the solutions and one of the matrix, in the layout that it likes whatever the caller's
    /// is.
    factors: [Matrices<T>; 2],
    for_product: Global<u8>,
}

impl Blocked {
    pub fn load<T: Element>(
        ctx: &Context,
        shape: Shape,
        [panel, leaf]: [u32; 2],
        equilibrates: bool,
    ) -> Result<Self> {
        let product = match (T::DTYPE.is_double(), equilibrates) {
            (true, _) => ctx.device().start_blas().map(|()| Product::Cublas),
            (false, true) => ScaledGemm::load(ctx).map(Box::new).map(Product::Fp16),
            (false, false) => SplitGemm::load(ctx, Split::Tf32).map(Box::new).map(Product::Tf32),
        };
        Ok(Self { shape, panel, leaf, product: product? })
    }

    /// The words for each matrix that must be zero before the first pass. They are exponents: D's, and then those of the
    /// solutions after each leaf of both passes.
    pub fn counters(&self) -> u32 {
        let Shape { n, vectors, .. } = self.shape;
        if let Product::Fp16(_) = self.product { n + 2 * n.div_ceil(self.leaf) * vectors } else { 0 }
    }

    pub fn carve<T: Element>(&self, carver: &mut Carver, count: u32) -> Workspace<T> {
        let (Shape { n, vectors, .. }, terms) = (self.shape, self.panel.min(self.shape.n));
        let packed = |gemm: &SplitGemm| gemm.workspace_bytes(count, [vectors, n - self.leaf, terms]);
        let (copied, bytes) = match &self.product {
            Product::Tf32(gemm) => (0, packed(gemm)),
            Product::Fp16(gemm) => (0, packed(&gemm.plain)),
            Product::Cublas => (terms, gemm::WORKSPACE_BYTES),
        };
        Workspace {
            factors: [vectors, n].map(|rows| carver.matrices(count, rows, copied)),
            for_product: carver.take(bytes),
        }
    }

    /// `trsm` takes each leaf with its number.
    ///
    /// # Safety
    /// The pass's matrices, the workspace and the counters must be valid until the work ends.
    pub unsafe fn launch<T: Element>(
        &self,
        stream: Stream<'_>,
        pass: Pass<T>,
        (workspace, counters): (Workspace<T>, Global<u32>),
        copier: &Copier<T>,
        trsm: &dyn Fn(Pass<T>, u32) -> Result<()>,
    ) -> Result<()> {
        let (Systems { l, b, x, failures, b_is_input, .. }, count) = (pass.systems, pass.count);
        let exponents = Exponents(Matrices::dense(counters, 1, self.counters()));
        let (run, sizes) = (
            Run { driver: self, stream, workspace, exponents, copier, trsm },
            exponents.part(0..self.shape.n),
        );
        if b_is_input {
            run.copy(Args { failures, ..Args::new(b, x, Form::Same, count) })?;
        }
        if let (Product::Fp16(gemm), false) = (&self.product, pass.backward) {
            let args =
                Measuring { from: l.cast(), terms: Exponents::none(), rows: sizes, is_lower: true, count };
            // SAFETY: the caller's promise.
            unsafe { gemm.measure(stream, args) }?;
        }
        run.solve(pass, sizes, self.panel, 0)
    }
}

/// One pass. Only [`Blocked::launch`] makes one, so its memory is valid, and each step touches only parts of that.
struct Run<'a, T> {
    driver: &'a Blocked,
    stream: Stream<'a>,
    workspace: Workspace<T>,
    exponents: Exponents,
    copier: &'a Copier<T>,
    trsm: &'a dyn Fn(Pass<T>, u32) -> Result<()>,
}

impl<T: Element> Run<'_, T> {
    fn copy(&self, args: Args<T>) -> Result<()> {
        // SAFETY: as for any step of a `Run`.
        unsafe { self.copier.launch(self.stream, args) }?;
        self.stream.end_stage("copies")
    }

    /// Solves in place, by panels of this width. `sizes` is the systems' part of D, and `done` leaves come before them.
    fn solve(&self, pass: Pass<T>, sizes: Exponents, width: u32, done: u32) -> Result<()> {
        let (Systems { l, x, .. }, leaf) = (pass.systems, self.driver.leaf);
        let (n, vectors) = (l.first.rows, x.first.rows);
        for start in (0..n).step_by(width as usize) {
            let end = n.min(start + width);
            let panel = pass.in_order(start..end);
            let rows = match pass.pattern {
                Pattern::Full => 0..vectors,
                Pattern::StartsAtDiagonal => pass.in_order(0..end),
                Pattern::EndsAtDiagonal => pass.in_order(start..n),
            };
            let (diagonal, solved) =
                (l.part(panel.clone(), panel.clone()), x.part(rows.clone(), panel.clone()));
            let systems = Systems { l: diagonal, b: solved, x: solved, b_is_input: false, ..pass.systems };
            let inner = Pass { systems, pattern: Pattern::Full, ..pass };
            match width > leaf {
                true => self.solve(inner, sizes.part(panel), leaf, done + start / leaf),
                false => (self.trsm)(inner, done + start / leaf),
            }?;
            if end < n {
                let rows = if pass.pattern == Pattern::EndsAtDiagonal { pass.in_order(end..n) } else { rows };
                self.update(pass, sizes, [rows, start..end], done + end / leaf)?;
                self.stream.end_stage("updates")?;
            }
        }
        Ok(())
    }

    /// Subtracts these rows of a solved panel from all that follows it, once so many leaves are done. The panel is
    /// counted in the pass's direction.
    fn update(
        &self,
        pass: Pass<T>,
        sizes: Exponents,
        [rows, panel]: [Range<u32>; 2],
        done: u32,
    ) -> Result<()> {
        let (Systems { l, x, .. }, &Self { stream, workspace, .. }, count) = (pass.systems, self, pass.count);
        let (terms, rest) = (pass.in_order(panel.clone()), pass.in_order(panel.end..l.first.rows));
        let [solved, beside] = [x.part(rows.clone(), terms.clone()), l.part(rest.clone(), terms.clone())];
        let (nonzero, wanted) =
            self.bands(pass, [&terms, &rest].map(|columns| rows.start as i32 - columns.start as i32));
        let (output, factors) = (
            subtraction_from(x.part(rows.clone(), rest.clone()).cast(), wanted),
            [solved.cast(), beside.cast()],
        );
        // SAFETY: as for any step of a `Run`.
        unsafe {
            match &self.driver.product {
                Product::Tf32(gemm) => {
                    let [solved, beside] = gemm.pack(stream, factors, count, workspace.for_product)?;
                    stream.end_stage("copies")?;
                    gemm.multiply(stream, output, [Operand { nonzero, ..solved }, beside], count)
                }
                Product::Fp16(gemm) => {
                    let Shape { n, vectors, .. } = self.driver.shape;
                    let first = n + (2 * done + u32::from(pass.backward)) * vectors;
                    let own = self.exponents.part(first..first + rows.len() as u32);
                    let scaling = match pass.backward {
                        false => Scaling { rows: [own, sizes.part(rest)], terms: Exponents::none() },
                        true => Scaling { rows: [own, Exponents::none()], terms: sizes.part(terms) },
                    };
                    gemm.measure(
                        stream,
                        Measuring {
                            from: factors[0],
                            terms: scaling.terms,
                            rows: own,
                            is_lower: false,
                            count,
                        },
                    )?;
                    gemm.multiply(stream, output, (factors, nonzero), scaling, (count, workspace.for_product))
                }
                Product::Cublas => self.update_by_cublas(pass, [solved, beside], [rows, panel]),
            }
        }
    }

    fn update_by_cublas(
        &self,
        pass: Pass<T>,
        [solved, beside]: [Matrices<T>; 2],
        [rows, panel]: [Range<u32>; 2],
    ) -> Result<()> {
        let (Workspace { factors: [left, right], for_product }, count) = (self.workspace, pass.count);
        let (n, is_triangle) = (pass.systems.l.first.rows, pass.pattern == Pattern::EndsAtDiagonal);
        let copy_of = |factor: Matrices<T>, rows: Range<u32>| factor.part(rows, 0..panel.end - panel.start);
        self.copy(Args::new(solved, copy_of(left, rows.clone()), Form::Same, count))?;
        self.copy(Args::new(beside, copy_of(right, pass.in_order(panel.end..n)), Form::Same, count))?;
        let width = if is_triangle { TRIANGLE_STEP } else { n };
        for first in (panel.end..n).step_by(width as usize) {
            let columns = pass.in_order(first..n.min(first + width));
            let rows = if is_triangle { pass.in_order(first..n) } else { rows.clone() };
            let (left, right) = (copy_of(left, rows.clone()), copy_of(right, columns.clone()));
            // SAFETY: as for any step of a `Run`.
            unsafe {
                self.stream
                    .gemm(for_product, Gemm::subtract(pass.systems.x.part(rows, columns), left, right, count))
            }?;
        }
        Ok(())
    }

    /// For an inversion: where the solved part of X is not zero, and what is wanted of the updated part. The numbers
    /// say which diagonal of each is X's main one.
    fn bands(&self, pass: Pass<T>, [solved, updated]: [i32; 2]) -> (Band, Band) {
        // Diagonal blocks are solved whole, so they are updated whole.
        let overhang = self.driver.panel as i32 - 1;
        match (pass.pattern, pass.backward) {
            (Pattern::Full, _) => (Band::ALL, Band::ALL),
            (Pattern::StartsAtDiagonal, false) => (Band::upper(solved), Band::ALL),
            (Pattern::StartsAtDiagonal, true) => (Band::lower(solved), Band::ALL),
            (Pattern::EndsAtDiagonal, false) => (Band::ALL, Band::lower(updated + overhang)),
            (Pattern::EndsAtDiagonal, true) => (Band::ALL, Band::upper(updated - overhang)),
        }
    }
}
