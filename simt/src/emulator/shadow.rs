//! A block's shared memory, with a record of who last touched each word and when.
//!
//! The block's clock ticks at every barrier. Two accesses race if one of them writes, they come from
//! different threads, and no barrier that covers both threads lies between them.

use super::fault::fault;
use crate::hardware::WARP_SIZE;
use std::cell::Cell;
use std::fmt;

/// Who made an access.
#[derive(Clone, Copy, PartialEq)]
enum Agent {
    Nobody,
    Thread(u16),
    /// Several lanes of one warp.
    Warp(u16),
    /// Threads of several warps, of which this is the last.
    Several(u16),
    /// An asynchronous copy that has not been waited for.
    CopyInFlight,
    /// A bulk copy that has arrived.
    CopyEngine,
}

impl Agent {
    /// The last of its warps, or none that a block has.
    #[inline(always)]
    fn last_warp(self) -> u16 {
        match self {
            Self::Thread(thread) => thread / WARP_SIZE as u16,
            Self::Warp(warp) | Self::Several(warp) => warp,
            _ => u16::MAX,
        }
    }
}

impl fmt::Display for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Thread(thread) => write!(f, "thread {thread}"),
            Self::Warp(warp) => write!(f, "warp {warp}"),
            Self::Nobody | Self::Several(_) => f.write_str("other warps"),
            Self::CopyInFlight | Self::CopyEngine => f.write_str("an asynchronous copy"),
        }
    }
}

#[derive(Clone, Copy)]
struct Mark {
    agent: Agent,
    time: u32,
}

const UNTOUCHED: Mark = Mark { agent: Agent::Nobody, time: 0 };

/// A thread, and the times up to which it has synchronised with others.
#[derive(Clone, Copy)]
pub(super) struct Observer {
    pub thread: u16,
    pub now: u32,
    pub block_synced: u32,
    pub warp_synced: u32,
    /// With the number of the block's first warps that took part.
    pub first_synced: (u32, u32),
    pub copies_seen: u32,
}

impl Observer {
    #[inline(always)]
    fn warp(self) -> u16 {
        self.thread / WARP_SIZE as u16
    }

    #[inline(always)]
    fn shares_warp(self, agent: Agent) -> bool {
        match agent {
            Agent::Thread(thread) => thread / WARP_SIZE as u16 == self.warp(),
            Agent::Warp(warp) => warp == self.warp(),
            _ => false,
        }
    }

    /// Whether the marked access certainly happened before what this thread does now.
    #[inline(always)]
    fn follows(self, mark: Mark) -> bool {
        mark.time < self.block_synced
            || mark.agent == Agent::Thread(self.thread)
            || (mark.time < self.warp_synced && self.shares_warp(mark.agent))
            || (mark.time < self.first_synced.0 && u32::from(mark.agent.last_warp()) < self.first_synced.1)
            || (mark.time < self.copies_seen && mark.agent == Agent::CopyEngine)
    }
}

struct Slot {
    value: Cell<u32>,
    written: Cell<Mark>,
    read: Cell<Mark>,
}

pub(super) struct SharedMemory {
    words: Vec<Slot>,
}

impl SharedMemory {
    pub fn new(bytes: u32) -> Self {
        let slot =
            |_| Slot { value: Cell::new(0), written: Cell::new(UNTOUCHED), read: Cell::new(UNTOUCHED) };
        Self { words: (0..bytes / 4).map(slot).collect() }
    }

    #[inline(always)]
    fn slots(&self, address: u32, bytes: u32) -> &[Slot] {
        if !address.is_multiple_of(bytes.min(16)) {
            fault(format_args!("misaligned shared access of {bytes} bytes at {address}"));
        }
        let first = address as usize / 4;
        self.words.get(first..first + bytes as usize / 4).unwrap_or_else(|| {
            let size = self.words.len() * 4;
            fault(format_args!("out-of-bounds shared access of {bytes} bytes at {address}, of {size}"))
        })
    }

    #[inline(always)]
    pub fn read(&self, by: Observer, address: u32, into: &mut [u32]) {
        for (slot, word) in self.slots(address, into.len() as u32 * 4).iter().zip(into) {
            let (written, read) = (slot.written.get(), slot.read.get());
            if written.agent == Agent::Nobody {
                fault(format_args!("read of unwritten shared memory at {address}"));
            }
            if !by.follows(written) {
                race(address, "read", "write", written);
            }
            let agent = match by.follows(read) {
                true => Agent::Thread(by.thread),
                false if by.shares_warp(read.agent) => Agent::Warp(by.warp()),
                false => Agent::Several(by.warp().max(read.agent.last_warp())),
            };
            slot.read.set(Mark { agent, time: by.now });
            *word = slot.value.get();
        }
    }

    #[inline(always)]
    pub fn write(&self, by: Observer, address: u32, words: &[u32]) {
        self.reserve(by, address, words.len() as u32 * 4);
        self.land(Some(by.thread), by.now, address, words);
    }

    /// Checks a write that will [`land`](Self::land) later. Until then any access is a race.
    #[inline(always)]
    pub fn reserve(&self, by: Observer, address: u32, bytes: u32) {
        for slot in self.slots(address, bytes) {
            for (kind, mark) in [("write", slot.written.get()), ("read", slot.read.get())] {
                if !by.follows(mark) {
                    race(address, "write", kind, mark);
                }
            }
            slot.written.set(Mark { agent: Agent::CopyInFlight, time: u32::MAX });
        }
    }

    /// Completes a write by a thread, or by the copy engine.
    #[inline(always)]
    pub fn land(&self, thread: Option<u16>, time: u32, address: u32, words: &[u32]) {
        for (slot, &word) in self.slots(address, words.len() as u32 * 4).iter().zip(words) {
            slot.value.set(word);
            slot.written.set(Mark { agent: thread.map_or(Agent::CopyEngine, Agent::Thread), time });
            slot.read.set(UNTOUCHED);
        }
    }

    /// The thread that last wrote the word at `address`, and when.
    pub fn writer(&self, address: u32) -> Option<(u16, u32)> {
        match self.slots(address, 4)[0].written.get() {
            Mark { agent: Agent::Thread(thread), time } => Some((thread, time)),
            _ => None,
        }
    }
}

#[cold]
fn race(address: u32, access: &str, earlier: &str, mark: Mark) -> ! {
    let agent = mark.agent;
    fault(format_args!(
        "shared-memory race at {address}: nothing orders this {access} after a {earlier} by {agent}"
    ))
}
