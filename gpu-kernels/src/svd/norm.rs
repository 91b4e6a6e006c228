//! The norm of each matrix, as LAPACK's `lange` gives it, to 20 bits: one warp per segment of a row.
//!
//! The warps combine what they find by an atomic maximum, which gives the same in any order.

use crate::Matrices;
use crate::tile::{Bits, Scale, all_reduce, in_steps, own_item};
use simt::warp::{WARP_SIZE, lane_id};
use simt::{Global, atomic};

/// The threads in a block.
pub const THREADS: u32 = 256;
/// The entries that a warp looks through for the largest. More would leave a few long rows to a few warps.
const SEGMENT: u32 = 1024;

/// For each matrix, the high word of an f64. Those words have the order of the values. They start at zero.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Norms(pub Global<u32>);

impl Norms {
    /// The norm of a matrix, or infinity if that is not finite.
    #[inline(always)]
    pub(super) fn get(self, matrix: u32) -> f64 {
        f64::from_bits(u64::from(self.0.at(matrix).load()) << 32)
    }

    /// The exponent of the power of two that is just above a matrix's norm, as far as f64 has its reciprocal too.
    #[inline(always)]
    pub(super) fn exponent(self, matrix: u32) -> i32 {
        (self.get(matrix).exponent() + 1).min(<f64 as Bits>::MAX_EXPONENT - 1)
    }
}

/// Which norm.
#[repr(u32)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Norm {
    /// The largest magnitude of an entry.
    Largest,
    /// The largest sum of the magnitudes in a row.
    RowSums,
}

/// The argument of the kernel.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// The batch.
    pub matrices: Matrices<T>,
    /// Receives the norms.
    pub norms: Norms,
    /// Which norm.
    pub norm: Norm,
    /// The number of matrices.
    pub count: u32,
}

impl<T> Args<T> {
    /// The length of a segment, and how many a row has.
    #[inline(always)]
    fn segments(&self) -> (u32, u32) {
        let columns = self.matrices.first.columns.max(1);
        if self.norm == Norm::Largest { (SEGMENT, columns.div_ceil(SEGMENT)) } else { (columns, 1) }
    }

    /// The threads that each matrix has.
    #[inline(always)]
    pub fn threads_per_matrix(&self) -> u32 {
        self.matrices.first.rows * self.segments().1 * WARP_SIZE
    }
}

family! {
    /// The grid has [`Args::threads_per_matrix`] threads for each matrix.
    pub fn svd_norm<T: f32 | f64>(Args<T>) = lange, max_threads = THREADS;
}

fn lange<T: Bits>(args @ Args { matrices, norms, norm, count }: Args<T>) {
    let ((matrix, thread), (length, per_row)) =
        (own_item(THREADS, args.threads_per_matrix()), args.segments());
    if matrix >= count {
        return;
    }
    let (a, warp) = (matrices.get(matrix), thread / WARP_SIZE);
    let (row, first) = (warp / per_row.max(1), warp % per_row.max(1) * length);
    let combine = |a: T, b: T| if norm == Norm::Largest { a.larger(b) } else { a + b };
    let (own, mut size) = (first + lane_id()..a.columns.min(first + length), T::ZERO);
    in_steps(own, WARP_SIZE, |j| a.at(row, j).load(), |_, entry| size = combine(size, Scale::size(entry)));
    let size = all_reduce(size, combine).to_f64();
    if lane_id() == 0 {
        atomic::fetch_max(norms.0.at(matrix), (size.to_bits() >> 32) as u32);
    }
}
