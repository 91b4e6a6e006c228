//! The vendor's routes for the eigendecomposition.
//!
//! The vendor works in place and on whichever triangle is faster, so it pays for one copy of the input.

use super::cusolver::{Cusolver, Handle, JacobiSettings, check, data_type};
use super::route::{Route, Step, Worker};
use super::vendor::{Vendor, VendorResult, addresses, target, with_triangle};
use crate::failure::Result;
use checks::Float;
use host::unstable::measure::copy;
use host::unstable::{Timer, eigh_error, eigvalsh_error};
use host::{Batch, Buffer, Context};

#[rustfmt::skip]
type Size = unsafe extern "C" fn(Handle, Handle, i32, i32, i64, i32, u64, i64, i32, u64, i32, *mut usize, *mut usize) -> i32;
#[rustfmt::skip]
type SizeBatched = unsafe extern "C" fn(Handle, Handle, i32, i32, i64, i32, u64, i64, i32, u64, i32, *mut usize, *mut usize, i64) -> i32;
#[rustfmt::skip]
type Syevd = unsafe extern "C" fn(Handle, Handle, i32, i32, i64, i32, u64, i64, i32, u64, i32, u64, usize, usize, usize, u64) -> i32;
#[rustfmt::skip]
type Syev = unsafe extern "C" fn(Handle, Handle, i32, i32, i64, i32, u64, i64, i32, u64, i32, u64, usize, usize, usize, u64, i64) -> i32;
type JacobiSize = unsafe extern "C" fn(Handle, i32, i32, i32, u64, i32, u64, *mut i32, Handle, i32) -> i32;
type Jacobi = unsafe extern "C" fn(Handle, i32, i32, i32, u64, i32, u64, u64, i32, u64, Handle, i32) -> i32;

/// `XsyevBatched` refuses larger batches, so it gets them in parts.
const SYEV_PART: usize = 16_384;
/// Past this order `syevjBatched` takes seconds.
const JACOBI_LIMIT: usize = 128;

/// The memory of the vendor's eigendecomposition of `a`.
struct Decomposition<'a, T> {
    ctx: &'a Context,
    a: &'a Batch<T>,
    /// `jobz`: 1 with eigenvectors, and 0 without.
    job: i32,
    vectors: Batch<T>,
    values: Batch<T>,
    /// Of each matrix's vectors and values.
    places: [Vec<u64>; 2],
    info: Buffer<i32>,
}

// In each route the types are the header's, the route borrows all the memory that the calls name, and a worker has
// the workspaces that they ask for.
impl<T: Float> Decomposition<'_, T> {
    fn route<'a>(&'a self, name: String, workspace: [usize; 2], step: Step<'a>) -> Route<'a, ()> {
        // SAFETY: the routes run one after the other on the context's stream.
        let fresh_copy =
            Step::once(|_| Ok(copy(self.a.view(), unsafe { target(self.ctx, &self.vectors) }?)?));
        Route { name, layout: (), steps: vec![fresh_copy, step], workspace, waits: true }
    }

    fn syev_batched(&self, cusolver: &Cusolver, upper: bool) -> Result<Route<'_, ()>> {
        let ([count, n, _], kind, fill, [vs, ws]) =
            (self.a.shape(), data_type::<T>(), upper.into(), &self.places);
        let (own, n, part, [mut device, mut host]) =
            (cusolver.handles[0], n as i64, count.min(SYEV_PART), [0; 2]);
        // SAFETY: as for all routes.
        let step = unsafe {
            let size = cusolver.function::<SizeBatched>("cusolverDnXsyevBatched_bufferSize")?;
            #[rustfmt::skip]
            check(size(
                own.solver, own.params, self.job, fill, n, kind, vs[0], n, kind, ws[0], kind,
                &mut device, &mut host, part as i64,
            ))?;
            let syev = cusolver.function::<Syev>("cusolverDnXsyevBatched")?;
            Step::once(move |Worker { handles, device, host }| {
                (0..count).step_by(part).try_for_each(|first| {
                    let (info, part) = (self.info.global().at(first as u32).address(), part.min(count - first));
                    #[rustfmt::skip]
                    let status = syev(
                        handles.solver, handles.params, self.job, fill, n, kind, vs[first], n, kind, ws[first], kind,
                        device.0, device.1, host.0, host.1, info, part as i64,
                    );
                    check(status)
                })
            })
        };
        Ok(self.route(with_triangle("XsyevBatched", upper), [device, host], step))
    }

    fn jacobi_batched(&self, cusolver: &Cusolver, upper: bool) -> Result<Route<'_, ()>> {
        let ([count, n, _], fill) = (self.a.shape().map(|length| length as i32), upper.into());
        let ([v, w], info, mut len) =
            (self.places.each_ref().map(|places| places[0]), self.info.global().address(), 0);
        // SAFETY: as for all routes.
        let step = unsafe {
            let settings = JacobiSettings::new(cusolver, "Syevj")?;
            let size = cusolver.typed::<T, JacobiSize>("cusolverDn?syevjBatched_bufferSize")?;
            check(size(
                cusolver.handles[0].solver,
                self.job,
                fill,
                n,
                v,
                n,
                w,
                &mut len,
                settings.handle(),
                count,
            ))?;
            let syevj = cusolver.typed::<T, Jacobi>("cusolverDn?syevjBatched")?;
            Step::once(move |Worker { handles, device, .. }| {
                check(syevj(
                    handles.solver,
                    self.job,
                    fill,
                    n,
                    v,
                    n,
                    w,
                    device.0,
                    len,
                    info,
                    settings.handle(),
                    count,
                ))
            })
        };
        Ok(self.route(with_triangle("syevjBatched", upper), [len as usize * size_of::<T>(), 0], step))
    }

    fn syevd(&self, cusolver: &Cusolver, upper: bool) -> Result<Route<'_, ()>> {
        let (n, kind, fill, [vs, ws]) =
            (self.a.shape()[1] as i64, data_type::<T>(), upper.into(), &self.places);
        let (own, info, [mut device, mut host]) = (cusolver.handles[0], self.info.global().address(), [0; 2]);
        // SAFETY: as for all routes.
        let step = unsafe {
            let size = cusolver.function::<Size>("cusolverDnXsyevd_bufferSize")?;
            #[rustfmt::skip]
            check(size(own.solver, own.params, self.job, fill, n, kind, vs[0], n, kind, ws[0], kind, &mut device, &mut host))?;
            let syevd = cusolver.function::<Syevd>("cusolverDnXsyevd")?;
            Step::each(move |Worker { handles, device, host }, index| {
                #[rustfmt::skip]
                let status = syevd(
                    handles.solver, handles.params, self.job, fill, n, kind, vs[index], n, kind, ws[index], kind,
                    device.0, device.1, host.0, host.1, info + 4 * index as u64,
                );
                check(status)
            })
        };
        Ok(self.route(with_triangle("Xsyevd", upper), [device, host], step))
    }
}

impl Vendor {
    pub fn fastest_eigh<T: Float>(
        &self,
        timer: &Timer<'_>,
        a: &Batch<T>,
        with_vectors: bool,
    ) -> Result<VendorResult> {
        let (ctx, [count, n, _]) = (&self.ctx, a.shape());
        let (vectors, values) = (Batch::<T>::zeros(ctx, a.shape())?, Batch::<T>::zeros(ctx, [count, 1, n])?);
        let (places, info) = ([&vectors, &values].map(addresses), Buffer::zeros(ctx, count)?);
        let eigen = Decomposition { ctx, a, job: with_vectors.into(), vectors, values, places, info };
        let routes = |cusolver| {
            let mut routes = Vec::new();
            for upper in [false, true] {
                routes.extend([eigen.syev_batched(cusolver, upper)?, eigen.syevd(cusolver, upper)?]);
                routes
                    .extend((n <= JACOBI_LIMIT).then(|| eigen.jacobi_batched(cusolver, upper)).transpose()?);
            }
            Ok(routes)
        };
        self.race((timer, count), routes, |_, ()| {
            if !with_vectors {
                return Ok(eigvalsh_error(a.view(), eigen.values.buffer())?);
            }
            Ok(eigh_error(a.view(), eigen.values.buffer(), eigen.vectors.view().transposed())?.into())
        })
    }
}
