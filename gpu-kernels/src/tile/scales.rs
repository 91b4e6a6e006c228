//! Powers of two that bring a matrix into FP16's range: equilibration, as in LAPACK's `poequb`.
//!
//! With a diagonal S, the factor of `S·A·S` is `S·L`. No entry in row i of L exceeds `√aᵢᵢ`, so S can
//! be chosen from the diagonal alone. Scaling by a power of two changes no digit.

use super::Element;
use simt::{Global, Shared, copy};

/// The scale of each row of each matrix, or no scaling at all.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Scales<T> {
    start: Global<T>,
    /// The rows of a matrix, rounded up to whole tiles.
    stride: u32,
}

impl<T: Element> Scales<T> {
    /// Scales that are all one.
    pub const NONE: Self = Self::new(Global::NULL, 0);

    /// Scales that take `stride` elements for each matrix.
    pub const fn new(start: Global<T>, stride: u32) -> Self {
        Self { start, stride }
    }

    /// The same scales, for code that knows what `T` is.
    pub const fn cast<U: Element>(self) -> Scales<U> {
        Scales::new(self.start.cast(), self.stride)
    }

    /// How many each matrix has.
    #[inline(always)]
    pub fn per_matrix(self) -> u32 {
        self.stride
    }

    /// Whether there are none.
    #[inline(always)]
    pub fn is_none(self) -> bool {
        self.start.is_null()
    }

    /// The scales from a row of a matrix on.
    #[inline(always)]
    pub fn from(self, matrix: u32, row: u32) -> Self {
        let offset = i64::from(matrix) * i64::from(self.stride) + i64::from(row);
        if self.is_none() { self } else { Self::new(self.start.offset(offset), self.stride) }
    }

    /// The scale of a row.
    #[inline(always)]
    pub fn get(self, row: u32) -> T {
        if self.is_none() { T::ONE } else { self.start.at(row).load() }
    }

    /// Starts copying the scale of a row to shared memory.
    #[inline(always)]
    pub fn fetch(self, row: u32, to: Shared<T>) {
        if self.is_none() { to.store(T::ONE) } else { copy::start(to, self.start.at(row)) }
    }

    /// Chooses a row's scale from its diagonal entry.
    #[inline(always)]
    pub fn choose(self, row: u32, diagonal: T) {
        self.start.at(row).store(T::scale_for(diagonal));
    }
}
