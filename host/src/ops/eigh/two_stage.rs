//! Launches the [reduction by way of a band matrix](gpu_kernels::eigh::band), LAPACK's `sytrd_2stage`.

use super::band_sizes::BandSizes;
use super::reducer::{Reduced, Reducer, carve_tridiagonals};
use super::select::Shape;
use crate::ops::qr::{Geqrf, Settings};
use crate::plan::{Carver, Chunk, Counters, Operation, Reporter};
use crate::runtime::{Context, Function, Grid, Result, Stream};
use gpu_kernels::eigh::band::{apply, chase, load, panel, stations, update};
use gpu_kernels::eigh::tridiagonal::Reduction;
use gpu_kernels::status::prologue::Equilibration;
use gpu_kernels::tile::{Element, TILE};
use gpu_kernels::{Factored, Matrices};
use simt::Global;
use simt::warp::WARP_SIZE;

/// The most blocks that sum a panel's Gram matrices. With more, adding their parts up takes longer than they save.
const MOST_PARTS: u32 = 32;

/// So many first passes are accurate in any mode. They take out what dominates a matrix, such as its mean, whose rounding errors
/// would all be alike and add up.
const ACCURATE_PASSES: u32 = 3;

pub(super) struct TwoStage<T> {
    reporter: Reporter<T>,
    measure: Function<load::Args<T>>,
    load: Function<load::Args<T>>,
    /// For each panel, its QR and the ranges of its pass.
    panels: Vec<(Geqrf<T>, u32)>,
    /// For the first passes, and for the others.
    updates: [Function<update::Args<T>>; 2],
    gram: Function<panel::Args<T>>,
    finish_panel: Function<panel::Args<T>>,
    chase: Function<chase::Args<T>>,
    apply: Option<Function<apply::Args<T>>>,
    sizes: BandSizes,
    n: u32,
}

/// What the first stage keeps in the scratch memory.
struct Scratch<T> {
    partial: Matrices<T>,
    z: Matrices<T>,
    grams: Matrices<T>,
    /// The scaled matrices are finite, so no QR fails.
    unread: Global<i32>,
    for_qr: Global<u8>,
}

impl<T: Element> TwoStage<T> {
    pub fn load(
        ctx: &Context,
        shape @ Shape { count, n, vectors, .. }: Shape,
        sizes: BandSizes,
    ) -> Result<Self> {
        let panel = |side: u32| {
            let qr = Geqrf::load(Settings::new(ctx), [count, (side * TILE) as usize, TILE as usize])?;
            Ok((qr, sizes.ranges::<T>(count, side, ctx.properties())))
        };
        let later =
            if shape.rounds_products() { update::sy2sb_update_tf32() } else { update::sy2sb_update() };
        Ok(Self {
            reporter: Reporter::load(ctx)?,
            measure: Function::own(ctx, load::band_measure())?,
            load: Function::own(ctx, load::band_load())?,
            panels: (1..n.div_ceil(TILE)).rev().map(panel).collect::<Result<_>>()?,
            updates: [Function::own(ctx, update::sy2sb_update())?, Function::own(ctx, later)?],
            gram: Function::own(ctx, panel::sy2sb_gram())?,
            finish_panel: Function::own(ctx, panel::sy2sb_panel())?,
            chase: Function::own(ctx, chase::sb2st())?,
            apply: vectors.then(|| Function::own(ctx, apply::sb2st_apply())).transpose()?,
            sizes,
            n,
        })
    }

    /// The order with its padding.
    fn order(&self) -> u32 {
        self.n.next_multiple_of(TILE)
    }

    fn work(&self, start: Global<T>) -> Matrices<T> {
        Matrices::dense(start, self.order(), self.order() + TILE)
    }

    /// The words that must start at zero: those of the chase, the exponents, and those of the product with Q₂.
    fn counters(&self, count: u32) -> [u32; 3] {
        let tasks = if self.apply.is_some() { apply::tasks(self.n) } else { 0 };
        [count * chase::exchange_words::<T>(self.n), count, 1 + count * tasks]
    }

    fn scratch(&self, carver: &mut Carver, count: u32) -> Scratch<T> {
        let most_ranges = self.panels.iter().map(|&(_, ranges)| ranges).fold(0, u32::max);
        Scratch {
            partial: carver.matrices(count * most_ranges, self.order(), TILE),
            z: carver.matrices(count, self.order(), TILE),
            grams: carver.matrices(count * MOST_PARTS, 2 * TILE, TILE),
            unread: carver.take(count as usize),
            for_qr: carver
                .take(self.panels.iter().map(|(qr, _)| qr.workspace_bytes(count)).fold(0, usize::max)),
        }
    }

    /// LAPACK's `sy2sb`.
    ///
    /// # Safety
    /// The workspace must be valid for `count` matrices until the work ends.
    unsafe fn reduce_to_band(&self, stream: Stream<'_>, reduced: Reduced<T>, count: u32) -> Result<()> {
        let (work, order, sizes) = (self.work(reduced.own), self.order(), self.sizes);
        let Scratch { partial, z, grams, unread, for_qr } =
            self.scratch(&mut Carver::new(reduced.scratch.first.start.cast()), count);
        for (left, &(ref qr, ranges)) in (0..).step_by(TILE as usize).zip(&self.panels) {
            let (top, rows) = (left + TILE, order - left - TILE);
            let below = |all: Matrices<T>, first: u32| all.part(top..order, first..first + TILE);
            let (raw, tau) = (below(work, left), reduced.factored.tau.part(0..1, left..top));
            let earlier = left
                .checked_sub(TILE)
                .map_or([z.part(0..0, 0..TILE); 2], |first| [below(work, first), below(z, 0)]);
            let (a, partial) = (work.part(top..order, top..order), below(partial, 0));
            let parts = (rows / TILE).div_ceil(sizes.panel_warps).min(MOST_PARTS);
            let args = panel::Args {
                factored: Factored { raw, tau },
                partial,
                z: below(z, 0),
                grams,
                next: below(work, top),
                ranges,
                parts,
            };

            let of_pass = Grid::new(
                count * ranges * (rows / TILE).div_ceil(sizes.update_warps),
                sizes.update_warps * WARP_SIZE,
            );
            let of_panel = |blocks| {
                Grid::new(count * blocks, sizes.panel_warps * WARP_SIZE)
                    .shared_bytes(panel::shared_bytes::<T>(sizes.panel_warps))
            };
            // SAFETY: the caller's promise, and each grid is the one that its kernel describes.
            unsafe {
                qr.launch(stream, Chunk::new(&[raw, raw, tau], unread, count), for_qr)?;
                let grid = of_pass.shared_bytes(update::shared_bytes::<T>(sizes.update_warps));
                let function = &self.updates[usize::from(left >= ACCURATE_PASSES * TILE)];
                function.launch(stream, grid, update::Args { a, earlier, v: raw, partial, ranges })?;
                stream.end_stage("band updates")?;
                self.gram.launch(stream, of_panel(parts), args)?;
                self.finish_panel.launch(stream, of_panel(panel::blocks(rows, sizes.panel_warps)), args)?;
            }
            stream.end_stage("band panels")?;
        }
        Ok(())
    }
}

impl<T: Element> Reducer<T> for TwoStage<T> {
    fn bandwidth(&self) -> u32 {
        TILE
    }

    fn most(&self) -> usize {
        self.panels.iter().map(|(qr, _)| qr.limits().most).fold(usize::MAX, usize::min)
    }

    fn carve(&self, carver: &mut Carver, count: u32, _: bool, spare: u64) -> Reduced<T> {
        let (n, order) = (self.n, self.order());
        let own = carver.matrices(count, order, order + TILE).first.start;
        let needed = Carver::measure(|carver| self.scratch(carver, count)).div_ceil(size_of::<T>());
        Reduced {
            factored: Factored {
                raw: self.work(own).part(TILE..n, 0..order - TILE),
                tau: carver.matrices(count, 1, order - TILE).part(0..1, 0..n - TILE),
            },
            tridiagonals: carve_tridiagonals(carver, count, n),
            scratch: Matrices::dense(carver.take(needed.max(count as usize * spare as usize)), 0, 0),
            own,
            counters: Counters::carve(carver, count, self.counters(count).iter().sum()),
        }
    }

    unsafe fn launch(
        &self,
        stream: Stream<'_>,
        (a, count): (Matrices<T>, u32),
        reduced: Reduced<T>,
    ) -> Result<()> {
        let (Reduced { factored, tridiagonals, counters, .. }, work) = (reduced, self.work(reduced.own));
        let (exchange, exponents) = (counters.start, counters.start.at(self.counters(count)[0]));
        let (by_tiles, loading) =
            (Grid::by_tiles::<T>(count, a.size()), load::Args { a, work, exponents, tridiagonals, count });
        let (a, warps) = (work.part(0..self.n, 0..self.n), self.sizes.chase_warps);
        let reduction = Reduction { a, factored, tridiagonals, failures: counters.failures, group_size: 1 };
        // SAFETY: the caller's promise, and each grid is the one that its kernel describes.
        unsafe {
            self.reporter.prologue(stream, counters, Equilibration::none(), count)?;
            self.measure.launch(stream, by_tiles, loading)?;
            self.load.launch(stream, by_tiles, loading)?;
            stream.end_stage("copies")?;
            self.reduce_to_band(stream, reduced, count)?;
            for first in (0..count).step_by(self.sizes.together as usize) {
                let count = self.sizes.together.min(count - first);
                let grid = Grid::new((count * stations(self.n)).div_ceil(warps), warps * WARP_SIZE);
                let args = chase::Args { reduction, exponents, exchange, first, count };
                self.chase.launch(
                    stream,
                    grid.shared_bytes(chase::shared_bytes::<T>(warps)).cooperative(),
                    args,
                )?;
            }
        }
        stream.end_stage("bulge chasing")
    }

    unsafe fn multiply(
        &self,
        stream: Stream<'_>,
        (vectors, count): (Matrices<T>, u32),
        reduced: Reduced<T>,
    ) -> Result<()> {
        let (Some(function), [exchange, exponents, _], n) = (&self.apply, self.counters(count), self.n)
        else {
            return Ok(());
        };
        let counters = reduced.counters.start.at(exchange + exponents);
        let args = apply::Args { work: self.work(reduced.own), z: vectors.part(1..n, 0..n), counters, count };
        let grid = Grid::new(count * apply::tasks(n), WARP_SIZE).shared_bytes(apply::shared_bytes::<T>());
        // SAFETY: the caller's promise, and the grid is the one that the kernel describes.
        unsafe { function.launch(stream, grid, args) }?;
        stream.end_stage("product with the chase's Q")
    }
}
