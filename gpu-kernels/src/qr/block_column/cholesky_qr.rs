//! The panel factorization with one all-reduce in the place of 32: Cholesky QR, with the Householder reconstruction of
//! Ballard and others (2014), which is LAPACK's `orhr_col`.
//!
//! Let C be the block column from its diagonal tile down. Householder's method gives `C − R = V·U`, with R in the top
//! rows and an upper triangular U. But for its signs, R is also the Cholesky factor of `CᵀC`. So:
//!
//! ```text
//!   1. the group sums the Gram matrix CᵀC;
//!   2. one warp of each block makes R from it, and the LU factorization of C's top tile less R;
//!   3. V = C·U⁻¹ below that tile, and T = −U·R⁻¹·V₁⁻ᵀ, where V₁ is V's top tile.
//! ```
//!
//! The Gram matrix squares the condition number, so this is accurate only for columns that are far from dependent.
//! Step 2 measures that. If they are not, C is still as it was, and is factored [column by column](super::panel).

use super::column::BlockColumn;
use super::group::{GroupWarp, column_of_lane};
use super::memory;
use super::panel::Finished;
use crate::tile::{
    Bits, Columns, Element, FULL_PRECISION, Fragment, Projection, TILE, dot, reduce_scatter_four, solve,
    sqrt_from_inverse,
};
use core::array::from_fn;
use core::hint::select_unpredictable;
use simt::thread::sync_threads;
use simt::warp::{lane_id, sync_warp, warp_vote_ballot};
use simt::{Shared, keep_rolled, rolled};

/// With fewer rows, even random columns are often too near to dependent.
pub(super) const LEAST_ROWS: u32 = 3 * TILE;

/// A column's variance inflation factor is its squared norm over its squared distance from the span of the others.
/// Rounding errors in the Gram matrix grow by about so much.
const MOST_INFLATION: f64 = 4.0;

/// τ nears two as the part of a column below the diagonal vanishes. The Gram matrix cannot tell a tiny part from none,
/// for which LAPACK has no reflector.
const MOST_TAU: f64 = 1.999;

impl<T: Element, const SLOTS: usize, const STREAMED: bool> BlockColumn<T, SLOTS, STREAMED> {
    /// Makes `steps` reflectors from the parked block column, whose diagonal tile is fragment `diagonal`, if that is safe.
    /// The whole group decides alike. Any other columns must be zero.
    #[inline(always)]
    pub fn cholesky_qr(&self, group: &mut GroupWarp, diagonal: u32, steps: u32) -> Option<Finished<T>> {
        self.sum_gram(group, diagonal);

        let [rows, r, numerator] = [0, 1, 2].map(memory::partial);
        let [r, u] = [r, memory::t_factor()].map(|tile| Columns::new(tile.at(0, 0)));
        // The first warp has the top tile of all, which needs no solve.
        let makes_t = group.rank().0 == 0;
        let mut finished = Finished {
            tau: T::ZERO,
            scale: T::ONE,
            rows,
            height: TILE,
            divisor: Some(u),
            makes_t,
            numerator,
            t_diagonal: T::ONE,
        };
        if group.is_last_warp() {
            group.receive_tile(memory::t_factor::<T>());
            let is_safe = warp_vote_ballot(!reconstruct(&mut finished, [r, u], steps)) == 0;
            if lane_id() == 0 {
                memory::verdict::<T>().store(is_safe.into());
            }
        }
        sync_threads();
        // The vote tells ptxas that all lanes agree, which keeps the rest of the kernel's loop in uniform registers.
        let is_safe = warp_vote_ballot(memory::verdict::<T>().load() != 0) != 0;
        if is_safe && finished.makes_t {
            solve(numerator, r, 0);
        }
        is_safe.then_some(finished)
    }

    /// Step 1, into [`memory::total`]. The top tile goes to all blocks with it.
    #[inline(always)]
    fn sum_gram(&self, group: &mut GroupWarp, diagonal: u32) {
        // The tensor cores truncate, which would leave every squared norm a little short.
        let (mut gram, mut squares) = (Projection::<T, 2>::ZERO, [T::ZERO; 4]);
        self.each_tile(
            diagonal,
            #[inline(always)]
            |index, tile| {
                if index == diagonal {
                    group.send_tile(tile, memory::t_factor());
                }
                let fragment = Fragment::read(tile);
                gram.add::<FULL_PRECISION>(&fragment, tile);
                (0..4).for_each(|q| squares[q] += dot(fragment.0[q], fragment.0[q]));
            },
        );
        let (partial, column) = (memory::partial(group.warp), column_of_lane());
        gram.write(partial);
        sync_warp();
        partial.at(column, column).store(reduce_scatter_four(squares, 1, T::add));
        group.sum_projections::<T>(TILE, |_| ());
    }
}

/// Step 2, by one warp. Lane c has column c of the top tile and of the Gram matrix, and each step shifts both up by a
/// row. Returns whether this lane's column is safe.
///
/// The lanes of finished columns go on eliminating, as in Gauss–Jordan's method. What they get in the place of an entry
/// of R is a multiple of the same entry of R⁻¹, whose rows' norms are the inflation factors.
#[inline(always)]
fn reconstruct<T: Bits>(finished: &mut Finished<T>, [r, u]: [Columns<T>; 2], steps: u32) -> bool {
    let lane = lane_id();
    let [mut top, mut gram]: [[T; TILE as usize]; 2] =
        [memory::t_factor(), memory::total()].map(|tile| from_fn(|i| tile.at(i as u32, lane).load()));
    // The diagonal is far larger than what is taken from it, so that is summed apart, and the pivot rounded once.
    let squared_norm = if lane < steps { memory::total::<T>().at(lane, lane).load() } else { T::ONE };
    let [mut own_alpha, mut own_beta, mut own_scale, mut own_inverse, mut taken, mut growth] = [T::ZERO; 6];

    // The second half has only 16 rows left.
    for half in 0..2 {
        for step in 0..rolled(16) {
            keep_rolled();
            let j = 16 * half + step;
            let [column, row] = [0, 1].map(|which| memory::exchange::<T>(j, which));
            if lane == j {
                column.store_array(top);
            }
            row.at(lane.wrapping_sub(j) % TILE).store(select_unpredictable(
                lane == j,
                squared_norm - taken,
                gram[0],
            ));
            sync_warp();

            let (alpha, pivot) = (column.load(), row.load());
            let (root, sign) = (pivot.inverse_sqrt(), select_unpredictable(alpha < T::ZERO, T::ONE, -T::ONE));
            let (beta, inverse) = (sign * sqrt_from_inverse(pivot, root), sign * root);
            let scale = (alpha - beta).reciprocal();
            let (of_top, of_r) = (top[0], select_unpredictable(lane == j, beta, gram[0] * inverse));
            let of_u = select_unpredictable(lane < j, T::ZERO, of_top - of_r);

            let [by_lu, by_cholesky] =
                select_unpredictable(lane == j, [T::ZERO; 2], [of_u * scale, of_r * inverse]);
            subtract_and_shift(&mut gram, by_cholesky, row, TILE - 16 * half);
            subtract_and_shift(&mut top, by_lu, column, TILE - 16 * half);

            [own_alpha, own_beta, own_scale, own_inverse] = select_unpredictable(
                lane == j,
                [alpha, beta, scale, inverse],
                [own_alpha, own_beta, own_scale, own_inverse],
            );
            taken = of_r.mul_add(of_r, taken);
            growth = (of_r * own_inverse).mul_add(of_r * own_inverse, growth);

            let entry = select_unpredictable(lane < j, of_top * own_scale, of_r);
            finished.rows.at(j, lane).store(entry);
            memory::total().at(j, lane).store(entry);
            finished.numerator.at(j, lane).store(-of_u);
            r.store(j, of_r);
            u.store(j, of_u);
        }
    }
    r.store_inverse_diagonal(own_inverse);
    u.store_inverse_diagonal(own_scale);
    // τ = (β − α)/β, by an estimate and one Newton step.
    let (gap, estimate) = (own_beta - own_alpha, (own_beta - own_alpha) * own_inverse);
    finished.tau = (-estimate).mul_add(own_beta, gap).mul_add(own_inverse, estimate);

    let inflation = squared_norm * own_inverse * own_inverse * growth;
    !squared_norm.has_underflowed()
        & (inflation < T::from_f64(MOST_INFLATION))
        & (finished.tau < T::from_f64(MOST_TAU))
}

/// Subtracts a multiple of another column from the first `len` entries of a lane's, and moves them up by one.
#[inline(always)]
fn subtract_and_shift<T: Bits>(own: &mut [T; TILE as usize], multiple: T, other: Shared<T>, len: u32) {
    let other: [T; TILE as usize] = other.load_array();
    (1..len as usize).for_each(|i| own[i - 1] = (-multiple).mul_add(other[i], own[i]));
}
