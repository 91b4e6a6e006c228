//! Least squares. For a tall A = QR the solution is `R⁻¹·Qᵀ·B`; for a wide one, whose transpose is QR, the
//! solution of least norm is `Q·R⁻ᵀ·B`.

use super::condition::Estimator;
use super::multiply::Multiplier;
use super::{Qr, QrPlan, chunk_limit, require_fit};
use crate::bracket::Inherited;
use crate::workspace::{Carver, Chunks};
use crate::{
    Buffer, Context, Result, Scalar, Solution, SolvePlan, Span, SpanMut, Stream, Triangle, Triangular, View,
    ViewMut,
};
use gpu_kernels::Matrices;
use gpu_kernels::bracket::Loss;
use gpu_kernels::qr::{Factored, Product};
use simt::Global;
use std::fmt;

/// Factors matrices of one shape and solves least-squares problems with them.
///
/// As for a [`CholeskyPlan`](crate::CholeskyPlan), enqueueing never allocates, loads or waits.
pub struct LeastSquaresPlan<T: Scalar> {
    ctx: Context,
    /// Of A and B.
    shapes: [[usize; 3]; 2],
    /// Of the tall one of A and Aᵀ.
    m: u32,
    n: u32,
    /// The factors and the right-hand sides in a chunk. All chunks have that size, so the last may overlap.
    counts: [u32; 2],
    /// None where the caller has the factors.
    factorization: Option<QrPlan<T>>,
    estimator: Option<Estimator<T>>,
    multiplier: Multiplier<T::Device>,
    substitution: SolvePlan<T>,
}

/// What a solve starts from.
#[derive(Clone, Copy)]
pub(super) enum Source<T> {
    Matrices(Matrices<T>),
    /// With their statuses.
    Factors(Factored<T>, Global<i32>),
}

struct Workspace<T> {
    factored: Factored<T>,
    /// What the first of the two steps gives.
    halfway: Matrices<T>,
    /// Those of the factorization, the estimate and the first step.
    statuses: [Global<i32>; 3],
    /// For whichever part is running.
    scratch: Global<u8>,
}

impl<T: Scalar> LeastSquaresPlan<T> {
    pub(super) fn new(qr: Qr<'_>, a: [usize; 3], b: [usize; 3], factors: bool) -> Result<Self> {
        require_fit(a, b)?;
        let (columns, is_wide) = (qr.shape::<T>(b)?.n, a[1] < a[2]);
        let tall = qr.shape::<T>([a[0], a[1].max(a[2]), a[1].min(a[2])])?;
        let (m, n) = (tall.m as usize, tall.n as usize);
        qr.shape::<T>([b[0], m, columns as usize])?;

        let own = if a[0] == 1 { 0 } else { m * n + n + Estimator::<T>::elements(tall.n) };
        let bytes = |count| count as usize * ((own + m * columns as usize) * size_of::<T>() + 32);
        let most = qr.chunk_limit.min(chunk_limit(tall.m, tall.n.max(columns)));
        let chunks = Chunks::new(b[0], m * (n + columns as usize) * size_of::<T>(), most, bytes);
        let count = chunks.each().next().map_or(0, |(_, count)| count);
        let tall = super::Shape { count: a[0].min(count as usize), ..tall };

        let second = if qr.loss == Loss::Columns { Loss::MarkedColumns } else { qr.loss };
        let mut triangular = Triangular::new(qr.ctx).triangle(Triangle::Upper).transpose(is_wide);
        let (product, multiplying);
        (product, multiplying, triangular.loss) =
            if is_wide { (Product::Q, second, qr.loss) } else { (Product::QTransposed, qr.loss, second) };
        let estimator = || Estimator::new(qr.ctx, tall.count as u32, tall.n);
        Ok(Self {
            ctx: qr.ctx.clone(),
            shapes: [a, b],
            m: tall.m,
            n: tall.n,
            counts: [tall.count as u32, count],
            factorization: factors.then(|| qr.prepare([tall.count, m, n])).transpose()?,
            estimator: qr.estimates_condition.then(estimator).transpose()?,
            multiplier: Multiplier::new(
                Qr { loss: multiplying, ..qr },
                tall,
                (count as usize, columns),
                product,
            )?,
            substitution: triangular.prepare_solve([count as usize, n, columns as usize])?,
        })
    }

    fn is_wide(&self) -> bool {
        self.shapes[0][1] < self.shapes[0][2]
    }

    fn solution_shape(&self) -> [usize; 3] {
        [self.shapes[1][0], self.shapes[0][2], self.shapes[1][2]]
    }

    fn carve(&self, carver: &mut Carver) -> Workspace<T::Device> {
        let ([factors, count], [_, rows, columns]) = (self.counts, self.shapes[1]);
        let stored = if self.factorization.is_some() { factors } else { 0 };
        let scratch = [
            self.factorization.as_ref().map_or(0, QrPlan::workspace_bytes),
            Carver::measure(|carver| self.estimator.as_ref().map(|estimator| estimator.carve(carver))),
            self.multiplier.chunks.workspace_bytes,
            self.substitution.workspace_bytes(),
        ];
        Workspace {
            factored: Factored {
                raw: carver.matrices(stored, self.m, self.n),
                tau: carver.matrices(stored, 1, self.n),
            },
            halfway: carver.matrices(count, rows as u32, columns as u32),
            statuses: [factors, factors, count].map(|len| carver.take(len as usize)),
            scratch: carver.take(scratch.into_iter().fold(0, usize::max)),
        }
    }

    /// The workspace that a call needs. It need not be aligned or cleared.
    pub fn workspace_bytes(&self) -> usize {
        Carver::measure(|carver| self.carve(carver))
    }

    /// Enqueues the solve into `x`, with a [`Status`](crate::Status) code for each matrix of `b`.
    pub fn enqueue<'a>(
        &self,
        stream: Stream<'_>,
        a: impl Into<View<'a, T>>,
        b: impl Into<View<'a, T>>,
        x: impl Into<ViewMut<'a, T>>,
        workspace: impl Into<SpanMut<'a, u8>>,
        status: impl Into<SpanMut<'a, i32>>,
    ) -> Result<()> {
        self.enqueue_from(
            stream,
            self.source(a.into())?,
            [b.into(), x.into().0],
            workspace.into(),
            status.into(),
        )
    }

    pub(super) fn source(&self, a: View<'_, T>) -> Result<Source<T::Device>> {
        a.require(&self.ctx, self.shapes[0], "matrix")?;
        Ok(Source::Matrices(if self.is_wide() { a.transposed() } else { a }.matrices()))
    }

    /// Allocates the outputs, and enqueues on the context's stream.
    pub(super) fn run(&self, source: Source<T::Device>, b: View<'_, T>) -> Result<Solution<T>> {
        let mut solution = Solution::unwritten(&self.ctx, self.solution_shape())?;
        let mut workspace = Buffer::unwritten(&self.ctx, self.workspace_bytes())?;
        let (x, status) = (ViewMut::from(&mut solution.x).0, (&mut solution.status).into());
        self.enqueue_from(self.ctx.stream(), source, [b, x], (&mut workspace).into(), status)?;
        Ok(solution)
    }

    fn enqueue_from(
        &self,
        stream: Stream<'_>,
        source: Source<T::Device>,
        [b, x]: [View<'_, T>; 2],
        workspace: SpanMut<'_, u8>,
        status: SpanMut<'_, i32>,
    ) -> Result<()> {
        let (ctx, total, chunk) = (&self.ctx, self.shapes[1][0], self.counts[1] as usize);
        ctx.require_same(stream.ctx, "stream")?;
        b.require(ctx, self.shapes[1], "right-hand side")?;
        x.require(ctx, self.solution_shape(), "output")?;
        workspace.require(ctx, self.workspace_bytes(), "workspace")?;
        status.require(ctx, total, "status array")?;

        let workspace = self.carve(&mut Carver::new(workspace.start));
        for first in (0..total).step_by(chunk.max(1)).map(|first| first.min(total - chunk) as i64) {
            let own = if self.shapes[0][0] == 1 { 0 } else { first };
            let Workspace { factored, statuses: [fresh, ..], scratch, .. } = workspace;
            // SAFETY: the views and spans vouch for their memory, and have the sizes that the plan needs.
            unsafe {
                let factor = match (source, &self.factorization) {
                    (Source::Factors(factored, statuses), _) => (factored.skip(own), statuses.offset(own)),
                    (Source::Matrices(a), plan) => {
                        plan.iter().try_for_each(|plan| {
                            plan.launch(stream, a.skip(own), factored, scratch, fresh)
                        })?;
                        (factored, fresh)
                    }
                };
                let sides = [b, x].map(|view| view.matrices().skip(first));
                self.solve(stream, factor, sides, &workspace, status.start.offset(first))
            }?;
        }
        Ok(())
    }

    /// # Safety
    /// All memory must hold a chunk, and be valid until the work ends.
    unsafe fn solve(
        &self,
        stream: Stream<'_>,
        (mut factored, statuses): (Factored<T::Device>, Global<i32>),
        [b, x]: [Matrices<T::Device>; 2],
        &Workspace { halfway, statuses: [_, estimated, so_far], scratch, .. }: &Workspace<T::Device>,
        status: Global<i32>,
    ) -> Result<()> {
        let (ctx, [factors, count]) = (&self.ctx, self.counts);
        if factors == 1 {
            (factored.raw.batch_stride, factored.tau.batch_stride) = (0, 0);
        }
        let r = factored.raw.part(0..self.n, 0..self.n);
        let substitute = |(inherited, len): (Global<i32>, u32), [b, x]: [Matrices<T::Device>; 2], status| {
            let r = View::<T>::of(ctx, r, len).with_statuses(Span(SpanMut {
                ctx,
                start: inherited,
                len: len as usize,
            }));
            let workspace = SpanMut { ctx, start: scratch, len: self.substitution.workspace_bytes() };
            let status = SpanMut { ctx, start: status, len: count as usize };
            self.substitution.enqueue(
                stream,
                r,
                View::of(ctx, b, count),
                ViewMut(View::of(ctx, x, count)),
                workspace,
                status,
            )
        };
        // SAFETY: the caller's promise.
        let multiply = |(inherited, len), sides, status| unsafe {
            self.multiplier.launch(stream, (factored, Inherited::new(inherited, len)), sides, scratch, status)
        };

        let mut judged = statuses;
        if let Some(estimator) = &self.estimator {
            let estimate = estimator.carve(&mut Carver::new(scratch));
            // SAFETY: the caller's promise.
            unsafe { estimator.launch(stream, r, estimate, [statuses, estimated]) }?;
            judged = estimated;
        }
        if self.is_wide() {
            substitute((judged, factors), [b, halfway], so_far)?;
            multiply((so_far, count), [halfway, x], status)
        } else {
            multiply((judged, factors), [b, halfway], so_far)?;
            substitute((so_far, count), [halfway.part(0..self.n, 0..x.first.columns), x], status)
        }
    }
}

impl<T: Scalar> fmt::Debug for LeastSquaresPlan<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "LeastSquaresPlan({:?}, {:?})", self.shapes[0], self.shapes[1])
    }
}
