//! Forward and back substitution by one thread, with its right-hand side in registers.
//!
//! `run(i, j)` gives `R` entries of row i of the factors, from column j on. Past row and column n, all must be zero.
//! Rows are skipped `R` at a time, so that those between two branches overlap.

use super::pivot::Divisor;
use crate::tile::Bits;

/// Solves with the lower triangle. Unless it `divides`, the diagonal counts as ones.
#[inline(always)]
pub(super) fn forward<T: Bits, const N: usize, const R: usize>(
    x: &mut [T; N],
    n: u32,
    divides: bool,
    run: impl Fn(usize, usize) -> [T; R],
) {
    each_index::<N>(
        #[inline(always)]
        |first| {
            if first % R != 0 || first as u32 >= n {
                return;
            }
            for i in (0..R).map(|down| first + down) {
                let mut entries = [T::ZERO; R];
                for j in 0..N {
                    if j <= i && j % R == 0 {
                        entries = run(i, j);
                    }
                    if j < i {
                        x[i] = entries[j % R].mul_add(-x[j], x[i]);
                    }
                }
                x[i] = divided(x[i], entries[i % R], divides);
            }
        },
    );
}

/// The same with the upper triangle.
#[inline(always)]
pub(super) fn backward<T: Bits, const N: usize, const R: usize>(
    x: &mut [T; N],
    n: u32,
    divides: bool,
    run: impl Fn(usize, usize) -> [T; R],
) {
    each_index::<N>(
        #[inline(always)]
        |step| {
            if step % R != 0 || (N - step - R) as u32 >= n {
                return;
            }
            for i in (0..R).map(|up| N - 1 - step - up) {
                let mut entries = [T::ZERO; R];
                for j in (0..N).map(|back| N - 1 - back) {
                    if j >= i && j % R == R - 1 {
                        entries = run(i, j + 1 - R);
                    }
                    if j > i {
                        x[i] = entries[j % R].mul_add(-x[j], x[i]);
                    }
                }
                x[i] = divided(x[i], entries[i % R], divides);
            }
        },
    );
}

#[inline(always)]
fn divided<T: Bits>(x: T, diagonal: T, divides: bool) -> T {
    if divides { Divisor::new(diagonal).divide(x) } else { x }
}

/// Calls `work` on `0..N`, in four loops. As one, it would be longer than LLVM unrolls.
#[inline(always)]
pub(super) fn each_index<const N: usize>(mut work: impl FnMut(usize)) {
    for i in 0..N / 4 {
        work(i);
    }
    for i in N / 4..N / 2 {
        work(i);
    }
    for i in N / 2..3 * N / 4 {
        work(i);
    }
    for i in 3 * N / 4..N {
        work(i);
    }
}
