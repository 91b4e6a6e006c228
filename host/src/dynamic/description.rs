//! What an operation takes and gives, with shapes as formulas. A compiler that traces symbolic sizes can evaluate
//! those.

use crate::runtime::{Result, require};
use gpu_kernels::DType;

/// An operation, apart from any shape or type.
#[derive(Debug)]
pub struct Description {
    /// As Python calls it.
    pub name: &'static str,
    /// What each input holds.
    pub inputs: &'static [Kind],
    /// The results, without their statuses.
    pub outputs: &'static [Output],
    /// Whether a status for each matrix follows them.
    pub has_status: bool,
    /// Whether it waits for the device, so that no CUDA graph can hold it.
    pub waits: bool,
    /// Whether a positive status is a zero pivot of LU's.
    pub is_lu: bool,
}

impl Description {
    pub(super) fn require_inputs(&self, given: usize) -> Result<()> {
        require!(given == self.inputs.len(), "{} takes {} arrays, not {given}", self.name, self.inputs.len());
        Ok(())
    }
}

/// What an input holds. That says which shapes it may have, and how to make a sample of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Any matrices.
    General,
    /// Square ones.
    Square,
    /// Symmetric ones, of which one triangle is read.
    Symmetric,
    /// The same, and positive definite.
    Definite,
    /// Triangular ones.
    Triangular,
    /// Matrices with the rows of the first input, or on the right side with its columns. A single first input may
    /// serve them all, unless that comes with τ.
    RightHandSide,
    /// One row for each raw form in the first input, with a τ for each reflector.
    Tau,
    /// One row of integers for each matrix of the first input, with its pivots.
    Pivots,
    /// Matrices with a row for each column of the first input.
    RightFactor,
}

/// A result.
#[derive(Debug)]
pub struct Output {
    /// Its type, unless that is the inputs'.
    pub dtype: Option<DType>,
    /// Its axes after those of the batch.
    pub dims: &'static [Dim],
}

/// The length of an axis.
#[derive(Clone, Copy, Debug)]
pub enum Dim {
    /// The rows of the input with this index.
    Rows(usize),
    /// Its columns.
    Columns(usize),
    /// The smaller of two.
    Min(&'static Dim, &'static Dim),
    /// The first with the option `complete`, and else the second.
    IfComplete(&'static Dim, &'static Dim),
}

impl Dim {
    /// For inputs of these shapes.
    pub fn length(self, shapes: &[[usize; 3]], complete: bool) -> usize {
        match self {
            Self::Rows(input) => shapes[input][1],
            Self::Columns(input) => shapes[input][2],
            Self::Min(a, b) => a.length(shapes, complete).min(b.length(shapes, complete)),
            Self::IfComplete(a, b) => if complete { a } else { b }.length(shapes, complete),
        }
    }
}
