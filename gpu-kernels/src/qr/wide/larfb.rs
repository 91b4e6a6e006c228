//! LAPACK's `ormqr` and `orgqr`, as one `larfb` after another. A thread block has 128 columns of the product, and each of
//! its eight warps 16 of those. For each block of reflectors on the tape:
//!
//! ```text
//!   1. P = CᵀV       C passes through the registers, one group of 128 rows at a time;
//!   2. W = P·T       P and W never leave the registers;
//!   3. C -= V·Wᵀ     C passes through again, and is written back.
//! ```
//!
//! Shared memory holds only two squares of the tape. An entry of C always belongs to the same thread, so the reader's
//! barrier is the only one. While one warpgroup splits and adds, the other has the tensor cores.
//!
//! B is never copied: the first block that reaches some rows reads them from B, and later ones from X.

use super::columns::{OwnColumns, Slice, Split};
use super::tape::{SIDE, SLICE_LEN, TOP, Tape, WIDTH};
use crate::tile::{Bits, TILE};
use crate::{Failures, Matrices};
use core::array::from_fn;
use simt::thread::block_idx_x;
use simt::warp::warp_id;
use simt::{Real, Shared, is_hopper, keep_rolled};

type Reader = super::reader::Reader<SIDE>;

/// The threads in a block. They have all the registers of a multiprocessor.
pub const THREADS: u32 = 256;
/// The shared memory of a block.
pub const SHARED_BYTES: u32 = Reader::STAGES_BYTES + Reader::BARRIER_BYTES;

/// A lane's part of 128 rows.
type Group = [Slice; SIDE as usize];

/// The argument of the kernel.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args {
    /// The reflectors.
    pub tape: Tape,
    /// B, or the identity. Rows that it lacks count as zero.
    pub b: Matrices<f32>,
    /// X, which may be the same memory as B.
    pub x: Matrices<f32>,
    /// Where failures are recorded.
    pub failures: Failures,
    /// Whether B is the identity, and is not read.
    pub is_identity: bool,
}

family! {
    /// The grid has a block for each 128 columns of each product.
    pub fn wide_larfb<T: f32>(Args) = apply, max_threads = THREADS, min_blocks = 1;
}

fn apply(Args { tape, b, x, failures, is_identity }: Args) {
    if !is_hopper() {
        return;
    }
    // Of Q itself the last columns take longest, so they start first.
    let across = x.first.columns.div_ceil(WIDTH).max(1);
    let (matrix, own) = (block_idx_x() / across, across - 1 - block_idx_x() % across);
    let left = own * WIDTH + 16 * warp_id();

    // Columns of the identity are zero in all the rows that later blocks reach.
    let blocks = tape.blocks().min(if is_identity { own + 1 } else { u32::MAX });
    let in_order = |step: u32| if tape.transposed { step } else { blocks - 1 - step };
    let start = tape.v_transposed(matrix, in_order(0), in_order(0));
    let barriers = Shared::<u8>::base().at(Reader::STAGES_BYTES).cast();
    let mut pass = Pass {
        reader: Reader::new(start, SIDE * Tape::squares_of(blocks, tape.groups), barriers),
        b: OwnColumns { matrix: b.get(matrix), left, is_identity },
        x: OwnColumns { matrix: x.get(matrix), left, is_identity: false },
        groups: tape.groups,
        fresh_until: 0,
        seen: [0.0; 2],
    };

    for step in 0..blocks {
        keep_rolled();
        let block = in_order(step);
        pass.fresh_until = if step == 0 { tape.groups } else { block + u32::from(!tape.transposed) };
        let t_scale = tape.t_scales.get(matrix).at(0, block).load();
        let p = pass.project(block);
        let slices = (tape.reflectors - block * WIDTH).div_ceil(TILE).min(SIDE);
        let w = pass.multiply_by_t(p, slices, t_scale);
        pass.subtract(block, w, slices);
    }

    match pass.seen.map(Real::is_finite) {
        [false, _] => failures.not_finite(matrix),
        [true, false] => failures.broke_down(matrix),
        [true, true] => {}
    }
}

/// A warp's columns on their way along the tape.
struct Pass {
    reader: Reader,
    b: OwnColumns,
    x: OwnColumns,
    groups: u32,
    /// No earlier block has reached this one's groups before this.
    fresh_until: u32,
    /// Zero times all that was read of B, and all that was written to X: NaN if some of it was not finite.
    seen: [f32; 2],
}

impl Pass {
    #[inline(always)]
    fn load(&self, group: u32, slice: usize) -> Slice {
        let from = if group < self.fresh_until { self.b } else { self.x };
        from.load(group * WIDTH + slice as u32 * TILE)
    }

    /// Each slice of C is read a whole group ahead of its use.
    #[inline(always)]
    fn project(&mut self, block: u32) -> Group {
        let mut p = [[0.0; 16]; SIDE as usize];
        let mut c: Group = from_fn(
            #[inline(always)]
            |slice| self.load(block, slice),
        );
        for group in block..self.groups {
            keep_rolled();
            let square = self.reader.next();
            for slice in 0..c.len() {
                if group * WIDTH + slice as u32 * TILE >= self.x.matrix.rows {
                    break;
                }
                if group < self.fresh_until {
                    self.seen[0] = watch(c[slice], self.seen[0]);
                }
                let split = Split::new(c[slice], f32::power_of_two(-TOP));
                c[slice] = self.load(group + 1, slice);
                split.add_product(&mut p, square.at(slice as u32 * SLICE_LEN));
            }
        }
        p
    }

    /// Only so many of P's slices have reflectors. The loop cannot index registers, so each pass rotates the next one to
    /// the front.
    #[inline(always)]
    fn multiply_by_t(&mut self, mut p: Group, slices: u32, t_scale: f32) -> Group {
        let (square, mut w) = (self.reader.next(), [[0.0; 16]; SIDE as usize]);
        for slice in 0..slices {
            keep_rolled();
            Split::new(p[0], t_scale).add_product(&mut w, square.at(slice * SLICE_LEN));
            p = [p[1], p[2], p[3], p[0]];
        }
        w
    }

    #[inline(always)]
    fn subtract(&mut self, block: u32, w: Group, slices: u32) {
        let w: [_; SIDE as usize] = from_fn(
            #[inline(always)]
            |slice| Split::new(w[slice], -f32::power_of_two(-TOP)),
        );
        for group in block..self.groups {
            keep_rolled();
            let mut c: Group = from_fn(
                #[inline(always)]
                |slice| self.load(group, slice),
            );
            let square = self.reader.next();
            for slice in 0..w.len() {
                if slice == 0 || (slice as u32) < slices {
                    w[slice].add_product(&mut c, square.at(slice as u32 * SLICE_LEN));
                }
            }
            for slice in 0..c.len() {
                self.x.store(group * WIDTH + slice as u32 * TILE, c[slice]);
                self.seen[1] = watch(c[slice], self.seen[1]);
            }
        }
    }
}

/// Adds zero times some values, in four short chains.
#[inline(always)]
fn watch(values: Slice, seen: f32) -> f32 {
    let mut parts = [seen, 0.0, 0.0, 0.0];
    (0..values.len()).for_each(|i| parts[i % 4] = Real::mul_add(values[i], 0.0, parts[i % 4]));
    (parts[0] + parts[1]) + (parts[2] + parts[3])
}
