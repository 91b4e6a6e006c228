//! Forward and back substitution by one thread, with its right-hand side in registers.
//!
//! `run(i, j)` gives four entries of row i of the factors, from column j on. Past row and column n, all must be zero.

use super::pivot::Divisor;
use crate::tile::Bits;

/// Solves with the lower triangle. Unless it `divides`, the diagonal counts as ones.
#[inline(always)]
pub(super) fn forward<T: Bits, const N: usize>(
    x: &mut [T; N],
    n: u32,
    divides: bool,
    run: impl Fn(usize, usize) -> [T; 4],
) {
    each_index::<N>(
        #[inline(always)]
        |i| {
            if (i as u32) < n {
                let mut entries = [T::ZERO; 4];
                for j in 0..N {
                    if j <= i && j % 4 == 0 {
                        entries = run(i, j);
                    }
                    if j < i {
                        x[i] = (-entries[j % 4]).mul_add(x[j], x[i]);
                    }
                }
                if divides {
                    x[i] = Divisor::new(entries[i % 4]).divide(x[i]);
                }
            }
        },
    );
}

/// The same with the upper triangle.
#[inline(always)]
pub(super) fn backward<T: Bits, const N: usize>(
    x: &mut [T; N],
    n: u32,
    divides: bool,
    run: impl Fn(usize, usize) -> [T; 4],
) {
    each_index::<N>(
        #[inline(always)]
        |step| {
            let i = N - 1 - step;
            if (i as u32) < n {
                let mut entries = [T::ZERO; 4];
                for back in 0..N {
                    let j = N - 1 - back;
                    if j >= i && j % 4 == 3 {
                        entries = run(i, j - 3);
                    }
                    if j > i {
                        x[i] = (-entries[j % 4]).mul_add(x[j], x[i]);
                    }
                }
                if divides {
                    x[i] = Divisor::new(entries[i % 4]).divide(x[i]);
                }
            }
        },
    );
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
