//! QR that first takes a few columns off, so that what is left has a size that suits its kernels.
//!
//! ```text
//!   H C C C        1. factor the head H;
//!   H R R R        2. multiply the other columns by its Qᵀ;
//!   H R R R        3. factor the rest R in place.
//! ```

use super::factorizer::Factorizer;
use super::launch::Geqrf;
use super::ormqr::Ormqr;
use super::shape::{Settings, Shape};
use super::tier::QrTier;
use crate::plan::{Carver, Chunk, Counters, Inherited, Operation, Report, Reporter};
use crate::runtime::{Result, Stream};
use gpu_kernels::Factored;
use gpu_kernels::status::Loss;
use gpu_kernels::tile::Element;
use simt::Global;

pub(super) struct Peeled<T> {
    head: Geqrf<T>,
    ormqr: Ormqr<T>,
    rest: Geqrf<T>,
    reporter: Reporter<T>,
    columns: u32,
}

impl<T: Element> Peeled<T> {
    pub fn load(settings: Settings<'_>, a @ Shape { count, m, n, .. }: Shape, columns: u32) -> Result<Self> {
        let (with, size) = (
            |tier| Settings { tier: Some(tier), loss: Loss::Matrix, ..settings },
            |m: u32, n: u32| [count, m as usize, n as usize],
        );
        let rest = Shape { m: m - columns, n: n - columns, ..a };
        Ok(Self {
            head: Geqrf::load(with(QrTier::Narrow), size(m, columns))?,
            ormqr: Ormqr::left(
                with(QrTier::Products { width: columns }),
                size(m, columns),
                size(m, rest.n),
                true,
            )?,
            rest: Geqrf::load(with(rest.large::<T>(settings.ctx.properties())), size(rest.m, rest.n))?,
            reporter: Reporter::load(settings.ctx)?,
            columns,
        })
    }

    /// Each step's statuses, which the next inherits, and the workspace of the one that is running.
    fn carve(&self, carver: &mut Carver, count: u32) -> (Counters, [Global<i32>; 3], Global<u8>) {
        let scratch = self.ormqr.workspace_bytes(count).max(self.rest.workspace_bytes(count));
        (
            Counters::carve(carver, count, 0),
            [(); 3].map(|()| carver.take(count as usize)),
            carver.take(scratch),
        )
    }
}

impl<T: Element> Factorizer<T> for Peeled<T> {
    fn workspace_bytes(&self, count: u32) -> usize {
        Carver::measure(|carver| self.carve(carver, count))
    }

    fn most(&self) -> usize {
        self.rest.limits().most.min(self.ormqr.limits().most)
    }

    unsafe fn launch(&self, stream: Stream<'_>, chunk: Chunk<'_, T>, workspace: Global<u8>) -> Result<()> {
        let ([a, raw, tau], count) = (chunk.first(), chunk.count);
        let (counters, statuses, scratch) = self.carve(&mut Carver::new(workspace), count);
        let ([m, n], after) = (a.size(), statuses.map(|statuses| Inherited::new(statuses, count as usize)));
        let [head, rest] =
            [0..self.columns, self.columns..n].map(|columns| Factored { raw, tau }.panel(columns));
        let [from, to] = [a, raw].map(|all| all.part(0..m, self.columns..n));
        let report = Report { results: [raw, tau], ..Report::on(raw) };
        // SAFETY: the caller's promise, and each step touches only parts of that memory.
        unsafe {
            self.reporter.around(stream, chunk.inheriting(after[2]), counters, report, || {
                self.head.launch(
                    stream,
                    Chunk::new(&[a.part(0..m, 0..self.columns), head.raw, head.tau], statuses[0], count),
                    scratch,
                )?;
                self.ormqr.launch(
                    stream,
                    Chunk::new(&[head.raw, head.tau, from, to], statuses[1], count).inheriting(after[0]),
                    scratch,
                )?;
                self.rest.launch(
                    stream,
                    Chunk::new(&[rest.raw, rest.raw, rest.tau], statuses[2], count).inheriting(after[1]),
                    scratch,
                )
            })
        }
    }
}
