//! The vendor's routes for solving with a factor and inverting it, from cuSOLVER and cuBLAS.

use super::cusolver::{Cusolver, Handle, check};
use super::route::{Route, Step, Worker};
use super::vendor::{addresses, target, with_triangle};
use crate::failure::Result;
use checks::Float;
use host::unstable::measure::copy;
use host::{Batch, Buffer, Context, View};

type Potrs = unsafe extern "C" fn(Handle, i32, i32, i32, u64, i32, u64, i32, u64) -> i32;
type PotrsBatched = unsafe extern "C" fn(Handle, i32, i32, i32, u64, i32, u64, i32, u64, i32) -> i32;
type PotriSize = unsafe extern "C" fn(Handle, i32, i32, u64, i32, *mut i32) -> i32;
type Potri = unsafe extern "C" fn(Handle, i32, i32, u64, i32, u64, i32, u64) -> i32;
type Trsv = unsafe extern "C" fn(Handle, i32, i32, i32, i32, u64, i32, u64, i32) -> i32;
type TrsmBatched<T> =
    unsafe extern "C" fn(Handle, i32, i32, i32, i32, i32, i32, *const T, u64, i32, u64, i32, i32) -> i32;

const LEFT: i32 = 0;
const NON_UNIT: i32 = 0;

#[derive(Clone, Copy, PartialEq)]
pub enum Routine {
    PotrsBatched,
    TrsmBatched,
    Trsv,
    Potrs,
    Potri,
}

/// The memory of the vendor's solves. Each batch is column-major, so it has the shape of the transposes.
pub struct Solves<'a, T> {
    ctx: &'a Context,
    /// With the factor in the lower triangle, and in the upper one.
    pub factors: [Batch<T>; 2],
    b: Batch<T>,
    pub x: Batch<T>,
    /// Of each matrix of the two factors and of `x`, on the host and on the device.
    places: [Vec<u64>; 3],
    pointers: Vec<Buffer<u64>>,
    info: Buffer<i32>,
}

impl<'a, T: Float> Solves<'a, T> {
    pub fn new(ctx: &'a Context, l: View<'_, T>, b: View<'_, T>) -> Result<Self> {
        let stored = |view: View<'_, T>| {
            let mut batch = Batch::<T>::zeros(ctx, view.shape())?;
            copy(view, (&mut batch).into()).map(|()| batch)
        };
        let (factors, x) = ([stored(l.transposed())?, stored(l)?], stored(b.transposed())?);
        let places = [&factors[0], &factors[1], &x].map(addresses);
        let pointers =
            places.iter().map(|places| Buffer::from_slice(ctx, places)).collect::<host::Result<_>>()?;
        let info = Buffer::zeros(ctx, places[0].len())?;
        Ok(Self { ctx, factors, b: stored(b.transposed())?, x, places, pointers, info })
    }

    pub fn route(
        &self,
        cusolver: &Cusolver,
        routine: Routine,
        upper: bool,
    ) -> Result<Route<'_, (Routine, bool)>> {
        let ([count, columns, n], side) = (self.x.shape().map(|length| length as i32), usize::from(upper));
        let [all_l, all_x] = [side, 2].map(|which| self.pointers[which].global().address());
        let (l, x, info) = (&self.places[side], &self.places[2], self.info.global().address());
        // Whether each of the two triangular solves takes the transpose.
        let (fill, passes, mut len) = (i32::from(upper), [upper, !upper].map(i32::from), 0);
        let overwritten = if routine == Routine::Potri { &self.factors[side] } else { &self.b };
        // SAFETY: the routes run one after the other on the context's stream.
        let fresh_copy = Step::once(|_| Ok(copy(overwritten.view(), unsafe { target(self.ctx, &self.x) }?)?));

        // SAFETY: the types are the headers', the route borrows all the memory that the calls name, and a worker has
        // the workspace that they ask for.
        let (name, step) = unsafe {
            match routine {
                Routine::PotrsBatched => {
                    let potrs = cusolver.typed::<T, PotrsBatched>("cusolverDn?potrsBatched")?;
                    let solve = move |worker: Worker| {
                        check(potrs(worker.handles.solver, fill, n, 1, all_l, n, all_x, n, info, count))
                    };
                    ("potrsBatched", Step::once(solve))
                }
                Routine::TrsmBatched => {
                    let (trsm, one) =
                        (cusolver.typed::<T, TrsmBatched<T>>("cublas?trsmBatched")?, T::round_from(1.0));
                    let pass = move |blas, transpose| {
                        check(trsm(
                            blas, LEFT, fill, transpose, NON_UNIT, n, columns, &one, all_l, n, all_x, n,
                            count,
                        ))
                    };
                    (
                        "trsmBatched",
                        Step::once(move |worker| {
                            passes.iter().try_for_each(|&op| pass(worker.handles.blas, op))
                        }),
                    )
                }
                Routine::Trsv => {
                    let trsv = cusolver.typed::<T, Trsv>("cublas?trsv_v2")?;
                    let solve = move |worker: Worker, index: usize| {
                        let pass = |transpose| {
                            trsv(worker.handles.blas, fill, transpose, NON_UNIT, n, l[index], n, x[index], 1)
                        };
                        passes.into_iter().try_for_each(|transpose| check(pass(transpose)))
                    };
                    ("trsv", Step::each(solve))
                }
                Routine::Potrs => {
                    let potrs = cusolver.typed::<T, Potrs>("cusolverDn?potrs")?;
                    let solve = move |worker: Worker, index: usize| {
                        let info = info + 4 * index as u64;
                        check(potrs(worker.handles.solver, fill, n, columns, l[index], n, x[index], n, info))
                    };
                    ("potrs", Step::each(solve))
                }
                Routine::Potri => {
                    let size = cusolver.typed::<T, PotriSize>("cusolverDn?potri_bufferSize")?;
                    check(size(cusolver.handles[0].solver, fill, n, x[0], n, &mut len))?;
                    let potri = cusolver.typed::<T, Potri>("cusolverDn?potri")?;
                    let invert = move |Worker { handles, device, .. }, index: usize| {
                        check(potri(
                            handles.solver,
                            fill,
                            n,
                            x[index],
                            n,
                            device.0,
                            len,
                            info + 4 * index as u64,
                        ))
                    };
                    ("potri", Step::each(invert))
                }
            }
        };
        Ok(Route {
            name: with_triangle(name, upper),
            layout: (routine, upper),
            steps: vec![fresh_copy, step],
            workspace: [len as usize * size_of::<T>(), 0],
            waits: false,
        })
    }
}
