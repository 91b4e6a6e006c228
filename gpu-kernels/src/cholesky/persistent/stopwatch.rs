//! Times the parts of the chain of pivots from inside the kernel, for `warpfactor bench --stages`.

use simt::thread::{nanoseconds, thread_idx_x};
use simt::{Global, atomic};

/// The parts of a leading task, from the moment that the diagonal tile above it is ready.
#[derive(Clone, Copy)]
pub(super) enum Lap {
    Fetch,
    Solve,
    Update,
    Factor,
    Publish,
}

/// The names of the laps, in the order of their counters.
pub const LAPS: [&str; 5] = ["fetch diagonal", "row solve", "pack and update", "factor", "publish"];

/// Adds the nanoseconds of each lap to a counter, or does nothing.
pub(super) struct Stopwatch {
    totals: Global<u32>,
    last: u32,
}

impl Stopwatch {
    /// A stopwatch that runs in thread 0, if it is `wanted` and there are counters.
    #[inline(always)]
    pub fn start(totals: Global<u32>, wanted: bool) -> Self {
        let totals = if wanted && thread_idx_x() == 0 { totals } else { Global::NULL };
        Self { totals, last: if totals.is_null() { 0 } else { nanoseconds() } }
    }

    #[inline(always)]
    pub fn lap(&mut self, lap: Lap) {
        if !self.totals.is_null() {
            let now = nanoseconds();
            atomic::fetch_add(self.totals.at(lap as u32), now.wrapping_sub(self.last));
            self.last = now;
        }
    }
}
