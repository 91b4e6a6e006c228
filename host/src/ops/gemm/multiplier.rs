//! Products of any values at the full precision of their type: by the GEMM kernels in 3xTF32, or by cuBLAS in f64.

use super::launch::{Split, SplitGemm, subtraction_from};
use crate::plan::Carver;
use crate::runtime::{Context, Function, Gemm, Grid, Properties, Result, Stream, gemm};
use gpu_kernels::Matrices;
use gpu_kernels::gemm::{Band, Operand, Output, pack, split_k, sum};
use gpu_kernels::tile::format::Chunk;
use gpu_kernels::tile::{BLOCK_TILE_THREADS, Element, TILE};
use simt::Global;

pub(crate) struct Multiplier<T> {
    /// For f32.
    own: Option<(SplitGemm, Function<split_k::Args>)>,
    sum: Function<sum::Args<T>>,
}

/// A factor, with room for its packed form if products need that.
#[derive(Clone, Copy)]
pub(crate) struct Factor<T> {
    pub values: Matrices<T>,
    packed: Matrices<Chunk>,
    count: u32,
}

/// The workspace of a product: the ranges' products, if there are several, and cuBLAS's.
pub(crate) type Scratch<T> = (Matrices<T>, Global<u8>);

/// How the terms of a product are cut up, for split-K.
#[derive(Clone, Copy)]
pub(crate) struct Ranges {
    pub(super) count: u32,
    length: u32,
}

impl Ranges {
    /// Shorter ranges spend their time on starting and on storing.
    const SHORT: u32 = 256;
    /// Longer ones gather more rounding errors.
    pub const LONGEST: u32 = 2048;
    /// The blocks that a multiprocessor should get, two at a time. With more, fewer idle at the end.
    const BLOCKS: u32 = 6;

    /// For `count` products of an m × k A and an n × k B, with no range much longer than `longest`.
    pub fn new(count: usize, [m, n, k]: [u32; 3], longest: u32, device: &Properties) -> Self {
        let tiles = count.saturating_mul(Output::tiles_in([m, n]).iter().product::<u32>() as usize);
        let wanted = ((Self::BLOCKS * device.multiprocessors) as usize).div_ceil(tiles.max(1)) as u32;
        let ranges = wanted.min(k / Self::SHORT).max(k.div_ceil(longest));
        let length = k.div_ceil(ranges).next_multiple_of(TILE);
        Self { count: k.div_ceil(length), length }
    }
}

impl<T: Element> Multiplier<T> {
    pub fn load(ctx: &Context) -> Result<Self> {
        let own = match T::DTYPE.is_double() {
            true => ctx.device().start_blas().map(|()| None)?,
            false => Some((
                SplitGemm::load(ctx, Split::Tf32)?,
                Function::own(ctx, split_k::gemm_split_k::<f32>())?,
            )),
        };
        Ok(Self { own, sum: Function::own(ctx, sum::gemm_sum())? })
    }

    /// Makes room to pack `count` matrices.
    pub fn factor(&self, carver: &mut Carver, values: Matrices<T>, count: u32) -> Factor<T> {
        let room =
            |(gemm, _): &(SplitGemm, _)| gemm.carve(carver, count, values.first.rows, values.first.columns);
        Factor { values, packed: self.own.as_ref().map_or(Matrices::dense(Global::NULL, 0, 0), room), count }
    }

    /// For `count` results of m × n.
    pub fn carve(&self, carver: &mut Carver, count: u32, [m, n]: [u32; 2], ranges: Ranges) -> Scratch<T> {
        let parts = if ranges.count > 1 { count * ranges.count } else { 0 };
        (
            carver.matrices(parts, m, n),
            carver.take(if self.own.is_some() { 0 } else { gemm::WORKSPACE_BYTES }),
        )
    }

    /// Packs one or two factors, whose values must stay as they are while products use them.
    ///
    /// # Safety
    /// Their memory must be valid until the work ends.
    pub unsafe fn pack(&self, stream: Stream<'_>, first: Factor<T>, second: Option<Factor<T>>) -> Result<()> {
        let factors = [first, second.unwrap_or(Factor { count: 0, ..first })]
            .map(|Factor { values, packed, count }| pack::Factor { from: values.cast(), to: packed, count });
        // SAFETY: the caller's promise.
        self.own.as_ref().map_or(Ok(()), |(gemm, _)| unsafe { gemm.pack_into(stream, factors) })
    }

    /// `C -= A·Bᵀ`, for packed factors.
    ///
    /// # Safety
    /// All three, and what was [carved](Self::carve) for cuBLAS, must be valid for `count` matrices until the work ends.
    pub unsafe fn subtract(
        &self,
        stream: Stream<'_>,
        c: Matrices<T>,
        [a, b]: [Factor<T>; 2],
        count: u32,
        for_blas: Global<u8>,
    ) -> Result<()> {
        let packed = [a, b].map(|factor| Operand { slices: factor.packed, nonzero: Band::ALL });
        // SAFETY: the caller's promise.
        unsafe {
            match &self.own {
                Some((gemm, _)) => {
                    gemm.multiply(stream, subtraction_from(c.cast(), Band::ALL), packed, count)
                }
                None => stream.gemm(for_blas, Gemm::subtract(c, a.values, b.values, count)),
            }
        }
    }

    /// The same where only B is packed. That spares an A which serves one product a trip through memory.
    ///
    /// # Safety
    /// As for [`subtract`](Self::subtract).
    pub unsafe fn subtract_unpacked(
        &self,
        stream: Stream<'_>,
        c: Matrices<T>,
        (a, b): (Matrices<T>, Factor<T>),
        count: u32,
        for_blas: Global<u8>,
    ) -> Result<()> {
        let (partial, length) = (subtraction_from(c.cast(), Band::ALL), a.first.columns);
        let args = split_k::Args { a: a.cast(), b: b.packed, partial, ranges: 1, length };
        // SAFETY: the caller's promise.
        unsafe {
            match &self.own {
                Some((_, split_k)) => launch_split_k(split_k, stream, args, count),
                None => stream.gemm(for_blas, Gemm::subtract(c, a, b.values, count)),
            }
        }
    }

    /// `C = A·Bᵀ` by split-K, for a packed B. A needs contiguous rows or columns. Outside the band, C may be left as it is.
    ///
    /// # Safety
    /// All three, and what was [carved](Self::carve) for C, must be valid for `count` matrices until the work ends.
    pub unsafe fn multiply(
        &self,
        stream: Stream<'_>,
        (c, wanted): (Matrices<T>, Band),
        (a, b): (Matrices<T>, Factor<T>),
        (count, Ranges { count: ranges, length }): (u32, Ranges),
        (partial, for_blas): Scratch<T>,
    ) -> Result<()> {
        let (partial, wanted) = if ranges > 1 { (partial, Band::ALL) } else { (c, wanted) };
        // SAFETY: the caller's promise, and each grid is the one that its kernel describes.
        unsafe {
            if let Some((_, split_k)) = &self.own {
                let partial = Output { matrices: partial.cast(), wanted, alpha: 1.0, accumulates: false };
                launch_split_k(
                    split_k,
                    stream,
                    split_k::Args { a: a.cast(), b: b.packed, partial, ranges, length },
                    count,
                )?;
            } else {
                by_ranges(partial, [a, b.values], count, length)
                    .try_for_each(|part| stream.gemm(for_blas, part))?;
            }
            let entries = if ranges > 1 { count * c.first.rows * c.first.columns } else { 0 };
            self.sum.launch(
                stream,
                Grid::covering(entries, sum::THREADS),
                sum::Args { partial, c, ranges, count },
            )
        }
    }
}

/// # Safety
/// The memory that `args` names must be valid for `count` matrices until the work ends.
unsafe fn launch_split_k(
    function: &Function<split_k::Args>,
    stream: Stream<'_>,
    args: split_k::Args,
    count: u32,
) -> Result<()> {
    let grid = Grid::new(count * args.ranges * args.partial.blocks(), BLOCK_TILE_THREADS);
    // SAFETY: the caller's promise, and the grid is the one that the kernel describes.
    unsafe { function.launch(stream, grid.shared_bytes(split_k::SHARED_BYTES), args) }
}

/// The products of all ranges of all matrices, for cuBLAS. A batch of its goes along only one of those two.
fn by_ranges<T: Element>(
    partial: Matrices<T>,
    factors: [Matrices<T>; 2],
    count: u32,
    length: u32,
) -> impl Iterator<Item = Gemm> {
    let terms = factors[0].first.columns;
    let ranges = terms.div_ceil(length);
    let own_terms = move |range: u32| {
        factors.map(|all| all.part(0..all.first.rows, range * length..terms.min((range + 1) * length)))
    };
    // These ranges make a batch for each matrix, if that takes fewer calls.
    let together = if terms / length > count { terms / length } else { 0 };
    let of_each_matrix = (0..if together > 0 { count } else { 0 }).map(move |matrix| {
        let [a, b] = own_terms(0).map(|all| Matrices {
            first: all.get(matrix),
            batch_stride: i64::from(length) * all.first.column_stride,
        });
        Gemm::product(partial.skip((matrix * ranges).into()), a, b, together)
    });
    of_each_matrix.chain((together..ranges).map(move |range| {
        let ([a, b], batch_stride) = (own_terms(range), i64::from(ranges) * partial.batch_stride);
        Gemm::product(Matrices { first: partial.get(range), batch_stride }, a, b, count)
    }))
}
