//! The implicit QL iteration on a tridiagonal matrix, by one thread: LAPACK's `steqr`.
//!
//! A pass takes the first part of T that has not split. It shifts by the eigenvalue of that part's top 2 × 2
//! corner, and rotates each pair of neighbours from the bottom up. About two passes split off the top entry.

use super::slot::Slot;
use crate::tile::{Bits, fold};
use core::hint::select_unpredictable;
use core::ops::Range;
use simt::{Shared, keep_rolled};

/// LAPACK's limit for each eigenvalue.
const MAX_PASSES: u32 = 30;

/// The cosine and the sine.
pub(super) type Rotation<T> = [T; 2];

/// Turns a row's entries in columns i and i + 1.
#[inline(always)]
pub(super) fn turn<T: Bits>([c, s]: Rotation<T>, [left, right]: [T; 2]) -> [T; 2] {
    [c.mul_add(left, -s * right), c.mul_add(right, s * left)]
}

pub(super) struct Iteration<T> {
    diagonal: Shared<T>,
    below: Shared<T>,
    n: u32,
    /// The first and the last row of the part that is being worked on.
    top: u32,
    bottom: u32,
    /// An entry off the diagonal that is this small splits T.
    negligible: T,
    passes_left: u32,
}

impl<T: Bits> Iteration<T> {
    #[inline(always)]
    pub fn new(slot: Slot<T>) -> Self {
        let (diagonal, below, n) = (slot.diagonal(), slot.below(), slot.n);
        let size =
            fold(0..n, |i| diagonal.at(i).load().magnitude() + below.at(i).load().magnitude(), T::larger);
        // No less than half an ulp of any diagonal entry: rotating a smaller entry may leave the diagonal as it was.
        let negligible = T::from_f64(0.5) * T::EPSILON * size;
        Self { diagonal, below, n, top: 0, bottom: 0, negligible, passes_left: MAX_PASSES * n }
    }

    #[inline(always)]
    pub fn has_converged(&self) -> bool {
        self.top + 1 >= self.n
    }

    /// The i of each pair (i, i + 1) that the next pass rotates. There are none when the work has ended.
    #[inline(always)]
    pub fn next_pairs(&mut self) -> Range<u32> {
        let splits = |i: u32| self.below.at(i).load().magnitude() <= self.negligible;
        let mut top = self.top;
        while top + 1 < self.n && splits(top) {
            top += 1;
        }
        if self.bottom <= top {
            self.bottom = (top..self.n).find(|&i| splits(i)).unwrap_or(top);
        }
        self.top = top;
        top..if self.passes_left > 0 { self.bottom } else { top }
    }

    /// Does that pass, and calls `rotated(i, rotation)` for each pair, from the last.
    #[inline(always)]
    pub fn pass(&mut self, mut rotated: impl FnMut(u32, Rotation<T>)) {
        let Self { diagonal, below, top, bottom, .. } = *self;
        let read = |i: u32| [diagonal.at(i).load(), below.at(i).load()];
        // What a rotation has moved along the diagonal, and the entry that the next one turns the bulge into.
        let (mut lower, mut moved) = (diagonal.at(bottom).load(), T::ZERO);
        let (mut target, mut upper, [mut c, mut s]) = (self.shifted(lower), read(bottom - 1), [T::ONE; 2]);
        for i in (top..bottom).rev() {
            keep_rolled();
            let ([d, e], ahead) = (upper, read(i.max(top + 1) - 1));
            let (bulge, beside) = (s * e, c * e);
            let length;
            ([c, s], length) = rotation(target, bulge);
            let shifted = lower - moved;
            let mixed = (d - shifted).mul_add(s, (beside + beside) * c);
            (moved, target) = (s * mixed, c.mul_add(mixed, -beside));

            diagonal.at(i + 1).store(shifted + moved);
            below.at(i + 1).store(length);
            self.bottom = select_unpredictable(length <= self.negligible, i + 1, self.bottom);
            rotated(i, [c, s]);
            (lower, upper) = (d, ahead);
        }
        diagonal.at(top).store(lower - moved);
        below.at(top).store(target);
        below.at(bottom).store(T::ZERO);
        self.passes_left -= 1;
    }

    /// `entry` less Wilkinson's shift: of the top corner's two eigenvalues, the nearer to its first entry.
    ///
    /// The shift itself is never formed. In a cluster it would round to that first entry, and the pass would stall.
    #[inline(always)]
    fn shifted(&self, entry: T) -> T {
        let [first, second] = [0, 1].map(|i| self.diagonal.at(self.top + i).load());
        let (half_gap, e) = (T::from_f64(0.5) * (second - first), self.below.at(self.top).load());
        let squares = half_gap.mul_add(half_gap, e * e);
        let distance =
            e * e * squares.mul_add(squares.quick_inverse_sqrt(), half_gap.magnitude()).reciprocal();
        (entry - first) + select_unpredictable(half_gap < T::ZERO, -distance, distance)
    }
}

/// The rotation that turns (x, y) into (length, 0). A pair whose squares underflow is as good as zero.
#[inline(always)]
fn rotation<T: Bits>(x: T, y: T) -> (Rotation<T>, T) {
    let squares = x.mul_add(x, y * y);
    let estimate = squares.quick_inverse_sqrt();
    // One Newton step, from the cosine and sine themselves, so that their squares add up to one.
    let [c, s] = [x * estimate, y * estimate];
    let half_error = T::from_f64(0.5) * (-s).mul_add(s, (-c).mul_add(c, T::ONE));
    let [c, s] = [c, s].map(|value| value.mul_add(half_error, value));
    select_unpredictable(
        squares.has_underflowed(),
        ([T::ONE, T::ZERO], T::ZERO),
        ([c, s], c.mul_add(x, s * y)),
    )
}
