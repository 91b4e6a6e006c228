//! Finds the vendor's best route for a shape, and its best plain one.

use super::cusolver::Cusolver;
use super::measured::Measured;
use super::route::{Prepared, Route, Schedule};
use crate::failure::{Failure, Result};
use checks::Float;
use host::unstable::{Current, Errors, Fork, Timer, Timing};
use host::{Batch, Context, ViewMut};
use serde::Serialize;
use std::path::PathBuf;
use std::{env, thread};

/// The numbers of streams that a loop is tried with. The first is the most that the hardware has queues for.
const STREAMS: [usize; 2] = [32, 8];
/// A route whose first two runs each take this many times the best so far is not timed further.
const HOPELESS: f64 = 1.5;
/// How much faster a matrix may go in a loop than alone, where its launches have nothing to hide behind.
const LOOP_GAIN: f64 = 2.0;

/// Its fields are dropped in this order, so the context is current to the end.
pub struct Vendor {
    pub(super) copies: Vec<Cusolver>,
    fork: Fork,
    _current: Current,
    pub(super) ctx: Context,
}

#[derive(Serialize)]
pub struct VendorResult {
    pub route: String,
    pub cusolver: String,
    #[serde(flatten)]
    pub result: Measured,
    /// The best route with no graph, stream or thread of the caller's making.
    pub plain: Plain,
    /// What the accuracy bound refers to: the result's errors, unless the operation has another rule.
    #[serde(skip)]
    pub reference: Errors,
}

#[derive(Serialize)]
pub struct Plain {
    route: String,
    cusolver: String,
    pub microseconds: f64,
}

/// A route of one copy of cuSOLVER.
type Entry<'a, Layout> = (&'a Cusolver, Route<'a, Layout>);

#[derive(Clone, Copy)]
struct Leader {
    entry: usize,
    schedule: Schedule,
    timing: Timing,
}

impl Vendor {
    /// Gives each of the vendor's streams a hardware queue. It must come before CUDA starts.
    pub fn widen_queues() {
        const NAME: &str = "CUDA_DEVICE_MAX_CONNECTIONS";
        if env::var_os(NAME).is_none() {
            // SAFETY: the command has started no thread yet.
            unsafe { env::set_var(NAME, STREAMS[0].to_string()) };
        }
    }

    /// The installed cuSOLVER and those in `files`, unless they are `unwanted` or the device is the emulator.
    pub fn unless(unwanted: bool, ctx: &Context, files: &[PathBuf]) -> Result<Option<Self>> {
        if unwanted || ctx.is_emulator() {
            return Ok(None);
        }
        let (current, fork) = (Current::of(ctx)?, Fork::new(ctx, STREAMS[0])?);
        let files = [None].into_iter().chain(files.iter().map(|file| Some(file.as_path())));
        let copies = files.map(|file| Cusolver::open(ctx, &fork, file)).collect::<Result<_>>()?;
        Ok(Some(Self { copies, fork, _current: current, ctx: ctx.clone() }))
    }

    pub fn versions(&self) -> Vec<&str> {
        self.copies.iter().map(|copy| copy.version.as_str()).collect()
    }

    /// Times the routes that each copy has for `count` matrices, and has `errors` read the results of the best.
    pub(super) fn race<'a, Layout>(
        &'a self,
        (timer, count): (&Timer<'_>, usize),
        routes: impl Fn(&'a Cusolver) -> Result<Vec<Route<'a, Layout>>>,
        errors: impl FnOnce(&Cusolver, &Layout) -> Result<Errors>,
    ) -> Result<VendorResult> {
        let mut entries = Vec::new();
        for copy in &self.copies {
            entries.extend(routes(copy)?.into_iter().map(|route| (copy, route)));
        }
        // A batched routine's time spares most loops their trial, unless there are few matrices.
        entries.sort_by_key(|(_, route)| route.has_loop() == (count > 2));
        let alone = entries.iter().map(|entry| self.one_matrix(timer, entry)).collect::<Result<Vec<_>>>()?;

        let challenge = |leader: Option<Leader>, (entry, schedule): (usize, Schedule)| {
            let to_beat = leader.map_or(f64::INFINITY, |leader| leader.timing.median);
            if count.div_ceil(schedule.streams()) as f64 * alone[entry] > LOOP_GAIN * to_beat {
                return Ok(leader);
            }
            let prepared = self.prepare(&entries[entry], schedule, count)?;
            let timing =
                time_unless_hopeless(timer, &prepared, to_beat)?.filter(|timing| timing.median < to_beat);
            Ok::<_, Failure>(
                timing.map(|timing| Leader { entry, schedule: prepared.schedule(), timing }).or(leader),
            )
        };
        let plain = (0..entries.len()).map(|entry| (entry, Schedule::Plain)).try_fold(None, challenge)?;
        let plain = plain.ok_or_else(|| Failure::Device("the vendor has no route for this shape".into()))?;
        let mut spread = (0..entries.len()).flat_map(|entry| {
            schedules(&entries[entry].1, count).into_iter().map(move |schedule| (entry, schedule))
        });
        let best = spread.try_fold(Some(plain), challenge)?.unwrap_or(plain);

        self.prepare(&entries[best.entry], best.schedule, count)?.run()?;
        let [(copy, route), (plain_copy, plain_route)] = [best, plain].map(|leader| &entries[leader.entry]);
        let reference = errors(copy, &route.layout)?;
        Ok(VendorResult {
            reference,
            route: format!("{}{}", route.name, best.schedule),
            cusolver: copy.version.clone(),
            result: Measured::new(best.timing, reference),
            plain: Plain {
                route: plain_route.name.clone(),
                cusolver: plain_copy.version.clone(),
                microseconds: plain.timing.median,
            },
        })
    }

    pub(super) fn run_plainly<Layout>(
        &self,
        copy: &Cusolver,
        route: &Route<'_, Layout>,
        count: usize,
    ) -> Result<()> {
        Prepared::new((&self.ctx, &self.fork), (copy, route), (Schedule::Plain, count))?.run()
    }

    fn prepare<'a, Layout>(
        &'a self,
        (copy, route): &'a Entry<'a, Layout>,
        schedule: Schedule,
        count: usize,
    ) -> Result<Prepared<'a>> {
        Prepared::new((&self.ctx, &self.fork), (copy, route), (schedule, count))
    }

    /// The microseconds that one matrix adds to a route's loops.
    fn one_matrix<Layout>(&self, timer: &Timer<'_>, entry: &Entry<'_, Layout>) -> Result<f64> {
        let least_time = |count| {
            let prepared = self.prepare(entry, Schedule::Plain, count)?;
            (0..2).try_fold(f64::INFINITY, |least, _| {
                Ok::<_, Failure>(least.min(timer.once(|| prepared.run())?.0))
            })
        };
        Ok(if entry.1.has_loop() { (least_time(1)? - least_time(0)?).max(0.0) } else { 0.0 })
    }
}

/// The other ways to run a route than the plain one.
fn schedules<Layout>(route: &Route<'_, Layout>, count: usize) -> Vec<Schedule> {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let schedule = |streams: usize| match route.waits {
        true => Schedule::Threads(streams.min(count).min(cores)),
        false => Schedule::Graph(streams.min(count)),
    };
    let mut schedules = Vec::from(STREAMS.map(schedule));
    schedules.dedup();
    schedules.retain(|&schedule| route.has_loop() && schedule != Schedule::Threads(1));
    schedules
}

fn time_unless_hopeless(timer: &Timer<'_>, prepared: &Prepared<'_>, to_beat: f64) -> Result<Option<Timing>> {
    let is_hopeful = || timer.once(|| prepared.run()).map(|(time, ())| time < HOPELESS * to_beat);
    // A first run may have to load kernels, or a graph.
    let is_worth_it = to_beat.is_infinite() || is_hopeful()? || is_hopeful()?;
    is_worth_it.then(|| Ok(timer.time(|| prepared.run())?.0)).transpose()
}

/// The address of each matrix.
pub(super) fn addresses<T: Float>(batch: &Batch<T>) -> Vec<u64> {
    let [count, rows, columns] = batch.shape();
    (0..count)
        .map(|index| batch.buffer().global().offset((index * rows * columns) as i64).address())
        .collect()
}

/// A batch that several routes write, each in its turn.
///
/// # Safety
/// All other work on the batch must be ordered with the context's stream.
pub(super) unsafe fn target<'a, T: Float>(ctx: &'a Context, batch: &'a Batch<T>) -> Result<ViewMut<'a, T>> {
    let shape @ [_, rows, columns] = batch.shape();
    let strides = [rows * columns, columns, 1].map(|stride| stride as isize);
    // SAFETY: the caller's promise, and these are the batch's own shape and strides.
    Ok(unsafe { ViewMut::from_raw(ctx, batch.buffer().global().address(), shape, strides) }?)
}

/// A route's name, with the triangle that it works on.
pub(super) fn with_triangle(routine: &str, upper: bool) -> String {
    format!("{routine}, {}", if upper { "upper" } else { "lower" })
}
