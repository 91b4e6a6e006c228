//! A task in three stages, of which it may need only some: factor, look at the diagonal, and solve.

use super::blocked::Blocked;
use super::getrs::Getrs;
use super::select::LuTier;
use super::small::Small;
use super::task::{Goal, Source, Task};
use crate::plan::{Carver, Chunk, Inherited};
use crate::runtime::{Context, Function, Grid, Result, Stream};
use gpu_kernels::Matrices;
use gpu_kernels::lu::Determinants;
use gpu_kernels::lu::diagonal::{self, Statuses};
use gpu_kernels::lu::small::Job;
use gpu_kernels::tile::Element;
use simt::Global;
use simt::warp::WARP_SIZE;

pub(super) struct Staged<T> {
    task: Task,
    getrf: Option<Getrf<T>>,
    diagonal: Function<diagonal::Args<T>>,
    getrs: Option<Getrs<T>>,
}

enum Getrf<T> {
    Small(Small<T>),
    Blocked(Box<Blocked<T>>),
}

/// What passes from stage to stage.
struct Workspace<T> {
    /// Room for factors that are discarded. Those of an inverse lie in its own memory.
    lu: Matrices<T>,
    pivots: Matrices<i32>,
    /// The statuses after the first stage, and after the second.
    statuses: [Global<i32>; 2],
    /// Each stage's own.
    rest: Global<u8>,
}

impl<T: Element> Staged<T> {
    pub fn load(ctx: &Context, task: Task, tier: LuTier) -> Result<Self> {
        let getrf = match tier {
            _ if task.source == Source::Given => None,
            LuTier::Blocked(sizes) => {
                let may_be_by_columns = task.source == Source::Kept;
                Some(Getrf::Blocked(Box::new(Blocked::load(ctx, task.shape, sizes, may_be_by_columns)?)))
            }
            _ => Small::load(ctx, task.shape, tier, task.shape.count, 0)?.map(Getrf::Small),
        };
        let getrs = (task.vectors() > 0).then(|| Getrs::load(ctx, task)).transpose()?;
        Ok(Self { task, getrf, diagonal: Function::own(ctx, diagonal::lu_diagonal())?, getrs })
    }

    /// The most results in a chunk.
    pub fn most(&self) -> usize {
        self.getrs.as_ref().map_or(usize::MAX, Getrs::most)
    }

    fn carve(&self, carver: &mut Carver, count: u32) -> Workspace<T> {
        let (Task { shape, source, goal, .. }, matrices) = (self.task, self.task.matrices_in(count));
        let discarded = if source == Source::Discarded { matrices } else { 0 };
        Workspace {
            lu: carver.one_or_all(if goal == Goal::Inverse { 0 } else { discarded }, shape.m, shape.n),
            pivots: carver.one_or_all(discarded, 1, shape.steps()),
            statuses: [matrices, count].map(|len| carver.take(len as usize)),
            rest: carver.take(0),
        }
    }

    pub fn workspace_bytes(&self, count: u32) -> usize {
        let to_factor = match &self.getrf {
            Some(Getrf::Blocked(blocked)) => blocked.workspace_bytes(self.task.matrices_in(count)),
            _ => 0,
        };
        let to_solve = self.getrs.as_ref().map_or(0, |getrs| getrs.workspace_bytes(count));
        Carver::measure(|carver| self.carve(carver, count)) + to_factor.max(to_solve)
    }

    /// # Safety
    /// The job must be the task's, and its memory and the workspace be valid until the work ends.
    pub unsafe fn launch(&self, stream: Stream<'_>, mut job: Job<T>, start: Global<u8>) -> Result<()> {
        let workspace = self.carve(&mut Carver::new(start), job.count);
        let [_, inspected] = workspace.statuses;
        let statuses = match &self.getrs {
            Some(_) if !job.statuses.are_infos => Statuses { codes: inspected, are_infos: false },
            _ => job.statuses,
        };
        // SAFETY: the caller's promise, and the grid is the one that the kernel describes.
        unsafe {
            if let Some(getrf) = &self.getrf {
                job = self.factor(stream, getrf, job, &workspace)?;
            }
            let Job { a: lu, pivots, inherited, determinants, count, .. } = job;
            let args = diagonal::Args { lu, pivots, inherited, statuses, determinants, count };
            self.diagonal.launch(
                stream,
                Grid::covering(count * WARP_SIZE, diagonal::WARPS * WARP_SIZE),
                args,
            )?;
            stream.end_stage("finish")?;
            let job = Job { inherited: Inherited::new(statuses.codes, count as usize), ..job };
            self.getrs.as_ref().map_or(Ok(()), |getrs| getrs.launch(stream, job, workspace.rest))
        }
    }

    /// Returns the same job with the factors given.
    ///
    /// # Safety
    /// As for [`launch`](Self::launch).
    unsafe fn factor(
        &self,
        stream: Stream<'_>,
        getrf: &Getrf<T>,
        job: Job<T>,
        own: &Workspace<T>,
    ) -> Result<Job<T>> {
        let (lu, pivots) = match self.task.goal {
            _ if job.keeps_factors() => (job.lu, job.pivots),
            Goal::Inverse => {
                (if job.x.first.is_row_major() { job.x } else { job.x.transposed() }, own.pivots)
            }
            _ => (own.lu, own.pivots),
        };
        let ([codes, _], count) = (own.statuses, self.task.matrices_in(job.count));
        // SAFETY: the caller's promise.
        unsafe {
            match getrf {
                Getrf::Blocked(blocked) => {
                    blocked.launch(stream, Chunk::new(&[job.a, lu, pivots.cast()], codes, count), own.rest)
                }
                Getrf::Small(small) => {
                    let (x, statuses) = (job.x.part(0..0, 0..0), Statuses { codes, are_infos: false });
                    small.launch(
                        stream,
                        Job { lu, pivots, x, determinants: Determinants::NONE, statuses, count, ..job },
                    )
                }
            }
        }?;
        Ok(Job { a: lu, pivots, inherited: Inherited::new(codes, count as usize), is_factored: true, ..job })
    }
}
