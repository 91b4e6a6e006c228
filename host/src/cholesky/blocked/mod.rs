//! The blocked driver for large matrices: panels by the persistent kernel, updates by cuBLAS.
//!
//! The scaled input is copied to the output, and factored there from left to right:
//!
//! ```text
//!   L                 1. subtract the finished columns F, which are not yet applied, from the panel P;
//!   L F               2. if F has reached its full depth, subtract it from the rest too, in block
//!   L F P                columns that start at the diagonal, so that little more than a triangle is computed;
//!   L F P 1           3. factor P, which joins F or, after step 2, replaces it.
//!   L F P 1 2
//! ```
//!
//! With look-ahead, step 3 starts on a side stream as soon as its own input is updated.
//!
//! In `Accurate` a panel is solved row by row. In the reduced modes only its diagonal block is, with
//! the identity below it. That gives the triangular inverse, and the rest of the panel is one GEMM.

mod run;

use super::persistent::{self, Persistent};
use super::plan::{Blocking, Shape};
use crate::device::{Lane, gemm, lock};
use crate::kernel::Function;
use crate::scalar::Kernels;
use crate::workspace::Carver;
use crate::{Context, Precision, Result, Stream};
use gpu_kernels::Matrices;
use gpu_kernels::cholesky::persistent::Schedule;
use gpu_kernels::cholesky::{Problem, scale_in, scale_out};
use gpu_kernels::tile::TILE;
use half::f16;
use run::Run;
use simt::Global;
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
    /// F in FP16. Where look-ahead writes one while the other is read, there are two that take turns.
    halves: [Matrices<f16>; 2],
    /// In the reduced modes, a panel once it is solved: for `Tf32`, all of F.
    solved: Matrices<T>,
    /// In those modes, the factor of a panel's diagonal block above its inverse. It is column-major,
    /// since cuBLAS is fast in TF32 only where both factors run along the sum.
    bordered: Matrices<T>,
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

    fn all_panels(&self) -> impl Iterator<Item = Panel> {
        let next = |panel: &Panel| (panel.end < self.shape.n).then(|| self.panel(panel.index + 1));
        std::iter::successors(Some(self.panel(0)), next)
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

    pub fn carve(&self, carver: &mut Carver, count: u32) -> Workspace<T> {
        let (Blocking { panel, depth, look_ahead, .. }, rows) =
            (self.blocking, self.shape.n.next_multiple_of(TILE));
        let (halves, solved, inverted) = match self.shape.precision {
            Precision::Accurate => (if T::IS_F64 { 0 } else { 4 * panel }, 0, 0),
            Precision::Tf32 => (0, depth, panel),
            Precision::Fp16 => (depth, panel, panel),
        };
        let first = carver.matrices(count, rows, halves);
        Workspace {
            halves: [
                first,
                if look_ahead > 0 && inverted == 0 { carver.matrices(count, rows, halves) } else { first },
            ],
            solved: carver.matrices(count, rows, solved),
            bordered: carver.matrices(count, inverted, 2 * inverted).transposed(),
            panels: self.panels.carve_for(
                carver,
                count,
                self.all_panels().map(|panel| self.schedule(panel, count)),
            ),
            blas: carver.take(gemm::WORKSPACE_BYTES),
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
