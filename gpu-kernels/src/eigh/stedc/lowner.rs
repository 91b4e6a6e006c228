//! Step 4 of a merge, the first half of LAPACK's `laed3`: the Löwner update of z, after Gu and Eisenstat.
//!
//! The computed roots λ are the exact eigenvalues of `D + ρ·ẑ·ẑᵀ` for a ẑ close to z. Löwner's theorem gives it, up to
//! a common factor, as `ẑⱼ² = Πᵢ(λᵢ − dⱼ) / Πᵢ≠ⱼ(dᵢ − dⱼ)`. Eigenvectors that are made from ẑ are orthogonal however
//! close the eigenvalues are.
//!
//! One thread per entry, which also puts the entry's eigenvalue in its place among the roots and the deflated ones.

use super::merge::{Args, Index, Merge, Number, THREADS};
use crate::eigh::precedes;
use crate::tile::{Bits, in_eights, sqrt_from_inverse};
use core::hint::select_unpredictable;

family! {
    /// The grid has a thread for each row of each merge.
    pub fn stedc_lowner<T: f32 | f64>(Args<T>) = update, max_threads = THREADS, min_blocks = 8;
}

fn update<T: Bits>(args: Args<T>) {
    let Some((merge, own)) = Merge::of_thread(args) else { return };
    sort_eigenvalue(merge, own);
    let poles = merge.index(Index::Poles, 0).load();
    if own < poles {
        recompute_z(merge, own, poles);
    }
}

/// An eigenvalue's place is the number of those that come before it.
#[inline(always)]
fn sort_eigenvalue<T: Bits>(merge: Merge<T>, own: u32) {
    let (value, mut rank) = (|entry: u32| merge.number(Number::Diagonal, entry).load(), 0);
    let own_value = value(own);
    in_eights(0..merge.size(), value, |entry, value| {
        rank += u32::from(precedes((value, entry), (own_value, own)))
    });
    merge.values().at(rank).store(own_value);
    merge.index(Index::Order, rank).store(own);
}

/// The factors are many and each near one, so their product is formed in f64. ẑ keeps the sign of z.
#[inline(always)]
fn recompute_z<T: Bits>(merge: Merge<T>, own: u32, poles: u32) {
    let (own_pole, mut product) = (merge.number(Number::Pole, own).load().to_f64(), 1.0);
    let factor = |i: u32| {
        let [pole, origin, offset] = [Number::Pole, Number::Origin, Number::Offset]
            .map(|array| merge.number(array, i).load().to_f64());
        ((origin - own_pole) + offset)
            * simt::Real::reciprocal(select_unpredictable(i == own, 1.0, pole - own_pole))
    };
    in_eights(0..poles, factor, |_, factor| product *= factor);
    let z = T::from_f64(sqrt_from_inverse(product, simt::Real::inverse_sqrt(product)));
    let is_negative = merge.number(Number::PoleZ, own).load() < T::ZERO;
    merge.number(Number::LownerZ, own).store(if is_negative { -z } else { z });
}
