//! A solve or an inversion: LAPACK's `trtrs`, `potrs`, `trtri` and `potri`.
//!
//! An inversion is a solve for the identity, which skips the work that zeros spare. A large one with a Cholesky factor
//! multiplies the triangular inverse by its transpose.

use super::pass::Pass;
use super::passes::{Passes, Workspace};
use super::select::{Shape, SolveTier};
use super::small::Small;
use super::{Copier, Operator};
use crate::plan::{
    Carver, Chunk, Counters, Limits, Operand, Operation, Report, Reporter, Select, Side, Signature,
};
use crate::runtime::{Context, Result, SideStream, Stream, lock, require, require_square};
use gpu_kernels::status::{self, Loss};
use gpu_kernels::tile::{Element, TILE};
use gpu_kernels::triangular::{Systems, copy};
use gpu_kernels::{Failures, Matrices};
use simt::Global;
use std::fmt;
use std::sync::Mutex;

/// Keeps the tiles of one matrix's solution, and of a whole chunk's, within a grid.
const MAX_TILES: usize = 1 << 30;

/// From this size on, a copy of A takes longer than it costs to fork and join a side stream.
const LONG_COPY_BYTES: usize = 24 << 20;

/// Takes A and B, or for an inversion A alone, and gives X.
pub(crate) struct Solve<T> {
    operator: Operator,
    loss: Loss,
    shape: Shape,
    tier: SolveTier,
    has_status: bool,
    /// If A is to follow X among the results.
    copying: Option<Copying<T>>,
    kernel: Kernel<T>,
    reporter: Reporter<T>,
}

/// When A is copied.
enum Copying<T> {
    /// By the small kernel, as it solves.
    InKernel,
    /// While its last substitution runs. That is a chain, which leaves most of the bandwidth free.
    Overlapping(Copier<T>),
    /// While all of the solve runs on this stream.
    Beside(Copier<T>, Mutex<SideStream>),
}

enum Kernel<T> {
    Small(Small<T>),
    InPasses(Passes<T>),
}

impl<T: Element> Solve<T> {
    /// For right-hand sides of this shape.
    pub fn load(ctx: &Context, operator: Operator, loss: Loss, shape: [usize; 3]) -> Result<Self> {
        Self::new(ctx, operator, loss, false, shape)
    }

    fn new(
        ctx: &Context,
        operator: Operator,
        loss: Loss,
        inverts: bool,
        [count, rows, columns]: [usize; 3],
    ) -> Result<Self> {
        let (n, vectors) = if operator.side() == Side::Left { (rows, columns) } else { (columns, rows) };
        require_square([count, n, n], "a solve")?;
        require!(
            tiles(n, vectors) <= MAX_TILES && vectors <= MAX_TILES,
            "{vectors} right-hand sides are too many for one matrix"
        );
        let is_factor = matches!(operator, Operator::Cholesky(_));
        let shape = Shape { count, n: n as u32, vectors: vectors as u32, inverts, is_factor };
        let tier = shape.select::<T>(ctx, None)?;
        let kernel = match tier {
            SolveTier::Small => Kernel::Small(Small::load(ctx, shape, false)?),
            SolveTier::Trsv { warps } => Kernel::InPasses(Passes::trsv(ctx, shape, warps)?),
            SolveTier::Trsm { warps, panel } => {
                Kernel::InPasses(Passes::trsm(ctx, shape, warps, [panel; 2], false)?)
            }
            SolveTier::Nested { warps, panel, leaf } => {
                Kernel::InPasses(Passes::trsm(ctx, shape, warps, [panel, leaf], is_factor)?)
            }
        };
        Ok(Self {
            operator,
            loss,
            shape,
            tier,
            has_status: true,
            copying: None,
            kernel,
            reporter: Reporter::load(ctx)?,
        })
    }

    pub fn inverse(ctx: &Context, operator: Operator, shape: [usize; 3]) -> Result<Self> {
        require_square(shape, "an inverse")?;
        Self::new(ctx, operator, Loss::Matrix, true, shape)
    }

    /// BLAS's `trsm`, which has no statuses and so often needs only one launch. Each column of B fails by itself.
    /// It may also give a copy of A, as PyTorch's `triangular_solve` does.
    pub fn without_statuses(
        ctx: &Context,
        form: super::Form,
        shape: [usize; 3],
        copies: bool,
    ) -> Result<Self> {
        let mut solve = Self::load(ctx, Operator::Triangular(form), Loss::Columns, shape)?;
        let copying = copies.then(|| solve.load_copying(ctx)).transpose()?;
        Ok(Self { has_status: false, copying, ..solve })
    }

    fn load_copying(&mut self, ctx: &Context) -> Result<Copying<T>> {
        let bytes = self.shape.count.saturating_mul((self.shape.n as usize).pow(2) * size_of::<T>());
        Ok(match &mut self.kernel {
            Kernel::Small(small) => {
                *small = Small::load(ctx, self.shape, true)?;
                Copying::InKernel
            }
            _ if bytes < LONG_COPY_BYTES && self.shape.vectors > 0 => {
                Copying::Overlapping(Copier::overlapping(ctx)?)
            }
            _ => Copying::Beside(Copier::load(ctx)?, Mutex::new(SideStream::new(ctx)?)),
        })
    }

    /// `None` if the kernel needs no prologue and no epilogue.
    fn carve(&self, carver: &mut Carver, count: u32) -> Option<Workspace<T>> {
        match &self.kernel {
            Kernel::Small(small) => (self.has_status && !small.writes_statuses())
                .then(|| Workspace { counters: Counters::carve(carver, count, 0), blocked: None }),
            Kernel::InPasses(passes) => {
                (self.has_status || !passes.is_one_band()).then(|| passes.carve(carver, count))
            }
        }
    }

    /// Unless that is done beside it, it also copies A to any second result.
    ///
    /// # Safety
    /// As for [`Operation::launch`].
    unsafe fn solve(&self, stream: Stream<'_>, chunk: Chunk<'_, T>, start: Global<u8>) -> Result<()> {
        let as_rows = |x: Matrices<T>| if self.operator.side() == Side::Left { x.transposed() } else { x };
        let ([a, b], x) = (chunk.first(), as_rows(chunk.operands[if self.shape.inverts { 1 } else { 2 }]));
        let chunk = if self.has_status { chunk } else { Chunk { status: Global::NULL, ..chunk } };
        let workspace = self.carve(&mut Carver::new(start), chunk.count);
        let ((l, backward, unit_diagonal), inverts) = (self.operator.first_pass(a), self.shape.inverts);
        let failures = workspace.map_or(Failures(Global::NULL), |workspace| workspace.counters.failures);
        let first = Pass {
            systems: Systems { l, b: as_rows(b), x, failures, unit_diagonal, b_is_input: !inverts },
            backward,
            inverts,
            count: chunk.count,
        };
        let is_factor = self.shape.is_factor;
        // SAFETY: the caller's promise.
        let work = || unsafe {
            match &self.kernel {
                Kernel::Small(small) => {
                    let copy = if self.copying.is_some() { chunk.last() } else { a.part(0..0, 0..0) };
                    small.launch(stream, first, is_factor, self.loss, self.operator.first_pass(copy).0, chunk)
                }
                Kernel::InPasses(passes) => passes.launch(stream, first, is_factor, start),
            }?;
            let Some(Copying::Overlapping(copier)) = &self.copying else { return Ok(()) };
            copier.launch(stream, copy_of(chunk))
        };
        let Some(Workspace { counters, .. }) = workspace else { return work() };
        let report = Report {
            triangle: self.operator.part_that_is_read(a),
            breakdown: status::SINGULAR,
            loss: self.loss,
            ..Report::on(x.transposed())
        };
        // SAFETY: the caller's promise.
        unsafe { self.reporter.around(stream, chunk, counters, report, work) }
    }
}

impl<T: Element> Operation<T> for Solve<T> {
    fn signature(&self) -> Signature {
        let (count, n, vectors) = (self.shape.count, self.shape.n as usize, self.shape.vectors as usize);
        let shape =
            if self.operator.side() == Side::Left { [count, n, vectors] } else { [count, vectors, n] };
        let mut inputs = vec![Operand::one_or_all::<T>("matrix", [count, n, n])];
        inputs.extend((!self.shape.inverts).then(|| Operand::matrices::<T>("right-hand side", shape)));
        let mut outputs = vec![Operand::matrices::<T>("output", shape)];
        outputs.extend(self.copying.as_ref().map(|_| Operand::matrices::<T>("copy", [count, n, n])));
        Signature { has_status: self.has_status, ..Signature::new(count, inputs, outputs) }
    }

    fn limits(&self) -> Limits {
        let (n, vectors) = (self.shape.n as usize, self.shape.vectors as usize);
        let mut most =
            MAX_TILES / tiles(n, vectors.max(if self.copying.is_some() { n } else { 0 })) / TILE as usize;
        if let Kernel::InPasses(passes) = &self.kernel {
            most = most.min(passes.most());
        }
        Limits { allowance: n * (n + vectors) * size_of::<T>() / 2, most, ..Limits::NONE }
    }

    fn workspace_bytes(&self, count: u32) -> usize {
        Carver::measure(|carver| self.carve(carver, count))
    }

    unsafe fn launch(&self, stream: Stream<'_>, chunk: Chunk<'_, T>, start: Global<u8>) -> Result<()> {
        // SAFETY: the caller's promise. The solve only reads A, and a side stream rejoins.
        let solve = |stream: Stream<'_>| unsafe { self.solve(stream, chunk, start) };
        let Some(Copying::Beside(copier, side_stream)) = &self.copying else { return solve(stream) };
        // SAFETY: the caller's promise.
        lock(side_stream).beside(stream, solve, || unsafe { copier.launch(stream, copy_of(chunk)) })
    }
}

fn copy_of<T: Element>(chunk: Chunk<'_, T>) -> copy::Args<T> {
    copy::Args::new(chunk.operands[0], chunk.last(), copy::Form::Same, chunk.count)
}

fn tiles(n: usize, vectors: usize) -> usize {
    n.div_ceil(TILE as usize).max(1).saturating_mul(vectors.div_ceil(TILE as usize).max(1))
}

impl<T> fmt::Display for Solve<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.tier.fmt(f)
    }
}
