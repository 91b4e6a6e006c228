//! The vendor's routes for LU, and for the solves and inverses of general matrices.
//!
//! The vendor gets the input in its own column-major layout for nothing, and works in place, so it pays for one copy of
//! what it overwrites.

use super::cusolver::{Cusolver, Handle, check, data_type};
use super::route::{Route, Step, Worker};
use super::vendor::{Vendor, VendorResult, addresses, target};
use crate::failure::Result;
use checks::Float;
use host::unstable::measure::copy;
use host::unstable::{Timer, lu_error, solve_error};
use host::{Batch, Buffer, Context};

type GetrfBatched = unsafe extern "C" fn(Handle, i32, u64, i32, u64, u64, i32) -> i32;
type GetrsBatched =
    unsafe extern "C" fn(Handle, i32, i32, i32, u64, i32, u64, u64, i32, *mut i32, i32) -> i32;
type GetriBatched = unsafe extern "C" fn(Handle, i32, u64, i32, u64, u64, i32, u64, i32) -> i32;
type MatinvBatched = unsafe extern "C" fn(Handle, i32, u64, i32, u64, i32, u64, i32) -> i32;
type GetrfSize =
    unsafe extern "C" fn(Handle, Handle, i64, i64, i32, u64, i64, i32, *mut usize, *mut usize) -> i32;
type Getrf = unsafe extern "C" fn(
    Handle,
    Handle,
    i64,
    i64,
    i32,
    u64,
    i64,
    u64,
    i32,
    u64,
    usize,
    usize,
    usize,
    u64,
) -> i32;
type Getrs =
    unsafe extern "C" fn(Handle, Handle, i32, i64, i64, i32, u64, i64, u64, i32, u64, i64, u64) -> i32;

/// `getrfBatched` is made for small matrices, and takes seconds past this order.
const BATCHED_LIMIT: usize = 2048;
/// The largest order of `matinvBatched`.
const MATINV_LIMIT: usize = 32;
const PLAIN: i32 = 0;

/// What is wanted beside the factors.
#[derive(Clone, Copy)]
pub enum Use<'a, T> {
    Nothing,
    Solution(&'a Batch<T>),
    Inverse,
}

#[derive(Clone, Copy, PartialEq)]
enum Routine {
    /// `getrfBatched`, with `getrsBatched` for any right-hand sides.
    Batched,
    /// The same with `getriBatched`.
    Getri,
    Matinv,
    /// `Xgetrf`, with `Xgetrs`.
    Looped,
}

/// The memory of the vendor's LU. Each batch is column-major, so it has the shape of the transposes.
struct Gesv<'a, T> {
    ctx: &'a Context,
    /// A and B, which stay.
    inputs: [Batch<T>; 2],
    lu: Batch<T>,
    x: Batch<T>,
    /// Of each A, each LU and each X, on the host and on the device.
    places: [Vec<u64>; 3],
    pointers: Vec<Buffer<u64>>,
    /// The batched routines' pivots have 32 bits, and the others' 64.
    pivots: (Buffer<i32>, Buffer<u64>),
    info: Buffer<i32>,
}

impl<'a, T: Float> Gesv<'a, T> {
    fn new(ctx: &'a Context, a: &Batch<T>, wanted: Use<'_, T>) -> Result<Self> {
        let ([count, m, n], zeros) = (a.shape(), |shape| Batch::<T>::zeros(ctx, shape));
        let by_columns = |batch: &Batch<T>| {
            let mut stored = zeros(batch.view().transposed().shape())?;
            copy(batch.view().transposed(), (&mut stored).into()).map(|()| stored)
        };
        let b = match wanted {
            Use::Nothing => zeros([count, 0, n]),
            Use::Solution(b) => by_columns(b),
            Use::Inverse => Batch::from_slice(ctx, [count, n, n], &checks::identity(n).repeat(count)),
        }?;
        let (lu, x, inputs) = (zeros([count, n, m])?, zeros(b.shape())?, [by_columns(a)?, b]);
        let places = [&inputs[0], &lu, &x].map(addresses);
        let pointers =
            places.iter().map(|places| Buffer::from_slice(ctx, places)).collect::<host::Result<_>>()?;
        let pivots = (Buffer::zeros(ctx, count * m.min(n))?, Buffer::zeros(ctx, count * m.min(n))?);
        Ok(Self { ctx, inputs, lu, x, places, pointers, pivots, info: Buffer::zeros(ctx, count)? })
    }

    fn fresh_copy<'b>(&'b self, from: &'b Batch<T>, to: &'b Batch<T>) -> Step<'b> {
        // SAFETY: the routes run one after the other on the context's stream.
        Step::once(move |_| Ok(copy(from.view(), unsafe { target(self.ctx, to) }?)?))
    }

    fn batched(&self, cusolver: &Cusolver, routine: Routine) -> Result<Route<'_, Routine>> {
        let [count, columns, n] = self.x.shape().map(|length| length as i32);
        let [a, lu, x] = [0, 1, 2].map(|which| self.pointers[which].global().address());
        let [pivots, info] = [&self.pivots.0, &self.info].map(|integers| integers.global().address());
        // SAFETY: the types are the header's, and the route borrows all the memory that the calls name.
        let (name, steps) = unsafe {
            let getrf = cusolver.typed::<T, GetrfBatched>("cublas?getrfBatched")?;
            let factor =
                Step::once(move |worker| check(getrf(worker.handles.blas, n, lu, n, pivots, info, count)));
            let fresh_a = self.fresh_copy(&self.inputs[0], &self.lu);
            match routine {
                Routine::Matinv => {
                    let matinv = cusolver.typed::<T, MatinvBatched>("cublas?matinvBatched")?;
                    let invert =
                        move |worker: Worker| check(matinv(worker.handles.blas, n, a, n, x, n, info, count));
                    ("matinvBatched", vec![Step::once(invert)])
                }
                Routine::Getri => {
                    let getri = cusolver.typed::<T, GetriBatched>("cublas?getriBatched")?;
                    let invert = move |worker: Worker| {
                        check(getri(worker.handles.blas, n, lu, n, pivots, x, n, info, count))
                    };
                    ("getrfBatched, getriBatched", vec![fresh_a, factor, Step::once(invert)])
                }
                _ if columns == 0 => ("getrfBatched", vec![fresh_a, factor]),
                _ => {
                    let getrs = cusolver.typed::<T, GetrsBatched>("cublas?getrsBatched")?;
                    let solve = move |worker: Worker| {
                        check(getrs(
                            worker.handles.blas,
                            PLAIN,
                            n,
                            columns,
                            lu,
                            n,
                            pivots,
                            x,
                            n,
                            &mut 0,
                            count,
                        ))
                    };
                    let fresh_b = self.fresh_copy(&self.inputs[1], &self.x);
                    ("getrfBatched, getrsBatched", vec![fresh_a, factor, fresh_b, Step::once(solve)])
                }
            }
        };
        Ok(Route { name: name.into(), layout: routine, steps, workspace: [0; 2], waits: false })
    }

    fn looped(&self, cusolver: &Cusolver) -> Result<Route<'_, Routine>> {
        let ([_, n, m], columns) = (self.lu.shape().map(|length| length as i64), self.x.shape()[1] as i64);
        let (own, kind, [_, lu, x], [mut device, mut host]) =
            (cusolver.handles[0], data_type::<T>(), &self.places, [0; 2]);
        let (pivots, info) = (self.pivots.1.global(), self.info.global());
        // SAFETY: as for `batched`, and a worker has the workspaces that the first call asks for.
        let solve = unsafe {
            let size = cusolver.function::<GetrfSize>("cusolverDnXgetrf_bufferSize")?;
            check(size(own.solver, own.params, m, n, kind, lu[0], m, kind, &mut device, &mut host))?;
            let getrf = cusolver.function::<Getrf>("cusolverDnXgetrf")?;
            let getrs = cusolver.function::<Getrs>("cusolverDnXgetrs")?;
            Step::each(move |Worker { handles, device, host }, index| {
                let (solver, params, lu) = (handles.solver, handles.params, lu[index]);
                let (pivots, info) =
                    (pivots.offset(index as i64 * m.min(n)).address(), info.offset(index as i64).address());
                check(getrf(
                    solver, params, m, n, kind, lu, m, pivots, kind, device.0, device.1, host.0, host.1, info,
                ))?;
                match columns {
                    0 => Ok(()),
                    _ => check(getrs(
                        solver, params, PLAIN, n, columns, kind, lu, n, pivots, kind, x[index], n, info,
                    )),
                }
            })
        };
        let mut steps = vec![self.fresh_copy(&self.inputs[0], &self.lu)];
        steps.extend(
            (columns > 0).then(|| self.fresh_copy(&self.inputs[1], &self.x)).into_iter().chain([solve]),
        );
        let name = if columns > 0 { "Xgetrf, Xgetrs" } else { "Xgetrf" }.into();
        Ok(Route { name, layout: Routine::Looped, steps, workspace: [device, host], waits: false })
    }
}

impl Vendor {
    pub fn fastest_lu<T: Float>(
        &self,
        timer: &Timer<'_>,
        a: &Batch<T>,
        wanted: Use<'_, T>,
    ) -> Result<VendorResult> {
        let (gesv, [count, m, n]) = (&Gesv::new(&self.ctx, a, wanted)?, a.shape());
        let inverts = matches!(wanted, Use::Inverse);
        let routines = [
            (Routine::Batched, true),
            (Routine::Getri, inverts),
            (Routine::Matinv, inverts && n <= MATINV_LIMIT),
        ];
        let routes = |cusolver| {
            let batched = routines.iter().filter(|(_, applies)| *applies && m == n && n <= BATCHED_LIMIT);
            batched
                .map(|&(routine, _)| gesv.batched(cusolver, routine))
                .chain([gesv.looped(cusolver)])
                .collect()
        };
        self.race((timer, count), routes, |_, &routine| {
            let (lu, x) = (gesv.lu.view().transposed(), gesv.x.view().transposed());
            Ok(match wanted {
                Use::Solution(b) => solve_error(a.view(), x, Some(b.view())),
                Use::Inverse => solve_error(a.view(), x, None),
                Use::Nothing if routine == Routine::Batched => lu_error(a.view(), lu, &gesv.pivots.0),
                Use::Nothing => {
                    let pivots: Vec<_> =
                        gesv.pivots.1.to_vec()?.into_iter().map(|pivot| pivot as i32).collect();
                    lu_error(a.view(), lu, &Buffer::from_slice(&self.ctx, &pivots)?)
                }
            }?)
        })
    }
}
