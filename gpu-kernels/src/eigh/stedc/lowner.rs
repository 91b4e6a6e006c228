//! Step 4 of a merge, the first half of LAPACK's `laed3`: the Löwner update of z, after Gu and Eisenstat.
//!
//! The computed roots λ are the exact eigenvalues of `D + ρ·ẑ·ẑᵀ` for a ẑ close to z. Löwner's theorem gives it, up to
//! a common factor, as `ẑⱼ² = Πᵢ(λᵢ − dⱼ) / Πᵢ≠ⱼ(dᵢ − dⱼ)`. Eigenvectors that are made from ẑ are orthogonal however
//! close the eigenvalues are.
//!
//! A [`team`] has 32 entries. It also puts each one's eigenvalue in its place among the roots and the deflated ones.

use super::merge::{Args, Index, Merge, Number};
use crate::tile::team::{self, MAX_WARPS};
use crate::tile::{Bits, precedes, sqrt_from_inverse};
use core::hint::select_unpredictable;
use simt::thread::thread_idx_x;
use simt::warp::WARP_SIZE;

family! {
    /// The grid has a block for each 32 rows of each merge.
    pub fn stedc_lowner<T: f32 | f64>(Args<T>) = update, max_threads = MAX_WARPS * WARP_SIZE, min_blocks = 2;
}

fn update<T: Bits>(args: Args<T>) {
    let (index, own) = team::own_column(args.u.first.rows);
    let (merge, writes) = (Merge { args, index }, thread_idx_x() < WARP_SIZE);
    let (value, place) = place_of_eigenvalue(merge, own.min(merge.size() - 1));
    if writes && own < merge.size() {
        merge.values().at(place).store(value);
        merge.index(Index::Order, place).store(own);
    }

    let poles = merge.index(Index::Poles, 0).load();
    if own / WARP_SIZE * WARP_SIZE < poles {
        let z = recomputed_z(merge, own.min(poles - 1), poles);
        if writes && own < poles {
            merge.number(Number::LownerZ, own).store(z);
        }
    }
}

/// An eigenvalue's place is the number of those that come before it.
#[inline(always)]
fn place_of_eigenvalue<T: Bits>(merge: Merge<T>, own: u32) -> (T, u32) {
    let last = T::from_f64(f64::INFINITY);
    let value =
        |entry: u32| if entry < merge.size() { merge.number(Number::Diagonal, entry).load() } else { last };
    let (own_value, mut before) = (value(own), 0);
    let four = |record: u32| [0, 1, 2, 3].map(|k| value(4 * record + k));
    team::each_four(merge.size().div_ceil(4), [last; 4], four, |first, values| {
        (0..16).for_each(|k| {
            before += u32::from(precedes((values[k / 4][k % 4], 4 * first + k as u32), (own_value, own)))
        });
    });
    (own_value, team::across_warps(f64::from(before), |a, b| a + b) as u32)
}

/// The factors are many and each near one, so their product is formed in f64. ẑ keeps the sign of z.
#[inline(always)]
fn recomputed_z<T: Bits>(merge: Merge<T>, own: u32, poles: u32) -> T {
    let (own_pole, mut product) = (merge.number(Number::Pole, own).load().to_f64(), 1.0);
    let read = |i: u32| {
        let [pole, origin, offset] = [Number::Pole, Number::Origin, Number::Offset]
            .map(|array| merge.number(array, i).load().to_f64());
        [pole, origin, offset, 0.0]
    };
    // In the padding, the root and the pole are the same and far from any other.
    team::each_four(poles, [1e30, 1e30, 0.0, 0.0], read, |first, records| {
        let (mut above, mut below) = (1.0, 1.0);
        for k in 0..4 {
            let [pole, origin, offset, _] = records[k];
            above *= (origin - own_pole) + offset;
            below *= select_unpredictable(first + k as u32 == own, 1.0, pole - own_pole);
        }
        product *= above * simt::Real::reciprocal(below);
    });
    let product = team::across_warps(product, |a, b| a * b);
    let z = T::from_f64(sqrt_from_inverse(product, simt::Real::inverse_sqrt(product)));
    if merge.number(Number::PoleZ, own).load() < T::ZERO { -z } else { z }
}
