//! The instructions that are reached through LLVM instead of `asm!`.
//!
//! LLVM knows that barriers, shuffles and votes are convergent, so it never copies one into both arms
//! of a branch. It does not know that of `asm!`.

unsafe extern "C" {
    #[link_name = "llvm.nvvm.read.ptx.sreg.tid.x"]
    pub safe fn thread_idx_x() -> u32;
    #[link_name = "llvm.nvvm.read.ptx.sreg.ntid.x"]
    pub safe fn block_dim_x() -> u32;
    #[link_name = "llvm.nvvm.read.ptx.sreg.ctaid.x"]
    pub safe fn block_idx_x() -> u32;
    #[link_name = "llvm.nvvm.read.ptx.sreg.nctaid.x"]
    pub safe fn grid_dim_x() -> u32;
    #[link_name = "llvm.nvvm.barrier.cta.sync.aligned.all"]
    pub safe fn block_barrier(id: u32);
    #[link_name = "llvm.nvvm.barrier.cta.sync.aligned.count"]
    pub safe fn partial_barrier(id: u32, threads: u32);
    #[link_name = "llvm.nvvm.bar.warp.sync"]
    pub safe fn warp_barrier(mask: u32);
    #[link_name = "llvm.nvvm.shfl.sync.idx.i32"]
    pub safe fn shuffle_idx(mask: u32, value: u32, lane: u32, last_lane: u32) -> u32;
    #[link_name = "llvm.nvvm.shfl.sync.bfly.i32"]
    pub safe fn shuffle_xor(mask: u32, value: u32, lane_mask: u32, last_lane: u32) -> u32;
    #[link_name = "llvm.nvvm.redux.sync.umax"]
    pub safe fn reduce_max(value: u32, mask: u32) -> u32;
    #[link_name = "llvm.nvvm.activemask"]
    safe fn active_mask() -> u32;
    #[link_name = "llvm.nvvm.vote.ballot.sync"]
    pub safe fn ballot(mask: u32, vote: bool) -> u32;
}

/// Keeps LLVM from copying the collective `asm!` that follows into the arms of a branch. ptxas
/// deletes the instruction, whose result is unused.
#[inline(always)]
pub fn converge() {
    active_mask();
}
