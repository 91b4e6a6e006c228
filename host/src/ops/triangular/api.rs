//! The builder of triangular solves and inverses, and the result of any solve.

use super::{Form, InversePlan, Operator, Solve, SolvePlan};
use crate::plan::{Argument, Plan, Side, Triangle, loss};
use crate::runtime::{Batch, Buffer, Context, Input, Result, Scalar, Status, View, require, require_square};
use gpu_kernels::Typed;
use gpu_kernels::status::Loss;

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
    loss: Loss,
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
        Self { loss: loss(independent), ..self }
    }

    /// Enqueues the solve on the context's stream. A single matrix A serves any count of B, without a copy.
    pub fn solve<'b, T: Scalar>(
        self,
        a: impl Into<Input<'b, T>>,
        b: impl Into<View<'b, T>>,
    ) -> Result<Solution<T>> {
        let (a, b) = (a.into(), b.into());
        require_fit(a.view.shape(), b.shape(), self.form.side)?;
        Solution::of(&self.prepare_solve::<T>(b.shape())?.0, &[Argument::factors(a)?, b.into()])
    }

    /// Enqueues `A⁻¹`, with zeros in its other triangle.
    pub fn inverse<'b, T: Scalar>(self, a: impl Into<Input<'b, T>>) -> Result<Solution<T>> {
        let a = a.into();
        Solution::of(&self.prepare_inverse::<T>(a.view.shape())?.0, &[Argument::factors(a)?])
    }

    /// A plan for right-hand sides of `shape`.
    pub fn prepare_solve<T: Scalar>(self, shape: [usize; 3]) -> Result<SolvePlan<T>> {
        let solve = Solve::load(self.ctx, Operator::Triangular(self.form), self.loss, shape)?;
        Ok(SolvePlan(Plan::new(self.ctx, solve)))
    }

    #[cfg(feature = "unstable")]
    pub(crate) fn prepare_trsm<T: Scalar>(self, shape: [usize; 3], copies: bool) -> Result<Plan<T::Device>> {
        Ok(Plan::new(self.ctx, Solve::without_statuses(self.ctx, self.form, shape, copies)?))
    }

    /// A plan for inverting matrices of `shape`.
    pub fn prepare_inverse<T: Scalar>(self, shape: [usize; 3]) -> Result<InversePlan<T>> {
        Ok(InversePlan(Plan::new(
            self.ctx,
            Solve::inverse(self.ctx, Operator::Triangular(self.form), shape)?,
        )))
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

/// Solutions, inverses or products with Q, on the device. They may still be being computed.
#[derive(Debug)]
#[must_use = "a matrix may have failed: call `check`"]
pub struct Solution<T> {
    x: Batch<T>,
    status: Buffer<i32>,
    /// What the codes mean.
    read: fn(i32) -> Option<Status>,
}

impl<T: Scalar> Solution<T> {
    /// Runs a plan that has one result.
    pub(crate) fn of(plan: &Plan<T::Device>, inputs: &[Argument<'_>]) -> Result<Self> {
        plan.run(inputs).map(|([x], status)| Self { x: x.into_batch(), status, read: Status::from_code })
    }

    /// The same for a plan of LU's.
    pub(crate) fn of_lu(plan: &Plan<T::Device>, inputs: &[Argument<'_>]) -> Result<Self> {
        Ok(Self { read: Status::from_lu_code, ..Self::of(plan, inputs)? })
    }

    /// The results. A failed one is NaN.
    pub fn x(&self) -> &Batch<T> {
        &self.x
    }

    /// The results, without their statuses.
    pub fn into_x(self) -> Batch<T> {
        self.x
    }

    /// Waits, and returns each result's status.
    pub fn statuses(&self) -> Result<Vec<Status>> {
        self.status.statuses_by(self.read)
    }

    /// Waits, and returns [`Error::Failed`](crate::Error::Failed) for the first result that failed, if any did.
    pub fn check(&self) -> Result<()> {
        Status::check(&self.statuses()?, T::Device::DTYPE)
    }
}
