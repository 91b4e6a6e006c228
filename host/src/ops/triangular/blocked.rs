//! A pass through large systems with many right-hand sides: panels by the `trsm` kernel, and the rest by products.
//!
//! Each panel of unknowns is solved, and then subtracted from the right-hand sides of the panels still to come. A
//! panel may be solved in the same way itself, by narrower *leaves*.
//!
//! Nothing bounds a solution in advance, so its f32 products are split in TF32. But a Cholesky factor can be
//! equilibrated: with D the sizes of its rows, `D⁻¹·L` has no large entry, and the unknowns are y in the first pass and
//! `D·x` in the second. Those can be split in FP16, once each solved panel is scaled by its own largest entries.

use super::Copier;
use super::pass::Pass;
use super::product::{Product, Update, Workspace};
use super::select::Shape;
use crate::plan::Carver;
use crate::runtime::{Context, Result, Stream};
use gpu_kernels::Matrices;
use gpu_kernels::gemm::Band;
use gpu_kernels::gemm::scaled::{Exponents, Measuring, Scaling};
use gpu_kernels::tile::Element;
use gpu_kernels::triangular::Systems;
use gpu_kernels::triangular::copy::{Args, Form};
use simt::Global;
use std::ops::Range;

pub(super) struct Blocked<T> {
    shape: Shape,
    /// A multiple of the leaf.
    panel: u32,
    /// The unknowns in one launch of `trsm`.
    pub leaf: u32,
    product: Product<T>,
}

/// The products' workspace, and the [counters](Blocked::counters).
pub(super) type Memory<T> = (Workspace<T>, Global<u32>);

impl<T: Element> Blocked<T> {
    pub fn load(ctx: &Context, shape: Shape, [panel, leaf]: [u32; 2], equilibrates: bool) -> Result<Self> {
        Ok(Self { shape, panel, leaf, product: Product::load(ctx, equilibrates)? })
    }

    /// The words for each matrix that must be zero before the first pass. They are exponents: D's, and then those of the
    /// solutions after each leaf of both passes.
    pub fn counters(&self) -> u32 {
        let Shape { n, vectors, .. } = self.shape;
        if self.product.is_scaled() { n + 2 * n.div_ceil(self.leaf) * vectors } else { 0 }
    }

    /// The exponents of this many solutions, once so many leaves of a pass are done.
    fn exponents(&self, counters: Global<u32>, done: u32, backward: bool, rows: u32) -> Exponents {
        let first = self.shape.n + (2 * done + u32::from(backward)) * self.shape.vectors;
        Exponents(Matrices::dense(counters, 1, self.counters())).part(first..first + rows)
    }

    pub fn carve(&self, carver: &mut Carver, count: u32) -> Workspace<T> {
        let Shape { n, vectors, inverts, is_factor, .. } = self.shape;
        let columns = if inverts && is_factor { n } else { n - self.leaf };
        self.product.carve(carver, count, [vectors, columns, self.panel.min(n)])
    }

    /// `trsm` takes each leaf with its number.
    ///
    /// # Safety
    /// The pass's matrices and the memory must be valid until the work ends.
    pub unsafe fn launch(
        &self,
        stream: Stream<'_>,
        pass: Pass<T>,
        memory: Memory<T>,
        copier: &Copier<T>,
        trsm: &dyn Fn(Pass<T>, u32) -> Result<()>,
    ) -> Result<()> {
        let (Systems { l, b, x, failures, b_is_input, .. }, count) = (pass.systems, pass.count);
        let sizes = Exponents(Matrices::dense(memory.1, 1, self.counters())).part(0..self.shape.n);
        // SAFETY: the caller's promise.
        unsafe {
            if b_is_input {
                copier.launch(stream, Args { failures, ..Args::new(b, x, Form::Same, count) })?;
                stream.end_stage("copies")?;
            }
            if b_is_input || pass.inverts {
                let from = if pass.backward { l.transposed() } else { l }.cast();
                let args = Measuring { from, terms: Exponents::none(), rows: sizes, is_lower: true, count };
                self.product.measure(stream, args)?;
            }
        }
        Run { driver: self, stream, memory, trsm }.solve(pass, sizes, self.panel, 0)
    }

    /// LAPACK's `lauum`: replaces an upper triangular U with the lower triangle of `U·Uᵀ`, a panel of its columns at a
    /// time. A panel's product reaches only as far as the panel itself, so it leaves the later ones intact.
    ///
    /// # Safety
    /// U and the memory must be valid until the work ends, and no forward pass have used the counters.
    pub unsafe fn multiply_by_transpose(
        &self,
        stream: Stream<'_>,
        u: Matrices<T>,
        count: u32,
        (workspace, counters): Memory<T>,
    ) -> Result<()> {
        let terms = Exponents::none();
        for start in (0..self.shape.n).step_by(self.panel as usize) {
            let end = self.shape.n.min(start + self.panel);
            let (panel, rows) =
                (u.part(0..end, start..end), self.exponents(counters, start / self.leaf, false, end));
            let product = |own: Range<u32>, accumulates| Update {
                c: u.part(own.clone(), 0..own.end),
                wanted: Band::lower(own.start as i32),
                factors: [own.clone(), 0..own.end].map(|rows| panel.part(rows, 0..end - start)),
                nonzero: Band::upper(own.start as i32 - start as i32),
                scaling: Scaling { rows: [rows.part(own.clone()), rows.part(0..own.end)], terms },
                alpha: 1.0,
                accumulates,
                count,
            };
            // SAFETY: the caller's promise.
            unsafe {
                self.product
                    .measure(stream, Measuring { from: panel.cast(), terms, rows, is_lower: false, count })?;
                if start > 0 {
                    self.product.launch(stream, product(0..start, true), workspace)?;
                }
                self.product.launch(stream, product(start..end, false), workspace)?;
            }
        }
        Ok(())
    }
}

/// One pass. Only [`Blocked::launch`] makes one, so its memory is valid, and each step touches only parts of that.
struct Run<'a, T> {
    driver: &'a Blocked<T>,
    stream: Stream<'a>,
    memory: Memory<T>,
    trsm: &'a dyn Fn(Pass<T>, u32) -> Result<()>,
}

impl<T: Element> Run<'_, T> {
    /// Solves in place, by panels of this width. `sizes` is the systems' part of D, and `done` leaves come before them.
    fn solve(&self, pass: Pass<T>, sizes: Exponents, width: u32, done: u32) -> Result<()> {
        let (Systems { l, x, .. }, leaf) = (pass.systems, self.driver.leaf);
        let (n, vectors) = (l.first.rows, x.first.rows);
        for start in (0..n).step_by(width as usize) {
            let end = n.min(start + width);
            let panel = pass.in_order(start..end);
            let rows = match (pass.inverts, pass.backward) {
                (false, _) => 0..vectors,
                (true, false) => 0..vectors - (n - end),
                (true, true) => n - end..vectors,
            };
            let (diagonal, solved) =
                (l.part(panel.clone(), panel.clone()), x.part(rows.clone(), panel.clone()));
            let systems = Systems { l: diagonal, b: solved, x: solved, b_is_input: false, ..pass.systems };
            let inner = Pass { systems, ..pass };
            match width > leaf {
                true => self.solve(inner, sizes.part(panel), leaf, done + start / leaf),
                false => (self.trsm)(inner, done + start / leaf),
            }?;
            if end < n {
                self.update(pass, sizes, [rows, start..end], done + end / leaf)?;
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
        let (Systems { l, x, .. }, &Self { driver, stream, memory: (workspace, counters), .. }) =
            (pass.systems, self);
        let (terms, rest) = (pass.in_order(panel.clone()), pass.in_order(panel.end..l.first.rows));
        let (solved, diagonal) =
            (x.part(rows.clone(), terms.clone()), rows.start as i32 - terms.start as i32);
        let own = driver.exponents(counters, done, pass.backward, rows.len() as u32);
        let scaling = match pass.backward {
            false => Scaling { rows: [own, sizes.part(rest.clone())], terms: Exponents::none() },
            true => Scaling { rows: [own, Exponents::none()], terms: sizes.part(terms.clone()) },
        };
        let update = Update {
            c: x.part(rows, rest.clone()),
            wanted: Band::ALL,
            factors: [solved, l.part(rest, terms)],
            nonzero: match (pass.inverts, pass.backward) {
                (false, _) => Band::ALL,
                (true, false) => Band::upper(diagonal - (x.first.rows - l.first.rows) as i32),
                (true, true) => Band::lower(diagonal),
            },
            scaling,
            alpha: -1.0,
            accumulates: true,
            count: pass.count,
        };
        let measuring = Measuring {
            from: solved.cast(),
            terms: scaling.terms,
            rows: own,
            is_lower: false,
            count: pass.count,
        };
        // SAFETY: as for any step of a `Run`.
        unsafe {
            driver.product.measure(stream, measuring)?;
            driver.product.launch(stream, update, workspace)
        }
    }
}
