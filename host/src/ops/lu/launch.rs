//! Any task of LU's: `getrf`, `getrs`, `getri`, `gesv` or a determinant. It is one launch where it can be.

use super::select::LuTier;
use super::small::Small;
use super::staged::Staged;
use super::task::Task;
use crate::ops::qr::most_in_a_launch;
use crate::plan::{Chunk, Limits, Operation, Signature};
use crate::runtime::{Context, Result, Stream};
use gpu_kernels::tile::Element;
use simt::Global;
use std::fmt;

pub(super) struct Gesv<T> {
    task: Task,
    tier: LuTier,
    route: Route<T>,
}

enum Route<T> {
    OneLaunch(Small<T>),
    Staged(Box<Staged<T>>),
}

impl<T: Element> Gesv<T> {
    pub fn load(ctx: &Context, task: Task, tier: LuTier) -> Result<Self> {
        let route = match Small::load(ctx, task.shape, tier, task.count(), task.vectors())? {
            Some(small) => Route::OneLaunch(small),
            None => Route::Staged(Box::new(Staged::load(ctx, task, tier)?)),
        };
        Ok(Self { task, tier, route })
    }
}

impl<T: Element> Operation<T> for Gesv<T> {
    fn signature(&self) -> Signature {
        self.task.signature::<T>()
    }

    fn limits(&self) -> Limits {
        let Route::Staged(staged) = &self.route else { return Limits::NONE };
        let signature = self.signature();
        let elements = signature.inputs.iter().map(|input| input.elements() / signature.count.max(1));
        let most = most_in_a_launch(self.task.shape.m, self.task.shape.n).min(staged.most());
        Limits { allowance: 2 * elements.sum::<usize>() * size_of::<T>(), most, ..Limits::NONE }
    }

    fn workspace_bytes(&self, count: u32) -> usize {
        if let Route::Staged(staged) = &self.route { staged.workspace_bytes(count) } else { 0 }
    }

    unsafe fn launch(&self, stream: Stream<'_>, chunk: Chunk<'_, T>, workspace: Global<u8>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match &self.route {
                Route::OneLaunch(small) => small.launch(stream, self.task.job(chunk)),
                Route::Staged(staged) => staged.launch(stream, self.task.job(chunk), workspace),
            }
        }
    }
}

impl<T> fmt::Display for Gesv<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.tier.fmt(f)
    }
}
