//! The blocked `geqrf`, right-looking as in LAPACK. The scaled input is copied to the output, and factored there:
//!
//! ```text
//!   V R R R R        1. form the block reflector of the panel V that was factored last;
//!   V V R R R        2. apply it to the next panel P;
//!   V V P C C        3. factor P, and apply the block reflector to the rest, C.
//!   V V P C C
//! ```
//!
//! With look-ahead, the two halves of step 3 run side by side. Without it, P and C are updated as one.

use super::equilibrate::Equilibrator;
use super::reflector::{BlockReflector, Formed};
use crate::ops::qr::factorizer::Factorizer;
use crate::ops::qr::shape::Shape;
use crate::ops::qr::tier::TreeSizes;
use crate::ops::qr::tree::Tree;
use crate::plan::{Carver, Chunk, Counters, Report, Reporter};
use crate::runtime::{Context, Result, SideStream, Stream, lock};
use gpu_kernels::qr::Product;
use gpu_kernels::qr::equilibrate::{Args, Pass};
use gpu_kernels::tile::Element;
use gpu_kernels::{Factored, Failures};
use simt::Global;
use std::ops::Range;
use std::sync::Mutex;

pub(in crate::ops::qr) struct Blocked<T> {
    steps: Vec<Step<T>>,
    columns: u32,
    equilibrator: Equilibrator<T>,
    reporter: Reporter<T>,
    side_stream: Mutex<SideStream>,
}

/// As a [blocked tier](crate::ops::qr::tier::QrTier::Blocked) has them.
#[derive(Clone, Copy)]
pub(in crate::ops::qr) struct Sizes {
    pub width: u32,
    pub tail: u32,
    pub look_ahead: u32,
    pub tree: Option<TreeSizes>,
}

struct Step<T> {
    /// The columns of P.
    own: Range<u32>,
    panel: Tree<T>,
    /// That of the panel before, with its columns.
    reflector: Option<(BlockReflector<T>, Range<u32>)>,
    looks_ahead: bool,
}

impl<T: Element> Blocked<T> {
    pub fn load(ctx: &Context, shape: Shape, Sizes { width, tail, look_ahead, tree }: Sizes) -> Result<Self> {
        let (Shape { count, m, n, .. }, beside) = (shape, ctx.confined_to(look_ahead));
        let (mut steps, mut before) = (Vec::new(), 0..0);
        for own @ Range { start, end } in shape.panels(width, tail) {
            let looks_ahead = look_ahead > 0 && start > 0 && end < n;
            let reflector = (start > 0).then(|| {
                let (rows, product) = (m - before.start, Product::QTransposed);
                let updated = if looks_ahead { vec![width, n - own.end] } else { vec![n - start] };
                BlockReflector::load(ctx, [count; 2], [rows, width, shape.reflectors()], updated, product)
            });
            let panel = Shape { m: m - start, n: own.end - start, ..shape };
            steps.push(Step {
                own: own.clone(),
                panel: Tree::load(if looks_ahead { &beside } else { ctx }, panel, tree)?,
                reflector: reflector.transpose()?.map(|reflector| (reflector, before)),
                looks_ahead,
            });
            before = own;
        }
        Ok(Self {
            steps,
            columns: n,
            equilibrator: Equilibrator::load(ctx)?,
            reporter: Reporter::load(ctx)?,
            side_stream: Mutex::new(SideStream::new(ctx)?),
        })
    }

    /// The counters are the columns' exponents, and then a word for each matrix that nothing reads. The steps' workspace
    /// follows them.
    fn carve(&self, carver: &mut Carver, count: u32) -> (Counters, Global<u8>) {
        (Counters::carve(carver, count, count * (self.columns + 1)), carver.take(0))
    }
}

impl<T: Element> Factorizer<T> for Blocked<T> {
    fn workspace_bytes(&self, count: u32) -> usize {
        let with =
            |step: &Step<T>| Carver::measure(|carver| (self.carve(carver, count), step.carve(carver, count)));
        self.steps.iter().map(with).fold(0, usize::max)
    }

    fn most(&self) -> usize {
        let reflectors =
            self.steps.iter().flat_map(|step| &step.reflector).map(|(reflector, _)| reflector.most());
        self.steps.iter().map(|step| step.panel.most()).chain(reflectors).fold(usize::MAX, usize::min)
    }

    unsafe fn launch(&self, stream: Stream<'_>, chunk: Chunk<'_, T>, workspace: Global<u8>) -> Result<()> {
        let ([a, raw, tau], count) = (chunk.first(), chunk.count);
        let (counters @ Counters { failures, start: exponents, .. }, for_steps) =
            self.carve(&mut Carver::new(workspace), count);
        let scaling =
            Args { from: a, to: raw, exponents, failures, pass: Pass::BackUpper, is_identity: false, count };
        let run = Run {
            stream,
            side_stream: &lock(&self.side_stream),
            factored: Factored { raw, tau },
            unread: (chunk.status, Failures(exponents.at(count * self.columns))),
            workspace: for_steps,
            count,
        };
        let steps = || self.steps.iter().try_for_each(|step| run.step(step));
        let report = Report { results: [raw, tau], ..Report::on(raw) };
        // SAFETY: the caller's promise.
        unsafe {
            self.reporter
                .around(stream, chunk, counters, report, || self.equilibrator.around(stream, scaling, steps))
        }
    }
}

impl<T: Element> Step<T> {
    /// The panel's workspace, and the block reflector's.
    fn carve(&self, carver: &mut Carver, count: u32) -> (Global<u8>, Option<Formed<T>>) {
        let for_panel = carver.take(self.panel.workspace_bytes(count));
        (for_panel, self.reflector.as_ref().map(|(reflector, _)| reflector.carve(carver, count)))
    }
}

/// One call. Only [`Blocked::launch`] makes one, so its memory is valid, and each step touches only parts of that.
struct Run<'a, T> {
    stream: Stream<'a>,
    side_stream: &'a SideStream,
    factored: Factored<T>,
    /// Where the steps report. The scaling sees all that they do, and the epilogue overwrites the statuses.
    unread: (Global<i32>, Failures),
    workspace: Global<u8>,
    count: u32,
}

impl<T: Element> Run<'_, T> {
    fn step(&self, step @ Step { own, panel, .. }: &Step<T>) -> Result<()> {
        let Self { stream, factored, unread: (statuses, failures), count, .. } = *self;
        let (for_panel, carved) = step.carve(&mut Carver::new(self.workspace), count);
        let (Factored { raw, tau }, all) = (factored.panel(own.clone()), factored.raw.first);
        // SAFETY: as for any step of a `Run`.
        unsafe {
            let factor = |stream: Stream<'_>| {
                panel.launch(stream, Chunk::new(&[raw, raw, tau], statuses, count), for_panel)
            };
            let Some(((reflector, before), formed)) = step.reflector.as_ref().zip(carved) else {
                return factor(stream);
            };
            let update = |index, columns| {
                reflector.apply(stream, index, factored.raw.part(before.start..all.rows, columns), formed)
            };

            reflector.form(stream, factored.panel(before.clone()), failures, formed)?;
            if step.looks_ahead {
                update(0, own.clone())?;
                self.side_stream.beside(stream, factor, || update(1, own.end..all.columns))?;
                stream.end_stage("factor")
            } else {
                update(0, own.start..all.columns)?;
                factor(stream)
            }
        }
    }
}
