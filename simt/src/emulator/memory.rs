//! The emulator's global memory.
//!
//! An address is an allocation's number and an offset. Allocations lie a terabyte apart, so an
//! access that overruns one never lands in the next. Behind its bytes, an allocation has a mark for
//! every word, which says whether anything has written it.

use super::fault::fault;
use std::alloc::{Layout, alloc, dealloc};
use std::ptr::NonNull;

const OFFSET_BITS: u32 = 40;
const WORD: usize = 4;
const WRITTEN: u8 = 0;

/// The allocations of one emulated device.
#[derive(Debug, Default)]
pub struct Memory {
    allocations: Vec<Option<Allocation>>,
}

/// What is done with some bytes.
#[derive(Clone, Copy, Debug)]
pub enum Use {
    /// They are read, so all must have been written.
    Read,
    /// They are written.
    Write,
}

#[derive(Debug)]
struct Allocation {
    start: NonNull<u8>,
    bytes: usize,
    layout: Layout,
}

// SAFETY: an allocation owns its bytes, as a `Box` does.
unsafe impl Send for Allocation {}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: `allocate` got this pointer from `alloc`, with this layout.
        unsafe { dealloc(self.start.as_ptr(), self.layout) }
    }
}

impl Memory {
    /// The address of new memory, or `None` if there is not enough.
    pub fn allocate(&mut self, bytes: usize) -> Option<u64> {
        let size = (bytes >> OFFSET_BITS == 0).then(|| bytes + bytes / WORD + 1)?;
        let layout = Layout::from_size_align(size, 16).ok()?;
        // SAFETY: the size is not zero.
        let start = NonNull::new(unsafe { alloc(layout) })?;
        // SAFETY: these are the bytes just allocated.
        unsafe { start.write_bytes(!WRITTEN, layout.size()) };
        let slot = self.allocations.iter().position(Option::is_none).unwrap_or_else(|| {
            self.allocations.push(None);
            self.allocations.len() - 1
        });
        self.allocations[slot] = Some(Allocation { start, bytes, layout });
        Some((slot as u64 + 1) << OFFSET_BITS)
    }

    /// Frees the allocation that holds `address`.
    pub fn free(&mut self, address: u64) {
        if let Some(allocation) = self.allocations.get_mut(slot(address)) {
            *allocation = None;
        }
    }

    /// The size of all allocations together.
    pub fn allocated_bytes(&self) -> usize {
        self.allocations.iter().flatten().map(|allocation| allocation.bytes).sum()
    }

    /// The `len` bytes at `address`, or what is wrong with that use of them.
    #[inline]
    pub fn bytes(&mut self, address: u64, len: usize, usage: Use) -> Result<&mut [u8], &'static str> {
        // SAFETY: the bytes are inside an initialised allocation, which `&mut self` keeps to the caller.
        self.resolve(address, len, usage).map(|start| unsafe { std::slice::from_raw_parts_mut(start, len) })
    }

    /// Where those bytes lie in the host's memory.
    #[inline(always)]
    fn resolve(&self, address: u64, bytes: usize, usage: Use) -> Result<*mut u8, &'static str> {
        let offset = (address % (1 << OFFSET_BITS)) as usize;
        let allocation = self.allocations.get(slot(address)).and_then(Option::as_ref);
        let allocation = allocation
            .filter(|allocation| offset.saturating_add(bytes) <= allocation.bytes)
            .ok_or("out-of-bounds global access")?;
        let start = allocation.start.as_ptr();
        let words = if bytes == 0 { 0 } else { (offset + bytes).div_ceil(WORD) - offset / WORD };
        // SAFETY: these marks are inside the allocation, and no reference to any outlives this call.
        let marks =
            unsafe { std::slice::from_raw_parts_mut(start.add(allocation.bytes + offset / WORD), words) };
        match usage {
            Use::Write => marks.iter_mut().for_each(|mark| *mark = WRITTEN),
            Use::Read if marks.iter().any(|&mark| mark != WRITTEN) => {
                return Err("read of unwritten global memory");
            }
            Use::Read => {}
        }
        Ok(start.wrapping_add(offset))
    }

    /// [`resolve`](Self::resolve) for a kernel's access, which faults if it is not valid.
    #[inline(always)]
    pub(super) fn access(&self, address: u64, bytes: usize, alignment: usize, usage: Use) -> *mut u8 {
        if !address.is_multiple_of(alignment as u64) {
            fault(format_args!("misaligned global access of {bytes} bytes at {address:#x}"));
        }
        self.resolve(address, bytes, usage)
            .unwrap_or_else(|cause| fault(format_args!("{cause}: {bytes} bytes at {address:#x}")))
    }
}

#[inline(always)]
fn slot(address: u64) -> usize {
    ((address >> OFFSET_BITS) as usize).wrapping_sub(1)
}
