//! The blocked `getrf`. Panels of 32 columns are factored in [Crout's order](crout), and after each block of them a
//! large product updates the rest. The last columns are one wide panel, if a block of threads can hold that.
//!
//! A matrix that is a single panel, or has only a few rows, goes straight from the input to the output. Any other is first copied to where it
//! is factored, which must be row-major so that a swap moves whole lines.

use super::panels::{Panel, most_rows};
use super::select::{LuBlocking, Shape};
use crate::ops::gemm::{Factor, Multiplier};
use crate::ops::triangular::Copier;
use crate::plan::{Carver, Chunk, Counters, Report, Reporter};
use crate::runtime::{Context, Function, Grid, Properties, Result, Stream, gemm};
use gpu_kernels::Matrices;
use gpu_kernels::lu::{Exchange, crout, panel, wide};
use gpu_kernels::tile::{Element, TILE, Tile};
use gpu_kernels::triangular::copy::{Args, Form};
use simt::Global;
use simt::warp::WARP_SIZE;
use std::ops::Range;

pub(super) struct Blocked<T> {
    shape: Shape,
    steps: Vec<Step<T>>,
    /// Whether there is room for a row-major copy.
    has_copy: bool,
    block_column: Function<crout::Args<T>>,
    block_row: Function<crout::Args<T>>,
    /// If it takes the block row's place.
    wide: Option<Function<wide::Args<T>>>,
    /// If any step has a large product.
    multiplier: Option<Multiplier<T>>,
    copier: Copier<T>,
    reporter: Reporter<T>,
}

struct Step<T> {
    /// The first column of its block of panels.
    first: u32,
    own: Range<u32>,
    panel: Panel<T>,
    /// Whether a large product follows.
    ends_block: bool,
    /// The warps for each tile of its block column, and of its block row.
    warps: [u32; 2],
}

/// The columns of each panel, after the first column of its block.
fn cut<T: Element>(
    Shape { m, n, .. }: Shape,
    sizes: LuBlocking,
    device: &Properties,
) -> Vec<(u32, Range<u32>)> {
    let (mut panels, mut start) = (Vec::new(), 0);
    while start < m.min(n) {
        let left = n - start;
        let is_narrow = left <= sizes.tail.min(panel::max_columns::<T>());
        let fits = is_narrow && m - start <= most_rows::<T>(left, device).min(sizes.block_rows);
        // A wide panel needs the columns before it applied by a large product.
        if fits && left > TILE && (start == 0 || sizes.width < LuBlocking::WHOLE) {
            panels.push((start, start..n));
            break;
        }
        panels.push((start - start % sizes.width, start..n.min(start + TILE)));
        start += TILE;
    }
    panels
}

/// As many as leave room for all tiles of `count` strips of this length to run at once.
fn warps_for_tile<T: Element>(count: usize, length: u32, device: &Properties) -> u32 {
    let tiles = count.saturating_mul(length.div_ceil(TILE) as usize);
    let all_fit = |&warps: &u32| {
        tiles <= (device.shared_bytes / crout::shared_bytes::<T>(warps) * device.multiprocessors) as usize
    };
    (1..=crout::MAX_WARPS).rev().find(all_fit).unwrap_or(1)
}

/// What multiplies at the end of a step, its two factors, and cuBLAS's workspace.
type LargeProduct<'a, T> = (&'a Multiplier<T>, [Factor<T>; 2], Global<u8>);

impl<T: Element> Blocked<T> {
    pub fn load(ctx: &Context, shape: Shape, sizes: LuBlocking, may_be_by_columns: bool) -> Result<Self> {
        let mut panels = cut::<T>(shape, sizes, ctx.properties());
        let has_products = panels.iter().any(|&(first, _)| first > 0);
        let multiplier = match has_products.then(|| Multiplier::load(ctx)) {
            // Without cuBLAS, the small products do all.
            Some(Err(_)) if T::DTYPE.is_double() && ctx.device().start_blas().is_err() => {
                panels = cut::<T>(shape, LuBlocking { width: LuBlocking::WHOLE, ..sizes }, ctx.properties());
                None
            }
            loaded => loaded.transpose()?,
        };
        let step = |(index, (first, own)): (usize, &(u32, Range<u32>))| {
            let panel = Panel::load(ctx, shape.count, [shape.m - own.start, own.len() as u32], sizes)?;
            let ends_block = panels.get(index + 1).is_some_and(|(next, _)| next != first);
            let terms = (own.start - first) / TILE;
            let warps = [(shape.m - own.start, terms), (shape.n - own.len() as u32, terms + 1)]
                .map(|(length, most)| warps_for_tile::<T>(shape.count, length, ctx.properties()).min(most));
            Ok(Step { first: *first, own: own.clone(), panel, ends_block, warps })
        };
        let steps: Vec<Step<T>> = panels.iter().enumerate().map(step).collect::<Result<_>>()?;
        let is_one_panel = panels[0].1.end == shape.n;
        let is_wide = shape.m <= wide::MAX_ROWS && !is_one_panel && !steps[0].panel.is_streamed();
        Ok(Self {
            shape,
            has_copy: may_be_by_columns && !is_one_panel && !is_wide,
            steps,
            wide: is_wide.then(|| Function::own(ctx, wide::lu_wide())).transpose()?,
            block_column: Function::own(ctx, crout::lu_block_column())?,
            block_row: Function::own(ctx, crout::lu_block_row())?,
            multiplier,
            copier: Copier::load(ctx)?,
            reporter: Reporter::load(ctx)?,
        })
    }

    /// The counters, the copy, and where the steps' workspace starts.
    fn carve(&self, carver: &mut Carver, count: u32) -> (Counters, Matrices<T>, Global<u8>) {
        let words = self.steps.iter().map(|step| step.panel.counters(count)).fold(0, u32::max);
        let copy = carver.matrices(if self.has_copy { count } else { 0 }, self.shape.m, self.shape.n);
        (Counters::carve(carver, count, words), copy, carver.take(0))
    }

    fn carve_product(
        &self,
        carver: &mut Carver,
        step: &Step<T>,
        (a, count): (Matrices<T>, u32),
    ) -> Option<LargeProduct<'_, T>> {
        let (multiplier, Shape { m, n, .. }) =
            (self.multiplier.as_ref().filter(|_| step.ends_block)?, self.shape);
        let (terms, end) = (step.first..step.own.end, step.own.end);
        let factors = [a.part(end..m, terms.clone()), a.part(terms, end..n).transposed()];
        let factors = factors.map(|values| multiplier.factor(carver, values, count));
        Some((multiplier, factors, carver.take(if T::DTYPE.is_double() { gemm::WORKSPACE_BYTES } else { 0 })))
    }

    pub fn workspace_bytes(&self, count: u32) -> usize {
        let a = Matrices::dense(Global::NULL, self.shape.m, self.shape.n);
        let of = |step: &Step<T>| {
            Carver::measure(|carver| {
                (step.panel.carve(carver, count), self.carve_product(carver, step, (a, count)))
            })
        };
        Carver::measure(|carver| self.carve(carver, count)) + self.steps.iter().map(of).fold(0, usize::max)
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
        let (counters, copy, for_steps) = self.carve(&mut Carver::new(workspace), count);
        let is_direct = self.wide.is_some()
            || self.steps[0].own.end == self.shape.n && !self.steps[0].panel.is_streamed();
        let uses_copy = self.has_copy && !lu.first.is_row_major();
        let work = if uses_copy { copy } else { lu };
        let mut whole = panel::Args {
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
        // SAFETY: the caller's promise.
        unsafe {
            let copy = |args| self.copier.launch(stream, args).and_then(|()| stream.end_stage("copies"));
            self.reporter.around(stream, chunk, counters, Report::on(lu), || {
                if !is_direct {
                    copy(Args { failures: counters.failures, ..Args::new(a, work, Form::Same, count) })?;
                }
                for step in &self.steps {
                    self.step(stream, step, whole, for_steps)?;
                    whole.exchange.rounds_before += step.panel.rounds(count);
                }
                if uses_copy { copy(Args::new(work, lu, Form::Same, count)) } else { Ok(()) }
            })
        }
    }

    /// `whole` is the argument for a panel that is the whole matrix.
    ///
    /// # Safety
    /// As for [`launch`](Self::launch).
    unsafe fn step(
        &self,
        stream: Stream<'_>,
        step: &Step<T>,
        whole: panel::Args<T>,
        workspace: Global<u8>,
    ) -> Result<()> {
        let (panel::Args { lu: a, pivots, failures, count, .. }, Shape { m, n, .. }) = (whole, self.shape);
        let (first, Range { start, end }, mut carver) =
            (step.first, step.own.clone(), Carver::new(workspace));
        let updates = crout::Args {
            a,
            pivots,
            failures,
            first: first / TILE,
            start: start / TILE,
            end: end.div_ceil(TILE),
        };
        let own = panel::Args {
            a: whole.a.part(start..m, start..end),
            lu: a.part(start..m, start..end),
            left: a.part(start..m, first..start),
            pivots: pivots.part(0..1, start..end.min(m)),
            top: start,
            ..whole
        };
        let grid = |tiles, warps| {
            Grid::new(count * tiles, warps * WARP_SIZE).shared_bytes(crout::shared_bytes::<T>(warps))
        };
        // SAFETY: the caller's promise, and each grid is the one that its kernel describes.
        unsafe {
            if first < start {
                self.block_column.launch(stream, grid(updates.column_tiles(), step.warps[0]), updates)?;
                stream.end_stage("block columns")?;
            }
            step.panel.launch(stream, own, step.panel.carve(&mut carver, count))?;
            if let Some(wide) = &self.wide {
                let args = wide::Args { a: whole.a, lu: a, pivots, failures };
                wide.launch(
                    stream,
                    Grid::new(count * args.blocks(), WARP_SIZE).shared_bytes(Tile::<T>::BYTES),
                    args,
                )?;
            } else {
                self.block_row.launch(stream, grid(updates.row_tiles(), step.warps[1]), updates)?;
            }
            stream.end_stage("block rows")?;

            let Some((multiplier, [l, u], for_blas)) = self.carve_product(&mut carver, step, (a, count))
            else {
                return Ok(());
            };
            multiplier.pack(stream, l, Some(u))?;
            multiplier.subtract(stream, a.part(end..m, end..n), [l, u], count, for_blas)?;
        }
        stream.end_stage("products")
    }
}
