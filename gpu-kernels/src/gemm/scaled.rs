//! The FP16 product of factors that have no bound in advance: each row is scaled by a power of two on its way in, and the
//! result on its way out. That is twice as fast as TF32.
//!
//! An entry keeps all its digits only down to 2⁻¹⁶ of its row's scale. So where A's large terms meet B's small ones, the
//! caller must also scale the terms: A's up, and B's down by as much.

use super::pack::{self, pack_after};
use super::{Output, multiply};
use crate::Matrices;
use crate::tile::format::Fp16;
use crate::tile::{BLOCK_TILE_THREADS, Bits, OwnTile, TILE};
use core::array::from_fn;
use simt::mma::accumulator_position;
use simt::warp::{lane_id, sync_warp};
use simt::{Global, Real, atomic, copy};

/// No entry of a scaled row exceeds this, but in f32's top binade, where FP16 has room for twice as much.
pub const BOUND: f32 = 2.0;

/// One row for each matrix, of biased exponents. A row of no length stands for scales of one.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Exponents(pub Matrices<u32>);

impl Exponents {
    /// For no scaling.
    pub fn none() -> Self {
        Self(Matrices::dense(Global::NULL, 1, 0))
    }

    /// Those in a range, if there are any.
    pub fn part(self, range: core::ops::Range<u32>) -> Self {
        if self.0.first.columns == 0 { self } else { Self(self.0.part(0..1, range)) }
    }

    /// Two to the power of one of them times `sign`. Past the last it is one.
    #[inline(always)]
    fn scale(self, matrix: u32, index: u32, sign: i32) -> f32 {
        let limit = f32::MAX_EXPONENT;
        let biased =
            if index < self.0.first.columns { self.0.get(matrix).at(0, index).load() as i32 } else { limit };
        f32::power_of_two(sign * (biased - limit).clamp(1 - limit, limit - 1))
    }
}

/// How both factors are scaled.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Scaling {
    /// The rows of A, and those of B, are divided by these.
    pub rows: [Exponents; 2],
    /// A's terms are multiplied by these, and B's divided.
    pub terms: Exponents,
}

/// The argument of [`gemm_row_exponents`].
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Measuring {
    /// The matrices.
    pub from: Matrices<f32>,
    /// Their terms are multiplied by these first.
    pub terms: Exponents,
    /// Receives the exponent of each row's largest entry. They start at zero.
    pub rows: Exponents,
    /// Whether only the lower triangle is read.
    pub is_lower: bool,
    /// The number of matrices.
    pub count: u32,
}

/// The argument of a plain kernel, and the scaling.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Scaled<A>(pub A, pub Scaling);

family! {
    /// The grid is that of [`OwnTile`].
    pub fn gemm_row_exponents<T: f32>(Measuring) = measure, max_threads = OwnTile::<T>::THREADS;
    /// As [`pack::pack_fp16x3`].
    pub fn pack_scaled<T: f32>(Scaled<pack::Args>) = pack, max_threads = BLOCK_TILE_THREADS;
    /// As [`gemm_fp16x3`](super::gemm_fp16x3).
    pub fn gemm_scaled<T: f32>(Scaled<super::Args>) = gemm, max_threads = BLOCK_TILE_THREADS, min_blocks = 2;
}

fn measure(Measuring { from, terms, rows, is_lower, count }: Measuring) {
    let Some(own @ OwnTile { matrix, i, j, tile }) = OwnTile::of(count, from.size()) else { return };
    match is_lower {
        true if j > i => return,
        true => tile.fetch_lower(own.window(from)),
        false => tile.fetch(own.window(from)),
    }
    copy::wait_all();
    let (row, mut largest) = (i * TILE + lane_id(), 0.0);
    own_row(own, terms, 1).into_iter().for_each(|entry| largest = entry.magnitude().larger(largest));
    if row < from.first.rows {
        atomic::fetch_max(rows.0.get(matrix).at(0, row), (largest.exponent() + f32::MAX_EXPONENT) as u32);
    }
}

fn pack(Scaled(args, Scaling { rows: [of_a, of_b], terms }): Scaled<pack::Args>) {
    pack_after::<Fp16>(
        args,
        #[inline(always)]
        |own, is_b| {
            let (rows, sign) = if is_b { (of_b, -1) } else { (of_a, 1) };
            let scale = rows.scale(own.matrix, own.i * TILE + lane_id(), -1);
            own.tile.at(lane_id(), 0).store_array(own_row(own, terms, sign).map(|entry| entry * scale));
        },
    );
}

/// This lane's row of a tile that has arrived, with its terms scaled.
#[inline(always)]
fn own_row(
    OwnTile { matrix, j, tile, .. }: OwnTile<f32>,
    terms: Exponents,
    sign: i32,
) -> [f32; TILE as usize] {
    let scale = terms.scale(matrix, j * TILE + lane_id(), sign);
    sync_warp(); // Each lane is about to read what others fetched.
    let row: [f32; TILE as usize] = tile.at(lane_id(), 0).load_array();
    from_fn(
        #[inline(always)]
        |k| row[k] * scale.shuffle(k as u32),
    )
}

fn gemm(Scaled(args, Scaling { rows: [of_a, of_b], .. }): Scaled<super::Args>) {
    multiply::<Fp16>(
        args,
        #[inline(always)]
        |matrix, top, left, mut sums| {
            // A warp reads the scales of its 128 columns once, and passes them round.
            let (down, right) = accumulator_position(lane_id(), 0);
            let of_rows = [0, 8].map(|more| of_a.scale(matrix, top + down + more, 1));
            let of_columns = [0, 32, 64, 96].map(|more| of_b.scale(matrix, left + lane_id() + more, 1));
            for column in 0..32 {
                let (first, e) = (column / 2 * 8, column % 2);
                let scale = of_columns[first / 32].shuffle((first % 32 + e) as u32 + right);
                for half in 0..2 {
                    // α undoes the packing's own scale. It comes first, so that nothing overflows before the result does.
                    let sum = &mut sums[first / 2 + 2 * half + e];
                    *sum = *sum * args.c.alpha * of_rows[half] * scale;
                }
            }
            Output { alpha: 1.0, ..args.c }.store(matrix, top, left, sums);
        },
    );
}
