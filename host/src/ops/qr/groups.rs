//! A block-column kernel with its grid: the groups of blocks that take its tasks, and the counters that they need.

use super::config::LaunchConfig;
use crate::runtime::{Context, Function, Grid, Properties, Result, Stream};
use gpu_kernels::group::exchange_words;
use gpu_kernels::qr::block_column::{MAX_WARPS, Schedule, shared_bytes};
use gpu_kernels::tile::Element;
use simt::warp::WARP_SIZE;
use simt::{Global, Kernel};

/// The ticket, and room to keep the exchange after it on whole cache lines.
const TICKET_WORDS: u32 = 32;

pub(super) struct Groups<A> {
    function: Function<A>,
    /// Of one group.
    grid: Grid,
    /// The most groups that run at once.
    pub most: u32,
    exchange_words: u32,
    pub is_streamed: bool,
}

impl<A: Copy> Groups<A> {
    /// Loads the first of some kernels, listed by their slots, that has the configuration's or more. Groups of several
    /// blocks take at most a `share` of the device, if one fits there.
    pub fn load<T: Element>(
        ctx: &Context,
        kernels: &[Option<Kernel<A>>],
        config: LaunchConfig,
        (count, rows): (usize, u32),
        share: &Properties,
    ) -> Result<Self> {
        let device = ctx.properties();
        let enough = (0..).zip(kernels).find(|(slots, kernel)| *slots >= config.slots && kernel.is_some());
        let (slots, &kernel) = enough.unwrap_or((config.slots, &None));
        let config =
            LaunchConfig { slots, warps: config.warps.min(LaunchConfig::widest::<T>(slots, device).warps) };
        let (warps, size) = config.size(count, rows, share);
        let grid = Grid::new(size, warps * WARP_SIZE).shared_bytes(shared_bytes::<T>(warps, slots.max(1)));
        let (grid, most) = match size {
            1 => (grid, device.multiprocessors * config.occupancy::<T>(warps, device)),
            _ => (grid.cooperative(), (share.resident_blocks(MAX_WARPS) / size).max(1)),
        };
        Ok(Self {
            function: Function::own(ctx, kernel)?,
            grid,
            most,
            exchange_words: exchange_words::<T>(size),
            is_streamed: slots == 0,
        })
    }

    /// The blocks in a group.
    pub fn size(&self) -> u32 {
        self.grid.blocks
    }

    fn groups(&self, count: u32, block_columns: u32) -> u32 {
        self.most.min(count * block_columns)
    }

    /// The words that must be zero before a launch, a multiple of a cache line.
    pub fn counters(&self, count: u32, block_columns: u32) -> u32 {
        TICKET_WORDS + self.groups(count, block_columns) * self.exchange_words
    }

    /// Launches `block_columns` tasks for each of `count` matrices.
    ///
    /// # Safety
    /// The counters, and the memory that `args` names, must be valid until the work ends.
    pub unsafe fn launch(
        &self,
        stream: Stream<'_>,
        counters: Global<u32>,
        [count, block_columns, sub_batch]: [u32; 3],
        args: impl FnOnce(Schedule) -> A,
    ) -> Result<()> {
        let (group_size, exchange) = (self.grid.blocks, counters.at(TICKET_WORDS));
        let schedule = Schedule {
            ticket: counters,
            exchange,
            group_size,
            count,
            block_columns,
            sub_batch: sub_batch.min(count),
        };
        let grid = Grid { blocks: self.groups(count, block_columns) * group_size, ..self.grid };
        // SAFETY: the caller's promise, and the grid is the one that the schedule describes.
        unsafe { self.function.launch(stream, grid, args(schedule)) }
    }
}
