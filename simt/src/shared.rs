//! Addresses in a block's shared memory.
//!
//! Rust has no `__shared__`. A launch asks for a number of bytes, and the kernel carves them up from
//! [`Shared::base`], by a layout that the host computes too.

use crate::real::{from_vectors, to_vectors};
use crate::{Real, Word};
use core::marker::PhantomData;

#[cfg(target_arch = "nvptx64")]
core::arch::global_asm!(".extern .shared .align 1024 .b8 SIMT_SHARED[];");

/// The address of a `T` in shared memory.
#[derive(Debug)]
pub struct Shared<T> {
    address: u32,
    element: PhantomData<T>,
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Shared<T> {}

impl<T> Shared<T> {
    /// The start of the block's shared memory, aligned to 1024 bytes.
    #[inline(always)]
    pub fn base() -> Self {
        let address = bodies! { gpu => pure_ptx!("mov.u32 {}, SIMT_SHARED;", reg32), emulator => 0 };
        Self { address, element: PhantomData }
    }

    /// The element `index` places further on.
    #[inline(always)]
    pub const fn at(self, index: u32) -> Self {
        let address = self.address.wrapping_add(index.wrapping_mul(size_of::<T>() as u32));
        Self { address, element: PhantomData }
    }

    /// The same address as another type.
    #[inline(always)]
    pub const fn cast<U>(self) -> Shared<U> {
        Shared { address: self.address, element: PhantomData }
    }

    #[inline(always)]
    pub(crate) const fn address(self) -> u32 {
        self.address
    }
}

impl<T: Word> Shared<T> {
    /// Reads the element.
    #[inline(always)]
    pub fn load(self) -> T {
        T::load_shared(self.address)
    }

    /// Writes the element.
    #[inline(always)]
    pub fn store(self, value: T) {
        T::store_shared(self.address, value)
    }
}

impl<T: Real> Shared<T> {
    /// Reads `N` elements, 16 bytes to an instruction. The address must be a multiple of 16.
    #[inline(always)]
    pub fn load_array<const N: usize>(self) -> [T; N] {
        from_vectors(|v| self.cast().at(v).load())
    }

    /// Writes `N` elements, 16 bytes to an instruction. The address must be a multiple of 16.
    #[inline(always)]
    pub fn store_array<const N: usize>(self, values: [T; N]) {
        to_vectors(values, |v, vector| self.cast().at(v).store(vector));
    }
}
