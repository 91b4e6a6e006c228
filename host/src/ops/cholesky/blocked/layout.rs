//! The blocked driver's kernels, its panels, and its workspace.

use crate::ops::cholesky::persistent::{self, Persistent};
use crate::ops::cholesky::select::{Blocking, Shape};
use crate::ops::gemm::{Split, SplitGemm};
use crate::plan::{Carver, Precision};
use crate::runtime::{Context, Function, Result, SideStream, gemm};
use gpu_kernels::cholesky::persistent::Schedule;
use gpu_kernels::cholesky::{scale_in, scale_out};
use gpu_kernels::tile::{BLOCK_TILE, Element, SCALED_BOUND};
use gpu_kernels::{Half, Matrices};
use simt::Global;
use std::sync::Mutex;

/// The blocks of a panel factorization on each multiprocessor.
const OCCUPANCY: u32 = 3;

pub(crate) struct Blocked<T> {
    pub(super) panels: Persistent<T>,
    pub(super) scale_in: Function<scale_in::Args<T>>,
    /// For f32 in `Accurate`. cuBLAS does the other updates.
    pub(super) gemm: Option<SplitGemm>,
    /// For the reduced modes.
    pub(super) scale_out: Option<Function<scale_out::Args>>,
    /// For the look-ahead.
    pub(super) side_stream: Mutex<SideStream>,
    pub(super) shape: Shape,
    pub(super) blocking: Blocking,
}

pub(crate) struct Workspace<T> {
    pub(super) panels: persistent::Workspace<T>,
    pub(super) blas: Global<u8>,
    /// For `Fp16` and `Fast`, F in FP16.
    pub(super) halves: Matrices<Half>,
    /// In the reduced modes, a panel once it is solved: for `Tf32`, all of F.
    pub(super) solved: Matrices<T>,
    /// In those modes, the factor of a panel's diagonal block above its inverse. It is column-major,
    /// since cuBLAS is fast in TF32 only where both factors run along the sum.
    pub(super) bordered: Matrices<T>,
}

/// Columns `start..end`, from the diagonal down.
#[derive(Clone, Copy)]
pub(super) struct Panel {
    pub(super) index: u32,
    pub(super) start: u32,
    pub(super) end: u32,
}

impl<T: Element> Blocked<T> {
    pub fn load(ctx: &Context, shape: Shape, blocking: Blocking) -> Result<Self> {
        let reduced = shape.precision != Precision::Accurate;
        let gemm = match reduced || T::DTYPE.is_double() {
            true => ctx.device().start_blas().map(|()| None),
            false => SplitGemm::load(ctx, Split::Fp16 { bound: SCALED_BOUND }).map(Some),
        };
        Ok(Self {
            gemm: gemm?,
            panels: Persistent::load(ctx, shape, u32::MAX, OCCUPANCY)?,
            scale_in: Function::own(ctx, scale_in::cholesky_scale_in())?,
            scale_out: reduced
                .then(|| Function::own(ctx, scale_out::cholesky_scale_out::<T>()))
                .transpose()?,
            side_stream: Mutex::new(SideStream::new(ctx)?),
            shape,
            blocking,
        })
    }

    pub(super) fn panel(&self, index: u32) -> Panel {
        let Blocking { panel, tail, .. } = self.blocking;
        let (start, n) = (index * panel, self.shape.n);
        Panel { index, start, end: if n - start <= tail.max(panel) { n } else { start + panel } }
    }

    pub(super) fn all_panels(&self) -> impl Iterator<Item = Panel> {
        let next = |panel: &Panel| (panel.end < self.shape.n).then(|| self.panel(panel.index + 1));
        std::iter::successors(Some(self.panel(0)), next)
    }

    pub(super) fn inverts(&self, panel: Panel) -> bool {
        self.scale_out.is_some() && panel.end < self.shape.n
    }

    pub(super) fn schedule(&self, panel: Panel, count: u32) -> Schedule {
        let width = panel.end - panel.start;
        self.panels.schedule(
            count,
            if self.inverts(panel) { 2 * width } else { self.shape.n - panel.start },
            width,
        )
    }

    pub fn carve(&self, carver: &mut Carver, count: u32) -> Workspace<T> {
        let (Blocking { panel, depth, look_ahead, .. }, rows) =
            (self.blocking, self.shape.n.next_multiple_of(BLOCK_TILE));
        let (halves, solved, inverted) = match self.shape.precision {
            Precision::Accurate => (0, 0, 0),
            Precision::Tf32 => (0, depth, panel),
            Precision::Fp16 | Precision::Fast => (depth, panel, panel),
        };
        Workspace {
            halves: carver.matrices(count, rows, halves),
            solved: carver.matrices(count, rows, solved),
            bordered: carver.matrices(count, inverted, 2 * inverted).transposed(),
            panels: self.panels.carve_for(
                carver,
                count,
                self.all_panels().map(|panel| self.schedule(panel, count)),
                self.gemm.is_some() && look_ahead > 0,
            ),
            blas: carver.take(if self.gemm.is_some() { 0 } else { gemm::WORKSPACE_BYTES }),
        }
    }
}
