//! The vendor's routes for QR.
//!
//! The vendor gets the input in its own column-major layout for nothing, and works in place, so it pays for one
//! copy. With Q, both sides give R too: the vendor copies it out before `orgqr` overwrites it.

use super::cusolver::{Cusolver, Handle, check, data_type};
use super::route::{Route, Step, Worker};
use super::vendor::{Vendor, VendorResult, addresses, target};
use crate::failure::Result;
use checks::Float;
use host::unstable::measure::{copy, copy_lower};
use host::unstable::{Timer, qr_error};
use host::{Batch, Buffer, Context, View};

type Batched = unsafe extern "C" fn(Handle, i32, i32, u64, i32, u64, *mut i32, i32) -> i32;
#[rustfmt::skip]
type GeqrfSize = unsafe extern "C" fn(Handle, Handle, i64, i64, i32, u64, i64, i32, u64, i32, *mut usize, *mut usize) -> i32;
#[rustfmt::skip]
type Geqrf = unsafe extern "C" fn(Handle, Handle, i64, i64, i32, u64, i64, i32, u64, i32, u64, usize, usize, usize, u64) -> i32;
type OrgqrSize = unsafe extern "C" fn(Handle, i32, i32, i32, u64, i32, u64, *mut i32) -> i32;
type Orgqr = unsafe extern "C" fn(Handle, i32, i32, i32, u64, i32, u64, u64, i32, u64) -> i32;

/// `geqrfBatched` gives a matrix one block, which past this many multiplications takes seconds.
const BATCHED_LIMIT: usize = 1 << 28;

/// The memory of the vendor's QR. Each batch is column-major, so it has the shape of the transposes.
struct Householder<'a, T> {
    ctx: &'a Context,
    /// Of A.
    shape: [usize; 3],
    input: Batch<T>,
    raw: Batch<T>,
    tau: Batch<T>,
    r: Batch<T>,
    /// Of each raw form and each τ, on the host and on the device.
    places: [Vec<u64>; 2],
    pointers: [Buffer<u64>; 2],
    info: Buffer<i32>,
}

impl<'a, T: Float> Householder<'a, T> {
    fn new(ctx: &'a Context, a: &Batch<T>) -> Result<Self> {
        let (shape @ [count, m, n], zeros) = (a.shape(), |shape| Batch::<T>::zeros(ctx, shape));
        let (mut input, raw) = (zeros([count, n, m])?, zeros([count, n, m])?);
        let (tau, r) = (zeros([count, 1, m.min(n)])?, zeros([count, n, m.min(n)])?);
        copy(a.view().transposed(), (&mut input).into())?;
        let places = [&raw, &tau].map(addresses);
        let pointers = [Buffer::from_slice(ctx, &places[0])?, Buffer::from_slice(ctx, &places[1])?];
        Ok(Self { ctx, shape, input, raw, tau, r, places, pointers, info: Buffer::zeros(ctx, count)? })
    }

    /// The top left corner of the matrices in a batch like `raw`.
    fn corner(&self, batch: &Batch<T>, rows: usize, columns: usize) -> Result<View<'_, T>> {
        let ([count, m, n], start) = (self.shape, batch.buffer().global().address());
        // SAFETY: these are parts of a batch that outlives the race.
        Ok(unsafe {
            View::from_raw(self.ctx, start, [count, rows, columns], [(m * n) as isize, 1, m as isize])
        }?)
    }

    fn factor(&self, cusolver: &Cusolver, is_batched: bool) -> Result<Route<'_, bool>> {
        let ([count, m, n], kind, [raws, taus]) =
            (self.shape.map(|length| length as i64), data_type::<T>(), &self.places);
        let (own, info, [mut device, mut host]) = (cusolver.handles[0], self.info.global().address(), [0; 2]);
        // SAFETY: the types are the headers', the route borrows all the memory that the calls name, and a worker has
        // the workspaces that they ask for. The routes run one after the other on the context's stream.
        let steps = unsafe {
            let fresh_copy = Step::once(|_| Ok(copy(self.input.view(), target(self.ctx, &self.raw)?)?));
            let factor = if is_batched {
                let geqrf = cusolver.typed::<T, Batched>("cublas?geqrfBatched")?;
                let [raws, taus] = self.pointers.each_ref().map(|pointers| pointers.global().address());
                let [count, m, n] = [count, m, n].map(|length| length as i32);
                Step::once(move |worker| {
                    check(geqrf(worker.handles.blas, m, n, raws, m, taus, &mut 0, count))
                })
            } else {
                let size = cusolver.function::<GeqrfSize>("cusolverDnXgeqrf_bufferSize")?;
                check(size(
                    own.solver,
                    own.params,
                    m,
                    n,
                    kind,
                    raws[0],
                    m,
                    kind,
                    taus[0],
                    kind,
                    &mut device,
                    &mut host,
                ))?;
                let geqrf = cusolver.function::<Geqrf>("cusolverDnXgeqrf")?;
                Step::each(move |Worker { handles, device, host }, index| {
                    #[rustfmt::skip]
                    let status = geqrf(
                        handles.solver, handles.params, m, n, kind, raws[index], m, kind, taus[index], kind,
                        device.0, device.1, host.0, host.1, info + 4 * index as u64,
                    );
                    check(status)
                })
            };
            vec![fresh_copy, factor]
        };
        let name = if is_batched { "geqrfBatched" } else { "Xgeqrf" }.into();
        Ok(Route { name, layout: is_batched, steps, workspace: [device, host], waits: false })
    }

    /// Adds the steps that copy R out, and put Q in the place of the raw form.
    fn unpack<'b>(&'b self, cusolver: &Cusolver, mut route: Route<'b, bool>) -> Result<Route<'b, bool>> {
        let ([_, m, n], [raws, taus], mut len) = (self.shape, &self.places, 0);
        let ([rows, k], info) = ([m, m.min(n)].map(|length| length as i32), self.info.global().address());
        // SAFETY: as for `factor`.
        unsafe {
            let size = cusolver.typed::<T, OrgqrSize>("cusolverDn?orgqr_bufferSize")?;
            check(size(cusolver.handles[0].solver, rows, k, k, raws[0], rows, taus[0], &mut len))?;
            let orgqr = cusolver.typed::<T, Orgqr>("cusolverDn?orgqr")?;
            let upper = self.corner(&self.raw, m.min(n), n)?;
            route
                .steps
                .push(Step::once(move |_| Ok(copy_lower(upper.transposed(), target(self.ctx, &self.r)?)?)));
            route.steps.push(Step::each(move |Worker { handles, device, .. }, index| {
                let info = info + 4 * index as u64;
                check(orgqr(handles.solver, rows, k, k, raws[index], rows, taus[index], device.0, len, info))
            }));
        }
        route.workspace[0] = route.workspace[0].max(len as usize * size_of::<T>());
        Ok(Route { name: route.name + ", orgqr", ..route })
    }
}

impl Vendor {
    pub fn fastest_qr<T: Float>(
        &self,
        timer: &Timer<'_>,
        a: &Batch<T>,
        with_q: bool,
    ) -> Result<VendorResult> {
        let (qr, [count, m, n]) = (&Householder::new(&self.ctx, a)?, a.shape());
        let routes = |cusolver| {
            let kinds = [true, false]
                .into_iter()
                .filter(|&is_batched| !is_batched || m * n * m.min(n) <= BATCHED_LIMIT);
            let routes = kinds.map(|is_batched| qr.factor(cusolver, is_batched));
            routes.map(|route| if with_q { qr.unpack(cusolver, route?) } else { route }).collect()
        };
        self.race((timer, count), routes, |cusolver, &is_batched| {
            let mut q = Batch::<T>::zeros(&self.ctx, qr.raw.shape())?;
            if with_q {
                // Q has overwritten the raw form, so it moves aside, and the same routine makes that again.
                copy(qr.raw.view(), (&mut q).into())?;
                self.run_plainly(cusolver, &qr.factor(cusolver, is_batched)?, count)?;
            }
            let q = with_q.then(|| qr.corner(&q, m, m.min(n))).transpose()?;
            Ok(qr_error(a.view(), qr.raw.view().transposed(), qr.tau.buffer(), q)?.into())
        })
    }
}
