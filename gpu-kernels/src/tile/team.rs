//! A block that works on 32 columns, one for each lane, while its warps share the rows.
//!
//! Few matrices need many warps, to fill the GPU. With one, there is nothing to combine at the end.

use super::{in_eights, strided, warps_in_block};
use crate::Matrix;
use core::array::from_fn;
use core::ops::Range;
use simt::thread::{block_idx_x, sync_threads};
use simt::warp::{WARP_SIZE, lane_id, sync_warp, warp_id, warp_shuffle_idx};
use simt::{Real, Shared, keep_rolled};

/// The most warps in a block.
pub const MAX_WARPS: u32 = 16;
/// The shared memory for each: four values of any type for each lane.
pub const WARP_BYTES: u32 = WARP_SIZE * 32;

/// This thread's matrix and column, in a grid with a block for each 32 of so many columns. The column may lie past them.
#[inline(always)]
pub fn own_column(columns: u32) -> (u32, u32) {
    let blocks = columns.div_ceil(WARP_SIZE).max(1);
    (block_idx_x() / blocks, block_idx_x() % blocks * WARP_SIZE + lane_id())
}

/// This warp's rows of a column. A column past the last has none.
#[inline(always)]
pub fn own_rows<T>(matrix: Matrix<T>, column: u32) -> Range<u32> {
    let (warp, share) = (warp_id(), matrix.rows.div_ceil(warps_in_block().max(1)));
    warp * share..if column < matrix.columns { matrix.rows.min((warp + 1) * share) } else { 0 }
}

/// Has each warp write its [own rows](own_rows), where a lane has the entries for column `place`, if there is one.
///
/// In a column-major matrix the lanes would write far apart. So there they first trade entries in shared memory, and
/// then neighbours write 32 bytes of one column.
#[inline(always)]
pub fn write_columns<T: Real>(to: Matrix<T>, place: u32, entry: impl Fn(u32) -> T) {
    let own = own_rows(to, place);
    if to.is_row_major() {
        return in_eights(own, entry, |row, value| to.at(row, place).store(value));
    }
    let (rows, run) = (own_rows(to, 0), WARP_BYTES / WARP_SIZE / size_of::<T>() as u32);
    let records = Shared::<u8>::base().at(warp_id() * WARP_BYTES).cast::<T>();
    strided(rows.start, 8, rows.end, |top| {
        keep_rolled();
        let values: [T; 8] = match own.is_empty() {
            true => [T::ZERO; 8],
            false => from_fn(
                #[inline(always)]
                |i| entry((top + i as u32).min(rows.end - 1)),
            ),
        };
        for first in (0..8 / run).map(|part| part * run) {
            sync_warp(); // The last run has been written.
            for four in (0..run / 4).map(|part| part * 4) {
                records
                    .at(lane_id() * run + four)
                    .store_array::<4>(from_fn(|i| values[(first + four) as usize + i]));
            }
            sync_warp();
            for index in (0..run).map(|k| k * WARP_SIZE + lane_id()) {
                let (row, column) = (top + first + index % run, warp_shuffle_idx(place, index / run));
                if row < rows.end && column < to.columns {
                    to.at(row, column).store(records.at(index).load());
                }
            }
        }
    });
}

/// Has the warps take `0..count` in runs of 32. Each lane reads one record of a run, and then all call
/// `work(first, records)` for every four. Past the end they are `padding`.
#[inline(always)]
pub fn each_four<T: Real>(
    count: u32,
    padding: [T; 4],
    read: impl Fn(u32) -> [T; 4],
    mut work: impl FnMut(u32, [[T; 4]; 4]),
) {
    let warp = warp_id();
    let records = Shared::<u8>::base().at(warp * WARP_BYTES).cast::<T>();
    strided(warp * WARP_SIZE, warps_in_block() * WARP_SIZE, count, |first| {
        keep_rolled();
        let own = if first + lane_id() < count { read(first + lane_id()) } else { padding };
        sync_warp(); // The last run has been used.
        records.at(4 * lane_id()).store_array(own);
        sync_warp();
        strided(0, 4, WARP_SIZE.min(count - first), |i| {
            keep_rolled();
            work(first + i, [0, 1, 2, 3].map(|k| records.at(4 * (i + k)).load_array()));
        });
    });
}

/// Combines a lane's values in all warps, in their order.
#[inline(always)]
pub fn across_warps<T: Real>(own: T, combine: impl Fn(T, T) -> T) -> T {
    let place = |warp: u32| Shared::<u8>::base().at(warp * WARP_BYTES).cast::<T>().at(lane_id());
    sync_warp(); // The records have been used.
    place(warp_id()).store(own);
    sync_threads();
    let all = (1..warps_in_block()).fold(place(0).load(), |so_far, warp| combine(so_far, place(warp).load()));
    sync_threads(); // The records' places are free again.
    all
}
