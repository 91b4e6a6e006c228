//! Least squares, LAPACK's `gels`. For a tall A = QR the solution is `R⁻¹·Qᵀ·B`. For a wide one, whose transpose is
//! QR, the solution of least norm is `Q·R⁻ᵀ·B`.

use super::condition::Estimator;
use super::launch::Geqrf;
use super::one_launch::OneLaunch;
use super::ormqr::{Ormqr, require_fit};
use super::shape::{Settings, most_in_a_launch};
use super::tier::QrTier;
use crate::ops::triangular::{Form, Operator, Solve};
use crate::plan::{Carver, Chunk, Chunks, Inherited, Limits, Operand, Operation, Signature, Triangle};
use crate::runtime::{Result, Stream};
use gpu_kernels::Matrices;
use gpu_kernels::qr::Product;
use gpu_kernels::qr::job::Job;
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

/// What a solve does beside finding X.
#[derive(Clone, Copy)]
pub(super) struct Extras {
    /// Whether it refuses a matrix that is too ill-conditioned.
    pub estimates: bool,
    /// Whether the rest of `Qᵀ·B` follows X.
    pub keeps_rest: bool,
}

/// Takes its source and B, and gives X. For a tall A, the rest of `Qᵀ·B` may follow below X, as in LAPACK: the norms of
/// its columns are those of the residuals.
pub(super) struct Gels<T> {
    a: [usize; 3],
    b: [usize; 3],
    signature: Signature,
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
    /// Gives an operation of one launch where there is one.
    pub fn load(
        settings: Settings<'_>,
        [a, b]: [[usize; 3]; 2],
        source: Source,
        Extras { estimates, keeps_rest }: Extras,
    ) -> Result<Box<dyn Operation<T>>> {
        require_fit(a, b)?;
        let (ctx, is_wide, [m, n, columns]) =
            (settings.ctx, a[1] < a[2], [a[1].max(a[2]), a[1].min(a[2]), b[2]]);
        for shape in [b, [a[0], m, n], [b[0], m, columns]] {
            settings.shape::<T>(shape)?;
        }

        let keeps_rest = keeps_rest && !is_wide;
        let mut inputs = vec![Operand::matrices::<T>("matrix", a)];
        inputs.extend((source == Source::Factors).then(|| Operand::values::<T>("array of τ", a[0], n)));
        inputs.push(Operand::matrices::<T>("right-hand side", b));
        let x = Operand::matrices::<T>("output", if keeps_rest { b } else { [b[0], a[2], columns] });
        let signature = Signature::new(b[0], inputs, vec![x]);

        let sizes @ (all, _) = (settings.shape::<T>([b[0], m, n])?, columns as u32);
        let tiers = &[QrTier::Narrow, QrTier::Fused][usize::from(is_wide)..];
        if let Some(tier) = settings
            .one_launch::<T>(tiers, all, columns as u32)
            .filter(|_| source == Source::Matrices && !estimates)
        {
            let product = if is_wide { Product::Q } else { Product::QTransposed };
            return Ok(OneLaunch::load(settings, tier, sizes, Job::Solve, product)?.into_operation(
                signature,
                |all| {
                    let [a, b, x] = [all[0], all[1], all[2]];
                    [
                        Some(if a.first.rows < a.first.columns { a.transposed() } else { a }),
                        None,
                        None,
                        Some(b),
                        Some(x),
                    ]
                },
            ));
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
        Ok(Box::new(Self {
            a,
            b,
            signature,
            keeps_rest,
            m: m as u32,
            n: n as u32,
            most: count,
            geqrf: (source == Source::Matrices).then(|| Geqrf::load(settings, tall)).transpose()?,
            estimator: estimates.then(|| Estimator::load(ctx, tall[0], n as u32)).transpose()?,
            ormqr: Ormqr::left(
                Settings { loss: multiplying, ..settings },
                tall,
                [count, m, columns],
                !is_wide,
            )?,
            substitution: Solve::load(ctx, with_r, substituting, [count, n, columns])?,
        }))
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
        self.signature.clone()
    }

    fn limits(&self) -> Limits {
        let allowance = 7 * self.m as usize * (self.n as usize + self.b[2]) * size_of::<T>() / 2;
        let estimating =
            self.estimator.as_ref().map_or(usize::MAX, |estimator| estimator.inverse.limits().most);
        let factoring =
            self.geqrf.as_ref().filter(|_| self.a[0] > 1).map_or(usize::MAX, |geqrf| geqrf.limits().most);
        let most = self.most.min(factoring).min(estimating).min(self.ormqr.limits().most);
        Limits { allowance, ..self.substitution.limits().at_most(most) }
    }

    fn workspace_bytes(&self, count: u32) -> usize {
        Carver::measure(|carver| self.carve(carver, count))
    }

    unsafe fn launch(&self, stream: Stream<'_>, chunk: Chunk<'_, T>, workspace: Global<u8>) -> Result<()> {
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
        self.geqrf.iter().try_for_each(|geqrf| write!(f, "{geqrf}, then "))?;
        write!(f, "{}, and {}", self.ormqr, self.substitution)
    }
}
