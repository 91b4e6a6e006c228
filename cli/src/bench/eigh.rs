//! The rows of the eigendecomposition, ours and the vendor's.
//!
//! The vendor works in place and on whichever triangle is faster, so it pays for one copy of the input.

use super::cusolver::{Handle, check, function};
use super::row::{Bench, Measured, Row};
use super::suites::Work;
use super::vendor::{Vendor, VendorResult, addresses, race};
use crate::failure::Result;
use crate::files::Stored;
use crate::options::Shape;
use checks::Float;
use host::unstable::{Timer, copy, eigh_error, stages};
use host::{Batch, Buffer, Eigh, Stream};
use std::ptr::null_mut;

#[rustfmt::skip]
type Size = unsafe extern "C" fn(Handle, Handle, i32, i32, i64, i32, u64, i64, i32, u64, i32, *mut usize, *mut usize) -> i32;
#[rustfmt::skip]
type SizeBatched = unsafe extern "C" fn(Handle, Handle, i32, i32, i64, i32, u64, i64, i32, u64, i32, *mut usize, *mut usize, i64) -> i32;
#[rustfmt::skip]
type Syevd = unsafe extern "C" fn(Handle, Handle, i32, i32, i64, i32, u64, i64, i32, u64, i32, u64, usize, *mut u8, usize, u64) -> i32;
#[rustfmt::skip]
type Syev = unsafe extern "C" fn(Handle, Handle, i32, i32, i64, i32, u64, i64, i32, u64, i32, u64, usize, *mut u8, usize, u64, i64) -> i32;
type JacobiSize = unsafe extern "C" fn(Handle, i32, i32, i32, u64, i32, u64, *mut i32, Handle, i32) -> i32;
type Jacobi = unsafe extern "C" fn(Handle, i32, i32, i32, u64, i32, u64, u64, i32, u64, Handle, i32) -> i32;

const WITH_VECTORS: i32 = 1;
/// `XsyevBatched` refuses larger batches, so it gets them in parts.
const SYEV_PART: usize = 16_384;
/// Past this order `syevjBatched` takes seconds.
const JACOBI_LIMIT: usize = 128;

#[derive(Clone, Copy, PartialEq, Debug)]
enum Routine {
    SyevjBatched,
    XsyevBatched,
    Xsyevd,
}

impl Bench<'_> {
    pub fn measure_eigh<T: Stored>(&self, work: Work) -> Result<Row> {
        let (ctx, Shape { count, m, n }) = (self.ctx, work.shape);
        let eigh = Eigh::new(ctx).precision(work.precision.into());
        let (plan, a) = (eigh.prepare::<T>([count, m, n])?, work.input.symmetric::<T>(ctx, count, n)?);
        let (timing, host_microseconds, eigen) = self.time(|| eigh.run(&a))?;
        eigen.check()?;
        let (mut values, vectors) = eigen.into_parts();
        let mut vectors = vectors.map_or_else(|| Batch::zeros(ctx, a.shape()), Ok)?;
        let result = Measured::new(timing, eigh_error(a.view(), &values, vectors.view())?);

        let (mut workspace, mut status) =
            (Buffer::zeros(ctx, plan.workspace_bytes())?, Buffer::zeros(ctx, count)?);
        let enqueue = |stream: Stream<'_>| {
            plan.enqueue(stream, &a, &mut values, &mut vectors, &mut workspace, &mut status)
        };
        let stages = self.with_stages.then(|| stages(ctx, enqueue)).transpose()?;
        let vendor = self.vendor.as_ref().map(|vendor| vendor.fastest_eigh(&self.timer, &a)).transpose()?;
        Ok(Row::new(
            work,
            (format!("{plan:?}"), plan.workspace_bytes()),
            (result, host_microseconds),
            vendor,
            stages,
        ))
    }
}

impl Vendor {
    pub fn fastest_eigh<T: Float>(&self, timer: &Timer<'_>, a: &Batch<T>) -> Result<VendorResult> {
        let (ctx, solver, [count, n, _]) = (&self.ctx, &self.solver, a.shape());
        let (kind, letter) = (i32::from(size_of::<T>() == 8), if size_of::<T>() == 8 { 'D' } else { 'S' });
        let (mut v, w) = (Batch::<T>::zeros(ctx, a.shape())?, Batch::<T>::zeros(ctx, [count, 1, n])?);
        let ([vs, ws], info) = ([&v, &w].map(addresses), Buffer::<i32>::zeros(ctx, count)?);
        let (handle, params, order, part) =
            (solver.handle, solver.params, n as i64, count.min(SYEV_PART) as i64);
        let (library, info) = (solver.library, info.global());

        let (mut jacobi_params, mut sizes, mut jacobi_len) = (null_mut(), [[0; 2]; 4], 0);
        // SAFETY: each function has the type that its header declares. Those that run read no matrix.
        let (syevd, syev, jacobi, destroy): (Syevd, Syev, Jacobi, unsafe extern "C" fn(Handle) -> i32) = unsafe {
            check(function::<unsafe extern "C" fn(*mut Handle) -> i32>(
                library,
                "cusolverDnCreateSyevjInfo",
            )?(&mut jacobi_params))?;
            let size: Size = function(library, "cusolverDnXsyevd_bufferSize")?;
            let size_batched: SizeBatched = function(library, "cusolverDnXsyevBatched_bufferSize")?;
            for (fill, [[a, b], [c, d]]) in (0..).zip(sizes.as_chunks_mut().0) {
                check(size(
                    handle,
                    params,
                    WITH_VECTORS,
                    fill,
                    order,
                    kind,
                    vs[0],
                    order,
                    kind,
                    ws[0],
                    kind,
                    a,
                    b,
                ))?;
                check(size_batched(
                    handle,
                    params,
                    WITH_VECTORS,
                    fill,
                    order,
                    kind,
                    vs[0],
                    order,
                    kind,
                    ws[0],
                    kind,
                    c,
                    d,
                    part,
                ))?;
            }
            if n <= JACOBI_LIMIT {
                let size: JacobiSize =
                    function(library, &format!("cusolverDn{letter}syevjBatched_bufferSize"))?;
                check(size(
                    handle,
                    WITH_VECTORS,
                    0,
                    n as i32,
                    vs[0],
                    n as i32,
                    ws[0],
                    &mut jacobi_len,
                    jacobi_params,
                    count as i32,
                ))?;
            }
            (
                function(library, "cusolverDnXsyevd")?,
                function(library, "cusolverDnXsyevBatched")?,
                function(library, &format!("cusolverDn{letter}syevjBatched"))?,
                function(library, "cusolverDnDestroySyevjInfo")?,
            )
        };
        let [bytes, host_bytes] = [0, 1].map(|side| sizes.iter().map(|pair| pair[side]).fold(0, usize::max));
        let (workspace, mut host) =
            (Buffer::<u8>::zeros(ctx, bytes.max(jacobi_len as usize * size_of::<T>()))?, vec![0; host_bytes]);
        let (scratch, host) = (workspace.global().address(), host.as_mut_ptr());

        #[rustfmt::skip]
        // SAFETY: all these buffers have the sizes that the routines ask for, and outlive the timing.
        let run = |(routine, fill): (Routine, i32)| unsafe {
            copy(a.view(), (&mut v).into())?;
            let step = match routine { Routine::SyevjBatched => count, Routine::XsyevBatched => SYEV_PART, Routine::Xsyevd => 1 };
            (0..count).step_by(step).try_for_each(|i| {
                let (v, w, info, part) = (vs[i], ws[i], info.at(i as u32).address(), step.min(count - i));
                check(match routine {
                    Routine::SyevjBatched => jacobi(
                        handle, WITH_VECTORS, fill, n as i32, v, n as i32, w, scratch, jacobi_len, info, jacobi_params, part as i32,
                    ),
                    Routine::XsyevBatched => syev(
                        handle, params, WITH_VECTORS, fill, order, kind, v, order, kind, w, kind, scratch, bytes, host, host_bytes, info, part as i64,
                    ),
                    Routine::Xsyevd => syevd(
                        handle, params, WITH_VECTORS, fill, order, kind, v, order, kind, w, kind, scratch, bytes, host, host_bytes, info,
                    ),
                })
            })
        };
        let routines = [Routine::XsyevBatched, Routine::SyevjBatched, Routine::Xsyevd].into_iter();
        let routes = routines.filter(|&routine| routine != Routine::SyevjBatched || n <= JACOBI_LIMIT);
        // `Xsyevd` takes longer than a launch for every eight columns.
        let launches = |(routine, _)| if routine == Routine::Xsyevd { count * (10 + n / 8) } else { 1 };
        let outcome = race(timer, routes.flat_map(|routine| [(routine, 0), (routine, 1)]), launches, run);
        // SAFETY: the handle is live, and is not used again.
        check(unsafe { destroy(jacobi_params) })?;

        let ((routine, fill), timing) = outcome?;
        let error = eigh_error(a.view(), w.buffer(), v.view().transposed())?;
        let route = format!("{routine:?}, {}", if fill == 1 { "upper" } else { "lower" });
        Ok(VendorResult { route, result: Measured::new(timing, error) })
    }
}
