//! Device memory, in the order of one stream: from a pool, or straight from the driver on a GPU that has no pools.
//!
//! Every function here needs the GPU's context to be current.

use super::driver::*;
use crate::runtime::device::interface::{Handle, lock};
use crate::runtime::{Error, Result};
use std::collections::HashMap;
use std::sync::Mutex;

const MEMORY_POOLS_SUPPORTED: u32 = 115;
const POOL_RELEASE_THRESHOLD: u32 = 4;
#[cfg(feature = "unstable")]
const POOL_RESERVED_NOW: u32 = 5;

pub(super) enum Memory {
    Pool(Handle),
    /// The size of each allocation, by its address.
    Unpooled(Mutex<HashMap<u64, usize>>),
}

impl Default for Memory {
    fn default() -> Self {
        Self::Unpooled(Mutex::default())
    }
}

impl Memory {
    pub fn new(device: i32) -> Result<Self> {
        let mut has_pools = 0;
        // SAFETY: each call reads or writes only the values that it is given.
        unsafe {
            cuDeviceGetAttribute(&mut has_pools, MEMORY_POOLS_SUPPORTED, device).check()?;
            if has_pools == 0 {
                return Ok(Self::default());
            }
            let pool = create(|pool| cuMemPoolCreate(pool, &PoolProperties::on(device)))?;
            let memory = Self::Pool(pool);
            // The pool keeps what is freed, so that a second call allocates nothing from the driver.
            cuMemPoolSetAttribute(pool, POOL_RELEASE_THRESHOLD, &u64::MAX).check().map(|()| memory)
        }
    }

    /// # Safety
    /// The stream must be live.
    pub unsafe fn allocate(&self, bytes: usize, stream: Handle) -> Result<u64> {
        let mut address = 0;
        // SAFETY: the caller's promise, and the calls write only the address.
        let outcome = unsafe {
            match self {
                &Self::Pool(pool) => match cuMemAllocFromPoolAsync(&mut address, bytes, pool, stream).check()
                {
                    Err(Error::OutOfMemory { .. }) => {
                        // The pool's free memory may be in pieces that are each too small.
                        cuStreamSynchronize(stream).check()?;
                        cuMemPoolTrimTo(pool, 0).check()?;
                        cuMemAllocFromPoolAsync(&mut address, bytes, pool, stream).check()
                    }
                    outcome => outcome,
                },
                Self::Unpooled(sizes) => cuMemAlloc_v2(&mut address, bytes).check().map(|()| {
                    lock(sizes).insert(address, bytes);
                }),
            }
        };
        match outcome {
            Err(Error::OutOfMemory { .. }) => Err(Error::OutOfMemory { bytes }),
            outcome => outcome.map(|()| address),
        }
    }

    /// # Safety
    /// The address must come from [`allocate`](Self::allocate), and only work that is on the stream now may use it.
    pub unsafe fn free(&self, address: u64, stream: Handle) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Self::Pool(_) => cuMemFreeAsync(address, stream).check(),
                Self::Unpooled(sizes) => {
                    lock(sizes).remove(&address);
                    cuStreamSynchronize(stream).check().and(cuMemFree_v2(address).check())
                }
            }
        }
    }

    /// What is in use or pooled.
    #[cfg(feature = "unstable")]
    pub fn reserved_bytes(&self) -> Result<u64> {
        match self {
            &Self::Pool(pool) => {
                let mut bytes = 0;
                // SAFETY: the pool is live, and the call writes the one integer.
                unsafe { cuMemPoolGetAttribute(pool, POOL_RESERVED_NOW, &mut bytes) }.check().map(|()| bytes)
            }
            Self::Unpooled(sizes) => Ok(lock(sizes).values().sum::<usize>() as u64),
        }
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if let Self::Pool(pool) = *self {
            // SAFETY: the pool is this value's own. The driver keeps it until its last allocation is freed.
            let _ = unsafe { cuMemPoolDestroy(pool) };
        }
    }
}
