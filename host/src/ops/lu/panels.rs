//! Who factors a panel: one block, a group of blocks, or the whole GPU a column at a time.

use super::select::LuBlocking;
use crate::plan::Carver;
use crate::runtime::{Context, Function, Grid, Properties, Result, Stream};
use gpu_kernels::Matrices;
use gpu_kernels::lu::{Exchange, panel, streamed};
use gpu_kernels::tile::{Element, TILE};
use simt::warp::WARP_SIZE;

/// In a larger group, reading the others' rows takes longer than a block saves by having fewer of its own.
const MANY_MEMBERS: u32 = 16;

/// The most rows of a panel of so many columns that fit in one block.
pub(super) fn most_rows<T: Element>(columns: u32, device: &Properties) -> u32 {
    let (_, width) = panel::kernel::<T>(columns);
    let fits = |&warps: &u32| panel::shared_bytes::<T>(width, warps) <= device.shared_bytes;
    (1..=panel::max_rows::<T>(width) / WARP_SIZE).rev().find(fits).unwrap_or(0) * WARP_SIZE
}

pub(super) enum Panel<T> {
    /// With the grid for one matrix.
    Block(Function<panel::Args<T>>, Grid),
    /// With the grid of one group, and the most groups that run at once.
    Group(Function<panel::Args<T>>, Grid, u32),
    /// With the pass, the swap, and the blocks of a pass for one matrix.
    Streamed([Function<streamed::Args<T>>; 2], u32),
}

impl<T: Element> Panel<T> {
    /// A panel of more than 32 columns must fit in one block.
    pub fn load(ctx: &Context, count: usize, [rows, columns]: [u32; 2], sizes: LuBlocking) -> Result<Self> {
        let (device, (kernel, width)) = (ctx.properties(), panel::kernel::<T>(columns));
        let grid = |blocks: u32| {
            let warps = rows.div_ceil(blocks).div_ceil(WARP_SIZE);
            Grid::new(blocks, warps * WARP_SIZE).shared_bytes(panel::shared_bytes::<T>(width, warps))
        };
        let most = most_rows::<T>(columns, device);
        if rows <= most.min(sizes.block_rows) || columns > TILE {
            return Ok(Self::Block(Function::own(ctx, kernel)?, grid(1)));
        }
        let (most, resident) =
            (most.min(panel::GROUP_ROWS), device.resident_blocks(panel::GROUP_ROWS / WARP_SIZE));
        if sizes.group_rows > 0 && rows <= most * resident {
            let room = (resident as usize / count.max(1)) as u32;
            let members =
                rows.div_ceil(sizes.group_rows).min(room).min(MANY_MEMBERS).max(rows.div_ceil(most));
            let function = Function::own(ctx, panel::lu_panel_group())?;
            return Ok(Self::Group(function, grid(members).cooperative(), resident / members));
        }
        let [pass, swap] = [streamed::lu_streamed_pass(), streamed::lu_streamed_swap()]
            .map(|kernel| Function::own(ctx, kernel));
        Ok(Self::Streamed([pass?, swap?], rows.div_ceil(streamed::THREADS).min(2 * device.multiprocessors)))
    }

    /// Whether it can only work in place.
    pub fn is_streamed(&self) -> bool {
        matches!(self, Self::Streamed(..))
    }

    /// The words of its exchange.
    pub fn counters(&self, count: u32) -> u32 {
        let Self::Group(_, grid, groups) = self else { return 0 };
        count.min(*groups) * grid.blocks * Exchange::words_per_block::<T>()
    }

    /// The rounds that it plays there, at most.
    pub fn rounds(&self, count: u32) -> u32 {
        if let Self::Group(.., groups) = self { count.div_ceil(*groups) * TILE } else { 0 }
    }

    /// Room for a streamed panel's candidates.
    pub fn carve(&self, carver: &mut Carver, count: u32) -> Matrices<T> {
        carver.matrices(
            count,
            if let Self::Streamed(_, blocks) = self { blocks * streamed::THREADS / WARP_SIZE } else { 0 },
            2,
        )
    }

    /// The panel's columns must follow the left ones in memory.
    ///
    /// # Safety
    /// The panels must have the size that this was loaded for, and all memory be valid until the work ends.
    pub unsafe fn launch(
        &self,
        stream: Stream<'_>,
        args: panel::Args<T>,
        candidates: Matrices<T>,
    ) -> Result<()> {
        let panel::Args { lu: a, left, pivots, failures, top, count, .. } = args;
        // SAFETY: the caller's promise, and each grid is the one that its kernel describes.
        unsafe {
            match self {
                Self::Block(function, grid) => function.launch(stream, Grid { blocks: count, ..*grid }, args),
                Self::Group(function, grid, groups) => {
                    let exchange = Exchange { members: grid.blocks, ..args.exchange };
                    let grid = Grid { blocks: count.min(*groups) * grid.blocks, ..*grid };
                    function.launch(stream, grid, panel::Args { exchange, ..args })
                }
                Self::Streamed([pass, swap], blocks) => (0..=pivots.first.columns).try_for_each(|column| {
                    let swapped = left.part(0..a.first.rows, 0..left.first.columns + a.first.columns);
                    let args = streamed::Args { a, swapped, pivots, candidates, failures, top, column };
                    let grid = Grid::new(count * blocks, streamed::THREADS);
                    pass.launch(stream, grid, args)?;
                    swap.launch(
                        stream,
                        Grid::new(if column < pivots.first.columns { count } else { 0 }, WARP_SIZE),
                        args,
                    )
                }),
            }
        }?;
        stream.end_stage("panels")
    }
}
