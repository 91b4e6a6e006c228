//! The two ways in which the blocked `geqrf` applies a panel's reflectors to the columns on its right.

use super::reflector::{BlockReflector, Formed};
use crate::ops::qr::wide::Wide;
use crate::plan::Carver;
use crate::runtime::{Result, Stream};
use gpu_kernels::qr::wide::Tape;
use gpu_kernels::tile::Element;
use gpu_kernels::{Factored, Failures, Matrices};

pub(super) enum Update<T> {
    ByGemms(BlockReflector<T>),
    Wide(Wide),
}

/// An update with its workspace.
#[derive(Clone, Copy)]
pub(super) enum Carved<'a, T> {
    ByGemms(&'a BlockReflector<T>, Formed<T>),
    Wide(&'a Wide, Tape, u32),
}

impl<T: Element> Update<T> {
    /// The most matrices in a launch.
    pub fn most(&self) -> usize {
        if let Self::ByGemms(reflector) = self { reflector.most() } else { usize::MAX }
    }

    pub fn carve(&self, carver: &mut Carver, count: u32) -> Carved<'_, T> {
        match self {
            Self::ByGemms(reflector) => Carved::ByGemms(reflector, reflector.carve(carver, count)),
            Self::Wide(wide) => Carved::Wide(wide, wide.carve(carver, count, None), count),
        }
    }
}

impl<T: Element> Carved<'_, T> {
    /// # Safety
    /// As for [`BlockReflector::form`].
    pub unsafe fn form(self, stream: Stream<'_>, factored: Factored<T>, failures: Failures) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Self::ByGemms(reflector, formed) => reflector.form(stream, factored, failures, formed),
                Self::Wide(wide, tape, count) => wide.write(stream, factored, (tape, failures), [count; 2]),
            }
        }
    }

    /// # Safety
    /// As for [`BlockReflector::apply`].
    pub unsafe fn apply(
        self,
        stream: Stream<'_>,
        index: usize,
        c: Matrices<T>,
        failures: Failures,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Self::ByGemms(reflector, formed) => reflector.apply(stream, index, c, formed),
                Self::Wide(wide, tape, count) => {
                    wide.apply(stream, [c; 2], (tape, failures), count)?;
                    stream.end_stage("updates")
                }
            }
        }
    }
}
