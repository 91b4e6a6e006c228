//! Turns any solve into one or two forward substitutions, which is all that the kernels know, by changing strides.

use crate::plan::{Side, Triangle};
use gpu_kernels::Matrices;
use gpu_kernels::triangular::Systems;
use std::ops::Range;

/// The options of a triangular solve.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Form {
    pub triangle: Triangle,
    pub side: Side,
    pub transpose: bool,
    pub unit_diagonal: bool,
}

/// What a plan solves with.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Operator {
    Triangular(Form),
    /// `L·Lᵀ`, given the factor in this triangle.
    Cholesky(Triangle),
}

/// One pass through triangular systems, whose matrix `systems.l` is upper triangular if `backward`.
#[derive(Clone, Copy)]
pub(super) struct Pass<T> {
    pub systems: Systems<T>,
    pub backward: bool,
    /// Whether the right-hand sides end with the identity's in the pass's direction, which are zero until it reaches their ones.
    pub inverts: bool,
    pub count: u32,
}

impl<T: Copy> Pass<T> {
    /// Where some unknowns are, given their place in the pass. So the short panel comes last in both directions, and every
    /// sum is over whole panels.
    pub fn in_order(&self, range: Range<u32>) -> Range<u32> {
        let n = self.systems.l.first.rows;
        if self.backward { n - range.end..n - range.start } else { range }
    }

    /// The same systems with a lower triangular matrix.
    pub fn forward(self) -> Systems<T> {
        let Systems { l, b, x, .. } = self.systems;
        if !self.backward {
            return self.systems;
        }
        let l = l.columns_reversed().rows_reversed();
        Systems { l, b: b.columns_reversed(), x: x.columns_reversed(), ..self.systems }
    }
}

impl Operator {
    pub(super) fn side(self) -> Side {
        if let Self::Triangular(form) = self { form.side } else { Side::Left }
    }

    /// The matrix M of the first pass `M·x = b`, whether it is upper triangular, and whether its diagonal is ones.
    pub(super) fn first_pass<T: Copy>(self, a: Matrices<T>) -> (Matrices<T>, bool, bool) {
        match self {
            Self::Cholesky(triangle) => (triangle.as_lower(a), false, false),
            Self::Triangular(Form { triangle, side, transpose, unit_diagonal }) => {
                // `x·A = b` is `Aᵀ·x = b`.
                let turned = transpose != (side == Side::Right);
                (
                    if turned { a.transposed() } else { a },
                    turned != (triangle == Triangle::Upper),
                    unit_diagonal,
                )
            }
        }
    }

    /// The entries of A that count, as a lower triangle.
    pub(super) fn part_that_is_read<T: Copy>(self, a: Matrices<T>) -> Matrices<T> {
        let (m, is_upper, unit_diagonal) = self.first_pass(a);
        let (lower, n) = (if is_upper { m.transposed() } else { m }, a.first.rows);
        if unit_diagonal && n > 0 { lower.part(1..n, 0..n - 1) } else { lower }
    }
}
