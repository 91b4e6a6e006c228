//! A solve or an inversion: LAPACK's `trtrs`, `potrs`, `trtri` and `potri`.
//!
//! An inversion is a solve for the identity, which skips the work that zeros and symmetry spare.

use super::blocked::{self, Blocked};
use super::pass::{Pass, Pattern};
use super::select::{Shape, SolveTier};
use super::{Copier, Operator};
use crate::plan::{
    Carver, Chunk, Counters, Limits, Operand, Operation, Report, Reporter, Select, Side, Signature,
};
use crate::runtime::{Context, Function, Grid, Result, Stream, require, require_square};
use gpu_kernels::Matrices;
use gpu_kernels::status::{self, Loss};
use gpu_kernels::tile::{Element, TILE};
use gpu_kernels::triangular::{Systems, copy, trsm, trsv};
use simt::Global;
use simt::warp::WARP_SIZE;
use std::fmt;

/// Keeps the tiles of one matrix's solution, and of a whole chunk's, within a grid.
const MAX_TILES: usize = 1 << 30;

/// Takes A and B, or for an inversion A alone, and gives X.
pub(crate) struct Solve<T> {
    operator: Operator,
    loss: Loss,
    shape: Shape,
    tier: SolveTier,
    kernel: Kernel<T>,
    copier: Copier<T>,
    reporter: Reporter<T>,
}

enum Kernel<T> {
    Trsv(Function<trsv::Args<T>>),
    Trsm(Function<Systems<T>>, Option<Box<Blocked>>),
}

#[derive(Clone, Copy)]
struct Workspace<T> {
    /// Those of the `trsv` kernel, for each of two passes.
    counters: Counters,
    blocked: Option<blocked::Workspace<T>>,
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
        let shape = Shape { count, n: n as u32, vectors: vectors as u32, inverts };
        let tier = shape.select::<T>(ctx, None)?;
        let kernel = match tier {
            SolveTier::Trsv { .. } => Kernel::Trsv(Function::own(ctx, trsv::trsv())?),
            SolveTier::Trsm { panel, depth, .. } => {
                let blocked = (shape.n > panel)
                    .then(|| Blocked::load::<T>(ctx, panel, depth).map(Box::new))
                    .transpose()?;
                Kernel::Trsm(Function::own(ctx, trsm::trsm())?, blocked)
            }
        };
        let (copier, reporter) = (Copier::load(ctx)?, Reporter::load(ctx)?);
        Ok(Self { operator, loss, shape, tier, kernel, copier, reporter })
    }

    pub fn inverse(ctx: &Context, operator: Operator, shape: [usize; 3]) -> Result<Self> {
        require_square(shape, "an inverse")?;
        Self::new(ctx, operator, Loss::Matrix, true, shape)
    }

    fn counters_per_pass(&self, count: u32) -> u32 {
        if let Kernel::Trsv(_) = self.kernel { 1 + count * self.shape.vectors } else { 0 }
    }

    fn carve(&self, carver: &mut Carver, count: u32) -> Workspace<T> {
        let blocked = match &self.kernel {
            Kernel::Trsm(_, Some(blocked)) => {
                Some(blocked.carve(carver, count, self.shape.n, self.shape.vectors))
            }
            _ => None,
        };
        Workspace { blocked, counters: Counters::carve(carver, count, 2 * self.counters_per_pass(count)) }
    }

    /// Takes B and X as rows. For an inversion they are the same.
    ///
    /// # Safety
    /// The matrices and the workspace must be valid for `count` systems until the work ends.
    unsafe fn passes(
        &self,
        stream: Stream<'_>,
        [a, b, x]: [Matrices<T>; 3],
        count: u32,
        workspace: Workspace<T>,
    ) -> Result<()> {
        let (l, backward, unit_diagonal) = self.operator.first_pass(a);
        let failures = workspace.counters.failures;
        let systems = Systems { l, b, x, failures, unit_diagonal, b_is_input: !self.shape.inverts };
        let [first, second] = if self.shape.inverts {
            [Pattern::StartsAtDiagonal, Pattern::EndsAtDiagonal]
        } else {
            [Pattern::Full; 2]
        };
        // SAFETY: the caller's promise.
        unsafe {
            let rewrite = |x, form| {
                self.copier.launch(stream, copy::Args::new(x, x, form, count))?;
                stream.end_stage("copies")
            };
            if self.shape.inverts {
                rewrite(x, copy::Form::Identity)?;
            }
            self.pass(stream, Pass { systems, backward, pattern: first, count }, workspace, 0)?;
            if let Operator::Cholesky(_) = self.operator {
                let systems = Systems { l: l.transposed(), b: x, b_is_input: false, ..systems };
                self.pass(stream, Pass { systems, backward: true, pattern: second, count }, workspace, 1)?;
                if self.shape.inverts {
                    // The backward pass has finished the upper triangle of the rows.
                    rewrite(x.transposed(), copy::Form::Mirror)?;
                }
            }
        }
        Ok(())
    }

    /// # Safety
    /// As for [`passes`](Self::passes).
    unsafe fn pass(
        &self,
        stream: Stream<'_>,
        pass: Pass<T>,
        workspace: Workspace<T>,
        index: u32,
    ) -> Result<()> {
        let (SolveTier::Trsv { warps } | SolveTier::Trsm { warps, .. }) = self.tier;
        // SAFETY: the caller's promise, and each grid is the one that its kernel describes.
        unsafe {
            match &self.kernel {
                Kernel::Trsv(function) => {
                    let (n, vectors) = (self.shape.n, pass.count * self.shape.vectors);
                    let counters = workspace.counters.start.at(index * self.counters_per_pass(pass.count));
                    let grid = Grid::new(vectors * n.div_ceil(TILE * warps), warps * WARP_SIZE);
                    let args = trsv::Args { systems: pass.forward(), counters, vectors };
                    function.launch(stream, grid.shared_bytes(trsv::shared_bytes::<T>(n, warps)), args)?;
                    stream.end_stage("substitution")
                }
                Kernel::Trsm(function, blocked) => {
                    let trsm = |pass: Pass<T>| {
                        let (systems, n) = (pass.forward(), pass.systems.l.first.rows);
                        let grid =
                            Grid::new(pass.count * systems.b.first.rows.div_ceil(TILE), warps * WARP_SIZE);
                        function.launch(
                            stream,
                            grid.shared_bytes(trsm::shared_bytes::<T>(n, warps)),
                            systems,
                        )?;
                        stream.end_stage("substitution")
                    };
                    match blocked.as_ref().zip(workspace.blocked) {
                        Some((blocked, workspace)) => {
                            blocked.launch(stream, pass, workspace, &self.copier, trsm)
                        }
                        None => trsm(pass),
                    }
                }
            }
        }
    }
}

impl<T: Element> Operation<T> for Solve<T> {
    fn signature(&self) -> Signature {
        let (count, n, vectors) = (self.shape.count, self.shape.n as usize, self.shape.vectors as usize);
        let shape =
            if self.operator.side() == Side::Left { [count, n, vectors] } else { [count, vectors, n] };
        let mut inputs = vec![Operand::one_or_all::<T>("matrix", [count, n, n])];
        inputs.extend((!self.shape.inverts).then(|| Operand::matrices::<T>("right-hand side", shape)));
        Signature::new(count, inputs, vec![Operand::matrices::<T>("output", shape)])
    }

    fn limits(&self) -> Limits {
        let (n, vectors) = (self.shape.n as usize, self.shape.vectors as usize);
        let most = MAX_TILES / tiles(n, vectors) / TILE as usize;
        Limits { allowance: n * (n + vectors) * size_of::<T>() / 2, most, ..Limits::NONE }
    }

    fn workspace_bytes(&self, count: u32) -> usize {
        Carver::measure(|carver| self.carve(carver, count))
    }

    unsafe fn launch(&self, stream: Stream<'_>, chunk: Chunk<'_, T>, workspace: Global<u8>) -> Result<()> {
        let as_rows = |x: Matrices<T>| if self.operator.side() == Side::Left { x.transposed() } else { x };
        let ([a, b], x) = (chunk.first(), as_rows(chunk.last()));
        let workspace = self.carve(&mut Carver::new(workspace), chunk.count);
        let report = Report {
            triangle: self.operator.part_that_is_read(a),
            breakdown: status::SINGULAR,
            loss: self.loss,
            ..Report::on(x.transposed())
        };
        // SAFETY: the caller's promise.
        unsafe {
            let passes = || self.passes(stream, [a, as_rows(b), x], chunk.count, workspace);
            self.reporter.around(stream, chunk, workspace.counters, report, passes)
        }
    }
}

fn tiles(n: usize, vectors: usize) -> usize {
    n.div_ceil(TILE as usize).max(1).saturating_mul(vectors.div_ceil(TILE as usize).max(1))
}

impl<T> fmt::Display for Solve<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.tier.fmt(f)
    }
}
