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
//! Where there are too few columns to fill the GPU, several thread blocks share the rows, and sum their P after step 1.
//!
//! B is never copied: the first block that reaches some rows reads them from B, and later ones from X.

use super::columns::{OwnColumns, Slice, Slices, Split};
use super::projection::{Projection, VECTORS};
use super::route::Route;
use super::tape::{SIDE, SLICE_LEN, TOP, Tape, WIDTH};
use crate::group::Group;
use crate::tile::{Bits, TILE};
use crate::{Failures, Matrices};
use core::array::from_fn;
use simt::grid::GridBarrier;
use simt::warp::warp_id;
use simt::{Global, Real, Shared, is_hopper, keep_rolled};

type Reader = super::reader::Reader<SIDE>;

/// The threads in a block. They have all the registers of a multiprocessor.
pub const THREADS: u32 = 256;
/// The shared memory of a block.
pub const SHARED_BYTES: u32 = Reader::STAGES_BYTES + Reader::BARRIER_BYTES;
/// The vectors of [`Args::exchange`] for each block: two buffers, which alternate.
pub const EXCHANGE_LEN: u32 = 2 * VECTORS * THREADS;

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
    /// The blocks that share 128 columns, a power of two. With more than one, the launch is cooperative.
    pub group_size: u32,
    /// For each such group, a word that starts at zero.
    pub arrivals: Global<u32>,
    /// Scratch memory for those groups.
    pub exchange: Global<[f32; 4]>,
}

family! {
    /// The grid has a group of blocks for each 128 columns of each product.
    pub fn wide_larfb<T: f32>(Args) = apply, max_threads = THREADS, min_blocks = 1;
}

fn apply(args @ Args { tape, b, x, failures, is_identity, .. }: Args) {
    if !is_hopper() {
        return;
    }
    // Of Q itself the last columns take longest, so they start first.
    let (sharers, across) = (Group::new(args.group_size), x.first.columns.div_ceil(WIDTH).max(1));
    let (matrix, own) = (sharers.index / across, across - 1 - sharers.index % across);
    let left = own * WIDTH + 16 * warp_id();

    // Columns of the identity are zero in all the rows that later blocks reach.
    let route = Route {
        tape,
        matrix,
        sharers,
        is_identity,
        steps: tape.blocks().min(if is_identity { own + 1 } else { u32::MAX }),
    };
    let mut barrier = GridBarrier::among(args.arrivals.at(sharers.index), args.group_size);
    let mut pass = Pass {
        route,
        reader: Reader::new(
            route.to_project(0, route.first_group(0)),
            Shared::<u8>::base().at(Reader::STAGES_BYTES).cast(),
        ),
        b: OwnColumns { matrix: b.get(matrix), left, is_identity },
        x: OwnColumns { matrix: x.get(matrix), left, is_identity: false },
        fresh_until: 0,
        seen: [0.0; 2],
    };

    for step in 0..route.steps {
        keep_rolled();
        let block = route.block(step);
        pass.fresh_until = if step == 0 { tape.groups } else { block + u32::from(!tape.transposed) };
        let t_scale = tape.t_scales.get(matrix).at(0, block).load();
        let mut p = pass.project(step);
        if sharers.size() > 1 {
            let buffers = (2 * sharers.index + step % 2) * sharers.size() * (EXCHANGE_LEN / 2);
            p.all_reduce(sharers, &mut barrier, args.exchange.at(buffers));
        }
        let slices = (tape.reflectors - block * WIDTH).div_ceil(TILE).min(SIDE);
        let w = pass.multiply_by_t(step, p.sums, slices, t_scale);
        pass.subtract(step, (w, p.scales_back()), slices);
    }

    match pass.seen.map(Real::is_finite) {
        [false, _] => failures.not_finite(matrix),
        [true, false] => failures.broke_down(matrix),
        [true, true] => {}
    }
}

/// A warp's columns on their way along the tape.
struct Pass {
    route: Route,
    reader: Reader,
    b: OwnColumns,
    x: OwnColumns,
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
    fn project(&mut self, step: u32) -> Projection {
        let (route, mut p) = (self.route, Projection::ZERO);
        let mut group = route.first_nonzero(step);
        let mut c: Slices = from_fn(
            #[inline(always)]
            |slice| self.load(group, slice),
        );
        while group < route.tape.groups {
            keep_rolled();
            let next = group + route.sharers.size();
            let square = self.reader.next(|| Some(route.to_project(step, next)));
            for slice in 0..c.len() {
                if group * WIDTH + slice as u32 * TILE >= self.x.matrix.rows {
                    break;
                }
                if group < self.fresh_until {
                    self.seen[0] = watch(c[slice], self.seen[0]);
                }
                let split = Split::new(c[slice], f32::power_of_two(-TOP));
                c[slice] = self.load(next, slice);
                p.add(split, square.at(slice as u32 * SLICE_LEN));
            }
            group = next;
        }
        p
    }

    /// Only so many of P's slices have reflectors. The loop cannot index registers, so each pass rotates the next one to
    /// the front.
    #[inline(always)]
    fn multiply_by_t(&mut self, step: u32, mut p: Slices, slices: u32, t_scale: f32) -> Slices {
        let (route, mut w) = (self.route, [[0.0; 16]; SIDE as usize]);
        let square = self.reader.next(|| route.to_subtract(step, route.first_group(step)));
        for slice in 0..slices {
            keep_rolled();
            Split::new(p[0], t_scale).add_product(&mut w, square.at(slice * SLICE_LEN));
            p = [p[1], p[2], p[3], p[0]];
        }
        w
    }

    #[inline(always)]
    fn subtract(&mut self, step: u32, (w, scales): (Slices, [f32; 2]), slices: u32) {
        let w: [_; SIDE as usize] = from_fn(
            #[inline(always)]
            |slice| Split::new(w[slice], -f32::power_of_two(-TOP)).times(scales),
        );
        let (route, mut group) = (self.route, self.route.first_group(step));
        while group < route.tape.groups {
            keep_rolled();
            let next = group + route.sharers.size();
            let mut c: Slices = from_fn(
                #[inline(always)]
                |slice| self.load(group, slice),
            );
            let square = self.reader.next(|| route.to_subtract(step, next));
            for slice in 0..w.len() {
                if slice == 0 || (slice as u32) < slices {
                    w[slice].add_product(&mut c, square.at(slice as u32 * SLICE_LEN));
                }
            }
            for slice in 0..c.len() {
                self.x.store(group * WIDTH + slice as u32 * TILE, c[slice]);
                self.seen[1] = watch(c[slice], self.seen[1]);
            }
            group = next;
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
