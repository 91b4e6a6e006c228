//! The decomposition and a use of its factors as one operation, as Python calls them. The factors stay in the workspace.

use super::launch::Gesvd;
use super::mirror::Mirror;
use crate::plan::{Carver, Chunk, Inherited, Limits, Operand, Operation, Signature};
use crate::runtime::{Context, Function, Grid, Result, Stream};
use gpu_kernels::Matrices;
use gpu_kernels::svd::weigh::{self, Cutoff, RankArgs};
use gpu_kernels::tile::Element;
use simt::Global;
use std::fmt;

/// What is made of the factors.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Use {
    /// If A is symmetric, only its lower triangle is read.
    Pseudoinverse {
        is_symmetric: bool,
    },
    /// For a B of this shape: X, the rank and the singular values.
    LeastSquares([usize; 3]),
    Polar,
}

/// Takes A and any B.
pub(super) struct Composed<T> {
    a: [usize; 3],
    /// Makes a symmetric A whole.
    mirror: Option<Mirror<T>>,
    gesvd: Gesvd<T>,
    /// Takes the factors, and then the same operands.
    then: Box<dyn Operation<T>>,
    rank: Option<(Function<RankArgs<T>>, Cutoff<T>)>,
}

impl<T: Element> Composed<T> {
    pub fn load(
        ctx: &Context,
        gesvd: Gesvd<T>,
        then: Box<dyn Operation<T>>,
        what: Use,
        cutoff: Cutoff<T>,
    ) -> Result<Self> {
        let rank = || Function::own(ctx, weigh::svd_rank()).map(|function| (function, cutoff));
        Ok(Self {
            a: gesvd.signature().inputs[0].shape,
            mirror: (what == Use::Pseudoinverse { is_symmetric: true })
                .then(|| Mirror::load(ctx))
                .transpose()?,
            gesvd,
            then,
            rank: matches!(what, Use::LeastSquares(_)).then(rank).transpose()?,
        })
    }

    /// The matrices to decompose for a chunk of `count` results.
    fn factors(&self, count: u32) -> u32 {
        if self.a[0] == 1 { 1 } else { count }
    }

    /// The factors, their statuses, and the workspace of whichever child is running.
    fn carve(&self, carver: &mut Carver, count: u32) -> ([Matrices<T>; 3], Global<i32>, Global<u8>) {
        let ([m, n, k], factors) =
            ([self.a[1], self.a[2], self.a[1].min(self.a[2])].map(|x| x as u32), self.factors(count));
        (
            [[m, k], [1, k], [k, n]].map(|[rows, columns]| carver.one_or_all(factors, rows, columns)),
            carver.take(factors as usize),
            carver.take(self.gesvd.workspace_bytes(factors).max(self.then.workspace_bytes(count))),
        )
    }
}

impl<T: Element> Operation<T> for Composed<T> {
    fn signature(&self) -> Signature {
        let mut signature = self.then.signature();
        signature.inputs.splice(..3, [Operand::matrices::<T>("matrix", self.a)]);
        if self.rank.is_some() {
            signature.outputs.extend([
                Operand::values::<i32>("array of ranks", signature.count, 1),
                Operand::values::<T>("array of singular values", signature.count, self.a[1].min(self.a[2])),
            ]);
        }
        signature
    }

    fn limits(&self) -> Limits {
        let limits = self.then.limits();
        let Limits { allowance, most, .. } = if self.a[0] == 1 { Limits::NONE } else { self.gesvd.limits() };
        Limits { allowance: allowance + limits.allowance, ..limits.at_most(most) }
    }

    fn workspace_bytes(&self, count: u32) -> usize {
        Carver::measure(|carver| self.carve(carver, count))
    }

    unsafe fn launch(&self, stream: Stream<'_>, chunk: Chunk<'_, T>, workspace: Global<u8>) -> Result<()> {
        let (Chunk { operands, status, count, .. }, factors) = (chunk, self.factors(chunk.count));
        let ([u, values, vt], found, scratch) = self.carve(&mut Carver::new(workspace), count);
        let (mut a, own) = (operands[0], &operands[1..if self.rank.is_some() { 3 } else { operands.len() }]);
        let (handed_on, inherited) =
            ([&[u, values, vt], own].concat(), Inherited::new(found, factors as usize));
        // SAFETY: the caller's promise, and the workspace has room for each child in turn.
        unsafe {
            if let Some(mirror) = &self.mirror {
                // The result is of A's shape, and is written last.
                mirror.launch(stream, [chunk.last(), a], factors)?;
                a = chunk.last();
            }
            self.gesvd.launch(stream, Chunk::new(&[a, u, values, vt], found, factors), scratch)?;
            self.then.launch(stream, Chunk::new(&handed_on, status, count).inheriting(inherited), scratch)?;
            let Some((function, cutoff)) = &self.rank else { return Ok(()) };
            let ranks = operands[3].first.start.cast();
            let args = RankArgs { values, copy: chunk.last(), cutoff: *cutoff, ranks, count };
            function.launch(stream, Grid::covering(count, weigh::RANK_THREADS), args)
        }
    }
}

impl<T> fmt::Display for Composed<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.gesvd.fmt(f)
    }
}
