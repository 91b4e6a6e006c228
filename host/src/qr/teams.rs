//! A strip kernel with its launch: who does which tasks, and the counters that they need.

use super::plan::{Crew, resident};
use crate::kernel::{Function, Grid};
use crate::scalar::Kernels;
use crate::{Context, Error, Result, Stream};
use gpu_kernels::qr::strips::{Schedule, shared_bytes};
use gpu_kernels::tile::mail_words;
use simt::warp::WARP_SIZE;
use simt::{Global, Kernel};

/// The ticket, and room to keep the mail after it on whole cache lines.
const TICKET_WORDS: u32 = 32;

pub(super) struct Teams<A> {
    function: Function<A>,
    /// Of one team.
    grid: Grid,
    /// The most teams that run at once.
    most: u32,
    mail_words: u32,
}

impl<A: Copy> Teams<A> {
    /// Loads the first kernel of a table that has the crew's slots or more, for matrices with this many rows.
    pub fn load<T: Kernels>(
        ctx: &Context,
        kernels: &[(u32, Kernel<A>)],
        crew: Crew,
        (count, rows): (usize, u32),
    ) -> Result<Self> {
        let device = ctx.properties();
        let &(slots, kernel) = kernels
            .iter()
            .find(|(slots, _)| *slots >= crew.slots)
            .ok_or_else(|| Error::InvalidInput(format!("no kernel has {} slots", crew.slots)))?;
        let crew = Crew { slots, warps: crew.warps.min(Crew::widest::<T>(slots, device).warps) };
        let (warps, size) = crew.size(count, rows, device);
        let grid = Grid::new(size, warps * WARP_SIZE).shared_bytes(shared_bytes::<T>(warps, slots.max(1)));
        let (grid, most) = match size {
            1 => (grid, device.multiprocessors * crew.residency::<T>(warps, device)),
            _ => (grid.cooperative(), resident(device) / size),
        };
        Ok(Self { function: Function::own(ctx, kernel)?, grid, most, mail_words: mail_words::<T>(size) })
    }

    fn teams(&self, count: u32, strips: u32) -> u32 {
        self.most.min(count * strips)
    }

    /// The words that must be zero before a launch, a multiple of a cache line.
    pub fn counters(&self, count: u32, strips: u32) -> u32 {
        TICKET_WORDS + self.teams(count, strips) * self.mail_words
    }

    /// Launches `strips` tasks for each of `count` matrices.
    ///
    /// # Safety
    /// The counters, and the memory that `args` names, must be valid until the work ends.
    pub unsafe fn launch(
        &self,
        stream: Stream<'_>,
        counters: Global<u32>,
        [count, strips, group]: [u32; 3],
        args: impl FnOnce(Schedule) -> A,
    ) -> Result<()> {
        let (team_size, mail) = (self.grid.blocks, counters.at(TICKET_WORDS));
        let schedule = Schedule { ticket: counters, mail, team_size, count, strips, group: group.min(count) };
        let grid = Grid { blocks: self.teams(count, strips) * team_size, ..self.grid };
        // SAFETY: the caller's promise, and the grid is the one that the schedule describes.
        unsafe { self.function.launch(stream, grid, args(schedule)) }
    }
}
