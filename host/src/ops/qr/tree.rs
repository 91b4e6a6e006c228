//! QR of tall matrices by a tree of independent factorizations (TSQR), with LAPACK's raw form as its result.
//!
//! Let the rows below a matrix's first n be cut into leaves `Aᵢ = Qᵢ·Rᵢ`. Householder's method sees those rows only
//! through their columns' dot products, which Rᵢ has too. So the short stack of the top rows and all Rᵢ has the same R,
//! signs and τ as the matrix. And where the stack's reflectors have the rows Vᵢ, the matrix's have `Qᵢ·Vᵢ`:
//!
//! ```text
//!   up      1. factor all leaves, as one batch;
//!           2. stack their triangles below the top rows. That is the next level's matrix;
//!   root    3. factor the last stack;
//!   down    4. take a factored stack apart;
//!           5. multiply each Vᵢ by its Qᵢ, as one batch. That finishes the level's raw form.
//! ```
//!
//! Nothing is inverted, so the input may have any rank. Each leaf has a block of its own, and waits for no other.

use super::direct;
use super::factorizer::Factorizer;
use super::ormqr::Ormqr;
use super::shape::{Shape, most_in_a_launch};
use super::tier::TreeSizes;
use crate::ops::triangular::Copier;
use crate::plan::{Carver, Chunk, Counters, Operation, Report, Reporter};
use crate::runtime::{Context, Function, Grid, Result, Stream};
use gpu_kernels::qr::stack::{Args, qr_stack, qr_unstack};
use gpu_kernels::tile::{Element, Walk};
use gpu_kernels::triangular::copy;
use gpu_kernels::{Failures, Matrices};
use simt::Global;

/// With no levels, it is just its root.
pub(super) struct Tree<T> {
    levels: Vec<Level<T>>,
    root: Box<dyn Factorizer<T>>,
    reporter: Reporter<T>,
}

struct Level<T> {
    /// Of one leaf.
    leaf: Shape,
    /// The leaves of a matrix, and the rows above them.
    leaves: u32,
    top: u32,
    factor: Box<dyn Factorizer<T>>,
    multiply: Ormqr<T>,
    stack: Function<Args<T>>,
    unstack: Function<Args<T>>,
    copier: Copier<T>,
}

/// What a level keeps from the way up for the way down.
#[derive(Clone, Copy)]
struct Kept<T> {
    /// The leaves' factors.
    raw: Matrices<T>,
    tau: Matrices<T>,
    stack: Matrices<T>,
}

/// What a level needs for one way.
struct Scratch<T> {
    triangles: Matrices<T>,
    /// The leaves of several matrices have no one stride, so their products are made here and then copied.
    products: Matrices<T>,
    statuses: Global<i32>,
    for_child: Global<u8>,
}

impl<T: Element> Tree<T> {
    pub fn load(ctx: &Context, mut shape: Shape, sizes: Option<TreeSizes>) -> Result<Self> {
        let mut levels = Vec::new();
        while let Some(sizes) = sizes.filter(|sizes| shape.m > sizes.root) {
            let level = Level::load(ctx, shape, sizes)?;
            shape.m = level.stacked_rows();
            levels.push(level);
        }
        // The root's blocks wait for each other, so it leaves room for another stream's.
        let for_root = sizes.map(|_| ctx.confined_to(ctx.properties().multiprocessors / 2));
        let root = direct::built_in(for_root.as_ref().unwrap_or(ctx), shape)?;
        Ok(Self { levels, root, reporter: Reporter::load(ctx)? })
    }

    /// The last is for whichever level is running, or for the root.
    fn carve(&self, carver: &mut Carver, count: u32) -> (Counters, Vec<Kept<T>>, Global<u8>) {
        let scratch = self.levels.iter().map(|level| Carver::measure(|carver| level.scratch(carver, count)));
        (
            Counters::carve(carver, count, 0),
            self.levels.iter().map(|level| level.kept(carver, count)).collect(),
            carver.take(scratch.fold(self.root.workspace_bytes(count), usize::max)),
        )
    }
}

impl<T: Element> Factorizer<T> for Tree<T> {
    fn workspace_bytes(&self, count: u32) -> usize {
        Carver::measure(|carver| self.carve(carver, count))
    }

    fn most(&self) -> usize {
        self.levels.iter().map(Level::most).fold(usize::MAX, usize::min)
    }

    unsafe fn launch(&self, stream: Stream<'_>, chunk: Chunk<'_, T>, workspace: Global<u8>) -> Result<()> {
        let ([a, raw, tau], count) = (chunk.first(), chunk.count);
        let (counters, kept, scratch) = self.carve(&mut Carver::new(workspace), count);
        let Some(&Kept { stack: root, .. }) = kept.last() else {
            // SAFETY: the caller's promise.
            return unsafe { self.root.launch(stream, chunk, scratch) };
        };
        let pass = |index: usize, lowest| Pass {
            stream,
            level: &self.levels[index],
            matrices: index.checked_sub(1).map_or(lowest, |below| kept[below].stack),
            kept: kept[index],
            scratch: self.levels[index].scratch(&mut Carver::new(scratch), count),
            failures: counters.failures,
            is_lowest: index == 0,
            count,
        };
        let work = || {
            (0..kept.len()).try_for_each(|index| pass(index, a).up())?;
            // SAFETY: the caller's promise. The epilogue overwrites the root's statuses.
            unsafe {
                self.root.launch(stream, Chunk::new(&[root, root, tau], chunk.status, count), scratch)
            }?;
            (0..kept.len()).rev().try_for_each(|index| pass(index, raw).down())
        };
        // SAFETY: the caller's promise.
        unsafe {
            self.reporter.around(
                stream,
                chunk,
                counters,
                Report { results: [raw, tau], ..Report::on(raw) },
                work,
            )
        }
    }
}

impl<T: Element> Level<T> {
    /// The leaves are equal, and the top takes the rows that they leave over.
    fn load(ctx: &Context, a @ Shape { m, n, .. }: Shape, sizes: TreeSizes) -> Result<Self> {
        let leaves = (m - n).div_ceil(sizes.leaf);
        let leaf = Shape { count: a.count.saturating_mul(leaves as usize), m: (m - n) / leaves, ..a };
        let top = m - leaves * leaf.m;
        // The root's reflectors keep the zeros below each triangle. Those that come from a product have rounding errors
        // there, which are not small where columns are nearly dependent.
        let is_below_root = top + leaves * n <= sizes.root;
        Ok(Self {
            leaf,
            leaves,
            top,
            factor: direct::built_in(ctx, leaf)?,
            multiply: Ormqr::lean(ctx, leaf, is_below_root)?,
            stack: Function::own(ctx, qr_stack())?,
            unstack: Function::own(ctx, qr_unstack())?,
            copier: Copier::load(ctx)?,
        })
    }

    fn stacked_rows(&self) -> u32 {
        self.top + self.leaves * self.leaf.n
    }

    fn most(&self) -> usize {
        most_in_a_launch(self.leaf.m, self.leaf.n).min(self.multiply.limits().most) / self.leaves as usize
    }

    fn kept(&self, carver: &mut Carver, count: u32) -> Kept<T> {
        let [raw, tau] = [self.leaf.m, 1].map(|rows| carver.matrices(count * self.leaves, rows, self.leaf.n));
        Kept { raw, tau, stack: carver.matrices(count, self.stacked_rows(), self.leaf.n) }
    }

    fn scratch(&self, carver: &mut Carver, count: u32) -> Scratch<T> {
        let (Shape { m, n, .. }, all) = (self.leaf, count * self.leaves);
        Scratch {
            triangles: carver.matrices(all, n, n),
            products: carver.matrices(if count > 1 { all } else { 0 }, m, n),
            statuses: carver.take(all as usize),
            for_child: carver.take(self.factor.workspace_bytes(all).max(self.multiply.workspace_bytes(all))),
        }
    }
}

/// One level of one call. Only [`Tree::launch`] makes one, so all its memory is valid.
struct Pass<'a, T> {
    stream: Stream<'a>,
    level: &'a Level<T>,
    /// The level's input on the way up, and its raw form on the way down.
    matrices: Matrices<T>,
    kept: Kept<T>,
    scratch: Scratch<T>,
    failures: Failures,
    is_lowest: bool,
    count: u32,
}

impl<T: Element> Pass<'_, T> {
    fn up(&self) -> Result<()> {
        let Kept { raw, tau, .. } = self.kept;
        if self.count > 1 {
            self.copy(self.below_top(), self.joined(raw))?;
        }
        let operands = [if self.count > 1 { raw } else { self.own_leaves() }, raw, tau];
        // SAFETY: as for any step of a `Pass`.
        unsafe { self.level.factor.launch(self.stream, self.all_leaves(&operands), self.scratch.for_child) }?;
        self.sweep_stack(&self.level.stack, raw)
    }

    fn down(&self) -> Result<()> {
        let (Kept { raw, tau, .. }, Scratch { triangles, products, for_child, .. }) =
            (self.kept, &self.scratch);
        self.sweep_stack(&self.level.unstack, *triangles)?;
        let operands = [raw, tau, *triangles, if self.count > 1 { *products } else { self.own_leaves() }];
        // SAFETY: as for any step of a `Pass`. The rows that a triangle lacks count as zero.
        unsafe { self.level.multiply.launch(self.stream, self.all_leaves(&operands), *for_child) }?;
        if self.count > 1 { self.copy(self.joined(*products), self.below_top()) } else { Ok(()) }
    }

    fn all_leaves<'b>(&self, operands: &'b [Matrices<T>]) -> Chunk<'b, T> {
        Chunk::new(operands, self.scratch.statuses, self.count * self.level.leaves)
    }

    fn below_top(&self) -> Matrices<T> {
        self.matrices.part(self.level.top..self.matrices.first.rows, 0..self.level.leaf.n)
    }

    /// The leaves of the first matrix, where they lie.
    fn own_leaves(&self) -> Matrices<T> {
        let Shape { m, n, .. } = self.level.leaf;
        Matrices {
            batch_stride: i64::from(m) * self.matrices.first.row_stride,
            ..self.below_top().part(0..m, 0..n)
        }
    }

    /// Dense leaves, with those of each matrix as one.
    fn joined(&self, leaves: Matrices<T>) -> Matrices<T> {
        Matrices::dense(leaves.first.start, self.level.leaves * self.level.leaf.m, self.level.leaf.n)
    }

    fn copy(&self, from: Matrices<T>, to: Matrices<T>) -> Result<()> {
        // SAFETY: as for any step of a `Pass`.
        unsafe {
            self.level.copier.launch(self.stream, copy::Args::new(from, to, copy::Form::Same, self.count))
        }?;
        self.stream.end_stage("copies")
    }

    fn sweep_stack(&self, function: &Function<Args<T>>, triangles: Matrices<T>) -> Result<()> {
        let (stack, order) = (self.kept.stack, Walk::over(self.kept.stack, self.count));
        let args = Args {
            top: self.matrices.part(0..self.level.top, 0..self.level.leaf.n),
            triangles,
            stack,
            order,
            leaves: self.level.leaves,
            statuses: self.scratch.statuses,
            failures: self.failures,
            is_input: self.is_lowest,
        };
        // SAFETY: as for any step of a `Pass`.
        unsafe { function.launch(self.stream, Grid::new(order.blocks(), Walk::THREADS), args) }?;
        self.stream.end_stage("copies")
    }
}
