//! The blocked driver for large matrices, like LAPACK's `potrf`: panels by the persistent kernel, and products for the
//! rest.
//!
//! The scaled input is copied to the output, and factored there from left to right:
//!
//! ```text
//!   L                 1. subtract the finished columns F, which are not yet applied, from the panel P;
//!   L F               2. if F has reached its full depth, subtract it from the rest too; for
//!   L F P                cuBLAS, in block columns that start at the diagonal, to spare most of the other triangle;
//!   L F P 1           3. factor P, which joins F or, after step 2, replaces it.
//!   L F P 1 2
//! ```
//!
//! For f32 in `Accurate`, F is one panel, and the GEMM kernel reads it in the packed form that the persistent kernel
//! has left. That computes exactly the triangle, in one launch. cuBLAS does the products of f64 and the reduced modes.
//!
//! With look-ahead, step 3 starts on a side stream as soon as its own input is updated.
//!
//! In `Accurate` a panel is solved row by row. In the reduced modes only its diagonal block is, with
//! the identity below it. That gives the triangular inverse, and the rest of the panel is one GEMM.

mod layout;

pub(super) use layout::Blocked;

use crate::ops::gemm::subtraction_from;
use crate::plan::{Carver, Precision};
use crate::runtime::{Gemm, Grid, Result, SideStream, Stream, lock};
use gpu_kernels::cholesky::persistent::Args;
use gpu_kernels::cholesky::{Problem, scale_in, scale_out};
use gpu_kernels::gemm::{Band, Operand};
use gpu_kernels::tile::packed::Chunk;
use gpu_kernels::tile::{BLOCK_TILE, BLOCK_TILE_THREADS, Element, SCALED_BOUND};
use gpu_kernels::{DType, Matrices, Matrix, Typed};
use layout::{Panel, Workspace};
use simt::Global;
use std::ops::Range;

/// For a product that may have all multiprocessors.
const ALL: u32 = 0;

impl<T: Element> Blocked<T> {
    /// # Safety
    /// The problem, and the workspace for its count, must be valid until the work ends.
    pub unsafe fn launch(
        &self,
        stream: Stream<'_>,
        problem: Problem<T>,
        workspace: Global<u8>,
    ) -> Result<()> {
        let workspace = self.carve(&mut Carver::new(workspace), problem.count);
        let run = Run { driver: self, side_stream: &lock(&self.side_stream), stream, problem, workspace };
        // SAFETY: the caller's promise.
        unsafe { self.panels.around(stream, problem, run.workspace.panels, || run.factor()) }
    }
}

/// One call. Only [`Blocked::launch`] makes one, so its problem and workspace are valid, and each step touches
/// only parts of those.
struct Run<'a, T> {
    driver: &'a Blocked<T>,
    side_stream: &'a SideStream,
    stream: Stream<'a>,
    problem: Problem<T>,
    workspace: Workspace<T>,
}

impl<T: Element> Run<'_, T> {
    fn factor(&self) -> Result<()> {
        let Self { driver, stream, problem, .. } = *self;
        let (n, depth, look_ahead) = (problem.n(), driver.blocking.depth, driver.blocking.look_ahead);
        self.scale_in()?;

        for panel @ Panel { start, end, .. } in driver.all_panels() {
            let finished = &(start.saturating_sub(1) / depth * depth..start);
            let reach = if start.is_multiple_of(depth) { n } else { end };
            if look_ahead > 0 && start > 0 && end < n {
                let input_end = if driver.inverts(panel) { end } else { n };
                let spare = stream.ctx.properties().multiprocessors.saturating_sub(look_ahead);
                self.update(finished, start..input_end, start..end, ALL)?;
                let rest = || {
                    self.update(finished, input_end..n, start..end, spare)?;
                    self.update(finished, end..n, end..reach, ALL)
                };
                self.side_stream.beside(stream, |side| self.factor_panel(side, panel, look_ahead), rest)?;
                stream.end_stage("panels")?;
            } else {
                self.update(finished, start..n, start..reach, ALL)?;
                self.factor_panel(stream, panel, driver.panels.blocks)?;
            }
            if driver.inverts(panel) {
                self.multiply_by_inverse(panel)?;
            }
        }
        Ok(())
    }

    fn scale_in(&self) -> Result<()> {
        let (problem, panels) = (self.problem, self.workspace.panels);
        let (scales, failures) = (panels.scales, panels.counters.failures);
        let blocks = problem.count * scale_in::blocks(problem.n());
        let grid = Grid::new(blocks, BLOCK_TILE_THREADS).shared_bytes(scale_in::shared_bytes::<T>());
        let overhang = if self.driver.gemm.is_some() { 0 } else { self.driver.blocking.update };
        let args = scale_in::Args { problem, scales, failures, overhang };
        // SAFETY: as for any step of a `Run`.
        unsafe { self.driver.scale_in.launch(self.stream, grid, args) }?;
        self.stream.end_stage("scale in")
    }

    /// The trailing matrix that starts at a panel's first pivot.
    fn trailing(&self, panel: Panel) -> Matrices<T> {
        self.problem.l.part(panel.start..self.problem.n(), panel.start..self.problem.n())
    }

    /// Where a panel's rows below its diagonal block are written in FP16. It has no rows if they need not be.
    fn halves_of(&self, panel: Panel) -> Matrices<Chunk> {
        const PER_CHUNK: u32 = 8;
        let all = self.workspace.halves;
        let Matrix { rows, columns, .. } = all.first;
        if columns == 0 {
            return Matrices::dense(all.first.start.cast(), 0, 0);
        }
        let chunks = Matrices::dense(all.first.start.cast(), rows, columns / PER_CHUNK);
        chunks
            .part(panel.end..rows, panel.start % self.driver.blocking.depth / PER_CHUNK..columns / PER_CHUNK)
    }

    fn factor_panel(&self, stream: Stream<'_>, panel: Panel, blocks: u32) -> Result<()> {
        let (workspace, trailing, width) =
            (self.workspace.panels, self.trailing(panel), panel.end - panel.start);
        let schedule = self.driver.schedule(panel, self.problem.count);
        let in_place =
            Args { first_pivot: panel.start, ..workspace.args(panel.index, schedule, trailing, trailing) };
        let args = match self.driver.inverts(panel) {
            true => Args { a: trailing.part(0..width, 0..width), l: self.workspace.bordered, ..in_place },
            false => Args { output_scales: workspace.scales.from(0, panel.start), ..in_place },
        };
        // SAFETY: as for any step of a `Run`.
        unsafe { self.driver.panels.factor(stream, blocks, args) }?;
        stream.end_stage("panels")
    }

    /// Finishes a panel whose diagonal block is factored and inverted.
    fn multiply_by_inverse(&self, panel: Panel) -> Result<()> {
        let Workspace { solved, bordered, .. } = self.workspace;
        let (width, below, count) =
            (panel.end - panel.start, panel.end..self.problem.n(), self.problem.count);
        let left = panel.start % solved.first.columns;
        let solved = solved.part(below.clone(), left..left + width);
        let inverse = bordered.part(width..2 * width, 0..width).transposed();
        let product =
            Gemm::product(solved, self.problem.l.part(below, panel.start..panel.end), inverse, count);
        self.gemm(Gemm { alpha: f64::from(SCALED_BOUND).recip(), ..product })?;
        self.stream.end_stage("panel products")?;

        let Some(scale_out) = &self.driver.scale_out else { return Ok(()) };
        let args = scale_out::Args {
            diagonal: bordered.cast(),
            below: solved.cast(),
            l: self.trailing(panel).cast(),
            scales: self.workspace.panels.scales.from(0, panel.start).cast(),
            halves: self.halves_of(panel),
        };
        let grid = Grid::new(count * args.blocks(), BLOCK_TILE_THREADS).shared_bytes(scale_out::SHARED_BYTES);
        // SAFETY: as for any step of a `Run`. The reduced modes exist only where `T` is f32.
        unsafe { scale_out.launch(self.stream, grid, args) }?;
        self.stream.end_stage("scale out")
    }

    /// Subtracts `F·Fᵀ` from these rows and columns of the output, as far as they are in its lower triangle.
    fn update(
        &self,
        finished: &Range<u32>,
        rows: Range<u32>,
        columns: Range<u32>,
        multiprocessors: u32,
    ) -> Result<()> {
        if finished.is_empty() || rows.is_empty() || columns.is_empty() {
            return Ok(());
        }
        if let Some(gemm) = &self.driver.gemm {
            let (panel, count) =
                (self.driver.panel(finished.start / self.driver.blocking.panel), self.problem.count);
            let packed = self
                .workspace
                .panels
                .exchange(panel.index)
                .below_square::<T>(self.driver.schedule(panel, count));
            let factors = [rows.start, columns.start].map(|first| Operand {
                slices: packed
                    .part((first - panel.end) / BLOCK_TILE..packed.first.rows, 0..packed.first.columns),
                nonzero: Band::ALL,
            });
            let lower = Band::lower((rows.start - columns.start) as i32);
            let output = subtraction_from(self.problem.l.part(rows, columns).cast(), lower);
            // SAFETY: as for any step of a `Run`.
            unsafe { gemm.multiply(self.stream, output, factors, count) }?;
            return self.stream.end_stage("updates");
        }
        let (depth, step) = (finished.end - finished.start, self.driver.blocking.update);
        for left in columns.clone().step_by(step as usize) {
            let part = (&(rows.start.max(left)..rows.end), &(left..columns.end.min(left + step)));
            let product = match self.driver.shape.precision {
                Precision::Accurate => self.product(part, self.problem.l, finished.clone()),
                Precision::Tf32 => self.product(part, self.workspace.solved, 0..depth),
                Precision::Fp16 | Precision::Fast => self.product(part, self.workspace.halves, 0..depth),
            };
            self.gemm(Gemm { multiprocessors, ..product })?;
        }
        self.stream.end_stage("updates")
    }

    /// The update of a part of the output, with these columns of `factors`.
    fn product<F: Typed>(
        &self,
        (rows, columns): (&Range<u32>, &Range<u32>),
        factors: Matrices<F>,
        terms: Range<u32>,
    ) -> Gemm {
        let (a, b) = (factors.part(rows.clone(), terms.clone()), factors.part(columns.clone(), terms));
        Gemm::subtract(self.problem.l.part(rows.clone(), columns.clone()), a, b, self.problem.count)
    }

    fn gemm(&self, gemm: Gemm) -> Result<()> {
        let tf32 = gemm.a.dtype == DType::F32;
        // SAFETY: as for any step of a `Run`.
        unsafe { self.stream.gemm(self.workspace.blas, Gemm { tf32, ..gemm }) }
    }
}
