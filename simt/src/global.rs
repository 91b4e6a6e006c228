//! Addresses in the device's global memory.

use crate::real::{from_vectors, to_vectors};
use crate::{Real, Word};
use core::marker::PhantomData;

/// The address of a `T` in global memory: what a kernel's arguments hold in place of a pointer.
#[repr(C)]
#[derive(Debug)]
pub struct Global<T> {
    address: u64,
    element: PhantomData<T>,
}

impl<T> Clone for Global<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Global<T> {}

impl<T> Global<T> {
    /// The address of nothing, for an optional argument.
    pub const NULL: Self = Self::new(0);

    /// The element at a device address.
    #[inline(always)]
    pub const fn new(address: u64) -> Self {
        Self { address, element: PhantomData }
    }

    /// The device address.
    #[inline(always)]
    pub const fn address(self) -> u64 {
        self.address
    }

    /// Whether this is [`NULL`](Self::NULL).
    #[inline(always)]
    pub const fn is_null(self) -> bool {
        self.address == 0
    }

    /// The element `index` places further on.
    #[inline(always)]
    pub const fn at(self, index: u32) -> Self {
        self.offset(index as i64)
    }

    /// The element `count` places away, for distances that are negative or pass 2³².
    #[inline(always)]
    pub const fn offset(self, count: i64) -> Self {
        Self::new(self.address.wrapping_add_signed(count.wrapping_mul(size_of::<T>() as i64)))
    }

    /// The same address as another type.
    #[inline(always)]
    pub const fn cast<U>(self) -> Global<U> {
        Global::new(self.address)
    }
}

impl<T: Word> Global<T> {
    /// Reads the element.
    #[inline(always)]
    pub fn load(self) -> T {
        T::load_global(self.address)
    }

    /// Writes the element.
    #[inline(always)]
    pub fn store(self, value: T) {
        T::store_global(self.address, value)
    }
}

impl<T: Real> Global<T> {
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
