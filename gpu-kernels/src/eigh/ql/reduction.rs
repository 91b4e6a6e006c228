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
        // τ·A·v is kept in the part of the diagonal that is still to come.
        let (n, p) = (self.n, self.diagonal());
        for j in 0..n {
            keep_rolled();
            let (x, next, rest) = (self.column(j), j + 1, || j + 2..n);
            let alpha = if next < n { x.at(next).load() } else { T::ZERO };
            let Reflector { beta, tau, scale } = Reflector::new(alpha, dot(x, x, rest()));
            let times_v = |y: Shared<T>| scale.mul_add(dot(x, y, rest()), y.at(next).load());
            // The leaves of divide and conquer are tridiagonal already.
            let changed = || next..if tau == T::ZERO { next } else { n };
            for c in changed() {
                p.at(c).store(tau * times_v(self.column(c)));
            }

            // A −= v·(p − τ·(vᵀ·p)·v)ᵀ + p·vᵀ
            let along_v = if tau != T::ZERO { tau * times_v(p) } else { T::ZERO };
            for c in changed() {
                let (a, v) = (self.column(c), if c == next { T::ONE } else { scale * x.at(c).load() });
                let w = (-along_v).mul_add(v, p.at(c).load());
                a.at(next).store(a.at(next).load() - p.at(next).load().mul_add(v, w));
                let read = |i: u32| [a, x, p].map(|vector| vector.at(i).load());
                in_eights(rest(), read, |i, [entry, x, p]| {
                    a.at(i).store(entry - p.mul_add(v, x * (scale * w)))
                });
            }

            self.diagonal().at(j).store(x.at(j).load());
            self.below().at(j).store(beta);
            x.at(j).store(tau);
            if next < n {
                x.at(next).store(scale);
            }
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
            for c in next..n {
                // So far Q is the identity in this row and in this column.
                let (q, is_new) = (self.column(c), c == next);
                if tau == T::ZERO && !is_new {
                    q.at(next).store(T::ZERO);
                    continue;
                }
                let weight = if is_new { tau } else { tau * scale * dot(x, q, rest()) };
                q.at(next).store(if is_new { T::ONE } else { T::ZERO } - weight);
                let read = |i: u32| [q, x].map(|vector| vector.at(i).load());
                in_eights(rest(), read, |i, [entry, x]| {
                    q.at(i).store((-weight * scale).mul_add(x, if is_new { T::ZERO } else { entry }));
                });
            }
        }
        for c in 0..n {
            let entry = if c == 0 { T::ONE } else { T::ZERO };
            self.column(c).store(entry);
            self.column(0).at(c).store(entry);
        }
    }
}
