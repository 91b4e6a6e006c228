//! The vendor's routes for the singular value decomposition.
//!
//! The vendor takes column-major matrices, and is quicker on tall ones. Most routes destroy their input, so they pay for
//! one copy. That also turns the matrices over if they are tall: otherwise their memory already is that of a tall transpose.

use super::cusolver::{Cusolver, Handle, Handles, JacobiSettings, check, data_type};
use super::route::{Route, Step, Worker};
use super::vendor::{Vendor, VendorResult, addresses, target};
use crate::failure::Result;
use checks::Float;
use host::unstable::measure::copy;
use host::unstable::{Errors, Timer, svd_error, svdvals_error};
use host::{Batch, Buffer, Context, View};

#[rustfmt::skip]
type JacobiSize = unsafe extern "C" fn(Handle, i32, i32, i32, i32, u64, i32, u64, u64, i32, u64, i32, *mut i32, Handle) -> i32;
#[rustfmt::skip]
type Jacobi = unsafe extern "C" fn(Handle, i32, i32, i32, i32, u64, i32, u64, u64, i32, u64, i32, u64, i32, u64, Handle) -> i32;
#[rustfmt::skip]
type BatchedSize = unsafe extern "C" fn(Handle, i32, i32, i32, u64, i32, u64, u64, i32, u64, i32, *mut i32, Handle, i32) -> i32;
#[rustfmt::skip]
type Batched = unsafe extern "C" fn(Handle, i32, i32, i32, u64, i32, u64, u64, i32, u64, i32, u64, i32, u64, Handle, i32) -> i32;
#[rustfmt::skip]
type ApproximateSize = unsafe extern "C" fn(
    Handle, i32, i32, i32, i32, u64, i32, i64, u64, i64, u64, i32, i64, u64, i32, i64, *mut i32, i32,
) -> i32;
#[rustfmt::skip]
type Approximate = unsafe extern "C" fn(
    Handle, i32, i32, i32, i32, u64, i32, i64, u64, i64, u64, i32, i64, u64, i32, i64, u64, i32, u64, *mut f64, i32,
) -> i32;
#[rustfmt::skip]
type PolarSize = unsafe extern "C" fn(
    Handle, Handle, i32, i32, i64, i64, i32, u64, i64, i32, u64, i32, u64, i64, i32, u64, i64, i32, *mut usize, *mut usize,
) -> i32;
#[rustfmt::skip]
type Polar = unsafe extern "C" fn(
    Handle, Handle, i32, i32, i64, i64, i32, u64, i64, i32, u64, i32, u64, i64, i32, u64, i64, i32, u64, usize, usize, usize,
    u64, *mut f64,
) -> i32;

/// `gesvdjBatched` takes no larger order.
const BATCHED_LIMIT: usize = 32;
/// `gesvdaStridedBatched` gets a batch in parts of this many, since it counts its workspace in 32 bits.
const APPROXIMATE_PART: usize = 16_384;
/// The routes that are loops would take minutes for a whole batch. A few matrices have a smaller worst error, so the bound is stricter.
const REFERENCE_MATRICES: usize = 4;
/// `econ`: as many vectors as there are values.
const REDUCED: i32 = 1;

/// The memory of the vendor's decomposition.
struct Decomposition<'a, T> {
    ctx: &'a Context,
    a: View<'a, T>,
    /// The transposes of the tall matrices, which are m × n.
    source: View<'a, T>,
    /// `jobz`: 1 with vectors, and 0 without.
    job: i32,
    /// A, the singular values, U and V. Each is the transpose of what the vendor sees.
    arrays: [Batch<T>; 4],
    /// Of each matrix in those.
    places: [Vec<u64>; 4],
    info: Buffer<i32>,
}

impl<'a, T: Float> Decomposition<'a, T> {
    fn new(ctx: &'a Context, a: View<'a, T>, with_vectors: bool) -> Result<Self> {
        let source = if a.shape()[1] > a.shape()[2] { a.transposed() } else { a };
        let [count, n, m] = source.shape();
        let zeros = |rows, columns| Batch::<T>::zeros(ctx, [count, rows, columns]);
        let arrays = [zeros(n, m)?, zeros(1, n)?, zeros(n, m)?, zeros(n, n)?];
        let (places, info) = (arrays.each_ref().map(addresses), Buffer::zeros(ctx, count)?);
        Ok(Self { ctx, a, source, job: with_vectors.into(), arrays, places, info })
    }

    fn routes_in_own_type(&'a self, cusolver: &'a Cusolver) -> Result<Vec<Route<'a, ()>>> {
        let [_, n, m] = self.source.shape();
        let mut routes = vec![self.polar(cusolver)?, self.jacobi(cusolver)?];
        routes.extend((m == n && n <= BATCHED_LIMIT).then(|| self.jacobi_batched(cusolver)).transpose()?);
        Ok(routes)
    }

    /// Of the route that ran last.
    fn errors(&self) -> Result<Errors> {
        let ([_, values, ut, vt], [_, m, n]) = (&self.arrays, self.a.shape());
        Ok(match (self.job, m <= n) {
            (0, _) => svdvals_error(self.a, values.buffer()),
            (_, true) => svd_error(self.a, [vt.view().transposed(), ut.view()], values.buffer()),
            (_, false) => svd_error(self.a, [ut.view().transposed(), vt.view()], values.buffer()),
        }?)
    }
}

// In each route the types are the header's, the route borrows all the memory that the calls name, and a worker has
// the workspaces that they ask for.
impl<T: Float> Decomposition<'_, T> {
    /// The count, m and n.
    fn lengths(&self) -> [i32; 3] {
        let [count, n, m] = self.source.shape().map(|length| length as i32);
        [count, m, n]
    }

    /// The addresses of a matrix's arrays, and of its `info`.
    fn at(&self, index: usize) -> ([u64; 4], u64) {
        (self.places.each_ref().map(|places| places[index]), self.info.global().at(index as u32).address())
    }

    fn route<'a>(&'a self, name: &str, workspace: [usize; 2], step: Step<'a>) -> Route<'a, ()> {
        // SAFETY: the routes run one after the other on the context's stream.
        let fresh_copy =
            Step::once(|_| Ok(copy(self.source, unsafe { target(self.ctx, &self.arrays[0]) }?)?));
        Route { name: name.into(), layout: (), steps: vec![fresh_copy, step], workspace, waits: true }
    }

    fn jacobi<'a>(&'a self, cusolver: &Cusolver) -> Result<Route<'a, ()>> {
        let ([_, m, n], ([a, s, u, v], _), mut len) = (self.lengths(), self.at(0), 0);
        // The routine writes to its settings, so each stream has its own.
        let new_settings = |handles: &Handles| Ok((handles.solver, JacobiSettings::new(cusolver, "Gesvdj")?));
        let settings = cusolver.handles.iter().map(new_settings).collect::<Result<Vec<_>>>()?;
        // SAFETY: as for all routes.
        let step = unsafe {
            let size = cusolver.typed::<T, JacobiSize>("cusolverDn?gesvdj_bufferSize")?;
            check(size(
                settings[0].0,
                self.job,
                REDUCED,
                m,
                n,
                a,
                m,
                s,
                u,
                m,
                v,
                n,
                &mut len,
                settings[0].1.handle(),
            ))?;
            let gesvdj = cusolver.typed::<T, Jacobi>("cusolverDn?gesvdj")?;
            Step::each(move |Worker { handles, device, .. }, index| {
                let ([a, s, u, v], info) = self.at(index);
                let own = settings
                    .iter()
                    .find(|(solver, _)| *solver == handles.solver)
                    .unwrap_or(&settings[0])
                    .1
                    .handle();
                check(gesvdj(
                    handles.solver,
                    self.job,
                    REDUCED,
                    m,
                    n,
                    a,
                    m,
                    s,
                    u,
                    m,
                    v,
                    n,
                    device.0,
                    len,
                    info,
                    own,
                ))
            })
        };
        Ok(self.route("gesvdj", [len as usize * size_of::<T>(), 0], step))
    }

    /// For square matrices, since it always gives the complete U.
    fn jacobi_batched(&self, cusolver: &Cusolver) -> Result<Route<'_, ()>> {
        let ([count, _, n], ([a, s, u, v], info), mut len) = (self.lengths(), self.at(0), 0);
        let (own, settings) = (cusolver.handles[0].solver, JacobiSettings::new(cusolver, "Gesvdj")?);
        // SAFETY: as for all routes.
        let step = unsafe {
            let size = cusolver.typed::<T, BatchedSize>("cusolverDn?gesvdjBatched_bufferSize")?;
            check(size(own, self.job, n, n, a, n, s, u, n, v, n, &mut len, settings.handle(), count))?;
            let gesvdj = cusolver.typed::<T, Batched>("cusolverDn?gesvdjBatched")?;
            Step::once(move |Worker { handles, device, .. }| {
                check(gesvdj(
                    handles.solver,
                    self.job,
                    n,
                    n,
                    a,
                    n,
                    s,
                    u,
                    n,
                    v,
                    n,
                    device.0,
                    len,
                    info,
                    settings.handle(),
                    count,
                ))
            })
        };
        Ok(self.route("gesvdjBatched", [len as usize * size_of::<T>(), 0], step))
    }

    /// For f32 alone. It goes through the Gram matrix in f64, so for that type it is not accurate.
    fn approximate(&self, cusolver: &Cusolver) -> Result<Route<'_, ()>> {
        let ([count, m, n], ([a, s, u, v], _), mut len) = (self.lengths(), self.at(0), 0);
        let ([long, short], count) = ([m, n].map(i64::from), count as usize);
        let (own, part, [whole, square]) =
            (cusolver.handles[0].solver, count.min(APPROXIMATE_PART), [long * short, short * short]);
        // SAFETY: as for all routes.
        let step = unsafe {
            let size = cusolver.function::<ApproximateSize>("cusolverDnSgesvdaStridedBatched_bufferSize")?;
            check(size(
                own,
                self.job,
                n,
                m,
                n,
                a,
                m,
                whole,
                s,
                short,
                u,
                m,
                whole,
                v,
                n,
                square,
                &mut len,
                part as i32,
            ))?;
            let gesvda = cusolver.function::<Approximate>("cusolverDnSgesvdaStridedBatched")?;
            Step::once(move |Worker { handles, device, .. }| {
                (0..count).step_by(part).try_for_each(|first| {
                    let (([a, s, u, v], info), no_residuals) = (self.at(first), std::ptr::null_mut());
                    #[rustfmt::skip]
                    let status = gesvda(
                        handles.solver, self.job, n, m, n, a, m, whole, s, short, u, m, whole, v, n, square,
                        device.0, len, info, no_residuals, part.min(count - first) as i32,
                    );
                    check(status)
                })
            })
        };
        Ok(self.route("gesvdaStridedBatched", [len as usize * size_of::<T>(), 0], step))
    }

    fn polar(&self, cusolver: &Cusolver) -> Result<Route<'_, ()>> {
        let ([_, m, n], ([a, s, u, v], _), kind) =
            (self.lengths().map(i64::from), self.at(0), data_type::<T>());
        let (own, [mut device, mut host]) = (cusolver.handles[0], [0; 2]);
        // SAFETY: as for all routes.
        let step = unsafe {
            let size = cusolver.function::<PolarSize>("cusolverDnXgesvdp_bufferSize")?;
            #[rustfmt::skip]
            check(size(
                own.solver, own.params, self.job, REDUCED, m, n, kind, a, m, kind, s, kind, u, m, kind, v, n, kind,
                &mut device, &mut host,
            ))?;
            let gesvdp = cusolver.function::<Polar>("cusolverDnXgesvdp")?;
            Step::each(move |Worker { handles, device, host }, index| {
                let (([a, s, u, v], info), mut perturbation) = (self.at(index), 0.0);
                #[rustfmt::skip]
                let status = gesvdp(
                    handles.solver, handles.params, self.job, REDUCED, m, n, kind, a, m, kind, s, kind, u, m, kind, v, n,
                    kind, device.0, device.1, host.0, host.1, info, &mut perturbation,
                );
                check(status)
            })
        };
        Ok(self.route("Xgesvdp", [device, host], step))
    }
}

impl Vendor {
    pub fn fastest_svd<T: Float>(
        &self,
        timer: &Timer<'_>,
        a: &Batch<T>,
        with_vectors: bool,
    ) -> Result<VendorResult> {
        let svd = Decomposition::new(&self.ctx, a.view(), with_vectors)?;
        let routes = |cusolver| {
            let mut routes = svd.routes_in_own_type(cusolver)?;
            routes.extend((T::EPS > f64::EPSILON).then(|| svd.approximate(cusolver)).transpose()?);
            Ok(routes)
        };
        let fastest = self.race((timer, a.shape()[0]), routes, |_, ()| svd.errors())?;
        Ok(VendorResult { reference: self.least_svd_errors(a, with_vectors)?, ..fastest })
    }

    /// The errors of the most accurate route that computes in the matrices' own type.
    fn least_svd_errors<T: Float>(&self, a: &Batch<T>, with_vectors: bool) -> Result<Errors> {
        let [count, m, n] = a.shape();
        let count = count.min(REFERENCE_MATRICES);
        let first = View::new(a.buffer(), 0, [count, m, n], [m * n, n, 1].map(|stride| stride as isize))?;
        let (svd, cusolver) = (Decomposition::new(&self.ctx, first, with_vectors)?, &self.copies[0]);
        let errors_of = |route| self.run_plainly(cusolver, route, count).and_then(|()| svd.errors());
        let all = svd.routes_in_own_type(cusolver)?.iter().map(errors_of).collect::<Result<Vec<_>>>()?;
        let total = |errors: &Errors| errors.residual + errors.orthogonality.unwrap_or(0.0);
        Ok(all.iter().fold(all[0], |least, other| if total(other) < total(&least) { *other } else { least }))
    }
}
