//! A large matrix: V from the eigendecomposition of a symmetric matrix, and then U and Σ from `A·V = Q·R`.
//!
//! With the longest column first, R is diagonal up to rounding. U is then as orthogonal as QR's Q, whatever A's rank.

use super::method::Method;
use super::scaler::{Measurer, Scaler};
use super::select::Shape;
use crate::ops::eigh::Teams;
use crate::ops::gemm::{GeneralProduct, Split};
use crate::ops::qr::{Geqrf, Ormqr, Settings};
use crate::plan::{Carver, Chunk, Counters, Operation, Reporter};
use crate::runtime::{Context, Function, Result, Stream};
use gpu_kernels::Matrices;
use gpu_kernels::status::prologue::Equilibration;
use gpu_kernels::svd::norm::{self, Norm, Norms};
use gpu_kernels::svd::scale::Divisors;
use gpu_kernels::svd::{Problem, finish};
use gpu_kernels::tile::Element;
use simt::Global;

/// For the products of scaled matrices, which have no entry above one.
pub(super) const SCALED: Split = Split::Fp16 { bound: 1.0 };

/// One chunk's search for V.
#[derive(Clone, Copy)]
pub(super) struct Search<T> {
    pub a: Matrices<T>,
    /// A's largest entries, and zeroed room for one more norm of each matrix.
    pub divisors: Divisors,
    /// Receives V, or [the squares](Finder::gives_squares). It lies at the start of the finder's workspace.
    pub v: Matrices<T>,
    /// Receives the statuses of the eigendecomposition.
    pub status: Global<i32>,
    pub count: u32,
}

/// Finds the right singular vectors, in the order of descending values.
pub(super) trait Finder<T>: Send + Sync {
    fn workspace_bytes(&self, count: u32) -> usize;

    /// The most matrices in a launch.
    fn most(&self) -> usize;

    /// Whether it gives one row instead, with the eigenvalues of `−AᵀA` for the scaled A.
    fn gives_squares(&self) -> bool {
        false
    }

    /// # Safety
    /// The search's memory, and the workspace for its count, must be valid until the work ends.
    unsafe fn launch(&self, stream: Stream<'_>, search: Search<T>, workspace: Global<u8>) -> Result<()>;
}

pub(super) struct ByEigh<T> {
    shape: Shape,
    finder: Box<dyn Finder<T>>,
    /// Unless the finder gives the squares.
    qr: Option<(GeneralProduct<T>, Geqrf<T>)>,
    orgqr: Option<Ormqr<T>>,
    reporter: Reporter<T>,
    measurer: Measurer<T>,
    scaler: Scaler<T, T>,
    finish: Function<finish::Args<T>>,
    teams: Teams,
}

/// What takes the place of the finder's workspace, once that has left V in it.
struct Later<T> {
    v: Matrices<T>,
    /// Room for the scaled A, and then for Q.
    q: Matrices<T>,
    /// `A·V`, and then its raw form.
    raw: Matrices<T>,
    tau: Matrices<T>,
    unread_status: Global<i32>,
    /// For whichever child is running.
    scratch: Global<u8>,
}

impl<T: Element> ByEigh<T> {
    pub fn load(ctx: &Context, shape: Shape, finder: Box<dyn Finder<T>>) -> Result<Self> {
        let (settings, a, Shape { count, m, n, .. }) = (Settings::new(ctx), shape.lengths(), shape);
        let qr = || Ok((GeneralProduct::load(ctx, SCALED, count, [m, n, n])?, Geqrf::load(settings, a)?));
        let orgqr = || Ormqr::orgqr(settings, (a, usize::MAX), shape.columns_of_u() as usize);
        Ok(Self {
            shape,
            qr: (!finder.gives_squares()).then::<Result<_>, _>(qr).transpose()?,
            finder,
            orgqr: shape.vectors.then(orgqr).transpose()?,
            reporter: Reporter::load(ctx)?,
            measurer: Measurer::load(ctx)?,
            scaler: Scaler::load(ctx)?,
            finish: Function::own(ctx, finish::svd_finish())?,
            teams: Teams::new(ctx, count, n),
        })
    }

    /// The counters, which hold the norms; the finder's statuses; and what it shares with the later steps.
    fn carve(&self, carver: &mut Carver, count: u32) -> (Counters, Global<i32>, Global<u8>) {
        let shared =
            self.finder.workspace_bytes(count).max(Carver::measure(|carver| self.carve_later(carver, count)));
        (Counters::carve(carver, count, 2 * count), carver.take(count as usize), carver.take(shared))
    }

    fn carve_later(&self, carver: &mut Carver, count: u32) -> Later<T> {
        let Shape { m, n, .. } = self.shape;
        let (rows_of_v, m) = if self.qr.is_some() { (n, m) } else { (1, 0) };
        let children = self
            .qr
            .iter()
            .flat_map(|(product, geqrf)| [product.workspace_bytes(count), geqrf.workspace_bytes(count)]);
        let scratch =
            children.chain(self.orgqr.as_ref().map(|orgqr| orgqr.workspace_bytes(count))).fold(0, usize::max);
        Later {
            v: carver.matrices(count, rows_of_v, n),
            q: carver.matrices(count, m, self.shape.columns_of_u()),
            raw: carver.matrices(count, m, n),
            tau: carver.matrices(count, 1, n),
            unread_status: carver.take(count as usize),
            scratch: carver.take(scratch),
        }
    }
}

impl<T: Element> Method<T> for ByEigh<T> {
    fn workspace_bytes(&self, count: u32) -> usize {
        Carver::measure(|carver| self.carve(carver, count))
    }

    fn most(&self) -> usize {
        let children =
            self.qr.iter().map(|(_, geqrf)| geqrf.limits()).chain(self.orgqr.as_ref().map(Ormqr::limits));
        let own = Measurer::<T>::most([self.shape.m as usize, self.shape.n as usize]);
        children.fold(own.min(self.finder.most()), |most, limits| most.min(limits.most))
    }

    unsafe fn launch(&self, stream: Stream<'_>, problem: Problem<T>, workspace: Global<u8>) -> Result<()> {
        let (Problem { a, count, .. }, Shape { m, n, .. }) = (problem, self.shape);
        let (counters, found, shared) = self.carve(&mut Carver::new(workspace), count);
        let Later { v, q, raw, tau, unread_status, scratch } =
            self.carve_later(&mut Carver::new(shared), count);
        let [largest, squares] = [0, count].map(|first| Norms(counters.start.at(first)));
        let mut diagonal = v;

        // SAFETY: the caller's promise, and the workspace has room for each child in turn.
        unsafe {
            self.reporter.prologue(stream, counters, Equilibration::none(), count)?;
            self.measurer
                .launch(stream, norm::Args { matrices: a, norms: largest, norm: Norm::Largest, count })?;
            let search = Search { a, divisors: Divisors { largest, squares }, v, status: found, count };
            self.finder.launch(stream, search, shared)?;

            if let Some((product, geqrf)) = &self.qr {
                let scaled = q.part(0..m, 0..n);
                self.scaler.copy(stream, scaled, (a, 1.0), Divisors { largest, ..Divisors::NONE }, count)?;
                product.launch(stream, [raw, scaled, v.transposed()], 1.0, count, scratch)?;
                geqrf.launch(stream, Chunk::new(&[raw, raw, tau], unread_status, count), scratch)?;
                diagonal = raw.diagonals();
            }
            if let Some(orgqr) = &self.orgqr {
                orgqr.launch(stream, Chunk::new(&[raw, tau, q], unread_status, count), scratch)?;
            }
            let args =
                finish::Args { problem, q, diagonal, v, largest, found, are_squares: self.qr.is_none() };
            self.finish.launch(stream, self.teams.grid(count, [m, finish::columns(&problem)]), args)?;
        }
        stream.end_stage("finish")
    }
}
