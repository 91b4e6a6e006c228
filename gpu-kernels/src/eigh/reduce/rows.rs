//! The second part of a step: the reflector, and then each row's entries of v, of w and of the next column.
//!
//! The matrix as it should be by now is `B = A − V·Wᵀ − W·Vᵀ`, with V and W from the panel. With b for its
//! column j + 1, `B·v` is `b + scale·B·x`, and `w = τ·B·v − τ²/2·(vᵀ·B·v)·v`.

use super::team::Team;
use super::{PANEL, Scratch};
use crate::Matrix;
use crate::tile::{BLOCK, Bits, Reflector, across_lanes, fold, share};
use core::array::from_fn;
use core::hint::select_unpredictable;
use simt::warp::lane_id;
use simt::{Global, keep_rolled};

/// What all rows of a step have in common. Every warp works it out for itself.
pub(super) struct Step<T> {
    scratch: Scratch<T>,
    j: u32,
    pub reflector: Reflector<T>,
    /// In lane c, what the panel's row c is multiplied by to be taken from b and from `B·x`.
    weights: [T; 2],
    /// `τ²/2·vᵀ·B·v`.
    along_v: T,
    /// Entry j + 1 of b and of w.
    first: [T; 2],
}

impl<T: Bits> Step<T> {
    #[inline(always)]
    pub fn new(scratch: Scratch<T>, j: u32, [dot, squares, quadratic]: [T; 3]) -> Self {
        let (lane, next, is_waiting) = (lane_id(), j + 1, lane_id() % PANEL < j % PANEL);
        let entry = if is_waiting { scratch.panel(lane).at(next).load() } else { T::ZERO };
        let (alpha, diagonal) = (scratch.alphas().at(j).load(), scratch.a(next).at(next).load());
        let mut product = T::ZERO;
        share(next / BLOCK + lane, BLOCK, scratch.side, |block| {
            product += scratch.share(block).at(next).load()
        });

        let dot = select_unpredictable(is_waiting, dot, T::ZERO);
        let weights = [entry, dot].map(|value| value.shuffle(lane ^ PANEL));
        let parts = [squares, entry * weights[0], product - entry * weights[1], quadratic - dot * weights[1]];
        let [squares, taken, product, quadratic] = parts.map(|part| across_lanes(part, T::add));

        let reflector @ Reflector { tau, scale, .. } = Reflector::new(alpha, squares);
        let b = diagonal - taken;
        let v_b_v = scale.mul_add(scale.mul_add(quadratic, product + product), b);
        let along_v = T::from_f64(0.5) * tau * tau * v_b_v;
        Self {
            scratch,
            j,
            reflector,
            weights,
            along_v,
            first: [b, tau.mul_add(scale.mul_add(product, b), -along_v)],
        }
    }

    /// T's entry (j + 1, j + 1).
    #[inline(always)]
    pub fn next_diagonal(&self) -> T {
        self.first[0] - (self.first[1] + self.first[1])
    }

    /// Adds v and w to the panel, v to `raw`, and begins the next column, whose diagonal entry goes to `diagonal`.
    #[inline(always)]
    pub fn finish_rows(&self, team: &Team<T>, diagonal: Global<T>, raw: Matrix<T>) {
        let Self { scratch, j, reflector: Reflector { tau, scale, .. }, .. } = *self;
        let ((rank, ranks), next, waiting) = (team.rank(), j + 1, j % PANEL);
        share(
            next / BLOCK + rank,
            ranks,
            scratch.side,
            #[inline(always)]
            |block| {
                let i = block * BLOCK + lane_id();
                let (x, a) = (scratch.x().at(i).load(), scratch.a(next).at(i).load());
                let product =
                    fold(next / BLOCK..scratch.side, |block| scratch.share(block).at(i).load(), T::add);
                let mut taken = [T::ZERO; 2];
                for four in 0..waiting.div_ceil(4) {
                    keep_rolled();
                    let row = |k: usize| 4 * four + k as u32 % 4 + k as u32 / 4 * PANEL;
                    let entries: [T; 8] = from_fn(|k| {
                        if row(k) % PANEL < waiting { scratch.panel(row(k)).at(i).load() } else { T::ZERO }
                    });
                    for k in 0..8 {
                        taken = from_fn(|of| entries[k].mul_add(self.weights[of].shuffle(row(k)), taken[of]));
                    }
                }

                let (b, v) = (a - taken[0], scale * x);
                let w = (-self.along_v).mul_add(v, tau * scale.mul_add(product - taken[1], b));
                let (v, w, entry) = match i.cmp(&next) {
                    core::cmp::Ordering::Less => (T::ZERO, T::ZERO, T::ZERO),
                    core::cmp::Ordering::Equal => (T::ONE, self.first[1], self.next_diagonal()),
                    core::cmp::Ordering::Greater => (v, w, b - v.mul_add(self.first[1], w)),
                };
                scratch.panel(waiting).at(i).store(v);
                scratch.panel(PANEL + waiting).at(i).store(w);
                scratch.begin_column(diagonal, (i, next), entry);
                if next < i && i <= raw.rows {
                    raw.at(i - 1, j).store(v);
                }
            },
        );
    }
}
