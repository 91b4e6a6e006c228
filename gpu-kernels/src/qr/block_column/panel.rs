//! The panel factorization, `geqr2`: factors a block column from its diagonal tile down, with one all-reduce per
//! column.
//!
//! Step j takes row j out of the registers, which leaves x, the rest of column j, with zeros above it.
//! The group then sums x's dot products with all 32 columns at once, and lane c of each warp gets column c's:
//!
//! ```text
//!   c < j   an entry of VᵀV, from which T is made;
//!   c = j   the square of the norm, from which the reflector is;
//!   c > j   the multiple of x to subtract.
//! ```
//!
//! A streamed block column takes one step's update and the next one's products in the same pass through memory.
//!
//! A finished column stays as x. Its scale, which makes it v, is applied when the block column is stored.

use super::column::{Access, BlockColumn};
use super::group::GroupWarp;
use super::memory;
use crate::tile::{Columns, Element, Fragment, Reflector, Tile, dot};
use core::hint::select_unpredictable;
use simt::warp::lane_id;
use simt::{Real, keep_rolled};

/// What a warp has of a factored block column, beside the fragments. Lane c holds the numbers of column c.
#[derive(Clone, Copy)]
pub(super) struct Finished<T> {
    /// Only a block's last warp is sure to have this.
    pub tau: T,
    pub scale: T,
    /// The first `height` rows of the diagonal tile, as they end up.
    pub rows: Tile<T>,
    pub height: u32,
    /// A triangle that the tiles below must still be divided by.
    pub divisor: Option<Columns<T>>,
    /// Whether this warp is to [make T](super::t_factor), from the next two and the triangle in [`memory::total`].
    pub makes_t: bool,
    pub numerator: Tile<T>,
    pub t_diagonal: T,
}

impl<T: Element, const SLOTS: usize, const STREAMED: bool> BlockColumn<T, SLOTS, STREAMED> {
    /// Makes `steps` reflectors from the block column, whose diagonal tile is fragment `diagonal`, and parks it.
    #[inline(always)]
    pub fn column_by_column(&mut self, group: &mut GroupWarp, diagonal: u32, steps: u32) -> Finished<T> {
        let (lane, owner) = (lane_id(), diagonal % group.size());
        let (rows, numerator, is_last) =
            (memory::partial(group.warp), memory::t_factor(), group.is_last_warp());
        let (mut own_tau, mut own_scale) = (T::ZERO, T::ZERO);

        // A lane's qth column is in the qth eighth, so this loop is unrolled and the inner one is not.
        for q in 0..4 {
            let (width, mut multiples) = (steps.saturating_sub(8 * q as u32).min(8), [T::ZERO; 4]);
            for g in 0..width {
                keep_rolled();
                let (j, shared_row) = (8 * q as u32 + g, group.shared_row::<T>());
                let (mut columns, mut dots) = ([[T::ZERO; 8]; SLOTS], [T::ZERO; 4]);
                self.each(
                    diagonal,
                    if STREAMED { Access::Update } else { Access::Read },
                    |slot, index, fragment| {
                        if STREAMED && g > 0 {
                            add_multiples(fragment, q, multiples, fragment.column(q, g - 1));
                        }
                        if index == diagonal {
                            fragment.take_row(q, g, |column, entry| shared_row.at(column).store(entry));
                        }
                        columns[slot] = fragment.column(q, g);
                        for c in 0..4 {
                            dots[c] += dot(columns[slot], fragment.0[c]);
                        }
                    },
                );
                let (dot, top) = group.combine_columns(dots, Some(owner), T::add);

                let Reflector { beta, tau, scale } = Reflector::new(top.shuffle(j), dot.shuffle(j));
                let along_v = scale.mul_add(dot, top);
                let w = select_unpredictable(lane > j, tau * along_v, T::ZERO);
                multiples = Fragment::<T>::for_own_columns(-w * scale);
                if is_last {
                    memory::total().at(j, lane).store(own_scale * along_v);
                }
                rows.at(j, lane).store(select_unpredictable(lane == j, beta, top - w));
                (own_tau, own_scale) = select_unpredictable(lane == j, (tau, scale), (own_tau, own_scale));

                if !STREAMED || g + 1 == width {
                    self.each(diagonal, Access::Update, |slot, _, fragment| {
                        let column = if STREAMED { fragment.column(q, g) } else { columns[slot] };
                        add_multiples(fragment, q, multiples, column);
                    });
                }
            }
        }
        self.park();
        if is_last {
            numerator.set_diagonal(T::ONE);
        }
        Finished {
            tau: own_tau,
            scale: own_scale,
            rows,
            height: steps,
            divisor: None,
            makes_t: group.is_last_rank(),
            numerator,
            t_diagonal: own_tau,
        }
    }
}

/// Adds multiples of a column to those from the `q`th eighth on.
#[inline(always)]
fn add_multiples<T: Real>(fragment: &mut Fragment<T>, q: usize, multiples: [T; 4], column: [T; 8]) {
    for c in q..4 {
        for i in 0..8 {
            fragment.0[c][i] = multiples[c].mul_add(column[i], fragment.0[c][i]);
        }
    }
}
