//! `A = Q·T·Qᵀ`, by one thread: LAPACK's `sytd2` and `orgtr`.
//!
//! Step j turns x, the part of column j below its subdiagonal, into the reflector's v = (1, scale·x).

use super::slot::Slot;
use crate::tile::{Bits, Reflector, in_eights};
use core::ops::Range;
use simt::{Shared, keep_rolled};

/// Two sums are half as long as one, which halves both the wait and the error.
#[inline(always)]
fn dot<T: Bits>(x: Shared<T>, y: Shared<T>, rows: Range<u32>) -> T {
    let mut sums = [T::ZERO; 2];
    in_eights(
        rows,
        |i| [x, y].map(|vector| vector.at(i).load()),
        |_, [x, y]| sums = [sums[1], x.mul_add(y, sums[0])],
    );
    sums[0] + sums[1]
}

impl<T: Bits> Slot<T> {
    /// Makes T. Column j is left with τ on the diagonal, then scale, then x.
    #[inline(always)]
    pub(super) fn reduce(self) {
        let n = self.n;
        for j in 0..n {
            keep_rolled();
            let (x, next) = (self.column(j), j + 1);
            let alpha = if next < n { x.at(next).load() } else { T::ZERO };
            let Reflector { beta, tau, scale } = Reflector::new(alpha, dot(x, x, j + 2..n));
            if !self.is_tridiagonal && next < n {
                self.reflect(j, tau, scale);
            }

            self.diagonal().at(j).store(x.at(j).load());
            self.below().at(j).store(beta);
            x.at(j).store(tau);
            if next < n {
                x.at(next).store(scale);
            }
        }
    }

    /// Applies column j's reflector from both sides to all that lies past it.
    #[inline(always)]
    fn reflect(self, j: u32, tau: T, scale: T) {
        // p = τ·A·v is kept in the part of the diagonal that is still to come.
        let (n, x, p) = (self.n, self.column(j), self.diagonal());
        let (next, rest) = (j + 1, || j + 2..n);
        let times_v = |y: Shared<T>| scale.mul_add(dot(x, y, rest()), y.at(next).load());
        for c in next..n {
            p.at(c).store(tau * times_v(self.column(c)));
        }

        // A −= v·(p − τ·(vᵀ·p)·v)ᵀ + p·vᵀ
        let along_v = tau * times_v(p);
        for c in next..n {
            let (a, v) = (self.column(c), if c == next { T::ONE } else { scale * x.at(c).load() });
            let w = (-along_v).mul_add(v, p.at(c).load());
            a.at(next).store(a.at(next).load() - p.at(next).load().mul_add(v, w));
            let read = |i: u32| [a, x, p].map(|vector| vector.at(i).load());
            in_eights(rest(), read, |i, [entry, x, p]| a.at(i).store(entry - p.mul_add(v, x * (scale * w))));
        }
    }

    /// Multiplies the reflectors together, from the last. Each has been used by the time that Q overwrites it.
    #[inline(always)]
    pub(super) fn form_q(self) {
        let n = self.n;
        for next in (1..n).rev() {
            keep_rolled();
            let (x, rest) = (self.column(next - 1), || next + 1..n);
            let [tau, scale] = [next - 1, next].map(|i| x.at(i).load());
            if self.is_tridiagonal {
                self.border(next);
                continue;
            }
            for c in next..n {
                // So far Q is the identity in this row and in this column.
                let (q, is_new) = (self.column(c), c == next);
                let weight = if is_new { tau } else { tau * scale * dot(x, q, rest()) };
                q.at(next).store(if is_new { T::ONE } else { T::ZERO } - weight);
                let read = |i: u32| [q, x].map(|vector| vector.at(i).load());
                in_eights(rest(), read, |i, [entry, x]| {
                    q.at(i).store((-weight * scale).mul_add(x, if is_new { T::ZERO } else { entry }));
                });
            }
        }
        self.border(0);
    }

    /// Extends the part of Q that lies past row and column j by those of the identity.
    #[inline(always)]
    fn border(self, j: u32) {
        for c in j..self.n {
            let entry = if c == j { T::ONE } else { T::ZERO };
            self.column(c).at(j).store(entry);
            self.column(j).at(c).store(entry);
        }
    }
}
