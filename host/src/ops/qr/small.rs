//! QR with one thread per column. Of a matrix with more columns than a block has threads, the leading square is
//! factored, and the rest multiplied by its Qᵀ.

use super::applier::{Applier, Counts};
use super::factorizer::Factorizer;
use super::shape::Shape;
use crate::plan::{Carver, Chunk, Counters, Inherited, Report, Reporter};
use crate::runtime::{Context, Function, Grid, Result, Stream};
use gpu_kernels::qr::{Application, Problem, Product, small, small_apply};
use gpu_kernels::tile::Element;
use gpu_kernels::{Factored, Matrices};
use simt::Global;
use simt::warp::WARP_SIZE;

/// Narrow matrices are packed no tighter than this much shared memory allows.
const SHARED_BYTES: u32 = 24 << 10;

pub(super) struct Small<T> {
    function: Function<small::Args<T>>,
    block: Grid,
    per_block: u32,
    rest: Option<(SmallProduct<T>, Reporter<T>)>,
}

impl<T: Element> Small<T> {
    pub fn load(ctx: &Context, Shape { count, m, n, .. }: Shape, threads: u32) -> Result<Self> {
        let (n, rest) = if n > small::MAX_THREADS {
            (m, Some((SmallProduct::load(ctx, m)?, Reporter::load(ctx)?)))
        } else {
            (n, None)
        };
        let (height, kernel) = small::kernel(m).unzip();
        let bytes = |per_block| small::shared_bytes::<T>(height.unwrap_or(m), per_block);
        let spread = count.div_ceil(ctx.properties().multiprocessors as usize);
        let room = SHARED_BYTES / (bytes(1) - bytes(0));
        let per_block = spread.min((threads / n).min(room) as usize).max(1) as u32;
        let block = Grid::new(0, (per_block * n).next_multiple_of(WARP_SIZE)).shared_bytes(bytes(per_block));
        Ok(Self { function: Function::own(ctx, kernel)?, block, per_block, rest })
    }

    /// The statuses of the leading squares, and the counters of the product, if there is one.
    fn carve(&self, carver: &mut Carver, count: u32) -> Option<(Global<i32>, Counters)> {
        self.rest.as_ref().map(|_| (carver.take(count as usize), Counters::carve(carver, count, 0)))
    }
}

impl<T: Element> Factorizer<T> for Small<T> {
    fn workspace_bytes(&self, count: u32) -> usize {
        Carver::measure(|carver| self.carve(carver, count))
    }

    unsafe fn launch(&self, stream: Stream<'_>, chunk: Chunk<'_, T>, workspace: Global<u8>) -> Result<()> {
        let ([a, raw, tau], count, per_block) = (chunk.first(), chunk.count, self.per_block);
        let factor = |a, raw, status| {
            let problem = Problem { a, factored: Factored { raw, tau }, status, count };
            let grid = Grid { blocks: count.div_ceil(per_block), ..self.block };
            // SAFETY: the caller's promise, and the grid is the one that the kernel describes.
            unsafe { self.function.launch(stream, grid, small::Args { problem, per_block }) }?;
            stream.end_stage("factor")
        };
        let Some(((apply, reporter), (statuses, counters))) =
            self.rest.as_ref().zip(self.carve(&mut Carver::new(workspace), count))
        else {
            return factor(a, raw, chunk.status);
        };

        let (m, n) = (a.first.rows, a.first.columns);
        let (square, rest) =
            (|all: Matrices<T>| all.part(0..m, 0..m), |all: Matrices<T>| all.part(0..m, m..n));
        factor(square(a), square(raw), statuses)?;
        let application = Application {
            factored: Factored { raw: square(raw), tau },
            b: rest(a),
            x: rest(raw),
            failures: counters.failures,
            product: Product::QTransposed,
            count,
        };
        let chunk = chunk.inheriting(Inherited::new(statuses, count as usize));
        let (counts, report) =
            (Counts { factors: count, products: count }, Report { results: [raw, tau], ..Report::on(raw) });
        // SAFETY: as above.
        unsafe {
            reporter.around(stream, chunk, counters, report, || {
                apply.launch(stream, application, counts, (counters.start, workspace))
            })
        }
    }
}

/// A product with Q, with one thread per column.
pub(super) struct SmallProduct<T>(Function<Application<T>>);

impl<T: Element> SmallProduct<T> {
    pub fn load(ctx: &Context, rows: u32) -> Result<Self> {
        Function::own(ctx, small_apply::kernel(rows).map(|(_, kernel)| kernel)).map(Self)
    }
}

impl<T: Element> Applier<T> for SmallProduct<T> {
    unsafe fn launch(
        &self,
        stream: Stream<'_>,
        application: Application<T>,
        _: Counts,
        _: (Global<u32>, Global<u8>),
    ) -> Result<()> {
        let grid = Grid::covering(application.count * application.x.first.columns, small_apply::THREADS);
        // SAFETY: the caller's promise, and the grid is the one that the kernel describes.
        unsafe { self.0.launch(stream, grid, application) }?;
        stream.end_stage("product with Q")
    }
}
