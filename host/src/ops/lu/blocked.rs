//! The blocked `getrf`. Panels of 32 columns are factored in [Crout's order](crout), and after each block of them a
//! large product updates the rest. The last columns are one wide panel, if a block of threads can hold that.
//!
//! The panels are one long chain of short steps. So a large product first updates only the next few panels, and those are
//! factored on a side stream while it updates the rest. That is known as look-ahead. Their block rows then catch up.
//!
//! A matrix that is a single panel, or has only a few rows, goes straight from the input to the output. Any other is first copied to where it
//! is factored, which must be row-major so that a swap moves whole lines.

use super::schedule::{Block, Step};
use super::select::{LuBlocking, Shape};
use crate::ops::gemm::{Factor, Multiplier};
use crate::ops::triangular::Copier;
use crate::plan::{Carver, Chunk, Counters, Report, Reporter};
use crate::runtime::{Context, Function, Grid, Result, SideStream, Stream, gemm, lock};
use gpu_kernels::Matrices;
use gpu_kernels::lu::{Exchange, crout, panel, wide};
use gpu_kernels::tile::{Element, TILE, Tile};
use gpu_kernels::triangular::copy::{Args, Form};
use simt::Global;
use simt::warp::WARP_SIZE;
use std::cell::Cell;
use std::ops::Range;
use std::sync::Mutex;

pub(super) struct Blocked<T> {
    shape: Shape,
    blocks: Vec<Block<T>>,
    /// Whether there is room for a row-major copy.
    has_copy: bool,
    block_column: Function<crout::Args<T>>,
    block_row: Function<crout::Args<T>>,
    /// If it takes the block row's place.
    wide: Option<Function<wide::Args<T>>>,
    /// If there are several blocks.
    multiplier: Option<Multiplier<T>>,
    /// If any of them looks ahead.
    side_stream: Option<Mutex<SideStream>>,
    copier: Copier<T>,
    reporter: Reporter<T>,
}

/// For a large product, U's columns within the look-ahead and past it. Then cuBLAS's workspace.
type LargeProduct<T> = ([Factor<T>; 2], Global<u8>);

impl<T: Element> Blocked<T> {
    pub fn load(ctx: &Context, shape: Shape, sizes: LuBlocking, may_be_by_columns: bool) -> Result<Self> {
        let mut blocks = Block::load_all(ctx, shape, sizes)?;
        let multiplier = match (blocks.len() > 1).then(|| Multiplier::load(ctx)) {
            // Without cuBLAS, the small products do all.
            Some(Err(_)) if T::DTYPE.is_double() && ctx.device().start_blas().is_err() => {
                blocks = Block::load_all(ctx, shape, LuBlocking { width: LuBlocking::WHOLE, ..sizes })?;
                None
            }
            loaded => loaded.transpose()?,
        };
        let Step { own, panel, .. } = &blocks[0].steps[0];
        let is_one_panel = own.end == shape.n;
        let is_wide = shape.m <= wide::MAX_ROWS && !is_one_panel && !panel.is_streamed();
        let looks_ahead = blocks.iter().any(|block| block.ahead > 0);
        Ok(Self {
            shape,
            has_copy: may_be_by_columns && !is_one_panel && !is_wide,
            blocks,
            wide: is_wide.then(|| Function::own(ctx, wide::lu_wide())).transpose()?,
            block_column: Function::own(ctx, crout::lu_block_column())?,
            block_row: Function::own(ctx, crout::lu_block_row())?,
            multiplier,
            side_stream: looks_ahead.then(|| SideStream::new(ctx).map(Mutex::new)).transpose()?,
            copier: Copier::load(ctx)?,
            reporter: Reporter::load(ctx)?,
        })
    }

    /// The counters, the copy, the panels' workspace, and where that of the products starts.
    fn carve(&self, carver: &mut Carver, count: u32) -> (Counters, Matrices<T>, [Global<u8>; 2]) {
        let panels = self.blocks.iter().flat_map(|block| &block.steps).map(|step| &step.panel);
        let words = panels.clone().map(|panel| panel.counters(count)).fold(0, u32::max);
        let bytes =
            panels.map(|panel| Carver::measure(|carver| panel.carve(carver, count))).fold(0, usize::max);
        let copy = carver.matrices(if self.has_copy { count } else { 0 }, self.shape.m, self.shape.n);
        (Counters::carve(carver, count, words), copy, [carver.take(bytes), carver.take(0)])
    }

    /// For the product between two blocks.
    fn carve_product(
        &self,
        carver: &mut Carver,
        [before, after]: &[Block<T>; 2],
        (a, count): (Matrices<T>, u32),
    ) -> Option<LargeProduct<T>> {
        let (multiplier, near) = (self.multiplier.as_ref()?, after.end_of_look_ahead());
        let factors = [after.columns.start..near, near..self.shape.n].map(|columns| {
            multiplier.factor(carver, a.part(before.columns.clone(), columns).transposed(), count)
        });
        Some((factors, carver.take(if T::DTYPE.is_double() { gemm::WORKSPACE_BYTES } else { 0 })))
    }

    pub fn workspace_bytes(&self, count: u32) -> usize {
        let a = Matrices::dense(Global::NULL, self.shape.m, self.shape.n);
        let of = |pair| Carver::measure(|carver| self.carve_product(carver, pair, (a, count)));
        Carver::measure(|carver| self.carve(carver, count))
            + self.blocks.array_windows().map(of).fold(0, usize::max)
    }

    /// Takes A, and gives the factors and the pivots. Its statuses do not yet tell of zero pivots.
    ///
    /// # Safety
    /// The chunk's memory and the workspace must be valid until the work ends.
    pub unsafe fn launch(
        &self,
        stream: Stream<'_>,
        chunk: Chunk<'_, T>,
        workspace: Global<u8>,
    ) -> Result<()> {
        let ([a, lu, pivots], count) = (chunk.first(), chunk.count);
        let (counters, copy, workspaces) = self.carve(&mut Carver::new(workspace), count);
        let Step { own, panel, .. } = &self.blocks[0].steps[0];
        let is_direct = self.wide.is_some() || own.end == self.shape.n && !panel.is_streamed();
        let uses_copy = self.has_copy && !lu.first.is_row_major();
        let work = if uses_copy { copy } else { lu };
        let whole = panel::Args {
            a: if is_direct { a } else { work },
            lu: work,
            left: work,
            pivots: pivots.cast(),
            failures: counters.failures,
            exchange: Exchange { words: counters.start, members: 1, rounds_before: 0 },
            top: 0,
            count,
            is_input: is_direct,
        };
        let run = Run { driver: self, stream, whole, rounds: Cell::new(0), workspaces };
        // SAFETY: the caller's promise.
        unsafe {
            let copy = |args| self.copier.launch(stream, args).and_then(|()| stream.end_stage("copies"));
            self.reporter.around(stream, chunk, counters, Report::on(lu), || {
                if !is_direct {
                    copy(Args { failures: counters.failures, ..Args::new(a, work, Form::Same, count) })?;
                }
                run.rest_of(&self.blocks[0])?;
                for pair in self.blocks.array_windows() {
                    run.product(pair)?;
                    run.rest_of(&pair[1])?;
                }
                if uses_copy { copy(Args::new(work, lu, Form::Same, count)) } else { Ok(()) }
            })
        }
    }
}

/// One factorization. Only [`Blocked::launch`] makes one, so its memory is valid, and each step touches only parts of that.
struct Run<'a, T> {
    driver: &'a Blocked<T>,
    stream: Stream<'a>,
    /// The argument for a panel that is the whole matrix.
    whole: panel::Args<T>,
    /// Those that the groups have played so far.
    rounds: Cell<u32>,
    /// The panels', and the products'.
    workspaces: [Global<u8>; 2],
}

impl<T: Element> Run<'_, T> {
    /// The product between two blocks, with the look-ahead beside it.
    fn product(&self, pair @ [before, block]: &[Block<T>; 2]) -> Result<()> {
        let (&Self { driver, stream, whole: panel::Args { lu: a, count, .. }, .. }, Shape { m, n, .. }) =
            (self, self.driver.shape);
        let memory = driver.carve_product(&mut Carver::new(self.workspaces[1]), pair, (a, count));
        let Some((multiplier, ([near, far], for_blas))) = driver.multiplier.as_ref().zip(memory) else {
            return Ok(());
        };
        let (start, end) = (block.columns.start, block.end_of_look_ahead());
        let l = a.part(start..m, before.columns.clone());
        // SAFETY: as for any step of a `Run`. The look-ahead touches no column that the second product does.
        let update = |columns, u| unsafe {
            multiplier.pack(stream, u, None)?;
            multiplier.subtract_unpacked(stream, a.part(start..m, columns), (l, u), count, for_blas)
        };
        let look_ahead = |side: Stream<'_>| {
            block.steps[..block.ahead].iter().try_for_each(|step| {
                self.factor(side, step)?;
                self.block_row(side, step, 0, step.own.end..end)
            })
        };
        if let Some(side_stream) = driver.side_stream.as_ref().filter(|_| block.ahead > 0) {
            update(start..end, near)?;
            lock(side_stream).beside(stream, look_ahead, || update(end..n, far))?;
        } else {
            update(start..n, far)?;
        }
        stream.end_stage("products")
    }

    /// All that the look-ahead has left of a block.
    fn rest_of(&self, block: &Block<T>) -> Result<()> {
        for (index, step) in block.steps.iter().enumerate() {
            if index >= block.ahead {
                self.factor(self.stream, step)?;
            }
            let right = step.own.end.max(block.end_of_look_ahead())..self.driver.shape.n;
            self.block_row(self.stream, step, step.first, right)?;
        }
        Ok(())
    }

    /// Updates a panel by the earlier ones of its block, and factors it.
    fn factor(&self, stream: Stream<'_>, step: &Step<T>) -> Result<()> {
        let (whole @ panel::Args { lu: a, pivots, count, .. }, m) = (self.whole, self.driver.shape.m);
        let (Range { start, end }, updates) = (step.own.clone(), self.updates(step));
        let rounds_before = self.rounds.replace(self.rounds.get() + step.panel.rounds(count));
        let own = panel::Args {
            a: whole.a.part(start..m, start..end),
            lu: a.part(start..m, start..end),
            left: a.part(start..m, step.first..start),
            pivots: pivots.part(0..1, start..end.min(m)),
            exchange: Exchange { rounds_before, ..whole.exchange },
            top: start,
            ..whole
        };
        // SAFETY: as for any step of a `Run`, and the grid is the one that the kernel describes.
        unsafe {
            if step.first < start {
                self.driver.block_column.launch(
                    stream,
                    self.grid(updates.column_tiles(), step.warps[0]),
                    updates,
                )?;
                stream.end_stage("block columns")?;
            }
            step.panel.launch(stream, own, step.panel.carve(&mut Carver::new(self.workspaces[0]), count))
        }
    }

    /// Does a panel's swaps in the first `left` columns, and its rows of U in the columns `right`.
    fn block_row(&self, stream: Stream<'_>, step: &Step<T>, left: u32, right: Range<u32>) -> Result<()> {
        let panel::Args { a, lu, pivots, failures, count, .. } = self.whole;
        // SAFETY: as for any step of a `Run`, and each grid is the one that its kernel describes.
        unsafe {
            if let Some(wide) = &self.driver.wide {
                let args = wide::Args { a, lu, pivots, failures };
                wide.launch(
                    stream,
                    Grid::new(count * args.blocks(), WARP_SIZE).shared_bytes(Tile::<T>::BYTES),
                    args,
                )
            } else {
                let a = lu.part(0..self.driver.shape.m, 0..right.end);
                let args = crout::Args {
                    a,
                    left: left / TILE,
                    right: right.start.div_ceil(TILE),
                    ..self.updates(step)
                };
                self.driver.block_row.launch(stream, self.grid(args.row_tiles(), step.warps[1]), args)
            }
        }?;
        stream.end_stage("block rows")
    }

    fn updates(&self, Step { first, own, .. }: &Step<T>) -> crout::Args<T> {
        let (panel::Args { lu: a, pivots, failures, .. }, [first, start, end]) =
            (self.whole, [*first, own.start, own.end].map(|column| column.div_ceil(TILE)));
        crout::Args { a, pivots, failures, first, start, end, left: first, right: end }
    }

    fn grid(&self, tiles: u32, warps: u32) -> Grid {
        Grid::new(self.whole.count * tiles, warps * WARP_SIZE).shared_bytes(crout::shared_bytes::<T>(warps))
    }
}
