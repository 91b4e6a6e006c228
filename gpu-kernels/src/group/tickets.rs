//! A queue of tasks: an atomic counter, from which each block draws the number of its next task.
//!
//! The hardware starts blocks in any order, but tickets are drawn in order. If a task needs only tasks with lower
//! tickets, those are running or done. Hence no deadlock, however few blocks are resident.

use simt::thread::{sync_threads, thread_idx_x};
use simt::warp::warp_shuffle_idx;
use simt::{Global, Shared, atomic};

/// The queue, as one block sees it.
#[derive(Clone, Copy)]
pub struct TicketQueue {
    /// The next ticket, which starts at zero.
    pub counter: Global<u32>,
    /// Where the block's first thread leaves the ticket for the others.
    pub slot: Shared<u32>,
}

impl TicketQueue {
    /// Has the whole block take the next ticket, across a barrier.
    #[inline(always)]
    pub fn draw(self) -> u32 {
        self.request();
        self.receive()
    }

    /// The first half of [`draw`](Self::draw).
    #[inline(always)]
    pub fn request(self) {
        if thread_idx_x() == 0 {
            self.slot.store(self.take());
        }
    }

    /// The same, with `work` done while the ticket is on its way. That must wait for no other block.
    #[inline(always)]
    pub fn request_during(self, work: impl FnOnce()) {
        let ticket = if thread_idx_x() == 0 { self.take() } else { 0 };
        work();
        if thread_idx_x() == 0 {
            self.slot.store(ticket);
        }
    }

    /// Has one thread take the next ticket.
    #[inline(always)]
    pub fn take(self) -> u32 {
        atomic::fetch_add(self.counter, 1)
    }

    /// The second half, which has the barrier.
    #[inline(always)]
    pub fn receive(self) -> u32 {
        sync_threads();
        self.read()
    }

    /// The ticket in the slot, once a barrier has passed.
    #[inline(always)]
    pub fn read(self) -> u32 {
        // The shuffle tells ptxas that all lanes have the same task.
        warp_shuffle_idx(self.slot.load(), 0)
    }
}
