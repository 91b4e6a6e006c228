//! The asynchronous work that threads have started and not yet waited for: copies and products.

use super::fault::fault;
use std::collections::VecDeque;

pub(super) struct Copy {
    pub to: u32,
    pub from: u64,
    pub bytes: u32,
    /// How many of those are read. The rest are zeros.
    pub read: u32,
}

/// One thread's `cp.async` copies, each with the number of its group.
#[derive(Default)]
pub(super) struct ThreadCopies {
    pub pending: VecDeque<(u32, Copy)>,
    pub committed: u32,
}

#[derive(Default)]
pub(super) struct Barrier {
    pub phase: u32,
    pub expected: Option<u32>,
    pub pending: Vec<Copy>,
    /// When the last phase completed.
    pub completed: u32,
}

/// A block's `mbarrier`s, by address.
#[derive(Default)]
pub(super) struct CopyBarriers(pub Vec<(u32, Barrier)>);

impl CopyBarriers {
    pub fn get(&mut self, address: u32) -> &mut Barrier {
        match self.0.iter_mut().rev().find(|(at, _)| *at == address) {
            Some((_, barrier)) => barrier,
            None => fault(format_args!("the copy barrier at {address} was never initialised")),
        }
    }
}

/// The type of a product's operands.
#[derive(Clone, Copy)]
pub(crate) enum Format {
    Fp16,
    Tf32,
}

/// Where a product finds A.
#[derive(Clone, Copy)]
pub(crate) enum Left {
    /// By this descriptor.
    Shared(u64),
    /// Among the fragments that its warp has handed over.
    Registers(usize),
}

/// The products that a thread has started and not yet waited for.
#[derive(Default)]
pub(super) struct Products {
    pub accumulators: Vec<f32>,
    /// With A, the descriptor of B, and whether the product is added.
    pub started: Vec<(Format, Left, u64, bool)>,
    pub committed: usize,
}
