//! The emulator's global memory.
//!
//! An address is an allocation's number and an offset. Allocations lie a terabyte apart, so an
//! access that overruns one never lands in the next.

use super::fault;
use std::alloc::{Layout, alloc, dealloc};
use std::ptr::NonNull;

const OFFSET_BITS: u32 = 40;

/// The allocations of one emulated device.
#[derive(Debug, Default)]
pub struct Memory {
    allocations: Vec<Option<Allocation>>,
}

#[derive(Debug)]
struct Allocation {
    start: NonNull<u8>,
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
    /// The address of new memory, or `None` if there is not enough. Every bit of it is set, so a
    /// float that nothing wrote is NaN.
    pub fn allocate(&mut self, bytes: usize) -> Option<u64> {
        let layout = Layout::from_size_align(bytes.max(1), 16).ok().filter(|_| bytes >> OFFSET_BITS == 0)?;
        // SAFETY: the size is not zero.
        let start = NonNull::new(unsafe { alloc(layout) })?;
        // SAFETY: these are the bytes just allocated.
        unsafe { start.write_bytes(0xff, layout.size()) };
        let slot = self.allocations.iter().position(Option::is_none).unwrap_or_else(|| {
            self.allocations.push(None);
            self.allocations.len() - 1
        });
        self.allocations[slot] = Some(Allocation { start, layout });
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
        self.allocations.iter().flatten().map(|allocation| allocation.layout.size()).sum()
    }

    /// The `len` bytes at `address`, if one allocation holds them all.
    #[inline]
    pub fn bytes(&mut self, address: u64, len: usize) -> Option<&mut [u8]> {
        // SAFETY: the bytes are inside an initialised allocation, which `&mut self` keeps to the caller.
        self.resolve(address, len).map(|start| unsafe { std::slice::from_raw_parts_mut(start, len) })
    }

    /// Where `bytes` bytes at `address` lie in the host's memory, if one allocation holds them all.
    #[inline(always)]
    fn resolve(&self, address: u64, bytes: usize) -> Option<*mut u8> {
        let allocation = self.allocations.get(slot(address))?.as_ref()?;
        let offset = (address % (1 << OFFSET_BITS)) as usize;
        let fits = offset.checked_add(bytes)? <= allocation.layout.size();
        fits.then(|| allocation.start.as_ptr().wrapping_add(offset))
    }

    /// [`resolve`](Self::resolve) for a kernel's access, which faults if it is not valid.
    #[inline(always)]
    pub(super) fn access(&self, address: u64, bytes: usize, alignment: usize) -> *mut u8 {
        if !address.is_multiple_of(alignment as u64) {
            fault(format_args!("misaligned global access of {bytes} bytes at {address:#x}"));
        }
        self.resolve(address, bytes).unwrap_or_else(|| {
            fault(format_args!("out-of-bounds global access of {bytes} bytes at {address:#x}"))
        })
    }
}

#[inline(always)]
fn slot(address: u64) -> usize {
    ((address >> OFFSET_BITS) as usize).wrapping_sub(1)
}
