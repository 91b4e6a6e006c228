//! Triangular solves and inverses. The solves with a Cholesky factor are two of these in a row.

mod blocked;
mod copier;
mod drive;
mod fused;
mod inverse;
mod pass;
mod plan;
mod result;
mod solve;

pub(crate) use copier::Copier;
pub use inverse::InversePlan;
pub use plan::SolveTier;
pub use result::Solution;
pub use solve::SolvePlan;

use crate::error::require;
use crate::view::require_square;
use crate::{Context, Input, Result, Scalar, Side, Triangle, View, bracket};
use gpu_kernels::bracket::Loss;

/// Solves with triangular matrices, and inverts them. Only one triangle is read.
///
/// ```
/// use host::{Batch, Context, Triangular};
///
/// let ctx = &Context::auto()?;
/// let l = &Batch::from_slice(ctx, [1, 2, 2], &[2.0, 0.0, 1.0, 4.0])?;
/// let b = &Batch::from_slice(ctx, [1, 2, 1], &[2.0, 9.0])?;
/// let solution = Triangular::new(ctx).solve(l, b)?;
/// solution.check()?;
/// assert_eq!(solution.x().to_vec()?, [1.0, 2.0]);
/// # Ok::<(), host::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Triangular<'a> {
    ctx: &'a Context,
    form: Form,
    pub(crate) loss: Loss,
}

/// The options of a triangular solve.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Form {
    triangle: Triangle,
    side: Side,
    transpose: bool,
    unit_diagonal: bool,
}

/// What a plan solves with.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Operator {
    Triangular(Form),
    /// `L·Lᵀ`, given the factor in this triangle.
    Cholesky(Triangle),
}

impl<'a> Triangular<'a> {
    /// Solves `A·X = B` with a lower triangular A.
    pub fn new(ctx: &'a Context) -> Self {
        Self { ctx, form: Form::default(), loss: Loss::Matrix }
    }

    /// Chooses the triangle of A that is read.
    pub fn triangle(self, triangle: Triangle) -> Self {
        Self { form: Form { triangle, ..self.form }, ..self }
    }

    /// Chooses between `A·X = B` and `X·A = B`.
    pub fn side(self, side: Side) -> Self {
        Self { form: Form { side, ..self.form }, ..self }
    }

    /// Uses Aᵀ in the place of A.
    pub fn transpose(self, transpose: bool) -> Self {
        Self { form: Form { transpose, ..self.form }, ..self }
    }

    /// Takes A's diagonal as ones, whatever it holds.
    pub fn unit_diagonal(self, unit_diagonal: bool) -> Self {
        Self { form: Form { unit_diagonal, ..self.form }, ..self }
    }

    /// Has a right-hand side that is not finite, or whose solution overflows, turn only its own column of X to
    /// NaN; on the right side, its own row. By default all of X is. The matrix's status is the same either way.
    pub fn independent_columns(self, independent: bool) -> Self {
        Self { loss: bracket::loss(independent), ..self }
    }

    /// Enqueues the solve on the context's stream. A single matrix A serves any count of B, without a copy.
    pub fn solve<'b, T: Scalar>(
        self,
        a: impl Into<Input<'b, T>>,
        b: impl Into<View<'b, T>>,
    ) -> Result<Solution<T>> {
        let (a, b) = (a.into(), b.into());
        require_fit(a.view.shape(), b.shape(), self.form.side)?;
        self.prepare_solve(b.shape())?.run(a, b)
    }

    /// Enqueues `A⁻¹`, with zeros in its other triangle.
    pub fn inverse<'b, T: Scalar>(self, a: impl Into<Input<'b, T>>) -> Result<Solution<T>> {
        let a = a.into();
        self.prepare_inverse(a.view.shape())?.run(a)
    }

    /// A plan for right-hand sides of `shape`.
    pub fn prepare_solve<T: Scalar>(self, shape: [usize; 3]) -> Result<SolvePlan<T>> {
        SolvePlan::new(self.ctx, Operator::Triangular(self.form), self.loss, shape)
    }

    /// A plan for inverting matrices of `shape`.
    pub fn prepare_inverse<T: Scalar>(self, shape: [usize; 3]) -> Result<InversePlan<T>> {
        InversePlan::new(self.ctx, Operator::Triangular(self.form), shape)
    }
}

/// Fails unless matrices of shape `a` can stand on one side of right-hand sides of shape `b`.
pub(crate) fn require_fit(a: [usize; 3], b: [usize; 3], side: Side) -> Result<()> {
    require_square(a, "a solve")?;
    let (length, axis) = if side == Side::Left { (b[1], "rows") } else { (b[2], "columns") };
    let misfit = || format!("matrices of shape {a:?} do not fit right-hand sides of shape {b:?}");
    require!(length == a[1], "{}: these need {} {axis}", misfit(), a[1]);
    require!(a[0] == b[0] || a[0] == 1, "{}: there must be one matrix, or {}", misfit(), b[0]);
    Ok(())
}
