//! Estimates the condition number of R with its columns scaled to unit norm, called U here. It serves as LAPACK's
//! `trcon` does, but in the 2-norm.
//!
//! Two steps of the power method on `UᵀU` give the largest singular value, and two on its inverse, which
//! the host gets from triangular solves, the smallest. Both estimates err towards a small condition.

use super::scaling::Scaling;
use crate::tile::{Bits, fold, own_item};
use crate::{Matrices, status};
use simt::{Global, Real};

/// The threads in a block.
pub const THREADS: u32 = 64;

/// The rows of [`Args::vectors`].
pub mod vector {
    /// The same arbitrary vector for every matrix.
    pub const START: u32 = 0;
    /// Two rows: that vector times `(UᵀU)⁻¹`, once and twice.
    pub const INVERSE: u32 = 1;
    /// Four rows: that vector times U, then Uᵀ, U and Uᵀ again.
    pub const DIRECT: u32 = 3;
    /// The number of vectors.
    pub const COUNT: u32 = 7;
}

/// What a launch does.
#[repr(u32)]
#[derive(Clone, Copy)]
pub enum Step {
    /// Writes U's upper triangle, and the starting vector.
    Normalize,
    /// Writes the direct product [`Args::product`].
    Multiply,
    /// Writes the statuses.
    Judge,
}

/// The argument of the kernel.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// R, which is square.
    pub r: Matrices<T>,
    /// U.
    pub unit: Matrices<T>,
    /// For each matrix, the rows that [`vector`] lists.
    pub vectors: Matrices<T>,
    /// The statuses of the factorization, which come first.
    pub inherited: Global<i32>,
    /// Receives the statuses.
    pub status: Global<i32>,
    /// What to do.
    pub step: Step,
    /// From 0 to 3.
    pub product: u32,
    /// The number of matrices.
    pub count: u32,
}

family! {
    /// The grid has a thread for each column of each matrix.
    pub fn qr_condition<T: f32 | f64>(Args<T>) = condition, max_threads = THREADS;
}

fn condition<T: Bits>(args: Args<T>) {
    let n = args.r.first.columns;
    let (index, own) = own_item(THREADS, n);
    if index >= args.count {
        return;
    }
    let (r, unit, vectors) = (args.r.get(index), args.unit.get(index), args.vectors.get(index));
    match args.step {
        Step::Normalize => {
            let entry = |i: u32| r.at(i, own).load();
            let scale = Scaling::new(fold(0..own + 1, entry, |most, x| most.larger(x.magnitude()))).forth;
            let squares = fold(0..own + 1, |i| entry(i) * scale, |sum, x| x.mul_add(x, sum));
            let inverse_norm = squares.inverse_sqrt();
            (0..own + 1).for_each(|i| unit.at(i, own).store(entry(i) * scale * inverse_norm));
            vectors.at(vector::START, own).store(arbitrary(own));
        }
        Step::Multiply => {
            let to = vector::DIRECT + args.product;
            let from = if args.product == 0 { vector::START } else { to - 1 };
            let transposed = args.product % 2 == 1;
            let entry = |i: u32| if transposed { unit.at(i, own) } else { unit.at(own, i) }.load();
            let terms = if transposed { 0..own + 1 } else { own..n };
            vectors.at(to, own).store(fold(terms, |i| entry(i) * vectors.at(from, i).load(), T::add));
        }
        Step::Judge if own == 0 => {
            let squares = |row: u32| fold(0..n, |i| vectors.at(row, i).load().to_f64(), |sum, x| sum + x * x);
            let growth = |row: u32| squares(row + 1) / squares(row);
            let (largest_squared, inverse_fourth) = (growth(vector::DIRECT + 2), growth(vector::INVERSE));
            let limit = 0.1 / T::EPSILON.to_f64();
            // A solve that overflows gives NaN, which is not within the limit either.
            let within =
                largest_squared * largest_squared * inverse_fourth <= (limit * limit) * (limit * limit);
            let inherited = args.inherited.at(index).load();
            let singular = inherited == status::OK && n > 0 && !within;
            args.status.at(index).store(if singular { status::SINGULAR } else { inherited });
        }
        Step::Judge => {}
    }
}

/// A value between -1 and 1 that has no pattern in `i`, so no structure in a matrix is orthogonal to all.
#[inline(always)]
fn arbitrary<T: Real>(i: u32) -> T {
    let mixed = (i + 1).wrapping_mul(0x9e37_79b9);
    let mixed = (mixed ^ mixed >> 15).wrapping_mul(0x85eb_ca6b);
    T::from_f64(f64::from((mixed ^ mixed >> 13) as i32) / f64::from(1u32 << 31))
}
