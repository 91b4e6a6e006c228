//! The second part of a step: the reflector, and then each row's entries of v, of w and of the next column.
//!
//! The matrix as it should be by now is `B = A − V·Wᵀ − W·Vᵀ`, with V and W from the panel. With b for its
//! column j + 1, `B·v` is `b + scale·B·x`, and `w = τ·B·v − τ²/2·(vᵀ·B·v)·v`.

use super::team::Team;
use super::{PANEL, Scratch};
use crate::Matrix;
use crate::tile::{BLOCK, Bits, Reflector, across_lanes, fold, in_steps};
use core::array::from_fn;
use core::cmp::Ordering;
use core::hint::select_unpredictable;
use simt::warp::lane_id;
use simt::{Global, keep_rolled};

/// Adds v and w to the panel and v to `raw`, and begins the next column, whose diagonal entry goes to `diagonal`.
/// The warp must have rows. Its first are on their way while it works out the step.
#[inline(always)]
pub(super) fn finish<T: Bits>(
    team: &Team<T>,
    scratch: Scratch<T>,
    j: u32,
    sums: [T; 3],
    diagonal: Global<T>,
    raw: Matrix<T>,
) -> Step<T> {
    let ((rank, ranks), leading) = (team.rank(), Leading::load(scratch, j));
    let mut block = (j + 1) / BLOCK + rank;
    let mut row = Row::load(scratch, j, block);
    let step = Step::new(scratch, j, leading, sums);
    loop {
        keep_rolled();
        step.finish_row(row, diagonal, raw);
        block += ranks;
        if block >= scratch.side {
            return step;
        }
        row = Row::load(scratch, j, block);
    }
}

/// What a lane reads for one row.
#[derive(Clone, Copy)]
struct Row<T> {
    index: u32,
    x: T,
    /// Of A's column j + 1, and of `A·x`.
    a: T,
    product: T,
    /// Zero for the steps that are still to come.
    panel: [T; BLOCK as usize],
}

impl<T: Bits> Row<T> {
    #[inline(always)]
    fn load(scratch: Scratch<T>, j: u32, block: u32) -> Self {
        let index = block * BLOCK + lane_id();
        let waiting =
            |row: u32| if row % PANEL < j % PANEL { scratch.panel(row, index).load() } else { T::ZERO };
        let (x, a, panel) = (
            scratch.x().at(index).load(),
            scratch.a(j + 1).at(index).load(),
            from_fn(|row| waiting(row as u32)),
        );
        let product = fold((j + 1) / BLOCK..scratch.side, |block| scratch.share(block, index).load(), T::add);
        Self { index, x, a, product, panel }
    }
}

/// What a lane reads of row j + 1, which every warp needs.
struct Leading<T> {
    alpha: T,
    diagonal: T,
    /// Of the panel's row `lane`.
    entry: T,
    /// Of the `lane`th block that is left.
    share: T,
}

impl<T: Bits> Leading<T> {
    #[inline(always)]
    fn load(scratch: Scratch<T>, j: u32) -> Self {
        let (lane, next) = (lane_id(), j + 1);
        Self {
            alpha: scratch.alphas().at(j).load(),
            diagonal: scratch.a(next).at(next).load(),
            entry: if lane % PANEL < j % PANEL { scratch.panel(lane, next).load() } else { T::ZERO },
            share: if next / BLOCK + lane < scratch.side {
                scratch.share(next / BLOCK + lane, next).load()
            } else {
                T::ZERO
            },
        }
    }
}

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
    fn new(scratch: Scratch<T>, j: u32, leading: Leading<T>, [dot, squares, quadratic]: [T; 3]) -> Self {
        let (Leading { alpha, diagonal, entry, share: first_share }, lane, next) =
            (leading, lane_id(), j + 1);
        let mut product = first_share;
        in_steps(
            next / BLOCK + BLOCK + lane..scratch.side,
            BLOCK,
            |block| scratch.share(block, next).load(),
            |_, share| product += share,
        );

        let dot = select_unpredictable(lane % PANEL < j % PANEL, dot, T::ZERO);
        let weights = [entry, dot].map(|value| value.shuffle(lane ^ PANEL));
        let parts = [entry * weights[0], product - entry * weights[1], dot * weights[1]];
        let [taken, product, owed] = parts.map(|part| across_lanes(part, T::add));

        let reflector @ Reflector { tau, scale, .. } = Reflector::new(alpha, squares);
        let b = diagonal - taken;
        let v_b_v = scale.mul_add(scale.mul_add(quadratic - owed, product + product), b);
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

    #[inline(always)]
    fn finish_row(
        &self,
        Row { index: i, x, a, product, panel }: Row<T>,
        diagonal: Global<T>,
        raw: Matrix<T>,
    ) {
        let Self { scratch, j, reflector: Reflector { tau, scale, .. }, .. } = *self;
        let mut taken = [[T::ZERO; 2]; 2];
        for row in 0..panel.len() {
            taken[row % 2] =
                from_fn(|of| panel[row].mul_add(self.weights[of].shuffle(row as u32), taken[row % 2][of]));
        }

        let (b, v) = (a - (taken[0][0] + taken[1][0]), scale * x);
        let w = (-self.along_v).mul_add(v, tau * scale.mul_add(product - (taken[0][1] + taken[1][1]), b));
        let (v, w, entry) = match i.cmp(&(j + 1)) {
            Ordering::Less => (T::ZERO, T::ZERO, T::ZERO),
            Ordering::Equal => (T::ONE, self.first[1], self.next_diagonal()),
            Ordering::Greater => (v, w, b - v.mul_add(self.first[1], w)),
        };
        scratch.panel(j % PANEL, i).store(v);
        scratch.panel(PANEL + j % PANEL, i).store(w);
        scratch.begin_column(diagonal, (i, j + 1), entry);
        if j + 1 < i && i <= raw.rows {
            raw.at(i - 1, j).store(v);
        }
    }
}
