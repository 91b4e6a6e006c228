//! Launches products with Q, for the plans that form it, apply it and solve with it.

use super::plan::{Crew, QrTier, Shape};
use super::teams::Teams;
use super::{Qr, chunk_limit};
use crate::bracket::{Bracket, Inherited, Outputs};
use crate::kernel::{Function, Grid};
use crate::scalar::Kernels;
use crate::workspace::{Carver, Chunks};
use crate::{Context, Precision, Result, Stream};
use gpu_kernels::bracket::Loss;
use gpu_kernels::qr::strips::{Triangles, apply, triangles};
use gpu_kernels::qr::{Application, Factored, Product, small_apply};
use gpu_kernels::tile::BLOCK;
use gpu_kernels::{Failures, Matrices};
use simt::Global;

enum Launches<T> {
    Small(Function<Application<T>>),
    Strips(Teams<triangles::Args<T>>, Teams<apply::Args<T>>),
}

pub(crate) struct Multiplier<T> {
    launches: Launches<T>,
    bracket: Bracket<T>,
    product: Product,
    loss: Loss,
    /// Whether one Q serves all matrices.
    shared: bool,
    panels: u32,
    strips: u32,
    pub chunks: Chunks,
}

impl<T: Kernels> Multiplier<T> {
    /// For factors of a shape, and `count` products with this many columns.
    pub(super) fn new(
        qr: Qr<'_>,
        factor: Shape,
        (count, columns): (usize, u32),
        product: Product,
    ) -> Result<Self> {
        let (ctx, device, m) = (qr.ctx, qr.ctx.properties(), factor.m);
        let (panels, strips) = (factor.reflectors().div_ceil(BLOCK), columns.div_ceil(BLOCK));
        let class = small_apply::HEIGHTS.partition_point(|&height| height < m as usize);
        let launches = match (qr.tier, T::QR_SMALL_APPLY.get(class)) {
            (None | Some(QrTier::Tiny | QrTier::Small { .. }), Some(&kernel)) => {
                Launches::Small(Function::own(ctx, kernel)?)
            }
            (forced, _) => {
                let crew = match forced {
                    Some(QrTier::Strips { crew, .. }) => crew,
                    _ => Crew::choose::<T>(T::QR_APPLY, count.saturating_mul(strips as usize), 1, m, device),
                };
                let streamed = Crew { slots: 0, ..crew };
                let panel_count = factor.count.saturating_mul(panels as usize);
                Launches::Strips(
                    Teams::load::<T>(ctx, &[(0, T::QR_TRIANGLES)], streamed, (panel_count, m))?,
                    Teams::load::<T>(ctx, T::QR_APPLY, crew, (count.saturating_mul(strips as usize), m))?,
                )
            }
        };
        let (bracket, shared, chunks) = (Bracket::load(ctx)?, factor.count == 1, Chunks::new(0, 0, 0, |_| 0));
        let multiplier = Self { launches, bracket, product, loss: qr.loss, shared, panels, strips, chunks };

        let matrix_bytes = m as usize * (factor.n + columns) as usize * size_of::<T>();
        let most = qr.chunk_limit.min(chunk_limit(m, columns.max(factor.n)));
        let bytes = |count| multiplier.workspace_bytes(count);
        Ok(Self { chunks: Chunks::new(count, matrix_bytes, most, bytes), ..multiplier })
    }

    /// For `Q·B`, with up to `count` square factors of order `m` that each have a B of their own.
    pub fn square(ctx: &Context, count: usize, m: u32, columns: u32) -> Result<Self> {
        let factor = Shape { count, m, n: m, is_f64: T::IS_F64, precision: Precision::Accurate };
        Self::new(Qr::new(ctx), factor, (count, columns), Product::Q)
    }

    /// The workspace for a chunk of `count` matrices.
    pub fn workspace_bytes(&self, count: u32) -> usize {
        Carver::measure(|carver| self.carve(carver, count))
    }

    fn factors(&self, count: u32) -> u32 {
        if self.shared { 1 } else { count }
    }

    /// The last is the counters of both launches, and how many each has.
    fn carve(&self, carver: &mut Carver, count: u32) -> (Triangles<T>, Failures, (Global<u32>, [u32; 2])) {
        let (rows, words) = match &self.launches {
            Launches::Small(_) => (0, [0, 0]),
            Launches::Strips(first, second) => {
                let words =
                    [first.counters(self.factors(count), self.panels), second.counters(count, self.strips)];
                (self.panels * BLOCK, words)
            }
        };
        let triangles = carver.matrices(self.factors(count), rows, BLOCK);
        let triangles = if self.shared { Matrices { batch_stride: 0, ..triangles } } else { triangles };
        (
            Triangles(triangles),
            Failures(carver.take(count as usize)),
            (carver.take((words[0] + words[1]) as usize), words),
        )
    }

    /// # Safety
    /// All memory must have the sizes that this was made for, and be valid until the work ends.
    pub unsafe fn launch(
        &self,
        stream: Stream<'_>,
        (factored, inherited): (Factored<T>, Inherited),
        [b, x]: [Matrices<T>; 2],
        workspace: Global<u8>,
        status: Global<i32>,
    ) -> Result<()> {
        self.chunks.each().try_for_each(|(first, count)| {
            let factor = (factored.skip(if self.shared { 0 } else { first }), inherited.skip(first));
            // SAFETY: the caller's promise.
            unsafe {
                self.launch_chunk(
                    stream,
                    factor,
                    [b.skip(first), x.skip(first)],
                    workspace,
                    status.offset(first),
                    count,
                )
            }
        })
    }

    /// # Safety
    /// All memory must be valid for `count` matrices until the work ends.
    pub unsafe fn launch_chunk(
        &self,
        stream: Stream<'_>,
        (factored, inherited): (Factored<T>, Inherited),
        [b, x]: [Matrices<T>; 2],
        workspace: Global<u8>,
        status: Global<i32>,
        count: u32,
    ) -> Result<()> {
        let (triangles, failures, (counters, words)) = self.carve(&mut Carver::new(workspace), count);
        let application = Application { factored, b, x, failures, product: self.product, count };
        // SAFETY: the caller's promise, and each grid is the one that its kernel describes.
        let work = || unsafe {
            match &self.launches {
                Launches::Small(function) => {
                    let blocks = (count * x.first.columns).div_ceil(small_apply::THREADS);
                    function.launch(stream, Grid::new(blocks, small_apply::THREADS), application)?;
                }
                Launches::Strips(first, second) => {
                    let args = |schedule| triangles::Args { factored, triangles, schedule };
                    first.launch(stream, counters, [self.factors(count), self.panels, 1], args)?;
                    stream.end_stage("triangles")?;
                    let args = |schedule| apply::Args { application, triangles, schedule };
                    second.launch(stream, counters.at(words[0]), [count, self.strips, 1], args)?;
                }
            }
            stream.end_stage("product with Q")
        };
        let outputs = Outputs { inherited, loss: self.loss, ..Outputs::new(x, status, count) };
        // SAFETY: the caller's promise.
        unsafe { self.bracket.around(stream, failures, (counters, words[0] + words[1]), outputs, work) }
    }
}
