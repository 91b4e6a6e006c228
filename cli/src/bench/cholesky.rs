//! The vendor's routes for Cholesky.
//!
//! The vendor works in place, in its own column-major layout, on whichever triangle is faster. It pays for one
//! copy of the input that zeroes the other triangle.

use super::cusolver::{Cusolver, Handle, check, data_type};
use super::route::{Route, Step, Worker};
use super::vendor::{Vendor, VendorResult, addresses, target, with_triangle};
use crate::failure::Result;
use checks::Float;
use host::unstable::measure::copy_lower;
use host::unstable::{Timer, cholesky_error};
use host::{Batch, Buffer, Context};

type Batched = unsafe extern "C" fn(Handle, i32, i32, u64, i32, u64, i32) -> i32;
type Size = unsafe extern "C" fn(Handle, Handle, i32, i64, i32, u64, i64, i32, *mut usize, *mut usize) -> i32;
type Single =
    unsafe extern "C" fn(Handle, Handle, i32, i64, i32, u64, i64, i32, u64, usize, usize, usize, u64) -> i32;

/// `potrfBatched` is made for small matrices, and takes seconds past this order.
const BATCHED_LIMIT: usize = 8192;

/// The memory of the vendor's factorization of `a` into `l`.
pub(super) struct Potrf<'a, T> {
    ctx: &'a Context,
    a: &'a Batch<T>,
    l: &'a Batch<T>,
    places: Vec<u64>,
    pointers: Buffer<u64>,
    info: Buffer<i32>,
}

impl<'a, T: Float> Potrf<'a, T> {
    pub fn new(ctx: &'a Context, a: &'a Batch<T>, l: &'a Batch<T>) -> Result<Self> {
        let places = addresses(l);
        let (pointers, info) = (Buffer::from_slice(ctx, &places)?, Buffer::zeros(ctx, places.len())?);
        Ok(Self { ctx, a, l, places, pointers, info })
    }

    fn copy(&self, upper: bool) -> Step<'_> {
        Step::once(move |_| {
            // SAFETY: the routes run one after the other on the context's stream.
            let (from, to) = (self.a.view(), unsafe { target(self.ctx, self.l) }?);
            // Column-major and upper is row-major and lower.
            Ok(if upper { copy_lower(from, to) } else { copy_lower(from.transposed(), to.transposed()) }?)
        })
    }

    pub fn batched(&self, cusolver: &Cusolver, upper: bool) -> Result<Route<'_, bool>> {
        let [count, n, _] = self.a.shape().map(|length| length as i32);
        let (pointers, info) = (self.pointers.global().address(), self.info.global().address());
        // SAFETY: the type is the header's, and the route borrows all the memory that the call names.
        let factor = unsafe {
            let potrf = cusolver.typed::<T, Batched>("cusolverDn?potrfBatched")?;
            Step::once(move |worker| {
                check(potrf(worker.handles.solver, upper.into(), n, pointers, n, info, count))
            })
        };
        let (name, steps) = (with_triangle("potrfBatched", upper), vec![self.copy(upper), factor]);
        Ok(Route { name, layout: upper, steps, workspace: [0; 2], waits: false })
    }

    fn looped(&self, cusolver: &Cusolver, upper: bool) -> Result<Route<'_, bool>> {
        let (n, kind, fill, places) =
            (self.a.shape()[1] as i64, data_type::<T>(), upper.into(), &self.places);
        let (own, info, [mut device, mut host]) = (cusolver.handles[0], self.info.global().address(), [0; 2]);
        // SAFETY: as for `batched`, and a worker has the workspaces that the first call asks for.
        let factor = unsafe {
            let size = cusolver.function::<Size>("cusolverDnXpotrf_bufferSize")?;
            check(size(own.solver, own.params, fill, n, kind, places[0], n, kind, &mut device, &mut host))?;
            let potrf = cusolver.function::<Single>("cusolverDnXpotrf")?;
            Step::each(move |Worker { handles, device, host }, index| {
                #[rustfmt::skip]
                let status = potrf(
                    handles.solver, handles.params, fill, n, kind, places[index], n, kind,
                    device.0, device.1, host.0, host.1, info + 4 * index as u64,
                );
                check(status)
            })
        };
        let (name, steps) = (with_triangle("Xpotrf", upper), vec![self.copy(upper), factor]);
        Ok(Route { name, layout: upper, steps, workspace: [device, host], waits: false })
    }
}

impl Vendor {
    pub fn fastest_cholesky<T: Float>(&self, timer: &Timer<'_>, a: &Batch<T>) -> Result<VendorResult> {
        let ([count, n, _], l) = (a.shape(), Batch::<T>::zeros(&self.ctx, a.shape())?);
        let potrf = Potrf::new(&self.ctx, a, &l)?;
        let routes = |cusolver| {
            let batched = [false, true].into_iter().filter(|_| n <= BATCHED_LIMIT);
            let looped = [false, true].map(|upper| potrf.looped(cusolver, upper));
            batched.map(|upper| potrf.batched(cusolver, upper)).chain(looped).collect()
        };
        self.race((timer, count), routes, |_, &upper| {
            Ok(cholesky_error(a.view(), if upper { l.view() } else { l.view().transposed() })?.into())
        })
    }
}
