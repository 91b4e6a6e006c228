//! Times the parts of the chain of pivots from inside the kernel, for `warpfactor bench --stages`.

use simt::thread::nanoseconds;
use simt::{Global, atomic};

/// The moments in a diagonal task, from when it has the first half of the diagonal tile above it.
#[derive(Clone, Copy)]
pub(super) enum Moment {
    Ready,
    Solved,
    Updated,
    Factored,
}

/// The names of the laps between those moments.
pub const LAPS: [&str; 3] = ["row solve", "pack and update", "factor"];

/// A counter for each moment, which sums its times with wrapping. So the difference of two neighbours
/// is the total of a lap, and the kernel spends no register on remembering when the lap began.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Stopwatch(pub Global<u32>);

impl Stopwatch {
    /// A stopwatch that does nothing.
    pub const OFF: Self = Self(Global::NULL);

    #[inline(always)]
    pub(super) fn note(self, moment: Moment) {
        if !self.0.is_null() {
            atomic::fetch_add(self.0.at(moment as u32), nanoseconds());
        }
    }
}
