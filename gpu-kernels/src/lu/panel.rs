//! Factors a panel, or a whole matrix that is no larger, by [elimination](super::elimination): one thread per row.
//!
//! Each warp's 32 rows pass through its own tiles in shared memory, so that global memory is read and written in whole
//! lines. A row is written straight to the place where the swaps have taken it. That place has been read by then, as no
//! thread passes the first search before all have their rows.

use super::elimination::Row;
use super::search::{self, Exchange, InBlock, InGroup, Search};
use super::swaps::Swaps;
use crate::group::Group;
use crate::tile::{Bits, TILE, Tile, Window, strided, warps_in_block};
use crate::{Failures, Matrices, Matrix, Typed};
use simt::grid::allow_next_launch;
use simt::thread::thread_idx_x;
use simt::warp::{WARP_SIZE, lane_id, sync_warp, warp_id, warp_shuffle_idx};
use simt::{Kernel, Shared, copy, keep_rolled, rolled};

/// The most rows that a block of a group has.
pub const GROUP_ROWS: u32 = 512;

/// The argument of the kernels.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// The panels.
    pub a: Matrices<T>,
    /// Receives L and U. It may be `a`.
    pub lu: Matrices<T>,
    /// Columns to the left of a panel of at most 32, whose rows are swapped too. There may be none.
    pub left: Matrices<T>,
    /// Receives a row of pivots for each panel.
    pub pivots: Matrices<i32>,
    /// Where entries that are not finite are recorded.
    pub failures: Failures,
    /// For the groups.
    pub exchange: Exchange,
    /// The rows of the whole matrix that lie above the panel.
    pub top: u32,
    /// The number of panels.
    pub count: u32,
    /// Whether `a` is the caller's input.
    pub is_input: bool,
}

/// The most columns that a thread's registers hold.
pub const fn max_columns<T: Typed>() -> u32 {
    if T::DTYPE.is_double() { 96 } else { 128 }
}

/// The most rows that a block's registers hold, with room for `width` columns in each.
pub const fn max_rows<T: Typed>(width: u32) -> u32 {
    match width as usize * T::DTYPE.bytes() {
        ..=128 => 1024,
        129..=256 => 512,
        _ => 256,
    }
}

family! {
    /// For up to 32 columns. The grid has a block for each panel, with a thread for each row.
    pub fn lu_panel_32<T: f32 | f64>(Args<T>) = in_block::<T, 32>, max_threads = max_rows::<T>(32);
    /// The same for up to 64.
    pub fn lu_panel_64<T: f32 | f64>(Args<T>) = in_block::<T, 64>, max_threads = max_rows::<T>(64);
    /// The same up to [`max_columns`].
    pub fn lu_panel_wide<T: f32 | f64>(Args<T>) = in_block::<T, { max_columns::<T>() as usize }>,
        max_threads = max_rows::<T>(max_columns::<T>());
    /// For up to 32 columns. The grid has any number of groups, each with a thread for each row.
    pub fn lu_panel_group<T: f32 | f64>(Args<T>) = in_group, max_threads = GROUP_ROWS;
}

/// The kernel for one block and so many columns, and the columns that it has registers for.
pub fn kernel<T: Typed>(columns: u32) -> (Option<Kernel<Args<T>>>, u32) {
    match columns {
        ..=32 => (lu_panel_32(), 32),
        33..=64 => (lu_panel_64(), 64),
        _ => (lu_panel_wide(), max_columns::<T>()),
    }
}

/// The shared memory of a block whose kernel has registers for `width` columns: the warps' tiles, and then the search's.
pub const fn shared_bytes<T: Bits>(width: u32, warps: u32) -> u32 {
    warps * (width / TILE) * Tile::<T>::BYTES + search::shared_bytes::<T>(width, warps)
}

/// The first of a warp's tiles.
#[inline(always)]
fn tiles_of<T: Bits>(warp: u32, width: u32) -> Shared<T> {
    Shared::base().at(warp * (width / TILE) * Tile::<T>::LEN)
}

fn in_block<T: Bits, const W: usize>(args: Args<T>) {
    allow_next_launch();
    let (group, mut search) = (Group::new(1), InBlock::new(tiles_of(warps_in_block(), W as u32), W as u32));
    factor::<T, W>(args, group.index, group, &mut search);
}

fn in_group<T: Bits>(args: Args<T>) {
    let group = Group::new(args.exchange.members);
    let mut search = InGroup::new(tiles_of(warps_in_block(), TILE), args.exchange);
    strided(
        group.index,
        group.count(),
        args.count,
        #[inline(always)]
        |index| factor::<T, { TILE as usize }>(args, index, group, &mut search),
    );
}

#[inline(always)]
fn factor<T: Bits, const W: usize>(args: Args<T>, index: u32, group: Group, search: &mut impl Search<T>) {
    let (warp, a) = (warp_id(), args.a.get(index));
    let (tiles, tile_row) = (tiles_of(warp, W as u32), group.member * warps_in_block() + warp);
    for j in 0..rolled(W as u32 / TILE) {
        Tile::new(tiles, j).fetch(Window::new(a, tile_row, j, 0));
    }
    copy::wait_all();
    sync_warp();

    let mut row = Row::<T, W>::read(tiles, tile_row * TILE + lane_id());
    args.failures.observe(index, !args.is_input || row.starts_finite(), true);
    row.eliminate(search, args.a.size());
    args.failures.observe(index, true, row.is_finite);

    sync_warp(); // Each lane is about to read what others computed.
    store_rows(tiles, row.position, args.lu.get(index));
    if group.member == 0 && thread_idx_x() < args.pivots.first.columns {
        args.pivots.get(index).at(0, thread_idx_x()).store((args.top + row.pivot + 1) as i32);
    }
    sync_warp(); // The tiles are free.

    if W == TILE as usize {
        swap_left(args.left.get(index), row.pivot, group);
    }
}

/// Has the warps of a group share the tiles to the left of the panel.
#[inline(always)]
fn swap_left<T: Bits>(left: Matrix<T>, pivot: u32, group: Group) {
    let warp = warp_id();
    let (rank, ranks) = group.rank(warp);
    if rank * TILE < left.columns {
        let (swaps, tile) = (Swaps::new(pivot), Tile::new(tiles_of(warp, TILE), 0));
        strided(rank, ranks, left.columns / TILE, |j| {
            keep_rolled();
            swaps.apply(left.block_column(j * TILE, TILE), tile);
            tile.store(Window::new(left, 0, j, 0));
            sync_warp();
        });
    }
}

/// Has a warp write each of its rows to the position that the row's lane has.
#[inline(always)]
fn store_rows<T: Bits>(tiles: Shared<T>, position: u32, lu: Matrix<T>) {
    let entry = |row: u32, column: u32| Tile::new(tiles, column / TILE).at(row, column % TILE).load();
    if lu.is_row_major() && lu.columns > 8 {
        for first in (0..lu.columns.div_ceil(TILE)).map(|tile| tile * TILE) {
            keep_rolled();
            let column = Matrix { start: lu.at(0, first + lane_id()), ..lu };
            let rows = if first + lane_id() < lu.columns { lu.rows } else { 0 };
            for row in 0..WARP_SIZE {
                let (to, own) = (warp_shuffle_idx(position, row), entry(row, first + lane_id()));
                if to < rows {
                    column.at(to, 0).store(own);
                }
            }
        }
    } else if position < lu.rows {
        (0..lu.columns).for_each(|column| lu.at(position, column).store(entry(lane_id(), column)));
    }
}
