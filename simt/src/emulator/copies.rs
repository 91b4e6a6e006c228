//! Asynchronous copies. Each lands as late as the hardware may let it: when a thread waits for it.

use super::fault::fault;
use super::memory::Use;
use super::pending::{Barrier, Copy};
use super::thread::Thread;

impl Thread<'_> {
    fn source(&self, copy: &Copy) -> &[u32] {
        if copy.read == 0 {
            return &[];
        }
        // As for compute-sanitizer, all of a word counts as read if any of it is.
        let (bytes, alignment) = (copy.bytes as usize, copy.bytes.min(16) as usize);
        let start = self.block.device.memory.access(copy.from, bytes, alignment, Use::Read);
        // SAFETY: `access` checked bounds and alignment, and no thread runs while the slice lives.
        unsafe { std::slice::from_raw_parts(start.cast(), copy.read as usize / 4) }
    }

    fn issue(&self, copy: Copy) -> Copy {
        if copy.read > copy.bytes || !copy.read.is_multiple_of(4) {
            fault(format_args!("a copy of {} bytes cannot read {}", copy.bytes, copy.read));
        }
        self.source(&copy);
        self.block.shared.reserve(self.observer(), copy.to, copy.bytes);
        copy
    }

    fn land(&self, copy: &Copy, thread: Option<u16>) {
        let (mut words, mut padded) = (self.source(copy), [0; 4]);
        if copy.read < copy.bytes {
            padded[..words.len()].copy_from_slice(words);
            words = &padded[..copy.bytes as usize / 4];
        }
        self.block.shared.land(thread, self.observer().now, copy.to, words);
    }

    pub fn start_copy(&self, to: u32, from: u64, bytes: u32, read: u32) {
        let copy = self.issue(Copy { to, from, bytes, read });
        let mut copies = self.copies.borrow_mut();
        let group = copies.committed;
        copies.pending.push_back((group, copy));
    }

    pub fn commit_copies(&self) {
        self.copies.borrow_mut().committed += 1;
    }

    pub fn wait_for_copies(&self, groups_left: u32) {
        let mut copies = self.copies.borrow_mut();
        let first_left = copies.committed.saturating_sub(groups_left);
        while let Some((_, copy)) = copies.pending.pop_front_if(|(group, _)| *group < first_left) {
            self.land(&copy, Some(self.index as u16));
        }
    }

    pub fn init_barrier(&self, address: u32) {
        self.require_hopper();
        self.store_shared(address, 0u64);
        self.block.barriers.borrow_mut().0.push((address, Barrier::default()));
    }

    pub fn expect_bytes(&self, address: u32, bytes: u32) {
        if self.block.barriers.borrow_mut().get(address).expected.replace(bytes).is_some() {
            fault(format_args!("the copy barrier at {address} was armed twice in one phase"));
        }
    }

    pub fn start_bulk_copy(&self, barrier: u32, to: u32, from: u64, bytes: u32) {
        if bytes == 0 || !bytes.is_multiple_of(16) {
            fault(format_args!("misaligned bulk copy: {bytes} bytes are no positive multiple of 16"));
        }
        let copy = self.issue(Copy { to, from, bytes, read: bytes });
        self.block.barriers.borrow_mut().get(barrier).pending.push(copy);
    }

    pub fn try_wait(&self, address: u32, parity: u32) -> bool {
        self.load_shared::<u64>(address); // Finds a wait that races with the initialisation.
        let mut barriers = self.block.barriers.borrow_mut();
        let barrier = barriers.get(address);
        let started = barrier.pending.iter().map(|copy| copy.bytes).sum();
        if barrier.phase % 2 == parity && barrier.expected == Some(started) {
            barrier.pending.drain(..).for_each(|copy| self.land(&copy, None));
            *barrier =
                Barrier { phase: barrier.phase + 1, completed: self.block.tick(), ..Barrier::default() };
        }
        let done = barrier.phase % 2 != parity;
        if done {
            self.copies_seen.update(|seen| seen.max(barrier.completed));
        } else {
            drop(barriers);
            self.pause();
        }
        done
    }

    pub fn fence_proxy(&self) {
        self.require_hopper();
        self.block.fenced[self.index as usize].set(self.block.tick());
    }
}
