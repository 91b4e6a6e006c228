//! The vendor's fastest route for a shape.
//!
//! For Cholesky it works in place, in its own column-major layout, on whichever triangle is faster. It pays for
//! one copy of the input that zeroes the other triangle, and for no allocation.

use super::blas::Blas;
use super::cusolver::{Cusolver, Potrf};
use super::floor::LAUNCH_MICROSECONDS;
use super::row::Measured;
use crate::failure::{Failure, Result};
use checks::Float;
use host::unstable::{Timer, Timing, cholesky_error, copy_lower};
use host::{Batch, Buffer, Context, View, ViewMut};
use serde::Serialize;

/// A route whose first run is this many times the best so far is not timed further.
const HOPELESS: f64 = 3.0;

pub struct Vendor {
    pub(super) ctx: Context,
    pub(super) solver: Cusolver,
    pub(super) blas: Blas,
}

#[derive(Serialize)]
pub struct VendorResult {
    pub route: String,
    #[serde(flatten)]
    pub result: Measured,
}

#[derive(Clone, Copy)]
struct Route {
    batched: bool,
    upper: bool,
}

impl Vendor {
    /// The vendor, unless it is `unwanted` or the device is the emulator.
    pub fn unless(unwanted: bool, ctx: &Context) -> Result<Option<Self>> {
        let wanted = !unwanted && !ctx.is_emulator();
        wanted
            .then(|| Ok(Self { ctx: ctx.clone(), solver: Cusolver::new(ctx)?, blas: Blas::new(ctx)? }))
            .transpose()
    }

    pub fn fastest_cholesky<T: Float>(&self, timer: &Timer<'_>, a: &Batch<T>) -> Result<VendorResult> {
        let [count, n, _] = a.shape();
        let mut l = Batch::<T>::zeros(&self.ctx, a.shape())?;
        let addresses = addresses(&l);
        let (pointers, info) =
            (Buffer::from_slice(&self.ctx, &addresses)?, Buffer::<i32>::zeros(&self.ctx, count)?);
        let potrf = |upper| Potrf { n, is_f64: size_of::<T>() == 8, upper };
        let [lower, upper] =
            [false, true].map(|upper| self.solver.potrf_workspace(potrf(upper), addresses[0]));
        let (lower, upper) = (lower?, upper?);
        let (device, mut host) =
            (Buffer::<u8>::zeros(&self.ctx, lower.0.max(upper.0))?, vec![0; lower.1.max(upper.1)]);

        // Column-major and upper is row-major and lower.
        let mut run = |route: Route, l: &mut Batch<T>| -> Result<()> {
            let (from, to) = (View::from(a), ViewMut::from(l));
            if route.upper { copy_lower(from, to) } else { copy_lower(from.transposed(), to.transposed()) }?;
            let (potrf, info, device) =
                (potrf(route.upper), info.global(), (device.global().address(), device.len()));
            // SAFETY: all these buffers have the sizes that cuSOLVER asks for, and outlive the timing.
            unsafe {
                if route.batched {
                    return self.solver.potrf_batched(
                        potrf,
                        pointers.global().address(),
                        info.address(),
                        count,
                    );
                }
                let mut matrices = (0..).zip(&addresses);
                matrices.try_for_each(|(i, &a)| {
                    self.solver.potrf(potrf, a, device, &mut host, info.at(i).address())
                })
            }
        };

        let launches = |route: Route| if route.batched { 1 } else { count };
        let (route, timing) = race(timer, Self::routes(count, n), launches, |route| run(route, &mut l))?;
        let l = if route.upper { View::from(&l) } else { View::from(&l).transposed() };
        let name = if route.batched { "potrfBatched" } else { "Xpotrf" };
        Ok(VendorResult {
            route: format!("{name}, {}", if route.upper { "upper" } else { "lower" }),
            result: Measured::new(timing, cholesky_error(a.into(), l)?),
        })
    }

    /// The likely winners come first. `potrfBatched` is made for small matrices, and takes seconds on a huge one.
    fn routes(count: usize, n: usize) -> impl Iterator<Item = Route> {
        let kinds = if count > 2 { [true, false] } else { [false, true] };
        let kinds = kinds.into_iter().filter(move |&batched| !batched || n <= 8192);
        kinds.flat_map(|batched| [false, true].map(|upper| Route { batched, upper }))
    }
}

/// The address of each matrix.
pub(super) fn addresses<T: Float>(batch: &Batch<T>) -> Vec<u64> {
    let [count, rows, columns] = batch.shape();
    (0..count)
        .map(|index| batch.buffer().global().offset((index * rows * columns) as i64).address())
        .collect()
}

/// Finds the fastest route, and runs it last. One whose launches alone would take too long is not tried.
pub(super) fn race<R: Copy>(
    timer: &Timer<'_>,
    routes: impl Iterator<Item = R>,
    launches: impl Fn(R) -> usize,
    mut run: impl FnMut(R) -> Result<()>,
) -> Result<(R, Timing)> {
    let (mut best, mut ran_last): (Option<(R, Timing)>, _) = (None, false);
    for route in routes {
        let to_beat = best.map_or(f64::INFINITY, |(_, timing)| timing.median);
        if launches(route) as f64 * LAUNCH_MICROSECONDS > to_beat {
            continue;
        }
        let mut is_hopeful = || timer.once(|| run(route)).map(|(time, ())| time < HOPELESS * to_beat);
        ran_last = false;
        // A first run may have to load kernels.
        if best.is_none() || is_hopeful()? || is_hopeful()? {
            let (timing, ()) = timer.time(|| run(route))?;
            ran_last = timing.median < to_beat;
            best = if ran_last { Some((route, timing)) } else { best };
        }
    }
    let (route, timing) =
        best.ok_or_else(|| Failure::Device("the vendor has no route for this shape".into()))?;
    if ran_last { Ok(()) } else { run(route) }.map(|()| (route, timing))
}
