//! The flag-in-data exchange, for many more rounds than it has buffers.

use crate::Args;
use gpu_kernels::group::{FlagInData, Group};
use gpu_kernels::tile::Bits;
use simt::thread::{block_idx_x, grid_dim_x};
use simt::warp::{WARP_SIZE, lane_id};
use simt::{kernel, rolled};

/// The blocks in a group: more than `gather` polls at once.
pub const GROUP_SIZE: u32 = 5;
/// The rounds of a probe.
pub const ROUNDS: u32 = 12;

kernel! {
    /// In each round, a lane's next value is its group's sum minus the value of the next member. The output has the
    /// last values, and then the exchange's words.
    pub const EXCHANGE_F32: Kernel<Args> = exchange::<f32>, max_threads = WARP_SIZE;
    /// The same with values that take two words.
    pub const EXCHANGE_F64: Kernel<Args> = exchange::<f64>, max_threads = WARP_SIZE;
}

fn exchange<T: Bits>(args: Args) {
    let (group, own) = (Group::new(GROUP_SIZE), block_idx_x() * WARP_SIZE + lane_id());
    let words = args.output.cast::<T>().at(grid_dim_x() * WARP_SIZE).cast();
    let mut value = args.input.cast::<T>().at(own).load();
    for round in 1..rolled(ROUNDS + 1) {
        let (exchange, row) = (FlagInData::new::<T>(words, group.index, group.size(), round), round % 3);
        exchange.send((group.member, row), value);
        let sum = exchange.gather::<T>(row, [0, 1, group.size()], T::add);
        let [next] = exchange.receive::<T, 1>(|_| Some(((group.member + 1) % GROUP_SIZE, row)));
        value = sum - next;
    }
    args.output.cast().at(own).store(value);
}
