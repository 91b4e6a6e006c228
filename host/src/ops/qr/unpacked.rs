//! Q and R in one call, as `torch.linalg.qr` gives them. The raw form stays in the workspace.

use super::launch::Geqrf;
use super::one_launch::OneLaunch;
use super::ormqr::Ormqr;
use super::shape::Settings;
use super::tier::QrTier;
use super::upper::Upper;
use crate::plan::{Carver, Chunk, Inherited, Limits, Operand, Operation, Signature};
use crate::runtime::{Result, Stream};
use gpu_kernels::Matrices;
use gpu_kernels::qr::Product;
use gpu_kernels::qr::job::Job;
use gpu_kernels::status::Loss;
use gpu_kernels::tile::Element;
use simt::Global;
use std::fmt;

/// Takes A, and gives Q if it is wanted, and R. The columns of Q and the rows of R are the `rank`.
pub(super) struct Unpacked<T> {
    shape: [usize; 3],
    signature: Signature,
    geqrf: Geqrf<T>,
    orgqr: Option<Ormqr<T>>,
    upper: Upper<T>,
}

impl<T: Element> Unpacked<T> {
    /// Gives an operation of one launch where there is one.
    pub fn load(
        settings: Settings<'_>,
        shape @ [count, m, n]: [usize; 3],
        rank: usize,
        with_q: bool,
    ) -> Result<Box<dyn Operation<T>>> {
        let q = with_q.then(|| Operand::matrices::<T>("Q", [count, m, rank]));
        let outputs = q.into_iter().chain([Operand::matrices::<T>("R", [count, rank, n])]).collect();
        let signature = Signature::new(count, vec![Operand::matrices::<T>("input", shape)], outputs);

        let (a, columns) = (settings.shape::<T>(shape)?, if with_q { rank as u32 } else { 0 });
        if let Some(tier) = settings.one_launch::<T>(&[QrTier::Narrow, QrTier::Fused], a, columns) {
            let as_a_whole = Settings { loss: Loss::Matrix, ..settings };
            let kernel = OneLaunch::load(as_a_whole, tier, (a, columns), Job::Unpack, Product::Identity)?;
            return Ok(kernel.into_operation(signature, |all| {
                [Some(all[0]), all.last().copied(), None, None, (all.len() > 2).then(|| all[1])]
            }));
        }
        Ok(Box::new(Self {
            shape,
            signature,
            geqrf: Geqrf::load(settings, shape)?,
            orgqr: with_q.then(|| Ormqr::orgqr(settings, (shape, usize::MAX), rank)).transpose()?,
            upper: Upper::load(settings, shape, rank)?,
        }))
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
        self.signature.clone()
    }

    fn limits(&self) -> Limits {
        let allowance = 7 * self.shape[1] * self.shape[2] * size_of::<T>() / 2;
        let most = self.orgqr.as_ref().map_or(usize::MAX, |orgqr| orgqr.limits().most);
        Limits { allowance, ..self.geqrf.limits().at_most(most) }
    }

    fn workspace_bytes(&self, count: u32) -> usize {
        Carver::measure(|carver| self.carve(carver, count))
    }

    unsafe fn launch(&self, stream: Stream<'_>, chunk: Chunk<'_, T>, workspace: Global<u8>) -> Result<()> {
        let ([a, q], Chunk { status, count, .. }) = (chunk.first(), chunk);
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
        self.geqrf.fmt(f)
    }
}
