//! The rows of QR, ours and the vendor's.
//!
//! The vendor gets the input in its own column-major layout for nothing, and works in place, so it pays for one
//! copy. With Q, both sides give R too: the vendor copies it out before `orgqr` overwrites it.

use super::cusolver::{Handle, check, function};
use super::row::{Bench, Errors, Measured, Row};
use super::suites::{Operation, Work};
use super::vendor::{Vendor, VendorResult, addresses, race};
use crate::failure::Result;
use crate::files::Stored;
use crate::options::Shape;
use checks::Float;
use host::unstable::{Timer, copy, copy_lower, qr_error, stages};
use host::{Batch, Buffer, Qr, Stream, View, ViewMut};

type Batched = unsafe extern "C" fn(Handle, i32, i32, u64, i32, u64, *mut i32, i32) -> i32;
type GeqrfSize = unsafe extern "C" fn(
    Handle,
    Handle,
    i64,
    i64,
    i32,
    u64,
    i64,
    i32,
    u64,
    i32,
    *mut usize,
    *mut usize,
) -> i32;
type Geqrf = unsafe extern "C" fn(
    Handle,
    Handle,
    i64,
    i64,
    i32,
    u64,
    i64,
    i32,
    u64,
    i32,
    u64,
    usize,
    *mut u8,
    usize,
    u64,
) -> i32;
type OrgqrSize = unsafe extern "C" fn(Handle, i32, i32, i32, u64, i32, u64, *mut i32) -> i32;
type Orgqr = unsafe extern "C" fn(Handle, i32, i32, i32, u64, i32, u64, u64, i32, u64) -> i32;

/// `geqrfBatched` gives a matrix one block, which past this many multiplications takes seconds.
const BATCHED_LIMIT: usize = 1 << 28;

impl Bench<'_> {
    pub fn measure_qr<T: Stored>(&self, work: Work) -> Result<Row> {
        let (ctx, Shape { count, m, n }, with_q) =
            (self.ctx, work.shape, work.operation == Operation::QrWithQ);
        let (qr, shape, k) = (Qr::new(ctx).precision(work.precision.into()), [count, m, n], m.min(n));
        let a = work.input.general::<T>(ctx, shape)?;
        let (timing, host_microseconds, (factor, parts)) = self.time(|| {
            let factor = qr.run(&a)?;
            let parts = if with_q { Some((factor.q()?, factor.r()?)) } else { None };
            Ok((factor, parts))
        })?;
        factor.check()?;
        let mut q = parts.map(|(q, _)| q);
        let result = Measured::new(
            timing,
            qr_error(a.view(), factor.raw().view(), factor.tau(), q.as_ref().map(Batch::view))?,
        );

        let (plan, q_plan) = (qr.prepare::<T>(shape)?, qr.prepare_q::<T>(shape, k)?);
        let bytes = plan.workspace_bytes().max(if with_q { q_plan.workspace_bytes() } else { 0 });
        let ((mut raw, mut tau), mut status) = (factor.into_raw(), Buffer::zeros(ctx, count)?);
        let mut workspace = Buffer::zeros(ctx, bytes)?;
        let enqueue = |stream: Stream<'_>| {
            plan.enqueue(stream, &a, &mut raw, &mut tau, &mut workspace, &mut status)?;
            q.iter_mut()
                .try_for_each(|q| q_plan.enqueue(stream, (&raw, &tau), q, &mut workspace, &mut status))
        };
        let stages = self.with_stages.then(|| stages(ctx, enqueue)).transpose()?;
        let vendor =
            self.vendor.as_ref().map(|vendor| vendor.fastest_qr(&self.timer, &a, with_q)).transpose()?;
        Ok(Row::new(work, (format!("{plan:?}"), bytes), (result, host_microseconds), vendor, stages))
    }
}

impl Vendor {
    pub fn fastest_qr<T: Float>(
        &self,
        timer: &Timer<'_>,
        a: &Batch<T>,
        with_q: bool,
    ) -> Result<VendorResult> {
        let (ctx, solver, [count, m, n]) = (&self.ctx, &self.solver, a.shape());
        let (k, kind, letter) =
            (m.min(n), i32::from(size_of::<T>() == 8), if size_of::<T>() == 8 { 'D' } else { 'S' });
        let ([rows, columns, order], [long_rows, long_columns]) =
            ([m, n, k].map(|x| x as i32), [m, n].map(|x| x as i64));
        let (mut input, mut raw) =
            (Batch::<T>::zeros(ctx, [count, n, m])?, Batch::<T>::zeros(ctx, [count, n, m])?);
        let (tau, mut r) = (Batch::<T>::zeros(ctx, [count, 1, k])?, Batch::<T>::zeros(ctx, [count, n, k])?);
        copy(a.view().transposed(), (&mut input).into())?;
        let places = [&raw, &tau].map(addresses);
        let arrays = [Buffer::from_slice(ctx, &places[0])?, Buffer::from_slice(ctx, &places[1])?];
        let [first, first_tau] = [places[0][0], places[1][0]];

        let (mut device_bytes, mut host_bytes, mut q_len) = (0, 0, 0);
        // SAFETY: each function has the type that its header declares. The two that run read no matrix.
        let (batched, geqrf, orgqr): (Batched, Geqrf, Orgqr) = unsafe {
            let size: GeqrfSize = function(solver.library, "cusolverDnXgeqrf_bufferSize")?;
            #[rustfmt::skip]
            check(size(
                solver.handle, solver.params, long_rows, long_columns, kind, first, long_rows, kind, first_tau, kind,
                &mut device_bytes, &mut host_bytes,
            ))?;
            let size: OrgqrSize = function(solver.library, &format!("cusolverDn{letter}orgqr_bufferSize"))?;
            check(size(solver.handle, rows, order, order, first, rows, first_tau, &mut q_len))?;
            (
                function(self.blas.library, &format!("cublas{letter}geqrfBatched"))?,
                function(solver.library, "cusolverDnXgeqrf")?,
                function(solver.library, &format!("cusolverDn{letter}orgqr"))?,
            )
        };
        let workspace = Buffer::<u8>::zeros(ctx, device_bytes.max(q_len as usize * size_of::<T>()))?;
        let (mut host, info) = (vec![0; host_bytes], Buffer::<i32>::zeros(ctx, 1)?);
        let (scratch, info, each) =
            (workspace.global().address(), info.global().address(), || places[0].iter().zip(&places[1]));
        let first_rows = |raw: &Batch<T>, rows: usize, columns: usize| {
            // SAFETY: these are parts of a batch that outlives the timing.
            unsafe {
                View::from_raw(
                    ctx,
                    raw.buffer().global().address(),
                    [count, rows, columns],
                    [(m * n) as isize, 1, m as isize],
                )
            }
        };

        // SAFETY: all these buffers have the sizes that the routines ask for, and outlive the timing.
        let mut run = |is_batched: bool, with_q: bool, raw: &mut Batch<T>| unsafe {
            copy(input.view(), (&mut *raw).into())?;
            if is_batched {
                let [a, tau] = arrays.each_ref().map(|array| array.global().address());
                check(batched(self.blas.handle, rows, columns, a, rows, tau, &mut 0, count as i32))?;
            }
            for (&a, &tau) in each().filter(|_| !is_batched) {
                #[rustfmt::skip]
                check(geqrf(
                    solver.handle, solver.params, long_rows, long_columns, kind, a, long_rows, kind, tau, kind,
                    scratch, device_bytes, host.as_mut_ptr(), host_bytes, info,
                ))?;
            }
            if with_q {
                copy_lower(first_rows(raw, k, n)?.transposed(), ViewMut::from(&mut r))?;
                each().try_for_each(|(&a, &tau)| {
                    check(orgqr(solver.handle, rows, order, order, a, rows, tau, scratch, q_len, info))
                })?;
            }
            Ok(())
        };

        // Both routes end with the same loop of `orgqr`, so they race without it.
        let routes = if count > 2 { [true, false] } else { [false, true] };
        let routes = routes.into_iter().filter(|&is_batched| !is_batched || m * n * k <= BATCHED_LIMIT);
        // `Xgeqrf` takes longer than a launch for every eight columns.
        let launches = |is_batched| if is_batched { 1 } else { count * (1 + k / 8) };
        let (is_batched, mut timing) = race(timer, routes, launches, |route| run(route, false, &mut raw))?;
        let mut with_its_q = Batch::<T>::zeros(ctx, [count, n, m])?;
        if with_q {
            // The routines know the addresses of `raw`, so Q is made there, and the raw form moves aside.
            copy(raw.view(), (&mut with_its_q).into())?;
            timing = timer.time(|| run(is_batched, true, &mut raw))?.0;
            std::mem::swap(&mut raw, &mut with_its_q);
        }
        let q = with_q.then(|| first_rows(&with_its_q, m, k)).transpose()?;
        let errors: Errors = qr_error(a.view(), raw.view().transposed(), tau.buffer(), q)?.into();
        let route = format!(
            "{}{}",
            if is_batched { "geqrfBatched" } else { "Xgeqrf" },
            if with_q { ", orgqr" } else { "" }
        );
        Ok(VendorResult { route, result: Measured::new(timing, errors) })
    }
}
