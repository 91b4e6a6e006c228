//! What an operation must say of itself.

use super::{Limits, Signature};
use crate::runtime::{Result, Stream};
use gpu_kernels::status::Inherited;
use gpu_kernels::{Matrices, Shift};
use simt::{Global, Real};
use std::fmt::Display;

/// An operation on matrices of `T`, with its kernels loaded for one shape. It displays as the tier that it uses.
///
/// A composite operation owns its children, and calls their [`launch`](Self::launch) from its own.
pub(crate) trait Operation<T>: Display + Send + Sync {
    fn signature(&self) -> Signature;

    fn limits(&self) -> Limits {
        Limits::NONE
    }

    /// For a chunk of `count` matrices.
    fn workspace_bytes(&self, _count: u32) -> usize {
        0
    }

    /// Enqueues the work for one chunk. It never allocates, loads or waits.
    ///
    /// # Safety
    /// The chunk must have the signature's operands, and be within the limits. Its memory, and the workspace for
    /// its count, must be valid until the work ends.
    unsafe fn launch(&self, stream: Stream<'_>, chunk: Chunk<'_, T>, workspace: Global<u8>) -> Result<()>;
}

/// The part of a call that one launch takes.
#[derive(Clone, Copy)]
pub(crate) struct Chunk<'a, T> {
    /// In the signature's order. A single matrix for all has a batch stride of zero, values are one row for each
    /// matrix, and an operand of another type than `T` must be [cast](Matrices::cast).
    pub operands: &'a [Matrices<T>],
    /// What is added to the first operand's diagonal.
    pub shift: Shift<T>,
    /// The first operand's statuses.
    pub inherited: Inherited,
    pub status: Global<i32>,
    pub count: u32,
}

impl<'a, T: Real> Chunk<'a, T> {
    pub fn new(operands: &'a [Matrices<T>], status: Global<i32>, count: u32) -> Self {
        Self { operands, shift: Shift::NONE, inherited: Inherited::NONE, status, count }
    }

    pub fn inheriting(self, inherited: Inherited) -> Self {
        Self { inherited, ..self }
    }

    /// The first `N` operands.
    pub fn first<const N: usize>(&self) -> [Matrices<T>; N] {
        std::array::from_fn(|index| self.operands[index])
    }

    /// The last operand, which is an output.
    pub fn last(&self) -> Matrices<T> {
        self.operands[self.operands.len() - 1]
    }
}
