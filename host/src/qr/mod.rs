//! The QR factorization: choose a [`QrTier`], prepare a plan, drive its launches, return the factor.

mod condition;
mod drive;
mod least_squares;
mod multiply;
mod plan;
mod result;
mod strips;
mod teams;
mod unpack;

pub use drive::QrPlan;
pub use least_squares::LeastSquaresPlan;
pub(crate) use multiply::Multiplier;
pub use plan::QrTier;
#[cfg(feature = "unstable")]
pub use plan::{Crew, Lead};
pub use result::QrFactor;
pub use unpack::{ApplyPlan, QPlan, RPlan};

use crate::device::lock;
use crate::error::require;
use crate::measure::{qr_error, random_normal};
use crate::tuning::rank;
use crate::{Batch, Buffer, Context, Precision, Result, Scalar, Solution, SpanMut, Tuning, View, bracket};
use gpu_kernels::Matrices;
use gpu_kernels::bracket::Loss;
use gpu_kernels::qr::{Factored, Product};
use gpu_kernels::tile::BLOCK;
use plan::Shape;
use std::collections::HashMap;
use std::sync::Mutex;

/// The tiers that the tuner has found best on a context's device.
pub(crate) type Tuned = Mutex<HashMap<Shape, QrTier>>;

/// Keeps every index of a row, a thread or a block of 32 × 32 within 32 bits, for one matrix and for a chunk.
const MAX_INDEX: usize = 1 << 30;

/// The Householder factorization `A = Q·R` of any matrices, and least squares.
///
/// Signs are LAPACK's: a diagonal entry of R has the opposite sign of the entry that it replaces, unless all
/// below that is zero already. A matrix that is not finite gets a [`Status`](crate::Status) and a
/// result of NaN, and harms no other. One that lacks full rank factors like any other.
///
/// ```
/// use host::{Batch, Context, Qr};
///
/// let ctx = &Context::auto()?;
/// let a = &Batch::from_slice(ctx, [1, 2, 1], &[3.0, 4.0])?;
/// let qr = Qr::new(ctx).run(a)?;
/// qr.check()?;
/// assert_eq!(qr.r()?.to_vec()?, [-5.0]);
/// assert_eq!(qr.q()?.shape(), [1, 2, 1]);
/// # Ok::<(), host::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Qr<'a> {
    ctx: &'a Context,
    precision: Precision,
    loss: Loss,
    /// Whether least squares refuses a matrix that is too ill-conditioned.
    estimates_condition: bool,
    tier: Option<QrTier>,
    chunk_limit: usize,
}

impl<'a> Qr<'a> {
    /// The factorization in [`Precision::Accurate`].
    pub fn new(ctx: &'a Context) -> Self {
        Self {
            ctx,
            precision: Precision::Accurate,
            loss: Loss::Matrix,
            estimates_condition: true,
            tier: None,
            chunk_limit: usize::MAX,
        }
    }

    /// Chooses the arithmetic of the factorization's large products. For f64 it must be [`Precision::Accurate`].
    pub fn precision(self, precision: Precision) -> Self {
        Self { precision, ..self }
    }

    /// In a solve or a product with Q, has a column of B that is not finite, or whose result overflows, turn only
    /// its own column of the result to NaN. By default all of it is. The matrix's status is the same either way.
    pub fn independent_columns(self, independent: bool) -> Self {
        Self { loss: bracket::loss(independent), ..self }
    }

    /// Enqueues the factorization of a [`&Batch`](Batch) or a [`View`] on the context's stream, and returns
    /// without waiting. The input is left as it is.
    pub fn run<'b, T: Scalar>(self, a: impl Into<View<'b, T>>) -> Result<QrFactor<T>> {
        let (ctx, a) = (self.ctx, a.into());
        let (plan, [count, m, n]) = (self.prepare(a.shape())?, a.shape());
        let (mut raw, mut tau) =
            (Batch::unwritten(ctx, a.shape())?, Buffer::unwritten(ctx, count * m.min(n))?);
        let (mut status, mut workspace) =
            (Buffer::unwritten(ctx, count)?, Buffer::unwritten(ctx, plan.workspace_bytes())?);
        plan.enqueue(ctx.stream(), a, &mut raw, &mut tau, &mut workspace, &mut status)?;
        Ok(QrFactor { raw, tau, status, loss: self.loss, forced: (self.tier, self.chunk_limit) })
    }

    /// Enqueues the X that makes `‖A·X − B‖` least, column by column; for a wide A, the one of least norm.
    /// B has A's rows, and a single A serves any count of it.
    ///
    /// A matrix is [singular](crate::Status::Singular) if, with its columns scaled to unit norm (a wide one's
    /// rows), its estimated condition number is past 0.1/eps.
    pub fn solve<'b, T: Scalar>(
        self,
        a: impl Into<View<'b, T>>,
        b: impl Into<View<'b, T>>,
    ) -> Result<Solution<T>> {
        let (a, b) = (a.into(), b.into());
        let plan = self.prepare_solve(a.shape(), b.shape())?;
        plan.run(plan.source(a)?, b)
    }

    /// Loads all that matrices of `shape`, which is `[count, m, n]`, need.
    pub fn prepare<T: Scalar>(self, shape: [usize; 3]) -> Result<QrPlan<T>> {
        let shape = self.shape::<T>(shape)?;
        let tuned = || lock(&self.ctx.tuned.qr).get(&shape).copied();
        let tier =
            self.tier.or_else(tuned).unwrap_or_else(|| shape.choose::<T::Device>(self.ctx.properties()));
        QrPlan::new(self.ctx, shape, tier, self.chunk_limit)
    }

    /// A plan that copies the first `rows` rows of R out of factors of `shape`.
    pub fn prepare_r<T: Scalar>(self, shape: [usize; 3], rows: usize) -> Result<RPlan<T>> {
        RPlan::new(self, shape, rows)
    }

    /// A plan that forms the first `columns` columns of Q from factors of `shape`.
    pub fn prepare_q<T: Scalar>(self, shape: [usize; 3], columns: usize) -> Result<QPlan<T>> {
        QPlan::new(self, shape, columns)
    }

    /// A plan that multiplies matrices of shape `b` by the Q of factors of `shape`, or by its transpose.
    pub fn prepare_apply<T: Scalar>(
        self,
        shape: [usize; 3],
        b: [usize; 3],
        transpose: bool,
    ) -> Result<ApplyPlan<T>> {
        ApplyPlan::new(self, shape, b, if transpose { Product::QTransposed } else { Product::Q })
    }

    /// A plan for [`solve`](Self::solve) with matrices of shape `a` and right-hand sides of shape `b`.
    pub fn prepare_solve<T: Scalar>(self, a: [usize; 3], b: [usize; 3]) -> Result<LeastSquaresPlan<T>> {
        LeastSquaresPlan::new(self, a, b, true)
    }

    /// Times the plans for `shape` on random matrices, and has the context use the best, as
    /// [`Cholesky::tune`](crate::Cholesky::tune) does.
    pub fn tune<T: Scalar>(self, shape: [usize; 3]) -> Result<Tuning> {
        let (key, a) = (self.shape::<T>(shape)?, random_normal::<T>(self.ctx, shape)?);
        let run = |tier| Self { tier: Some(tier), ..self }.run(&a);
        let order = key.reflectors() as usize;
        let error = |qr: QrFactor<T>| {
            let error = qr_error(a.view(), qr.raw().view(), qr.tau(), None)?;
            let is_orthogonal =
                error.orthogonality <= self.precision.error_floor(order).max(40.0).max(2.0 * order as f64);
            Ok(if is_orthogonal { error.residual.max(error.by_column) } else { f64::INFINITY })
        };
        let tiers = key.candidates::<T::Device>(self.ctx.properties());
        let (best, tuning) = rank(self.ctx, tiers, run, (error, self.precision.error_floor(order)))?;
        lock(&self.ctx.tuned.qr).insert(key, best);
        Ok(tuning)
    }

    fn shape<T: Scalar>(self, [count, m, n]: [usize; 3]) -> Result<Shape> {
        self.precision.require_for::<T>()?;
        require!(
            m.max(n) <= MAX_INDEX && blocks(m as u32, n as u32) <= MAX_INDEX / BLOCK as usize,
            "matrices of {m} × {n} are past the limit of 2³⁰ rows or columns, and 2³⁵ elements"
        );
        Ok(Shape { count, m: m as u32, n: n as u32, is_f64: size_of::<T>() == 8, precision: self.precision })
    }
}

#[cfg(feature = "unstable")]
#[doc(hidden)]
impl Qr<'_> {
    /// Uses this tier, whatever is best.
    pub fn force_tier(self, tier: QrTier) -> Self {
        Self { tier: Some(tier), ..self }
    }

    /// With `false`, least squares solves with any R that has no zero on its diagonal, as LAPACK's `gels` does.
    pub fn estimate_condition(self, estimates_condition: bool) -> Self {
        Self { estimates_condition, ..self }
    }

    /// Does at most this many matrices at a time.
    pub fn limit_chunk(self, chunk_limit: usize) -> Self {
        Self { chunk_limit, ..self }
    }
}

fn blocks(rows: u32, columns: u32) -> usize {
    rows.div_ceil(BLOCK).max(1) as usize * columns.div_ceil(BLOCK).max(1) as usize
}

/// The most matrices of this size in one launch.
fn chunk_limit(rows: u32, columns: u32) -> usize {
    (MAX_INDEX / BLOCK as usize / blocks(rows, columns)).max(1)
}

/// Fails unless `tau` has the values for `raw`, and returns the two as kernels take them.
fn factored<T: Scalar>(raw: View<'_, T>, tau: &SpanMut<'_, T>) -> Result<Factored<T::Device>> {
    let [count, m, n] = raw.shape();
    tau.require(raw.ctx, count.saturating_mul(m.min(n)), "array of τ")?;
    let (raw, tau) = (raw.matrices(), Matrices::dense(tau.start.cast(), 1, m.min(n) as u32));
    Ok(Factored { raw, tau: if count == 1 { Matrices { batch_stride: 0, ..tau } } else { tau } })
}

/// Fails unless matrices of shape `a` have the rows of those of shape `b`, and a count that serves them.
fn require_fit(a: [usize; 3], b: [usize; 3]) -> Result<()> {
    let misfit = || format!("matrices of shape {a:?} do not fit right-hand sides of shape {b:?}");
    require!(a[1] == b[1], "{}: these need {} rows", misfit(), a[1]);
    require!(a[0] == b[0] || a[0] == 1, "{}: there must be one matrix, or {}", misfit(), b[0]);
    Ok(())
}
