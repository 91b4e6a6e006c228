//! Launches a product with Q as matrix products, a block of reflectors at a time.

use super::applier::{Applier, Counts};
use super::shape::Shape;
use crate::ops::triangular::{Form, Solve};
use crate::plan::{Carver, Chunk, Operation, Side, Triangle};
use crate::runtime::{Context, Function, Grid, Result, Stream};
use gpu_kernels::Matrices;
use gpu_kernels::qr::larfb::{MAX_THREADS, THIN, Trapezoid, project, sum, update};
use gpu_kernels::qr::{Application, Product};
use gpu_kernels::tile::Element;
use simt::Global;
use simt::warp::WARP_SIZE;

/// The most rows in one sum. Shorter ones are more accurate, and take more workspace.
const LONGEST_RANGE: u32 = 4096;
/// The rows are cut into enough ranges to fill the GPU this many times.
const WAVES: u32 = 3;
const THREADS: u32 = 128;

pub(super) struct Larfb<T> {
    project: Function<project::Args<T>>,
    sum: Function<sum::Args<T>>,
    solve: Solve<f64>,
    update: Function<update::Args<T>>,
    /// The reflectors in a block, and the columns of X.
    width: u32,
    vectors: u32,
    /// Into which the rows are cut.
    ranges: u32,
}

impl<T: Element> Larfb<T> {
    /// For blocks of at most `width` reflectors.
    pub fn load(ctx: &Context, x: Shape, reflectors: u32, width: u32, product: Product) -> Result<Self> {
        let width = reflectors.div_ceil(reflectors.div_ceil(width).max(1)).max(1);
        let [of_v, of_b, across] = project::tiles(width, x.n);
        let tiles = x.count.saturating_mul(((of_v + of_b) * across) as usize).max(1);
        let warps = WAVES * ctx.properties().multiprocessors * MAX_THREADS / WARP_SIZE;
        // A range that is not far longer than the block is wide would write about as much as it reads.
        let most = (x.m / (if width <= 64 { 8 } else { 2 } * width).max(project::step(width))).max(1);
        let ranges = ((warps as usize / tiles) as u32).max(x.m.div_ceil(LONGEST_RANGE)).clamp(1, most);

        // The sums are the transposes of G and P, so the solve is from the right.
        let triangle = if product == Product::QTransposed { Triangle::Upper } else { Triangle::Lower };
        let form = Form { triangle, side: Side::Right, transpose: false, unit_diagonal: true };
        let shape = [x.count, x.n as usize, width as usize];
        Ok(Self {
            project: Function::own(
                ctx,
                if width <= THIN { project::larfb_project_thin() } else { project::larfb_project() },
            )?,
            sum: Function::own(ctx, sum::larfb_sum())?,
            solve: Solve::without_statuses(ctx, form, shape, false)?,
            update: Function::own(
                ctx,
                if x.n <= THIN { update::larfb_update_thin() } else { update::larfb_update() },
            )?,
            width,
            vectors: x.n,
            ranges,
        })
    }

    /// The ranges' products and their sums, and the solve's workspace.
    fn carve(&self, carver: &mut Carver, count: u32) -> ([Matrices<f64>; 2], Global<u8>) {
        let sums = [count * self.ranges, count]
            .map(|count| carver.matrices(count, self.width, self.width + self.vectors).transposed());
        (sums, carver.take(self.solve.workspace_bytes(count)))
    }
}

impl<T: Element> Applier<T> for Larfb<T> {
    fn workspace_bytes(&self, counts: Counts) -> usize {
        Carver::measure(|carver| self.carve(carver, counts.products))
    }

    fn most(&self) -> usize {
        self.solve.limits().most
    }

    unsafe fn launch(
        &self,
        stream: Stream<'_>,
        application: Application<T>,
        _: Counts,
        (_, workspace): (Global<u32>, Global<u8>),
    ) -> Result<()> {
        let Application { factored, b, x, failures, product, count } = application;
        let ([partial, total], scratch) = self.carve(&mut Carver::new(workspace), count);
        let Self { width, vectors, ranges, .. } = *self;
        let (m, blocks) = (x.first.rows, factored.reflectors().div_ceil(width));
        let (gram, w) = (total.part(0..width, 0..width), total.part(width..width + vectors, 0..width));
        let warps = |tasks: u32| Grid::new(tasks.div_ceil(THREADS / WARP_SIZE), THREADS);

        for step in 0..blocks {
            let first = width * if product == Product::QTransposed { step } else { blocks - 1 - step };
            let own = first..factored.reflectors().min(first + width);
            // V and B from a row on.
            let operands = |top: u32| {
                let v = Trapezoid {
                    stored: factored.raw.part(top..m, own.clone()),
                    diagonal: (first - top) as i32,
                };
                let rest = |all: Matrices<T>| all.part(top.min(all.first.rows)..all.first.rows, 0..vectors);
                let identity = Trapezoid { stored: x.part(0..0, 0..vectors), diagonal: -(top as i32) };
                let is_identity = step == 0 && product == Product::Identity;
                [
                    v,
                    if is_identity {
                        identity
                    } else {
                        Trapezoid::plain(rest(if step == 0 { b } else { x }))
                    },
                ]
            };
            let [of_v, of_b, across] = project::tiles(width, vectors);
            let length = (m - first).div_ceil(ranges).next_multiple_of(project::step(width));
            let [zero_columns, untouched] =
                if product == Product::Identity { [first, own.end] } else { [0; 2] };
            let projecting =
                project::Args { operands: operands(first), partial, ranges, length, untouched, count };
            let team_bits = ranges.div_ceil(16).next_power_of_two().min(8).ilog2();
            let summing = sum::Args {
                partial,
                tau: factored.tau.part(0..1, own.clone()),
                total,
                failures,
                ranges,
                team_bits,
            };
            // The first update also copies the rows above its block.
            let top = if step == 0 { 0 } else { first };
            let (x, w_in_use) = (x.part(top..m, 0..vectors), w.part(0..vectors, 0..own.len() as u32));
            let updating = update::Args {
                operands: operands(top),
                w: w_in_use,
                x,
                failures,
                zero_columns,
                b_is_input: step == 0,
                count,
            };

            // SAFETY: the caller's promise, and each grid is the one that its kernel describes.
            unsafe {
                self.project.launch(stream, warps(count * ranges * (of_v + of_b) * across), projecting)?;
                self.sum.launch(stream, Grid::new(count * summing.blocks(), sum::THREADS), summing)?;
                stream.end_stage("projections")?;
                self.solve.launch(stream, Chunk::new(&[gram, w, w], Global::NULL, count), scratch)?;
                self.update.launch(
                    stream,
                    warps(count * update::tiles(&x.first).iter().product::<u32>()),
                    updating,
                )?;
            }
            stream.end_stage("product with Q")?;
        }
        Ok(())
    }
}
