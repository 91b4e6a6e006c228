//! Systems up to order 48, for which one kernel does both passes of a solve, and as a rule the statuses too.

use super::pass::Pass;
use super::select::Shape;
use crate::plan::Chunk;
use crate::runtime::{Context, Function, Grid, Result, Stream};
use gpu_kernels::Matrices;
use gpu_kernels::status::Loss;
use gpu_kernels::tile::{Element, TILE, Walk};
use gpu_kernels::triangular::small::{self, Args, THREADS};

/// A block takes no more systems than fit in this for each row of tiles, so that several blocks hide each other's loads.
const SHARED_BYTES: u32 = 24 << 10;

pub(super) struct Small<T> {
    function: Function<Args<T>>,
    /// The systems in a block, and the block itself.
    per_block: u32,
    block: Grid,
    /// The blocks that share one system's right-hand sides.
    pieces: u32,
    /// Whether it copies A sooner than a launch that goes by tiles: those would be mostly empty, or the launch counts.
    pub copies_well: bool,
}

impl<T: Element> Small<T> {
    pub fn load(ctx: &Context, Shape { count, n, vectors, .. }: Shape) -> Result<Self> {
        let width = vectors.min(THREADS);
        let bytes = |per_block| small::shared_bytes::<T>(n, width, per_block);
        let spread = count.div_ceil(4 * ctx.properties().multiprocessors as usize);
        let per_block = spread
            .min((THREADS / width).min(SHARED_BYTES * n.div_ceil(TILE) / (bytes(1) - bytes(0)).max(1))
                as usize)
            .max(1) as u32;
        Ok(Self {
            function: Function::own(ctx, small::kernel(n))?,
            per_block,
            block: Grid::new(0, THREADS).shared_bytes(bytes(per_block)),
            pieces: vectors.div_ceil(THREADS),
            copies_well: n < 16 || spread <= 2,
        })
    }

    /// Whether the kernel needs no prologue, epilogue or workspace.
    pub fn writes_statuses(&self) -> bool {
        self.pieces == 1
    }

    /// Takes the first pass. With `is_factor`, a pass with the transpose follows it.
    /// The first of `copied` goes to the second.
    ///
    /// # Safety
    /// All those matrices and the chunk's statuses must be valid until the work ends.
    pub unsafe fn launch(
        &self,
        stream: Stream<'_>,
        pass: Pass<T>,
        is_factor: bool,
        loss: Loss,
        copied: [Matrices<T>; 2],
        Chunk { inherited, status, count, .. }: Chunk<'_, T>,
    ) -> Result<()> {
        let (mut systems, per_block) = (pass.forward(), self.per_block);
        if pass.backward && !systems.b_is_input {
            // With its columns reversed, the identity is itself again once its rows are too.
            systems.x = systems.x.rows_reversed();
        }
        let args = Args {
            systems,
            orders: small::orders(systems),
            copied,
            copy_order: Walk::over(copied[1], 1),
            inherited,
            status,
            loss,
            count,
            per_block,
            is_factor,
        };
        let grid = Grid { blocks: count.div_ceil(per_block) * self.pieces, ..self.block };
        // SAFETY: the caller's promise, and the grid is the one that the kernel describes.
        unsafe { self.function.launch(stream, grid, args) }?;
        stream.end_stage("substitution")
    }
}
