//! The blocked driver for large matrices: panels by the persistent kernel, updates by cuBLAS.
//!
//! The scaled input is copied to the output, and factored there from left to right:
//!
//! ```text
//!   L                 1. factor the panel P;
//!   L P               2. subtract P·Pᵀ from the trailing matrix, in block columns that each start at
//!   L P 1                the diagonal, so that little more than one triangle is computed.
//!   L P 1 2
//!   L P 1 2 3         With look-ahead, block column 1 is factored on a side stream beside 2 and 3.
//! ```
//!
//! In `Accurate` a panel is solved row by row. In the reduced modes only its diagonal block is, with
//! the identity below it. That gives the triangular inverse, and the rest of the panel is one GEMM.

use super::persistent::{self, Persistent};
use super::plan::{Blocking, Shape};
use crate::device::gemm::{self, Gemm, retyped};
use crate::device::{Lane, lock};
use crate::kernel::{Function, Grid};
use crate::scalar::Kernels;
use crate::workspace::Carver;
use crate::{Context, Precision, Result, Stream};
use gpu_kernels::Matrices;
use gpu_kernels::cholesky::persistent::{Args, Schedule};
use gpu_kernels::cholesky::{Problem, scale_in, scale_out};
use gpu_kernels::tile::packed::Chunk;
use gpu_kernels::tile::{SCALED_BOUND, TILE, TILE_THREADS};
use half::f16;
use simt::Global;
use std::ops::Range;
use std::sync::Mutex;

/// The blocks of a panel factorization on each multiprocessor.
const RESIDENCY: u32 = 3;

pub(super) struct Blocked<T> {
    panels: Persistent<T>,
    scale_in: Function<scale_in::Args<T>>,
    /// For the reduced modes.
    scale_out: Option<Function<scale_out::Args>>,
    lane: Mutex<Lane>,
    shape: Shape,
    blocking: Blocking,
}

pub(super) struct Workspace<T> {
    panels: persistent::Workspace<T>,
    blas: Global<u8>,
    /// The FP16 factors of an update. Panels take turns, as look-ahead writes one while the other is read.
    halves: [Global<f16>; 2],
    /// In the reduced modes, the diagonal block's factor above its inverse; and the solved panel.
    bordered: Global<T>,
    solved: Global<T>,
}

/// Columns `start..end`, from the diagonal down.
#[derive(Clone, Copy)]
struct Panel {
    index: u32,
    start: u32,
    end: u32,
}

impl<T: Kernels> Blocked<T> {
    pub fn load(ctx: &Context, shape: Shape, blocking: Blocking) -> Result<Self> {
        let reduced = shape.precision != Precision::Accurate;
        Ok(Self {
            panels: Persistent::load(ctx, shape.n, u32::MAX, RESIDENCY)?,
            scale_in: Function::own(ctx, T::SCALE_IN)?,
            scale_out: reduced.then(|| Function::own(ctx, scale_out::CHOLESKY_SCALE_OUT)).transpose()?,
            lane: Mutex::new(Lane::new(ctx)?),
            shape,
            blocking,
        })
    }

    fn panel(&self, index: u32) -> Panel {
        let Blocking { panel, tail, .. } = self.blocking;
        let (start, n) = (index * panel, self.shape.n);
        Panel { index, start, end: if n - start <= tail.max(panel) { n } else { start + panel } }
    }

    fn next(&self, panel: Panel) -> Option<Panel> {
        (panel.end < self.shape.n).then(|| self.panel(panel.index + 1))
    }

    fn inverts(&self, panel: Panel) -> bool {
        self.scale_out.is_some() && panel.end < self.shape.n
    }

    fn schedule(&self, panel: Panel, count: u32) -> Schedule {
        let width = panel.end - panel.start;
        self.panels.schedule(
            count,
            if self.inverts(panel) { 2 * width } else { self.shape.n - panel.start },
            width,
        )
    }

    /// The FP16 values in a row of an update's factors.
    fn halves_per_row(&self) -> u32 {
        match self.shape.precision {
            Precision::Accurate if !T::IS_F64 => 4 * self.blocking.panel,
            Precision::Fp16 => self.blocking.panel,
            _ => 0,
        }
    }

    pub fn carve(&self, carver: &mut Carver, count: u32) -> Workspace<T> {
        let panels = std::iter::successors(Some(self.panel(0)), |&panel| self.next(panel));
        let rows = count as usize * self.shape.n.next_multiple_of(TILE) as usize;
        let inverted = if self.scale_out.is_some() { self.blocking.panel as usize } else { 0 };
        let halves = carver.take(rows * self.halves_per_row() as usize);
        let needs_two = self.blocking.look_ahead > 0 && self.scale_out.is_none();
        Workspace {
            halves: [
                halves,
                if needs_two { carver.take(rows * self.halves_per_row() as usize) } else { halves },
            ],
            panels: self.panels.carve_for(carver, count, panels.map(|panel| self.schedule(panel, count))),
            blas: carver.take(gemm::WORKSPACE_BYTES),
            bordered: carver.take(count as usize * 2 * inverted * inverted),
            solved: carver.take(rows * inverted),
        }
    }

    /// # Safety
    /// As for `Driver::enqueue`.
    pub unsafe fn enqueue(
        &self,
        stream: Stream<'_>,
        problem: Problem<T>,
        workspace: Global<u8>,
    ) -> Result<()> {
        let workspace = self.carve(&mut Carver::new(workspace), problem.count);
        Run { driver: self, lane: &lock(&self.lane), stream, problem, workspace }.factor()
    }
}

/// One call. Only [`Blocked::enqueue`] makes one, so its problem and workspace are valid; each step
/// touches only parts of those.
struct Run<'a, T> {
    driver: &'a Blocked<T>,
    lane: &'a Lane,
    stream: Stream<'a>,
    problem: Problem<T>,
    workspace: Workspace<T>,
}

impl<T: Kernels> Run<'_, T> {
    fn factor(&self) -> Result<()> {
        let Self { driver, stream, problem, .. } = *self;
        let (n, look_ahead) = (problem.n(), driver.blocking.look_ahead);
        // SAFETY: as for any step of a `Run`.
        unsafe { driver.panels.begin(stream, problem, self.workspace.panels) }?;
        self.scale_in()?;

        let mut panel = driver.panel(0);
        self.factor_panel(stream, panel, driver.panels.blocks)?;
        while let Some(next) = driver.next(panel) {
            if driver.inverts(panel) {
                self.multiply_by_inverse(panel)?;
            }
            if look_ahead > 0 && next.end < n {
                self.update(panel, next.start..next.end)?;
                let ahead = |side: Stream<'_>| self.factor_panel(side, next, look_ahead);
                self.lane.beside(stream, ahead, || self.update(panel, next.end..n))?;
                stream.end_stage("panels")?;
            } else {
                self.update(panel, next.start..n)?;
                self.factor_panel(stream, next, driver.panels.blocks)?;
            }
            panel = next;
        }
        // SAFETY: as for any step of a `Run`.
        unsafe { driver.panels.finish(stream, problem, self.workspace.panels) }
    }

    fn scale_in(&self) -> Result<()> {
        let (problem, persistent::Workspace { scales, failures, .. }) = (self.problem, self.workspace.panels);
        let blocks = problem.count * scale_in::blocks(problem.n());
        let grid = Grid::new(blocks, TILE_THREADS).shared_bytes(scale_in::shared_bytes::<T>());
        // SAFETY: as for any step of a `Run`.
        unsafe {
            self.driver.scale_in.launch(self.stream, grid, scale_in::Args { problem, scales, failures })
        }?;
        self.stream.end_stage("scale in")
    }

    /// The trailing matrix that starts at a panel's first pivot.
    fn from(&self, panel: Panel) -> Matrices<T> {
        self.problem.l.part(panel.start..self.problem.n(), panel.start..self.problem.n())
    }

    /// The rows of a panel below its diagonal block, in the output.
    fn below(&self, panel: Panel) -> Matrices<T> {
        self.problem.l.part(panel.end..self.problem.n(), panel.start..panel.end)
    }

    /// The same rows in f32, once they are multiplied by the inverse.
    fn solved(&self, panel: Panel) -> Matrices<T> {
        Matrices::dense(self.workspace.solved, self.problem.n() - panel.end, panel.end - panel.start)
    }

    /// The same rows in FP16, rounded up to whole tiles: as kernels write them, and as cuBLAS reads them.
    fn halves(&self, panel: Panel) -> (Matrices<Chunk>, Matrices<f16>) {
        let (start, width) = (self.workspace.halves[panel.index as usize % 2], self.driver.halves_per_row());
        let rows = if width == 0 { 0 } else { (self.problem.n() - panel.end).next_multiple_of(TILE) };
        (Matrices::dense(start.cast(), rows, width / 8), Matrices::dense(start, rows, width))
    }

    fn bordered(&self, panel: Panel) -> Matrices<T> {
        let width = panel.end - panel.start;
        Matrices::dense(self.workspace.bordered, 2 * width, width)
    }

    fn factor_panel(&self, stream: Stream<'_>, panel: Panel, blocks: u32) -> Result<()> {
        let (workspace, trailing, width) = (self.workspace.panels, self.from(panel), panel.end - panel.start);
        let schedule = self.driver.schedule(panel, self.problem.count);
        let in_place =
            Args { first_pivot: panel.start, ..workspace.args(panel.index, schedule, trailing, trailing) };
        let args = match self.driver.inverts(panel) {
            true => Args { a: trailing.part(0..width, 0..width), l: self.bordered(panel), ..in_place },
            false => Args {
                output_scales: workspace.scales.from(0, panel.start),
                split: self.halves(panel).0,
                ..in_place
            },
        };
        // SAFETY: as for any step of a `Run`.
        unsafe { self.driver.panels.factor(stream, blocks, args) }?;
        stream.end_stage("panels")
    }

    /// Finishes a panel whose diagonal block is factored and inverted.
    fn multiply_by_inverse(&self, panel: Panel) -> Result<()> {
        let (width, count) = (panel.end - panel.start, self.problem.count);
        let inverse = self.bordered(panel).part(width..2 * width, 0..width).transposed();
        let product = Gemm::subtract(self.solved(panel), self.below(panel), inverse, count);
        self.gemm(Gemm { alpha: f64::from(SCALED_BOUND).recip(), beta: 0.0, ..product })?;
        self.stream.end_stage("panel products")?;

        let Some(scale_out) = &self.driver.scale_out else { return Ok(()) };
        let args = scale_out::Args {
            diagonal: retyped(self.bordered(panel)),
            below: retyped(self.solved(panel)),
            l: retyped(self.from(panel)),
            scales: self.workspace.panels.scales.from(0, panel.start).cast(),
            halves: self.halves(panel).0,
        };
        let grid = Grid::new(count * args.blocks(), TILE_THREADS).shared_bytes(scale_out::SHARED_BYTES);
        // SAFETY: as for any step of a `Run`. The reduced modes exist only where `T` is f32.
        unsafe { scale_out.launch(self.stream, grid, args) }?;
        self.stream.end_stage("scale out")
    }

    /// Subtracts a panel's product with itself from some columns of the trailing matrix.
    fn update(&self, panel: Panel, columns: Range<u32>) -> Result<()> {
        let (n, width, step) = (self.problem.n(), panel.end - panel.start, self.driver.blocking.update);
        for left in columns.clone().step_by(step as usize) {
            let right = (left + step).min(columns.end);
            let (c, count) = (self.problem.l.part(left..n, left..right), self.problem.count);
            let (tall, short) = (left - panel.end..n - panel.end, left - panel.end..right - panel.end);
            let halves = self.halves(panel).1;
            let of = |p: Matrices<T>| {
                Gemm::subtract(c, p.part(tall.clone(), 0..width), p.part(short.clone(), 0..width), count)
            };
            self.gemm(match self.driver.shape.precision {
                Precision::Accurate if T::IS_F64 => of(self.below(panel)),
                // [lo hi hi]·[hi lo hi]ᵀ: three products in one call, with the small ones first.
                Precision::Accurate => Gemm::subtract(
                    c,
                    halves.part(tall, width..4 * width),
                    halves.part(short, 0..3 * width),
                    count,
                ),
                Precision::Tf32 => of(self.solved(panel)),
                Precision::Fp16 => {
                    Gemm::subtract(c, halves.part(tall, 0..width), halves.part(short, 0..width), count)
                }
            })?;
        }
        self.stream.end_stage("updates")
    }

    fn gemm(&self, gemm: Gemm) -> Result<()> {
        let tf32 = gemm.a.kind == gemm::NumberKind::F32;
        // SAFETY: as for any step of a `Run`.
        unsafe { self.lane.gemm(self.stream, self.workspace.blas, Gemm { tf32, ..gemm }) }
    }
}
