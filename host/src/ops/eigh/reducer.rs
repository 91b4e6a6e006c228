//! What `syevd` asks of a reduction to tridiagonal form.

use crate::plan::{Carver, Counters};
use crate::runtime::{Result, Stream};
use gpu_kernels::eigh::tridiagonal::{SCALES, Tridiagonals};
use gpu_kernels::{Factored, Matrices};
use simt::Global;

/// A reduction's workspace, and what it leaves there.
#[derive(Clone, Copy)]
pub(super) struct Reduced<T> {
    /// The reflectors that QR's kernels apply. They leave as many first rows alone as they lack.
    pub factored: Factored<T>,
    pub tridiagonals: Tridiagonals<T>,
    /// Is free once the reduction has ended.
    pub scratch: Matrices<T>,
    /// What only this kind of reduction knows of.
    pub own: Global<T>,
    pub counters: Counters,
}

pub(super) trait Reducer<T>: Send + Sync {
    /// The rows that [`Reduced::factored`] lacks.
    fn bandwidth(&self) -> u32;

    /// The most matrices in a launch.
    fn most(&self) -> usize {
        usize::MAX
    }

    /// With or without room for the reflectors, and with at least `spare` values of scratch for each matrix.
    fn carve(&self, carver: &mut Carver, count: u32, keeps_q: bool, spare: u64) -> Reduced<T>;

    /// # Safety
    /// `a` and the workspace must be valid for `count` matrices until the work ends.
    unsafe fn launch(&self, stream: Stream<'_>, a: (Matrices<T>, u32), reduced: Reduced<T>) -> Result<()>;

    /// Multiplies T's eigenvectors by the reflectors that come before those of QR's kernels, if there are any.
    ///
    /// # Safety
    /// The same for the vectors, after a launch that kept Q.
    unsafe fn multiply(&self, _: Stream<'_>, _vectors: (Matrices<T>, u32), _: Reduced<T>) -> Result<()> {
        Ok(())
    }
}

pub(super) fn carve_tridiagonals<T: Copy>(carver: &mut Carver, count: u32, n: u32) -> Tridiagonals<T> {
    Tridiagonals { entries: carver.matrices(count, 2, n), scales: carver.take((count * SCALES) as usize) }
}
