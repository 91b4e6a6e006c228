//! Launches [divide and conquer](gpu_kernels::eigh::stedc), LAPACK's `stedc`: the leaves, and then each level's merges.

use super::on_chip::OnChip;
use super::select::{Reduce, Shape};
use super::teams::Teams;
use crate::ops::gemm::{LimitedProduct, Split};
use crate::plan::Carver;
use crate::runtime::{Context, Function, Grid, Result, Stream};
use gpu_kernels::eigh::stedc::merge::{Args, INDICES, NUMBERS, THREADS};
use gpu_kernels::eigh::stedc::{deflate, lowner, secular, sort, tear, vectors};
use gpu_kernels::eigh::{Problem, tridiagonal::Tridiagonals};
use gpu_kernels::tile::{BLOCK_TILE, Element, Walk};
use gpu_kernels::{Failures, Matrices};
use simt::Global;
use simt::warp::WARP_SIZE;

pub(super) struct Stedc<T> {
    tear: Function<tear::Args<T>>,
    leaves: OnChip<T>,
    sort: Function<Args<T>>,
    deflate: Function<Args<T>>,
    secular: Function<Args<T>>,
    lowner: Function<Args<T>>,
    vectors: Function<Args<T>>,
    product: LimitedProduct,
    teams: Teams,
    /// The order of a leaf, and how often that doubles.
    leaf: u32,
    levels: u32,
    /// The columns of U that a merge writes at a time.
    slab: u32,
}

#[derive(Clone, Copy)]
pub(super) struct Workspace<T> {
    /// The eigenvectors of the level before the last, and of every second one before that.
    halves: Global<T>,
    /// A slab of the last level's U.
    slab: Global<T>,
    values: Global<T>,
    numbers: Global<T>,
    indices: Global<u32>,
    for_product: Global<u8>,
}

impl<T: Element> Stedc<T> {
    pub fn load(ctx: &Context, shape @ Shape { count, n, .. }: Shape, plan: Reduce) -> Result<Self> {
        let (leaf, levels) = plan.leaves(n);
        let half = (leaf << levels) / 2;
        Ok(Self {
            tear: Function::own(ctx, tear::stedc_tear())?,
            leaves: OnChip::load(ctx, shape.for_leaves::<T>(plan, ctx.properties()), leaf)?,
            sort: Function::own(ctx, sort::stedc_sort())?,
            deflate: Function::own(ctx, deflate::stedc_deflate())?,
            secular: Function::own(ctx, secular::stedc_secular())?,
            lowner: Function::own(ctx, lowner::stedc_lowner())?,
            vectors: Function::own(ctx, vectors::stedc_vectors())?,
            product: LimitedProduct::load::<T>(
                ctx,
                Split::Fp16 { bound: 1.0 },
                count.saturating_mul(2),
                [half, 2 * half, half],
            )?,
            teams: Teams::new(ctx, count, n),
            leaf,
            levels,
            slab: (2 * half).div_ceil(plan.slabs).next_multiple_of(BLOCK_TILE).min(2 * half),
        })
    }

    /// The order of the matrices with their padding.
    pub fn order(&self) -> u32 {
        self.leaf << self.levels
    }

    /// The eigenvalues outlast the rest, so they come from the caller.
    pub fn carve(&self, carver: &mut Carver, count: u32, values: Global<T>) -> Workspace<T> {
        let (order, rows) = (self.order() as usize, count as usize * self.order() as usize);
        Workspace {
            halves: carver.take(rows * order / 2),
            slab: carver.take(rows * self.slab as usize),
            values,
            numbers: carver.take(rows * NUMBERS as usize),
            indices: carver.take(rows * INDICES as usize),
            for_product: carver.take(self.product.workspace_bytes),
        }
    }

    /// Returns the eigenvalues and the eigenvectors, padding included. The eigenvectors lie in `spare`. Until the last
    /// level, its first half has each U, and its second takes turns with `halves`.
    ///
    /// # Safety
    /// All memory must be valid for `count` matrices until the work ends, and `spare` hold as many of the padded order.
    pub unsafe fn launch(
        &self,
        stream: Stream<'_>,
        (tridiagonals, failures, count): (Tridiagonals<T>, Failures, u32),
        Workspace { halves, slab, values, numbers, indices, for_product }: Workspace<T>,
        spare: Global<T>,
    ) -> Result<[Matrices<T>; 2]> {
        let square =
            |start: Global<T>, level: u32| Matrices::dense(start, self.leaf << level, self.leaf << level);
        let second_half = spare.offset(i64::from(count) * i64::from(self.order()).pow(2) / 2);
        let result_of = |level: u32| match self.levels - level {
            0 => square(spare, level),
            before => square([second_half, halves][before as usize % 2], level),
        };
        let (leaves, leaf_count) = (square(spare, 0), count << self.levels);
        let order = Walk::over(leaves, leaf_count);
        let tear = tear::Args { tridiagonals, leaves, order, per_matrix: 1 << self.levels };
        // A leaf that fails has eigenvalues of NaN, which the merges notice.
        let (leaf_values, status) = (Matrices::dense(values, 1, self.leaf), indices.cast());
        let problem =
            Problem { a: leaves, values: leaf_values, vectors: result_of(0), status, count: leaf_count };

        // SAFETY: the caller's promise, and the grid is the sweep's.
        unsafe {
            self.tear.launch(stream, Grid::new(order.blocks(), Walk::THREADS), tear)?;
            self.leaves.launch(stream, problem, true)?;
            for level in 1..=self.levels {
                let (per_matrix, halves) = (1 << (self.levels - level), result_of(level - 1));
                let u = match per_matrix {
                    1 => Matrices::dense(slab, self.order(), self.slab),
                    _ => square(spare, level),
                };
                let count = count * per_matrix;
                let args = Args {
                    tridiagonals,
                    values,
                    halves,
                    u,
                    left: 0,
                    numbers,
                    indices,
                    failures,
                    per_matrix,
                    count,
                    lane_bits: self
                        .teams
                        .lane_bits()
                        .max(2)
                        .min((self.leaf << level).ilog2().saturating_sub(4)),
                };
                self.merge(stream, args, result_of(level), for_product)?;
            }
        }
        Ok([Matrices::dense(values, 1, self.order()), result_of(self.levels)])
    }

    /// All the merges of one level.
    ///
    /// # Safety
    /// All memory must be valid until the work ends.
    unsafe fn merge(
        &self,
        stream: Stream<'_>,
        args: Args<T>,
        merged: Matrices<T>,
        for_product: Global<u8>,
    ) -> Result<()> {
        let (size, slab) = (args.u.first.rows, args.u.first.columns);
        let threads = |per_merge: u32| Grid::covering(args.count * per_merge, THREADS);
        let step = |function: &Function<Args<T>>, args: Args<T>, grid: Grid, stage| {
            // SAFETY: the caller's promise, and each step's grid is the one that its kernel describes.
            unsafe { function.launch(stream, grid, args) }?;
            stream.end_stage(stage)
        };
        step(&self.sort, args, threads(size), "deflation")?;
        step(&self.deflate, args, threads(WARP_SIZE), "deflation")?;
        step(&self.secular, args, threads(secular::threads(size, args.lane_bits)), "secular equation")?;
        step(&self.lowner, args, self.teams.grid(args.count, [size; 2]), "merged vectors")?;
        for left in (0..size).step_by(slab as usize) {
            let columns = left..size.min(left + slab);
            let u = args.u.part(0..size, 0..columns.len() as u32);
            step(
                &self.vectors,
                Args { u, left, ..args },
                self.teams.grid(args.count, u.size()),
                "merged vectors",
            )?;

            // Each half's eigenvectors times its rows of U are its rows of the merge's.
            let u = Matrices::dense(u.first.start, size / 2, slab).part(0..size / 2, 0..u.first.columns);
            let merged = Matrices::dense(merged.first.start, size / 2, size).part(0..size / 2, columns);
            // SAFETY: the caller's promise.
            unsafe {
                self.product.launch(
                    stream,
                    [merged, args.halves, u.transposed()],
                    1.0,
                    2 * args.count,
                    for_product,
                )
            }?;
            stream.end_stage("merge products")?;
        }
        Ok(())
    }
}
