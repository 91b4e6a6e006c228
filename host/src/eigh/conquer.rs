//! Launches divide and conquer: the leaves, and then each level's kernels and GEMM.

use super::on_chip::OnChip;
use super::plan::EighTier;
use crate::device::gemm::{self, Gemm};
use crate::device::{Lane, lock};
use crate::kernel::{Function, Grid};
use crate::scalar::Kernels;
use crate::workspace::Carver;
use crate::{Context, Result, Stream};
use gpu_kernels::eigh::conquer::{Args, INDICES, NUMBERS, THREADS, tear, threads};
use gpu_kernels::eigh::{Problem, tridiagonal::Tridiagonals};
use gpu_kernels::tile::Walk;
use gpu_kernels::{Failures, Matrices};
use simt::Global;
use std::sync::Mutex;

/// The stage that each step of a level counts towards.
const STAGES: [&str; 5] = ["deflation", "deflation", "secular equation", "merged vectors", "merged vectors"];

pub(super) struct Conquer<T> {
    tear: Function<tear::Args<T>>,
    jacobi: OnChip<T>,
    steps: Vec<Function<Args<T>>>,
    lane: Mutex<Lane>,
    leaf: u32,
    levels: u32,
}

#[derive(Clone, Copy)]
pub(super) struct Workspace<T> {
    /// The eigenvectors of the last level, and those of the one before it. Levels take turns in the two.
    vectors: [Global<T>; 2],
    values: Global<T>,
    numbers: Global<T>,
    indices: Global<u32>,
    blas: Global<u8>,
}

impl<T: Kernels> Conquer<T> {
    pub fn load(ctx: &Context, n: u32, largest_leaf: u32) -> Result<Self> {
        let levels = n.div_ceil(largest_leaf).next_power_of_two().ilog2();
        Ok(Self {
            tear: Function::own(ctx, T::EIGH_TEAR)?,
            jacobi: OnChip::load(ctx, EighTier::Jacobi)?,
            steps: T::EIGH_MERGE
                .into_iter()
                .map(|kernel| Function::own(ctx, kernel))
                .collect::<Result<_>>()?,
            lane: Mutex::new(Lane::new(ctx)?),
            leaf: n.div_ceil(1 << levels),
            levels,
        })
    }

    /// The order of the matrices with their padding.
    pub fn order(&self) -> u32 {
        self.leaf << self.levels
    }

    pub fn carve(&self, carver: &mut Carver, count: u32) -> Workspace<T> {
        let (order, rows) = (self.order() as usize, count as usize * self.order() as usize);
        Workspace {
            vectors: [rows * order, rows * order.div_ceil(2)].map(|len| carver.take(len)),
            values: carver.take(rows),
            numbers: carver.take(rows * NUMBERS as usize),
            indices: carver.take(rows * INDICES as usize),
            blas: carver.take(gemm::WORKSPACE_BYTES),
        }
    }

    /// Returns the eigenvalues and the eigenvectors, padding included.
    ///
    /// # Safety
    /// All memory must be valid for `count` matrices until the work ends, and `spare` hold as many of the padded order.
    pub unsafe fn launch(
        &self,
        stream: Stream<'_>,
        (tridiagonals, failures, count): (Tridiagonals<T>, Failures, u32),
        Workspace { vectors, values, numbers, indices, blas }: Workspace<T>,
        spare: Global<T>,
    ) -> Result<[Matrices<T>; 2]> {
        let square =
            |start: Global<T>, level: u32| Matrices::dense(start, self.leaf << level, self.leaf << level);
        let result_of = |level: u32| square(vectors[(self.levels - level) as usize % 2], level);
        let (leaves, leaf_count) = (square(spare, 0), count << self.levels);
        let order = Walk::over(leaves, leaf_count);
        let tear = tear::Args { tridiagonals, leaves, order, per_matrix: 1 << self.levels };
        // A leaf that fails has eigenvalues of NaN, which the merges notice.
        let (leaf_values, status) = (Matrices::dense(values, 1, self.leaf), indices.cast());
        let problem =
            Problem { a: leaves, values: leaf_values, vectors: result_of(0), status, count: leaf_count };

        let lane = lock(&self.lane);
        // SAFETY: the caller's promise, and each grid is the one that its kernel describes.
        unsafe {
            self.tear.launch(stream, Grid::new(order.blocks(), Walk::THREADS), tear)?;
            self.jacobi.launch(stream, problem)?;
            for level in 1..=self.levels {
                let (per_matrix, size, halves) =
                    (1 << (self.levels - level), self.leaf << level, result_of(level - 1));
                let (u, count) = (square(spare, level), count * per_matrix);
                let args =
                    Args { tridiagonals, values, halves, u, numbers, indices, failures, per_matrix, count };
                for ((function, name), threads) in self.steps.iter().zip(STAGES).zip(threads(size)) {
                    function.launch(stream, Grid::new((count * threads).div_ceil(THREADS), THREADS), args)?;
                    stream.end_stage(name)?;
                }
                // Each half's eigenvectors times its rows of U are its rows of the merge's.
                let [merged, u] =
                    [result_of(level), u].map(|whole| Matrices::dense(whole.first.start, size / 2, size));
                let product = Gemm {
                    alpha: 1.0,
                    beta: 0.0,
                    ..Gemm::subtract(merged, halves, u.transposed(), 2 * count)
                };
                lane.gemm(stream, blas, product)?;
                stream.end_stage("merge products")?;
            }
        }
        Ok([Matrices::dense(values, 1, self.order()), result_of(self.levels)])
    }
}
