//! Q and R in one call, as `torch.linalg.qr` gives them. The raw form stays in the workspace.

use super::launch::Geqrf;
use super::narrow::Narrow;
use super::ormqr::Ormqr;
use super::select::Settings;
use super::upper::Upper;
use crate::plan::{Carver, Chunk, Inherited, Limits, Operand, Operation, Signature};
use crate::runtime::{Result, Stream};
use gpu_kernels::Matrices;
use gpu_kernels::qr::Product;
use gpu_kernels::qr::narrow::Job;
use gpu_kernels::status::Loss;
use gpu_kernels::tile::Element;
use simt::Global;
use std::fmt;

/// Takes A, and gives Q if it is wanted, and R.
pub(super) struct Unpacked<T> {
    shape: [usize; 3],
    /// The columns of Q, and the rows of R.
    rank: usize,
    geqrf: Geqrf<T>,
    orgqr: Option<Ormqr<T>>,
    upper: Upper<T>,
    /// Does the work of those three, if it is there.
    fused: Option<Narrow<T>>,
}

impl<T: Element> Unpacked<T> {
    pub fn load(settings: Settings<'_>, shape: [usize; 3], rank: usize, with_q: bool) -> Result<Self> {
        let geqrf = Geqrf::load(settings, shape)?;
        let orgqr = with_q.then(|| Ormqr::orgqr(settings, (shape, usize::MAX), rank)).transpose()?;
        let (upper, columns) = (Upper::load(settings, shape, rank)?, if with_q { rank as u32 } else { 0 });
        let (as_a_whole, a) = (Settings { loss: Loss::Matrix, ..settings }, settings.shape::<T>(shape)?);
        let fused = settings
            .is_narrow(a, columns)
            .then(|| Narrow::load(as_a_whole, a, Job::Unpack, Product::Identity))
            .transpose()?;
        Ok(Self { shape, rank, geqrf, orgqr, upper, fused })
    }

    /// The raw form and τ, their statuses, and the workspace of whichever child is running.
    fn carve(&self, carver: &mut Carver, count: u32) -> ([Matrices<T>; 2], Global<i32>, Global<u8>) {
        let [_, m, n] = self.shape.map(|length| length as u32);
        let for_q = self.orgqr.as_ref().map_or(0, |orgqr| orgqr.workspace_bytes(count));
        let factored = [carver.matrices(count, m, n), carver.matrices(count, 1, m.min(n))];
        (factored, carver.take(count as usize), carver.take(self.geqrf.workspace_bytes(count).max(for_q)))
    }
}

impl<T: Element> Operation<T> for Unpacked<T> {
    fn signature(&self) -> Signature {
        let [count, m, n] = self.shape;
        let q = self.orgqr.as_ref().map(|_| Operand::matrices::<T>("Q", [count, m, self.rank]));
        let outputs = q.into_iter().chain([Operand::matrices::<T>("R", [count, self.rank, n])]).collect();
        Signature::new(count, vec![Operand::matrices::<T>("input", self.shape)], outputs)
    }

    fn limits(&self) -> Limits {
        let allowance = 7 * self.shape[1] * self.shape[2] * size_of::<T>() / 2;
        let most = self.orgqr.as_ref().map_or(usize::MAX, |orgqr| orgqr.limits().most);
        Limits { allowance, ..self.geqrf.limits().at_most(most) }
    }

    fn workspace_bytes(&self, count: u32) -> usize {
        if self.fused.is_some() { 0 } else { Carver::measure(|carver| self.carve(carver, count)) }
    }

    unsafe fn launch(&self, stream: Stream<'_>, chunk: Chunk<'_, T>, workspace: Global<u8>) -> Result<()> {
        let ([a, q], Chunk { status, count, .. }) = (chunk.first(), chunk);
        if let Some(fused) = &self.fused {
            let operands = [Some(a), Some(chunk.last()), None, None, self.orgqr.as_ref().map(|_| q)];
            // SAFETY: the caller's promise.
            return unsafe { fused.launch(stream, operands, chunk) };
        }
        let ([raw, tau], own_status, scratch) = self.carve(&mut Carver::new(workspace), count);
        let first_status = if self.orgqr.is_some() { own_status } else { status };
        // SAFETY: the caller's promise, and the workspace has room for each child in turn.
        unsafe {
            self.geqrf.launch(stream, Chunk::new(&[a, raw, tau], first_status, count), scratch)?;
            if let Some(orgqr) = &self.orgqr {
                let inherited = Inherited::new(first_status, count as usize);
                orgqr.launch(
                    stream,
                    Chunk::new(&[raw, tau, q], status, count).inheriting(inherited),
                    scratch,
                )?;
            }
            self.upper.launch(stream, Chunk::new(&[raw, chunk.last()], status, count), scratch)
        }
    }
}

impl<T> fmt::Display for Unpacked<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.fused.is_some() { f.write_str("narrow") } else { self.geqrf.fmt(f) }
    }
}
