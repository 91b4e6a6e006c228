//! What is asked of LU, and so which operands a call has.

use super::select::Shape;
use crate::plan::{Chunk, Operand, Side, Signature};
use gpu_kernels::Matrices;
use gpu_kernels::lu::Determinants;
use gpu_kernels::lu::diagonal::Statuses;
use gpu_kernels::lu::small::Job;
use gpu_kernels::status::Loss;
use gpu_kernels::tile::Element;
use simt::Global;

/// Where the factors come from, and where they go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    /// They and their pivots are the first inputs.
    Given,
    /// They are computed, and are the last results.
    Kept,
    /// They are computed, and only used.
    Discarded,
}

/// What is made of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Goal {
    Nothing,
    /// X, for a B of this shape, which is the last input.
    Solution([usize; 3]),
    Inverse,
    #[cfg(feature = "unstable")]
    Determinant,
    /// The determinant's sign, and the logarithm of its magnitude.
    Slogdet,
}

/// The builder's options.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Options {
    pub side: Side,
    pub transpose: bool,
    pub loss: Loss,
    /// Whether the statuses are LAPACK's `info`, which tells only of zero pivots.
    pub gives_infos: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Task {
    /// Of A. One matrix may serve a whole batch of B.
    pub shape: Shape,
    pub source: Source,
    pub goal: Goal,
    pub options: Options,
}

impl Task {
    /// The number of results.
    pub fn count(self) -> usize {
        if let Goal::Solution([count, ..]) = self.goal { count } else { self.shape.count }
    }

    /// The matrices A in a chunk of so many results.
    pub fn matrices_in(self, count: u32) -> u32 {
        if self.shape.count == 1 { 1 } else { count }
    }

    /// The right-hand sides of each matrix.
    pub fn vectors(self) -> usize {
        match self.goal {
            _ if self.shape.n == 0 => 0,
            Goal::Solution([_, rows, _]) if self.options.side == Side::Right => rows,
            Goal::Solution([.., columns]) => columns,
            Goal::Inverse => self.shape.n as usize,
            _ => 0,
        }
    }

    /// Whether the solves are with Aᵀ. `X·A = B` is `Aᵀ·Xᵀ = Bᵀ`.
    pub fn is_transposed(self) -> bool {
        matches!(self.goal, Goal::Solution(_)) && self.options.transpose != (self.options.side == Side::Right)
    }

    pub fn signature<T: Element>(self) -> Signature {
        let (Shape { count, m, n }, steps) = (self.shape, self.shape.steps() as usize);
        let like_a = |name| Operand::matrices::<T>(name, [count, m as usize, n as usize]);
        let factors = [like_a("array of factors"), Operand::values::<i32>("array of pivots", count, steps)];
        let one_each = |name| Operand::values::<T>(name, count, 1);

        let mut inputs = if self.source == Source::Given { factors.into() } else { vec![like_a("input")] };
        let mut outputs = match self.goal {
            Goal::Nothing => Vec::new(),
            Goal::Solution(b) => {
                inputs.push(Operand::matrices::<T>("right-hand side", b));
                vec![Operand::matrices::<T>("output", b)]
            }
            Goal::Inverse => vec![like_a("output")],
            #[cfg(feature = "unstable")]
            Goal::Determinant => vec![one_each("output")],
            Goal::Slogdet => vec![one_each("array of signs"), one_each("array of logarithms")],
        };
        if self.source == Source::Kept {
            outputs.extend(factors);
        }
        Signature::new(self.count(), inputs, outputs)
    }

    /// Names the operands of a chunk, which are in the [signature](Self::signature)'s order.
    pub fn job<T: Element>(self, chunk: Chunk<'_, T>) -> Job<T> {
        let (nothing, mut operands) = (Matrices::dense(Global::NULL, 0, 0), chunk.operands.iter().copied());
        let mut next = || operands.next().unwrap_or(nothing);
        let mut job = Job {
            a: next(),
            lu: nothing,
            pivots: if self.source == Source::Given { next() } else { nothing }.cast(),
            b: nothing,
            x: nothing,
            determinants: Determinants::NONE,
            inherited: chunk.inherited,
            statuses: Statuses { codes: chunk.status, are_infos: self.options.gives_infos },
            loss: if self.goal == Goal::Inverse { Loss::Matrix } else { self.options.loss },
            count: chunk.count,
            is_factored: self.source == Source::Given,
            is_transposed: self.is_transposed(),
        };
        match self.goal {
            Goal::Nothing => (),
            Goal::Solution(_) if self.options.side == Side::Left => (job.b, job.x) = (next(), next()),
            Goal::Solution(_) => (job.b, job.x) = (next().transposed(), next().transposed()),
            Goal::Inverse => job.x = next(),
            #[cfg(feature = "unstable")]
            Goal::Determinant => job.determinants.values = next().first.start,
            Goal::Slogdet => {
                job.determinants =
                    Determinants { values: next().first.start, logarithms: next().first.start };
            }
        }
        if self.source == Source::Kept {
            (job.lu, job.pivots) = (next(), next().cast());
        }
        if self.shape.steps() == 0 { Job { a: nothing, lu: nothing, x: nothing, ..job } } else { job }
    }
}
