//! The second part of a step: the reflector, and then each row's entries of v, of w and of the next column.
//!
//! The matrix as it should be by now is `B = A − V·Wᵀ − W·Vᵀ`, with V and W from the panel.

use super::group::GroupWarp;
use super::scratch::{PANEL, Scratch};
use crate::Matrix;
use crate::eigh::tridiagonal::Step;
use crate::tile::{Bits, Reflector, TILE, all_reduce, fold, in_steps};
use core::array::from_fn;
use core::hint::select_unpredictable;
use simt::warp::lane_id;
use simt::{Global, keep_rolled};

/// Adds v and w to the panel and v to `raw`, and begins the next column, whose diagonal entry goes to `diagonal`.
/// The warp must have rows, and brings `A·x` for its first ones. Their loads overlap with computing the reflector.
#[inline(always)]
pub(super) fn finish<T: Bits>(
    group: &GroupWarp<T>,
    scratch: Scratch<T>,
    j: u32,
    (sums, first_product): ([T; 3], T),
    diagonal: Global<T>,
    raw: Matrix<T>,
) -> Step<T> {
    let ((rank, ranks), leading) = (group.rank(), Leading::load(scratch, j));
    let mut tile = (j + 1) / TILE + rank;
    let mut row = Row::load(scratch, j, tile, || first_product);
    let common = Common::new(scratch, j, leading, sums);
    loop {
        keep_rolled();
        common.finish_row(row, diagonal, raw);
        tile += ranks;
        if tile >= scratch.side {
            return common.step;
        }
        let partial = |other: u32| scratch.partial(other, tile * TILE + lane_id()).load();
        row = Row::load(scratch, j, tile, || fold((j + 1) / TILE..scratch.side, partial, T::add));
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
    panel: [T; TILE as usize],
}

impl<T: Bits> Row<T> {
    #[inline(always)]
    fn load(scratch: Scratch<T>, j: u32, tile: u32, product: impl FnOnce() -> T) -> Self {
        let index = tile * TILE + lane_id();
        let waiting =
            |row: u32| if row % PANEL < j % PANEL { scratch.panel(row, index).load() } else { T::ZERO };
        let (x, a, panel) = (
            scratch.x().at(index).load(),
            scratch.a(j + 1).at(index).load(),
            from_fn(|row| waiting(row as u32)),
        );
        Self { index, x, a, product: product(), panel }
    }
}

/// What a lane reads of row j + 1, which every warp needs.
struct Leading<T> {
    alpha: T,
    diagonal: T,
    /// Of the panel's row `lane`.
    entry: T,
    /// The `lane`th partial sum of `A·x`.
    partial: T,
}

impl<T: Bits> Leading<T> {
    #[inline(always)]
    fn load(scratch: Scratch<T>, j: u32) -> Self {
        let (lane, next) = (lane_id(), j + 1);
        Self {
            alpha: scratch.alphas().at(j).load(),
            diagonal: scratch.a(next).at(next).load(),
            entry: if lane % PANEL < j % PANEL { scratch.panel(lane, next).load() } else { T::ZERO },
            partial: if next / TILE + lane < scratch.side {
                scratch.partial(next / TILE + lane, next).load()
            } else {
                T::ZERO
            },
        }
    }
}

/// What all rows need. Every warp works it out for itself.
struct Common<T> {
    scratch: Scratch<T>,
    step: Step<T>,
    /// In lane c, what the panel's row c is multiplied by to be taken from b and from `B·x`.
    weights: [T; 2],
}

impl<T: Bits> Common<T> {
    #[inline(always)]
    fn new(scratch: Scratch<T>, j: u32, leading: Leading<T>, [dot, squares, quadratic]: [T; 3]) -> Self {
        let (Leading { alpha, diagonal, entry, partial: first_partial }, lane, next) =
            (leading, lane_id(), j + 1);
        let mut product = first_partial;
        in_steps(
            next / TILE + TILE + lane..scratch.side,
            TILE,
            |tile| scratch.partial(tile, next).load(),
            |_, partial| product += partial,
        );

        let dot = select_unpredictable(lane % PANEL < j % PANEL, dot, T::ZERO);
        let weights = [entry, dot].map(|value| value.shuffle(lane ^ PANEL));
        let parts = [entry * weights[0], product - entry * weights[1], dot * weights[1]];
        let [taken, product, owed] = parts.map(|part| all_reduce(part, T::add));

        let step =
            Step::new(j, Reflector::new(alpha, squares), [diagonal - taken, product], quadratic - owed);
        Self { scratch, step, weights }
    }

    #[inline(always)]
    fn finish_row(
        &self,
        Row { index: i, x, a, product, panel }: Row<T>,
        diagonal: Global<T>,
        raw: Matrix<T>,
    ) {
        let Self { scratch, step: step @ Step { j, .. }, .. } = *self;
        let mut taken = [[T::ZERO; 2]; 2];
        for row in 0..panel.len() {
            taken[row % 2] =
                from_fn(|of| panel[row].mul_add(self.weights[of].shuffle(row as u32), taken[row % 2][of]));
        }

        let [b, product] = [(a, 0), (product, 1)].map(|(entry, of)| entry - (taken[0][of] + taken[1][of]));
        let [v, w, entry] = step.row(i, x, [b, product]);
        scratch.panel(j % PANEL, i).store(v);
        scratch.panel(PANEL + j % PANEL, i).store(w);
        scratch.begin_column(diagonal, (i, j + 1), entry);
        if j + 1 < i && i <= raw.rows {
            raw.at(i - 1, j).store(v);
        }
    }
}
