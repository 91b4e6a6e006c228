//! The squares of a tape that one thread block needs, in their order.

use super::tape::Tape;
use crate::group::Group;
use crate::tile::format::Chunk;
use simt::Global;

/// The thread blocks that share some columns take the groups of rows in turn. Their number is a power of two.
#[derive(Clone, Copy)]
pub(super) struct Route {
    pub tape: Tape,
    pub matrix: u32,
    pub sharers: Group,
    /// The blocks of reflectors that change these columns. There is a step for each.
    pub steps: u32,
    pub is_identity: bool,
}

impl Route {
    #[inline(always)]
    pub fn block(self, step: u32) -> u32 {
        if self.tape.transposed { step } else { self.steps - 1 - step }
    }

    /// The first of this thread block's groups that a step changes. It may lie past the last.
    #[inline(always)]
    pub fn first_group(self, step: u32) -> u32 {
        self.own_from(self.block(step))
    }

    /// The first that adds to its P. Of the identity, the block's own rows are still zero after the first step.
    #[inline(always)]
    pub fn first_nonzero(self, step: u32) -> u32 {
        self.own_from(self.block(step) + u32::from(self.is_identity && step > 0))
    }

    #[inline(always)]
    fn own_from(self, group: u32) -> u32 {
        group + (self.sharers.member.wrapping_sub(group) & (self.sharers.size() - 1))
    }

    /// A group's square of Vᵀ, or past the last one, T.
    #[inline(always)]
    pub fn to_project(self, step: u32, group: u32) -> Global<Chunk> {
        match group < self.tape.groups {
            true => self.tape.v_transposed(self.matrix, self.block(step), group),
            false => self.tape.t(self.matrix, self.block(step)),
        }
    }

    /// A group's square of V, or past the last one, the next step's first square.
    #[inline(always)]
    pub fn to_subtract(self, step: u32, group: u32) -> Option<Global<Chunk>> {
        match group < self.tape.groups {
            true => Some(self.tape.v(self.matrix, self.block(step), group)),
            false => (step + 1 < self.steps).then(|| self.to_project(step + 1, self.first_nonzero(step + 1))),
        }
    }
}
