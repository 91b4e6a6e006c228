//! LAPACK's `sb2st`: from a band of 32 to a tridiagonal matrix, by chasing bulges. The band stays in shared memory.
//!
//! Sweep s makes column s tridiagonal with one reflector. That fills the tile below its rows, so a second reflector clears
//! that tile's first column, and so on down the band. A *station* is a warp that makes one reflector of every sweep:
//!
//! ```text
//!   B D                 1. multiply the tile B by the reflector of the station above;
//!     B D               2. make a reflector from its first column, and send that to the station below;
//!       B D             3. multiply B by it from the left, and send B's first row to the station above;
//!         B D           4. multiply the diagonal tile D by it from both sides, and send D's first entry up too.
//! ```
//!
//! For the next sweep, each station's tiles move one row and one column down the band. What enters them is what the station
//! below has sent. Nothing else moves: a row or a column keeps its index modulo 32 as its *place* in a tile, so the last
//! takes the place that the first has left.
//!
//! All messages go by [flag-in-data exchange](FlagInData). A sweep follows the one before it by two of their trips, and
//! that bounds the time.

use super::load::scale_of;
use super::stations;
use crate::Matrix;
use crate::eigh::symmetric_entry;
use crate::eigh::tridiagonal::{Norm, Reduction};
use crate::group::{self, FlagInData};
use crate::tile::{Bits, Reflector, TILE, Tile, all_reduce, dot_in_four_sums, in_eights, warps_in_block};
use core::array::from_fn;
use core::hint::select_unpredictable;
use simt::thread::block_idx_x;
use simt::warp::{WARP_SIZE, lane_id, sync_warp, warp_id};
use simt::{Global, Real, Shared, keep_rolled};

/// The most warps in a block.
pub const fn max_warps<T>() -> u32 {
    64 / size_of::<T>() as u32
}

/// A station's messages, each a row of the exchange.
const REFLECTOR: u32 = 0;
const ROW: u32 = 1;
const CORNER: u32 = 2;
const MESSAGES: u32 = 3;

type Vector<T> = [T; TILE as usize];

/// The argument of the kernel.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// Its A is the work matrix, without the padding.
    pub reduction: Reduction<T>,
    /// Those that the matrices were scaled by.
    pub exponents: Global<u32>,
    /// [`exchange_words`] for each matrix, which start at zero.
    pub exchange: Global<u32>,
    /// The first matrix of this launch.
    pub first: u32,
    /// The number of its matrices.
    pub count: u32,
}

family! {
    /// The grid has a warp for each of the [`stations`] of each matrix, and is cooperative.
    pub fn sb2st<T: f32 | f64>(Args<T>) = chase, max_threads = max_warps::<T>() * WARP_SIZE, min_blocks = 1;
}

/// The shared memory of a block: each station's two tiles and four vectors.
pub const fn shared_bytes<T: Real>(warps: u32) -> u32 {
    warps * (2 * Tile::<T>::BYTES + 4 * TILE * size_of::<T>() as u32)
}

/// The words of the exchange for a matrix of order `n`.
pub fn exchange_words<T>(n: u32) -> u32 {
    group::exchange_words::<T>(buffers(n))
}

#[inline(always)]
fn buffers(n: u32) -> u32 {
    (MESSAGES * stations(n)).div_ceil(TILE).max(2)
}

fn chase<T: Bits>(Args { reduction, exponents, exchange, first: first_matrix, count }: Args<T>) {
    let (n, item) = (reduction.a.first.rows, block_idx_x() * warps_in_block() + warp_id());
    let (matrix, index) = (first_matrix + item / stations(n).max(1), item % stations(n).max(1));
    if matrix >= first_matrix + count {
        return;
    }
    let (work, entries) = (reduction.a.get(matrix), reduction.tridiagonals.entries.get(matrix));
    let (station, lane, sweeps) = (Station::load(work, index), lane_id(), n - 1 - index * TILE);
    let round = |sweep: u32| FlagInData::new::<T>(exchange, matrix, buffers(n), sweep + 1);
    let from = |station: u32, message: u32| (0, MESSAGES * station + message);
    let (is_first, mut norm) = (index == 0, Norm::new(work.at(0, 0).load()));

    for sweep in 0..sweeps {
        keep_rolled();
        let (first, last) = (sweep % TILE, sweep.wrapping_sub(1) % TILE);
        // Past the end of the matrix, zeros enter.
        let entering = |message| {
            round(sweep - 1).receive::<T, 1>(|_| (sweep + TILE <= sweeps).then(|| from(index + 1, message)))
                [0]
        };
        let peeked = if is_first { [0; 2] } else { round(sweep).peek::<T>(from(index - 1, REFLECTOR)) };
        if sweep > 0 {
            station.enter_row(last, entering(ROW));
        }
        let above =
            if is_first { T::ZERO } else { round(sweep).receive_peeked(from(index - 1, REFLECTOR), peeked) };

        // A reflector travels with τ in the place of its one. The first station's column is the one that has just entered.
        let (u, column) = station.multiply_from_right(above, first, if is_first { last } else { first });
        let squares = all_reduce(select_unpredictable(lane == first, T::ZERO, column * column), T::add);
        let Reflector { beta, tau, scale } = Reflector::new(column.shuffle(first), squares);
        let [v, packed] = select_unpredictable(lane == first, [T::ONE, tau], [column * scale; 2]);
        round(sweep).send(from(index, REFLECTOR), packed);

        let row = station.multiply_from_left(u, (v, tau), first);
        round(sweep).send(from(index, ROW), select_unpredictable(lane == first, beta, row));
        work.at(sweep, (sweep / TILE + index + 1) * TILE + lane.wrapping_sub(first) % TILE).store(packed);

        if sweep > 0 {
            station.enter_corner(last, entering(CORNER));
        }
        let corner = station.multiply_diagonal((v, tau), first);
        round(sweep).send(from(index, CORNER), corner);
        station.leave(first);

        norm.add_row(beta, corner);
        if is_first && lane == 0 {
            entries.at(1, sweep).store(beta);
            entries.at(0, sweep + 1).store(corner);
        }
    }
    if is_first && lane == 0 {
        entries.at(0, 0).store(work.at(0, 0).load());
        reduction.complete(matrix, scale_of(exponents, matrix), norm);
    }
}

/// A warp's part of shared memory.
#[derive(Clone, Copy)]
struct Station<T> {
    b: Tile<T>,
    d: Tile<T>,
    vectors: Shared<T>,
}

impl<T: Bits> Station<T> {
    /// The vectors: the reflectors u from above and v, and their products y with B and w with D.
    const U: u32 = 0;
    const Y: u32 = 1;
    const V: u32 = 2;
    const W: u32 = 3;

    /// Reads the tiles of the first sweep.
    #[inline(always)]
    fn load(work: Matrix<T>, index: u32) -> Self {
        let start = Shared::<u8>::base().at(shared_bytes::<T>(warp_id())).cast();
        let own =
            Self { b: Tile::new(start, 0), d: Tile::new(start, 1), vectors: start.at(2 * Tile::<T>::LEN) };
        let (lane, top) = (lane_id(), 1 + index * TILE);
        let of_b = |c: u32| {
            if lane <= c && top + c >= TILE {
                symmetric_entry(work, top + lane, top + c - TILE)
            } else {
                T::ZERO
            }
        };
        in_eights(
            0..TILE,
            |c| [of_b(c), symmetric_entry(work, top + lane, top + c)],
            |c, [b, d]| {
                own.b.at(lane, c).store(b);
                own.d.at(lane, c).store(d);
            },
        );
        own
    }

    /// Has each lane write its entry of a vector, which all can then read.
    #[inline(always)]
    fn share(self, vector: u32, entry: T) {
        self.vectors.at(vector * TILE + lane_id()).store(entry);
        sync_warp();
    }

    #[inline(always)]
    fn vector(self, vector: u32) -> Vector<T> {
        self.vectors.at(vector * TILE).load_array()
    }

    /// Step 1, as far as `y = τ·B·u`: step 3 subtracts `y·uᵀ`. Returns this lane's entry of u, and of the column at a place.
    #[inline(always)]
    fn multiply_from_right(self, packed: T, first: u32, place: u32) -> (T, T) {
        let (lane, tau) = (lane_id(), packed.shuffle(first));
        let u = select_unpredictable(lane == first, T::ONE, packed);
        self.share(Self::U, u);
        let y = tau * dot_in_four_sums(self.b.at(lane, 0).load_array(), self.vector(Self::U));
        self.vectors.at(Self::Y * TILE + lane).store(y);
        (u, self.b.at(lane, place).load() - y)
    }

    /// Step 3, with a lane to each column. Returns its entry of the first row.
    #[inline(always)]
    fn multiply_from_left(self, u: T, (own_v, tau): (T, T), first: u32) -> T {
        self.share(Self::V, own_v);
        let (own, y) = (self.b.corner(0, lane_id()), self.vector(Self::Y));
        let column: Vector<T> = from_fn(|i| (-u).mul_add(y[i], own.at(i as u32, 0).load()));
        let v = self.vector(Self::V);
        let multiple = -tau * dot_in_four_sums(column, v);
        (0..TILE as usize).for_each(|i| own.at(i as u32, 0).store(multiple.mul_add(v[i], column[i])));
        own.at(first, 0).load()
    }

    /// Step 4, with a lane to each row: `D -= v·wᵀ + w·vᵀ`. Returns the first entry.
    #[inline(always)]
    fn multiply_diagonal(self, (own_v, tau): (T, T), first: u32) -> T {
        let (own, v) = (self.d.at(lane_id(), 0), self.vector(Self::V));
        let row: Vector<T> = own.load_array();
        let product = tau * dot_in_four_sums(row, v);
        let own_w = (T::from_f64(-0.5) * tau * all_reduce(product * own_v, T::add)).mul_add(own_v, product);
        self.share(Self::W, own_w);
        let w = self.vector(Self::W);
        own.store_array::<{ TILE as usize }>(from_fn(|k| row[k] - own_v.mul_add(w[k], own_w * v[k])));
        sync_warp();
        self.d.at(first, first).load()
    }

    /// D's first column becomes B's last, and B's first row makes way for one of zeros.
    #[inline(always)]
    fn leave(self, first: u32) {
        let lane = lane_id();
        if lane != first {
            self.b.at(lane, first).store(self.d.at(lane, first).load());
            self.b.at(first, lane).store(T::ZERO);
        }
    }

    /// The first row of the B below is D's last row and column. Its first entry, β, is B's last.
    #[inline(always)]
    fn enter_row(self, last: u32, entry: T) {
        let lane = lane_id();
        if lane == last {
            self.b.at(last, last).store(entry);
        } else {
            self.d.at(lane, last).store(entry);
            self.d.at(last, lane).store(entry);
        }
    }

    #[inline(always)]
    fn enter_corner(self, last: u32, entry: T) {
        if lane_id() == last {
            self.d.at(last, last).store(entry);
        }
    }
}
