//! Forward and back substitution by one thread, with its right-hand side in registers.
//!
//! `run(i, j)` gives `R` entries of row i of the factors, from column j on. Past row and column n, all must be zero.
//! Rows are skipped `R` at a time, so that those between two branches overlap.

use crate::tile::{Bits, each_index};

/// Solves with the lower triangle. `divide(x, i, d)` divides x by d, which is entry i of the diagonal.
#[inline(always)]
pub(super) fn forward<T: Bits, const N: usize, const R: usize>(
    x: &mut [T; N],
    n: u32,
    run: impl Fn(usize, usize) -> [T; R],
    divide: impl Fn(T, usize, T) -> T,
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
                x[i] = divide(x[i], i, entries[i % R]);
            }
        },
    );
}

/// The same with the upper triangle.
#[inline(always)]
pub(super) fn backward<T: Bits, const N: usize, const R: usize>(
    x: &mut [T; N],
    n: u32,
    run: impl Fn(usize, usize) -> [T; R],
    divide: impl Fn(T, usize, T) -> T,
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
                x[i] = divide(x[i], i, entries[i % R]);
            }
        },
    );
}

/// The division by a diagonal of ones.
#[inline(always)]
pub(super) fn by_one<T>(x: T, _: usize, _: T) -> T {
    x
}
