//! Systems up to order 48, for which one kernel does both passes of a solve, and as a rule the statuses too.

use super::pass::Pass;
use super::select::Shape;
use crate::plan::Chunk;
use crate::runtime::{Context, Function, Grid, Result, Stream};
use gpu_kernels::Matrices;
use gpu_kernels::status::Loss;
use gpu_kernels::tile::{Element, TILE};
use gpu_kernels::triangular::Systems;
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
}

impl<T: Element> Small<T> {
    /// With `copies`, it also copies A.
    pub fn load(ctx: &Context, Shape { count, n, vectors, .. }: Shape, copies: bool) -> Result<Self> {
        let width = vectors.min(THREADS);
        let bytes = |per_block| small::shared_bytes::<T>(n, width, copies, per_block);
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
        })
    }

    /// Whether the kernel needs no prologue, epilogue or workspace.
    pub fn writes_statuses(&self) -> bool {
        self.pieces == 1
    }

    /// Takes the first pass. With `is_factor`, a pass with the transpose follows it.
    /// `copy` is turned as the pass's matrix is, and receives that unless it is empty.
    ///
    /// # Safety
    /// All those matrices and the chunk's statuses must be valid until the work ends.
    pub unsafe fn launch(
        &self,
        stream: Stream<'_>,
        pass: Pass<T>,
        is_factor: bool,
        loss: Loss,
        copy: Matrices<T>,
        Chunk { inherited, status, count, .. }: Chunk<'_, T>,
    ) -> Result<()> {
        let (mut systems, per_block) = (pass.forward(), self.per_block);
        if pass.backward && !systems.b_is_input {
            // With its columns reversed, the identity is itself again once its rows are too.
            systems.x = systems.x.rows_reversed();
        }
        let copy = Pass { systems: Systems { l: copy, ..systems }, ..pass }.forward().l;
        let args = Args {
            systems,
            copy,
            spreads: small::spreads(systems, copy),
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
