//! A call's operation, type, options and shapes, and the typed builders that those stand for.

use crate::ops::cholesky::{Cholesky, Jitter};
use crate::ops::eigh::Eigh;
use crate::ops::lu::Lu;
use crate::ops::qr::Qr;
use crate::ops::svd::Svd;
use crate::ops::triangular::Triangular;
use crate::plan::{Argument, Precision, Side, Triangle};
use crate::runtime::{Context, Result, Scalar, View};
use gpu_kernels::DType;

/// All options of all operations. Each reads those that apply to it, which mean what its builder's do.
#[derive(Clone, Copy, Debug, Default)]
#[allow(missing_docs, reason = "the builders describe most of these")]
pub struct Options {
    pub triangle: Triangle,
    pub side: Side,
    pub transpose: bool,
    pub unit_diagonal: bool,
    pub precision: Precision,
    pub jitter: Jitter,
    pub independent_columns: bool,
    /// Whether Q, or the SVD's factors, are square; or whether a tall least-squares solution has the rest of `Qᵀ·B` below it.
    pub complete: bool,
    /// Whether the statuses are LAPACK's `info`. A matrix that is not finite then fails Cholesky at pivot 1, and passes LU.
    pub positive_statuses: bool,
    /// Whether least squares solves with an ill-conditioned matrix too.
    pub any_condition: bool,
    /// The share of the largest singular value up to which another counts as zero, unless it is the default.
    pub tolerance: Option<f64>,
    /// The value up to which one counts as zero too.
    pub absolute_tolerance: f64,
    /// Whether a pseudo-inverse is that of symmetric matrices, of which the lower triangle is read.
    pub symmetric: bool,
}

/// What a plan is to be for.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// Where it runs.
    pub ctx: &'a Context,
    /// The operation.
    pub name: &'a str,
    /// The type of the matrices.
    pub dtype: DType,
    /// Its options.
    pub options: Options,
    /// The `[count, rows, columns]` of each input.
    pub shapes: &'a [[usize; 3]],
}

impl<'a> Request<'a> {
    pub(super) fn cholesky(&self) -> Cholesky<'a> {
        let Options { triangle, precision, independent_columns, positive_statuses, .. } = self.options;
        let cholesky = Cholesky::new(self.ctx).triangle(triangle).precision(precision);
        cholesky.independent_columns(independent_columns).positive_statuses(positive_statuses)
    }

    pub(super) fn triangular(&self) -> Triangular<'a> {
        let Options { triangle, side, transpose, unit_diagonal, independent_columns, .. } = self.options;
        let triangular = Triangular::new(self.ctx).triangle(triangle).side(side).transpose(transpose);
        triangular.unit_diagonal(unit_diagonal).independent_columns(independent_columns)
    }

    pub(super) fn qr(&self) -> Qr<'a> {
        let Options { precision, independent_columns, any_condition, .. } = self.options;
        let qr = Qr::new(self.ctx).precision(precision).independent_columns(independent_columns);
        qr.estimate_condition(!any_condition)
    }

    /// The shape of a raw form, and the number of its τ, which are the first two inputs.
    pub(super) fn reflectors(&self) -> ([usize; 3], usize) {
        (self.shapes[0], self.shapes[1][2])
    }

    /// An argument with the triangle that counts as its lower one.
    pub(super) fn lower<'b, T: Scalar>(&self, argument: Argument<'b>) -> Result<View<'b, T>> {
        argument
            .view()
            .map(|view| if self.options.triangle == Triangle::Upper { view.transposed() } else { view })
    }

    pub(super) fn svd(&self) -> Svd<'a> {
        let Options { complete, tolerance, absolute_tolerance, independent_columns, .. } = self.options;
        let svd = Svd::new(self.ctx).complete(complete).independent_columns(independent_columns);
        svd.tolerances(tolerance, absolute_tolerance)
    }

    pub(super) fn lu(&self) -> Lu<'a> {
        let Options { side, transpose, independent_columns, positive_statuses, .. } = self.options;
        let lu = Lu::new(self.ctx).side(side).transpose(transpose);
        lu.independent_columns(independent_columns).positive_statuses(positive_statuses)
    }

    /// A, B and X, turned so that `A·X = B`.
    pub(super) fn as_plain_system<'b, T: Scalar>(
        &self,
        [a, b, x]: [Argument<'b>; 3],
    ) -> Result<[View<'b, T>; 3]> {
        let is_right = self.options.side == Side::Right;
        let turned = |argument: Argument<'b>, turns| {
            argument.view().map(|view| if turns { view.transposed() } else { view })
        };
        Ok([turned(a, self.options.transpose != is_right)?, turned(b, is_right)?, turned(x, is_right)?])
    }

    pub(super) fn eigh(&self) -> Eigh<'a> {
        Eigh::new(self.ctx).triangle(self.options.triangle).precision(self.options.precision)
    }
}
