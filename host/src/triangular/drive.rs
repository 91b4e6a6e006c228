//! Checks the arguments of a solve or an inversion, and launches its passes on each chunk.

use super::blocked::{self, Blocked};
use super::pass::{Pass, Pattern};
use super::plan::SolveTier;
use super::{Copier, Operator};
use crate::bracket::{Bracket, Inherited, Outputs};
use crate::error::require;
use crate::kernel::{Function, Grid};
use crate::scalar::Kernels;
use crate::view::require_square;
use crate::workspace::{Carver, Chunks};
use crate::{Context, Input, Result, Scalar, Side, SpanMut, Stream, View};
use gpu_kernels::bracket::Loss;
use gpu_kernels::tile::BLOCK;
use gpu_kernels::triangular::{Systems, copy, strip, vector};
use gpu_kernels::{Failures, Matrices, status};
use simt::Global;
use simt::warp::WARP_SIZE;

/// Keeps the blocks of one matrix's solution, and of a whole chunk's, within a grid.
const MAX_BLOCKS: usize = 1 << 30;

enum Kernel<T> {
    Vector(Function<vector::Args<T>>),
    Strips(Function<Systems<T>>, Option<Blocked>),
}

pub(super) struct Driver<T: Scalar> {
    pub ctx: Context,
    pub tier: SolveTier,
    pub chunks: Chunks,
    operator: Operator,
    loss: Loss,
    /// Of the right-hand sides.
    shape: [usize; 3],
    n: u32,
    vectors: u32,
    kernel: Kernel<T::Device>,
    copier: Copier<T::Device>,
    bracket: Bracket<T::Device>,
}

struct Workspace<T> {
    failures: Failures,
    /// Those of the vector kernel, for each of two passes.
    counters: Global<u32>,
    counters_per_pass: u32,
    blocked: Option<blocked::Workspace<T>>,
}

impl<T: Scalar> Driver<T> {
    pub fn new(ctx: &Context, operator: Operator, loss: Loss, shape: [usize; 3]) -> Result<Self> {
        let [count, rows, columns] = shape;
        let (n, vectors) = if operator.side() == Side::Left { (rows, columns) } else { (columns, rows) };
        require_square([count, n, n], "a solve")?;
        let blocks =
            n.div_ceil(BLOCK as usize).max(1).saturating_mul(vectors.div_ceil(BLOCK as usize).max(1));
        require!(
            blocks <= MAX_BLOCKS && vectors <= MAX_BLOCKS,
            "{vectors} right-hand sides are too many for one matrix"
        );
        let (n, vectors) = (n as u32, vectors as u32);

        let tier = ctx
            .solve_tier
            .unwrap_or_else(|| SolveTier::choose::<T::Device>(count, n, vectors, ctx.properties()));
        let kernel = match tier {
            SolveTier::Vector { .. } => Kernel::Vector(Function::own(ctx, T::Device::SOLVE_VECTOR)?),
            SolveTier::Strips { panel, .. } => {
                let blocked = (n > panel).then(|| Blocked::new(ctx, panel)).transpose()?;
                Kernel::Strips(Function::own(ctx, T::Device::SOLVE_STRIP)?, blocked)
            }
        };
        let bracket = Bracket::load(ctx)?;
        let (copier, chunks) = (Copier::load(ctx)?, Chunks::new(0, 0, 0, |_| 0));
        let driver = Self {
            ctx: ctx.clone(),
            tier,
            chunks,
            operator,
            loss,
            shape,
            n,
            vectors,
            kernel,
            copier,
            bracket,
        };

        let matrix_bytes = n as usize * (n as usize + vectors as usize) * size_of::<T>();
        let bytes = |count| Carver::measure(|carver| driver.carve(carver, count));
        Ok(Self {
            chunks: Chunks::new(count, matrix_bytes, MAX_BLOCKS / blocks / BLOCK as usize, bytes),
            ..driver
        })
    }

    fn carve(&self, carver: &mut Carver, count: u32) -> Workspace<T::Device> {
        let (counters_per_pass, blocked) = match &self.kernel {
            Kernel::Vector(_) => (1 + count * self.vectors, None),
            Kernel::Strips(_, blocked) => {
                (0, blocked.as_ref().map(|blocked| blocked.carve(carver, count, self.n, self.vectors)))
            }
        };
        let failures = Failures(carver.take(count as usize));
        Workspace {
            failures,
            counters: carver.take(2 * counters_per_pass as usize),
            counters_per_pass,
            blocked,
        }
    }

    /// Solves for `b`, or without one, inverts.
    pub fn enqueue(
        &self,
        stream: Stream<'_>,
        a: Input<'_, T>,
        (b, x): (Option<View<'_, T>>, View<'_, T>),
        workspace: SpanMut<'_, u8>,
        status: SpanMut<'_, i32>,
    ) -> Result<()> {
        let (ctx, side) = (&self.ctx, self.operator.side());
        ctx.require_same(stream.ctx, "stream")?;
        ctx.require_same(a.view.ctx, "matrix")?;
        super::require_fit(a.view.shape(), self.shape, side)?;
        b.map_or(Ok(()), |b| b.require(ctx, self.shape, "right-hand side"))?;
        x.require(ctx, self.shape, "output")?;
        workspace.require(ctx, self.chunks.workspace_bytes, "workspace")?;
        status.require(ctx, self.shape[0], "status array")?;
        let inherited = Inherited::of(&a)?;

        let as_rows =
            |view: View<'_, T>| if side == Side::Left { view.transposed() } else { view }.matrices();
        for (first, count) in self.chunks.each() {
            let workspace = self.carve(&mut Carver::new(workspace.start), count);
            let (a, x) = (a.view.matrices().skip(first), as_rows(x).skip(first));
            let outputs = Outputs {
                triangle: Some(self.operator.part_that_is_read(a)),
                inherited: inherited.skip(first),
                spoiled: status::SINGULAR,
                loss: self.loss,
                ..Outputs::new(x.transposed(), status.start.offset(first), count)
            };
            let counters = (workspace.counters, 2 * workspace.counters_per_pass);
            // SAFETY: the views and spans vouch for their memory, and have the sizes that the plan needs.
            unsafe {
                self.bracket.around(stream, workspace.failures, counters, outputs, || {
                    self.passes(stream, a, (b.map(|b| as_rows(b).skip(first)), x), count, &workspace)
                })
            }?;
        }
        Ok(())
    }

    /// # Safety
    /// The matrices and the workspace must be valid for `count` systems until the work ends.
    unsafe fn passes(
        &self,
        stream: Stream<'_>,
        a: Matrices<T::Device>,
        (b, x): (Option<Matrices<T::Device>>, Matrices<T::Device>),
        count: u32,
        workspace: &Workspace<T::Device>,
    ) -> Result<()> {
        let (l, backward, unit_diagonal) = self.operator.first_pass(a);
        let systems = Systems {
            l,
            b: b.unwrap_or(x),
            x,
            failures: workspace.failures,
            unit_diagonal,
            b_is_input: b.is_some(),
        };
        let patterns = if b.is_some() {
            [Pattern::Full; 2]
        } else {
            [Pattern::StartsAtDiagonal, Pattern::EndsAtDiagonal]
        };
        // SAFETY: the caller's promise.
        unsafe {
            if b.is_none() {
                self.copier.launch(stream, copy::Args::new(x, x, copy::Form::Identity, count))?;
                stream.end_stage("copies")?;
            }
            self.pass(stream, Pass { systems, backward, pattern: patterns[0], count }, workspace, 0)?;
            if let Operator::Cholesky(_) = self.operator {
                let systems = Systems { l: l.transposed(), b: x, b_is_input: false, ..systems };
                self.pass(
                    stream,
                    Pass { systems, backward: true, pattern: patterns[1], count },
                    workspace,
                    1,
                )?;
                if b.is_none() {
                    // The backward pass has finished the upper triangle of the rows.
                    self.copier.launch(
                        stream,
                        copy::Args::new(x.transposed(), x.transposed(), copy::Form::Mirror, count),
                    )?;
                    stream.end_stage("copies")?;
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
        pass: Pass<T::Device>,
        workspace: &Workspace<T::Device>,
        index: u32,
    ) -> Result<()> {
        let (SolveTier::Vector { warps } | SolveTier::Strips { warps, .. }) = self.tier;
        // SAFETY: the caller's promise, and each grid is the one that its kernel describes.
        unsafe {
            match &self.kernel {
                Kernel::Vector(function) => {
                    let (vectors, counters) = (
                        pass.count * self.vectors,
                        workspace.counters.at(index * workspace.counters_per_pass),
                    );
                    let grid = Grid::new(vectors * self.n.div_ceil(BLOCK * warps), warps * WARP_SIZE);
                    let args = vector::Args { systems: pass.forward(), counters, vectors };
                    function.launch(
                        stream,
                        grid.shared_bytes(vector::shared_bytes::<T::Device>(self.n, warps)),
                        args,
                    )?;
                    stream.end_stage("substitution")
                }
                Kernel::Strips(function, blocked) => {
                    let strips = |pass: Pass<T::Device>| {
                        let (systems, n) = (pass.forward(), pass.systems.l.first.rows);
                        let grid =
                            Grid::new(pass.count * systems.b.first.rows.div_ceil(BLOCK), warps * WARP_SIZE);
                        function.launch(
                            stream,
                            grid.shared_bytes(strip::shared_bytes::<T::Device>(n, warps)),
                            systems,
                        )?;
                        stream.end_stage("substitution")
                    };
                    match blocked.as_ref().zip(workspace.blocked) {
                        Some((blocked, workspace)) => {
                            blocked.enqueue(stream, pass, workspace, &self.copier, strips)
                        }
                        None => strips(pass),
                    }
                }
            }
        }
    }
}
