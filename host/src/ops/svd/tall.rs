//! A tall matrix starts with `A = Q·R`. R has the same Σ and V, and its U is multiplied by Q.

use super::method::Method;
use super::scaler::Scaler;
use super::select::Shape;
use crate::ops::qr::{Geqrf, Ormqr, Settings, Upper};
use crate::plan::{Carver, Chunk, Inherited, Operation};
use crate::runtime::{Context, Result, Stream};
use gpu_kernels::Matrices;
use gpu_kernels::svd::Problem;
use gpu_kernels::tile::Element;
use simt::Global;

pub(super) struct Tall<T> {
    shape: Shape,
    geqrf: Geqrf<T>,
    upper: Upper<T>,
    inner: Box<dyn Method<T>>,
    ormqr: Option<Ormqr<T>>,
    scaler: Scaler<T, T>,
}

struct Workspace<T> {
    raw: Matrices<T>,
    tau: Matrices<T>,
    /// R, and then its U.
    r: Matrices<T>,
    /// Those of QR, and of R's decomposition.
    statuses: [Global<i32>; 2],
    /// For whichever child is running.
    scratch: Global<u8>,
}

impl<T: Element> Tall<T> {
    pub fn load(ctx: &Context, shape: Shape, inner: Box<dyn Method<T>>) -> Result<Self> {
        let (settings, a @ [count, m, n]) = (Settings::new(ctx), shape.lengths());
        let u = [count, m, shape.columns_of_u() as usize];
        Ok(Self {
            shape,
            geqrf: Geqrf::load(settings, a)?,
            upper: Upper::load(settings, a, n)?,
            inner,
            ormqr: shape.vectors.then(|| Ormqr::left(settings, a, u, false)).transpose()?,
            scaler: Scaler::load(ctx)?,
        })
    }

    fn carve(&self, carver: &mut Carver, count: u32) -> Workspace<T> {
        let (Shape { m, n, .. }, for_q) =
            (self.shape, self.ormqr.as_ref().map_or(0, |q| q.workspace_bytes(count)));
        let [raw, tau, r] = [m, 1, n].map(|rows| carver.matrices(count, rows, n));
        let statuses = [(); 2].map(|()| carver.take(count as usize));
        let scratch =
            carver.take(self.geqrf.workspace_bytes(count).max(self.inner.workspace_bytes(count)).max(for_q));
        Workspace { raw, tau, r, statuses, scratch }
    }
}

impl<T: Element> Method<T> for Tall<T> {
    fn workspace_bytes(&self, count: u32) -> usize {
        Carver::measure(|carver| self.carve(carver, count))
    }

    fn most(&self) -> usize {
        let for_q = self.ormqr.as_ref().map_or(usize::MAX, |ormqr| ormqr.limits().most);
        self.geqrf.limits().most.min(self.inner.most()).min(for_q)
    }

    unsafe fn launch(&self, stream: Stream<'_>, problem: Problem<T>, workspace: Global<u8>) -> Result<()> {
        let (Problem { a, u, status, count, .. }, n) = (problem, self.shape.n);
        let Workspace { raw, tau, r, statuses: [of_qr, of_r], scratch } =
            self.carve(&mut Carver::new(workspace), count);
        let inner = Problem { a: r, inherited: Inherited::new(of_qr, count as usize), ..problem };
        // SAFETY: the caller's promise, and the workspace has room for each child in turn.
        unsafe {
            self.geqrf.launch(stream, Chunk::new(&[a, raw, tau], of_qr, count), scratch)?;
            self.upper.launch(stream, Chunk::new(&[raw, r], Global::NULL, count), scratch)?;
            let Some(ormqr) = &self.ormqr else { return self.inner.launch(stream, inner, scratch) };

            // Q multiplies R's U with zeros below it. For a complete U, the identity follows on the diagonal.
            let b = if self.shape.complete { u } else { r };
            if self.shape.complete {
                self.scaler.set_diagonal(stream, u, 1.0, count)?;
            }
            self.inner.launch(stream, Problem { u: b.part(0..n, 0..n), status: of_r, ..inner }, scratch)?;
            let inherited = Inherited::new(of_r, count as usize);
            ormqr.launch(stream, Chunk::new(&[raw, tau, b, u], status, count).inheriting(inherited), scratch)
        }
    }
}
