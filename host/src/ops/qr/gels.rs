//! Least squares, LAPACK's `gels`. For a tall A = QR the solution is `R⁻¹·Qᵀ·B`. For a wide one, whose transpose is
//! QR, the solution of least norm is `Q·R⁻ᵀ·B`.

use super::condition::Estimator;
use super::launch::Geqrf;
use super::narrow::Narrow;
use super::ormqr::{Ormqr, require_fit};
use super::select::{Settings, most_in_a_launch};
use crate::ops::triangular::{Form, Operator, Solve};
use crate::plan::{Carver, Chunk, Chunks, Inherited, Limits, Operand, Operation, Signature, Triangle};
use crate::runtime::{Result, Stream};
use gpu_kernels::Matrices;
use gpu_kernels::qr::Product;
use gpu_kernels::qr::narrow::Job;
use gpu_kernels::status::Loss;
use gpu_kernels::tile::Element;
use simt::Global;
use std::fmt;

/// What a solve starts from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Source {
    Matrices,
    /// The raw form, with its statuses, and τ.
    Factors,
}

/// Takes its source and B, and gives X. For a tall A, the rest of `Qᵀ·B` may follow below X, as in LAPACK: the norms of
/// its columns are those of the residuals.
pub(super) struct Gels<T> {
    a: [usize; 3],
    b: [usize; 3],
    keeps_rest: bool,
    /// Of the tall one of A and Aᵀ.
    m: u32,
    n: u32,
    /// The chunk that the children chose their tiers for.
    most: usize,
    geqrf: Option<Geqrf<T>>,
    estimator: Option<Estimator<T>>,
    ormqr: Ormqr<T>,
    substitution: Solve<T>,
    /// Does the work of all those, if it is there.
    fused: Option<Narrow<T>>,
}

struct Workspace<T> {
    /// The raw form and τ.
    factored: [Matrices<T>; 2],
    /// What the first of the two steps gives.
    halfway: Matrices<T>,
    /// Those of the factorization, the estimate and the first step.
    statuses: [Global<i32>; 3],
    /// For whichever child is running.
    scratch: Global<u8>,
}

impl<T: Element> Gels<T> {
    pub fn load(
        settings: Settings<'_>,
        [a, b]: [[usize; 3]; 2],
        source: Source,
        estimates: bool,
    ) -> Result<Self> {
        require_fit(a, b)?;
        let (ctx, is_wide, [m, n, columns]) =
            (settings.ctx, a[1] < a[2], [a[1].max(a[2]), a[1].min(a[2]), b[2]]);
        for shape in [b, [a[0], m, n], [b[0], m, columns]] {
            settings.shape::<T>(shape)?;
        }

        // The children's workspaces follow from their tiers, so the chunk is first sized without them.
        let own = if a[0] == 1 { 0 } else { m * n + n + Estimator::<T>::elements(n as u32) };
        let bytes = |count| count as usize * ((own + m * columns) * size_of::<T>() + 32);
        let most = most_in_a_launch(m as u32, n.max(columns) as u32);
        let limits = Limits { allowance: m * (n + columns) * size_of::<T>() / 2, most, ..Limits::NONE };
        let count = Chunks::new(b[0], limits, bytes).size;
        let tall = [a[0].min(count), m, n];

        let (first, second) =
            (settings.loss, if settings.loss == Loss::Columns { Loss::MarkedColumns } else { settings.loss });
        let (multiplying, substituting) = if is_wide { (second, first) } else { (first, second) };
        let with_r =
            Operator::Triangular(Form { triangle: Triangle::Upper, transpose: is_wide, ..Form::default() });
        let all = settings.shape::<T>([b[0], m, n])?;
        let is_fused =
            source == Source::Matrices && !estimates && !is_wide && settings.is_narrow(all, columns as u32);
        let fused =
            is_fused.then(|| Narrow::load(settings, all, Job::Solve, Product::QTransposed)).transpose()?;
        Ok(Self {
            a,
            b,
            keeps_rest: false,
            m: m as u32,
            n: n as u32,
            most: if fused.is_some() { most } else { count },
            geqrf: (source == Source::Matrices).then(|| Geqrf::load(settings, tall)).transpose()?,
            estimator: estimates.then(|| Estimator::load(ctx, tall[0], n as u32)).transpose()?,
            ormqr: Ormqr::left(
                Settings { loss: multiplying, ..settings },
                tall,
                [count, m, columns],
                !is_wide,
            )?,
            substitution: Solve::load(ctx, with_r, substituting, [count, n, columns])?,
            fused,
        })
    }

    pub fn keeping_rest(self, keeps_rest: bool) -> Self {
        Self { keeps_rest: keeps_rest && !self.is_wide(), ..self }
    }

    fn is_wide(&self) -> bool {
        self.a[1] < self.a[2]
    }

    /// The factors in a chunk of `count` right-hand sides.
    fn factors(&self, count: u32) -> u32 {
        if self.a[0] == 1 { 1 } else { count }
    }

    fn carve(&self, carver: &mut Carver, count: u32) -> Workspace<T> {
        let factors = self.factors(count);
        let stored = if self.geqrf.is_some() { factors } else { 0 };
        let scratch = [
            self.geqrf.as_ref().map_or(0, |geqrf| geqrf.workspace_bytes(factors)),
            Carver::measure(|carver| {
                self.estimator.as_ref().map(|estimator| estimator.carve(carver, factors))
            }),
            self.ormqr.workspace_bytes(count),
            self.substitution.workspace_bytes(count),
        ];
        Workspace {
            factored: [self.m, 1].map(|rows| carver.one_or_all(stored, rows, self.n)),
            halfway: carver.matrices(
                if self.keeps_rest { 0 } else { count },
                self.b[1] as u32,
                self.b[2] as u32,
            ),
            statuses: [factors, factors, count].map(|len| carver.take(len as usize)),
            scratch: carver.take(scratch.into_iter().fold(0, usize::max)),
        }
    }
}

impl<T: Element> Operation<T> for Gels<T> {
    fn signature(&self) -> Signature {
        let mut inputs = vec![Operand::matrices::<T>("matrix", self.a)];
        inputs.extend(
            self.geqrf.is_none().then(|| Operand::values::<T>("array of τ", self.a[0], self.n as usize)),
        );
        inputs.push(Operand::matrices::<T>("right-hand side", self.b));
        let x = if self.keeps_rest { self.b } else { [self.b[0], self.a[2], self.b[2]] };
        Signature::new(self.b[0], inputs, vec![Operand::matrices::<T>("output", x)])
    }

    fn limits(&self) -> Limits {
        let allowance = 7 * self.m as usize * (self.n as usize + self.b[2]) * size_of::<T>() / 2;
        let estimating =
            self.estimator.as_ref().map_or(usize::MAX, |estimator| estimator.inverse.limits().most);
        Limits {
            allowance,
            ..self.substitution.limits().at_most(self.most).at_most(estimating.min(self.ormqr.limits().most))
        }
    }

    fn workspace_bytes(&self, count: u32) -> usize {
        if self.fused.is_some() { 0 } else { Carver::measure(|carver| self.carve(carver, count)) }
    }

    unsafe fn launch(&self, stream: Stream<'_>, chunk: Chunk<'_, T>, workspace: Global<u8>) -> Result<()> {
        if let Some(fused) = &self.fused {
            let [a, b, x] = chunk.first().map(Some);
            // SAFETY: the caller's promise.
            return unsafe { fused.launch(stream, [a, None, None, b, x], chunk) };
        }
        let (Chunk { status, count, .. }, factors) = (chunk, self.factors(chunk.count));
        let Workspace { factored, halfway, statuses: [fresh, estimated, so_far], scratch } =
            self.carve(&mut Carver::new(workspace), count);
        let ([a, given_tau], b, x) = (chunk.first(), chunk.operands[chunk.operands.len() - 2], chunk.last());
        let [raw, tau] = if self.geqrf.is_some() { factored } else { [a, given_tau] };
        let (r, mut inherited) = (raw.part(0..self.n, 0..self.n), chunk.inherited);

        // SAFETY: the caller's promise, and the workspace has room for each child in turn.
        unsafe {
            if let Some(geqrf) = &self.geqrf {
                let tall = if self.is_wide() { a.transposed() } else { a };
                geqrf.launch(stream, Chunk::new(&[tall, raw, tau], fresh, factors), scratch)?;
                inherited = Inherited::new(fresh, factors as usize);
            }
            if let Some(estimator) = &self.estimator {
                estimator.launch(
                    stream,
                    Chunk::new(&[r], estimated, factors).inheriting(inherited),
                    scratch,
                )?;
                inherited = Inherited::new(estimated, factors as usize);
            }
            let first = |operands| Chunk::new(operands, so_far, count).inheriting(inherited);
            let second = |operands| {
                Chunk::new(operands, status, count).inheriting(Inherited::new(so_far, count as usize))
            };
            if self.is_wide() {
                let (solving, multiplying) = ([r, b, halfway], [raw, tau, halfway, x]);
                self.substitution.launch(stream, first(&solving), scratch)?;
                self.ormqr.launch(stream, second(&multiplying), scratch)
            } else {
                let halfway = if self.keeps_rest { x } else { halfway };
                let top = |all: Matrices<T>| all.part(0..self.n, 0..x.first.columns);
                let (multiplying, solving) = ([raw, tau, b, halfway], [r, top(halfway), top(x)]);
                self.ormqr.launch(stream, first(&multiplying), scratch)?;
                self.substitution.launch(stream, second(&solving), scratch)
            }
        }
    }
}

impl<T> fmt::Display for Gels<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.fused.is_some() {
            return f.write_str("narrow");
        }
        self.geqrf.iter().try_for_each(|geqrf| write!(f, "{geqrf}, then "))?;
        write!(f, "{}, and {}", self.ormqr, self.substitution)
    }
}
