//! A route of the vendor's, and the ways to run its loops: plainly, over streams in a graph, or on threads.

use super::cusolver::{Cusolver, Handles};
use crate::failure::{Failure, Result};
use host::unstable::{Current, Fork, Graph};
use host::{Buffer, Context};
use std::{fmt, panic, thread};

/// What a call of the vendor's works with: one stream's handles, and workspaces that no other stream uses.
#[derive(Clone, Copy)]
pub struct Worker {
    pub handles: Handles,
    /// The address and the bytes of each.
    pub device: (u64, usize),
    pub host: (usize, usize),
}

type Once<'a> = Box<dyn Fn(Worker) -> Result<()> + 'a>;
type Each<'a> = Box<dyn Fn(Worker, usize) -> Result<()> + Sync + 'a>;

pub enum Step<'a> {
    /// On the context's stream, for the whole batch.
    Once(Once<'a>),
    /// A loop, which takes a matrix's index.
    Each(Each<'a>),
}

impl<'a> Step<'a> {
    pub fn once(work: impl Fn(Worker) -> Result<()> + 'a) -> Self {
        Self::Once(Box::new(work))
    }

    pub fn each(work: impl Fn(Worker, usize) -> Result<()> + Sync + 'a) -> Self {
        Self::Each(Box::new(work))
    }
}

/// The steps from an unchanged input to the results. `Layout` tells the caller how to read those.
pub struct Route<'a, Layout> {
    pub name: String,
    pub layout: Layout,
    pub steps: Vec<Step<'a>>,
    /// The bytes that a worker needs, on the device and on the host.
    pub workspace: [usize; 2],
    /// Whether its routines wait for the device, so that no graph can hold them.
    pub waits: bool,
}

impl<Layout> Route<'_, Layout> {
    pub fn has_loop(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Step::Each(_)))
    }
}

/// How the matrices of a loop are spread over streams.
#[derive(Clone, Copy, PartialEq)]
pub enum Schedule {
    Plain,
    /// The whole route is captured once, and replayed.
    Graph(usize),
    Threads(usize),
}

impl Schedule {
    pub fn streams(self) -> usize {
        match self {
            Self::Plain => 1,
            Self::Graph(streams) | Self::Threads(streams) => streams,
        }
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Plain => Ok(()),
            Self::Graph(1) => write!(f, ", in a graph"),
            Self::Graph(streams) => write!(f, ", {streams} streams in a graph"),
            Self::Threads(threads) => write!(f, ", {threads} threads"),
        }
    }
}

/// A route that is ready to run on a schedule.
pub struct Prepared<'a> {
    ctx: &'a Context,
    fork: &'a Fork,
    steps: &'a [Step<'a>],
    count: usize,
    schedule: Schedule,
    /// The context's stream has the first. The steps never overlap, so the fork's first stream shares its memory.
    workers: Vec<Worker>,
    graph: Option<Graph<'a>>,
    _memory: Vec<(Buffer<u8>, Vec<u8>)>,
}

impl<'a> Prepared<'a> {
    /// Its loops take the first `count` matrices. A routine that refuses to be captured gets threads instead.
    pub fn new<Layout>(
        (ctx, fork): (&'a Context, &'a Fork),
        (cusolver, route): (&Cusolver, &'a Route<'a, Layout>),
        (schedule, count): (Schedule, usize),
    ) -> Result<Self> {
        let allocate = |_| Ok((Buffer::zeros(ctx, route.workspace[0])?, vec![0; route.workspace[1]]));
        let mut memory = (0..schedule.streams()).map(allocate).collect::<Result<Vec<_>>>()?;
        let worker = |(stream, &handles): (usize, &Handles)| {
            let (device, host) = &mut memory[stream.saturating_sub(1)];
            let host = (host.as_mut_ptr().expose_provenance(), host.len());
            Worker { handles, device: (device.global().address(), device.len()), host }
        };
        let workers = cusolver.handles[..=schedule.streams()].iter().enumerate().map(worker).collect();
        let mut prepared =
            Self { ctx, fork, steps: &route.steps, count, schedule, workers, graph: None, _memory: memory };
        if let Schedule::Graph(streams) = schedule {
            // A handle may allocate in its first call, which a capture forbids.
            prepared.enqueue(count.min(streams))?;
            let refused = |_: Failure| host::Error::Device("the routine cannot be captured".into());
            prepared.graph = Graph::capture(ctx, |_| prepared.enqueue(count).map_err(refused)).ok();
            if prepared.graph.is_none() {
                prepared.schedule = Schedule::Threads(streams);
            }
        }
        Ok(prepared)
    }

    pub fn schedule(&self) -> Schedule {
        self.schedule
    }

    pub fn run(&self) -> Result<()> {
        match &self.graph {
            // SAFETY: this value has the workspaces, and borrows the steps, which borrow all else.
            Some(graph) => Ok(unsafe { graph.replay() }?),
            None => self.enqueue(self.count),
        }
    }

    fn enqueue(&self, count: usize) -> Result<()> {
        let (ctx, own, forked) = (self.ctx, self.workers[0], &self.workers[1..]);
        let streams = forked.len();
        self.steps.iter().try_for_each(|step| match (step, self.schedule) {
            (Step::Once(work), _) => work(own),
            (Step::Each(work), Schedule::Plain) => (0..count).try_for_each(|index| work(own, index)),
            (Step::Each(work), Schedule::Graph(_)) => self
                .fork
                .around(streams, || (0..count).try_for_each(|index| work(forked[index % streams], index))),
            (Step::Each(work), Schedule::Threads(_)) => self.fork.around(streams, || {
                let share = |first: usize| {
                    let _current = Current::of(ctx)?;
                    (first..count).step_by(streams).try_for_each(|index| work(forked[first], index))
                };
                thread::scope(|scope| {
                    let threads: Vec<_> =
                        (0..streams).map(|first| scope.spawn(move || share(first))).collect();
                    threads.into_iter().try_for_each(|thread| {
                        thread.join().unwrap_or_else(|cause| panic::resume_unwind(cause))
                    })
                })
            }),
        })
    }
}

impl Drop for Prepared<'_> {
    /// The host's workspaces must outlive the work.
    fn drop(&mut self) {
        let _ = self.ctx.stream().synchronize();
    }
}
