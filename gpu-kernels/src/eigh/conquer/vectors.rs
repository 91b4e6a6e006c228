//! The eigenvectors U of a merge, with its sorting and its rotations undone.

use super::{DECOUPLED, Index, Merge, Number, ROTATED};
use crate::eigh::precedes;
use crate::tile::{Bits, fold, in_eights, sqrt_from_inverse};
use core::hint::select_unpredictable;

/// Puts one eigenvalue in its place, and finds one pole's weight: the z for which the computed roots are exact.
#[inline(always)]
pub(super) fn weigh<T: Bits>(merge: Merge<T>, own: u32) {
    let (value, mut rank) = (|entry: u32| merge.number(Number::Diagonal, entry).load(), 0);
    let own_value = value(own);
    in_eights(0..merge.size(), value, |entry, value| {
        rank += u32::from(precedes((value, entry), (own_value, own)))
    });
    merge.values().at(rank).store(own_value);
    merge.index(Index::Order, rank).store(own);

    let poles = merge.index(Index::Poles, 0).load();
    if own < poles {
        // The factors are many and each near one, so their product is formed in f64.
        let (own_pole, mut product) = (merge.number(Number::Pole, own).load().to_f64(), 1.0);
        let factor = |i: u32| {
            let [pole, origin, offset] = [Number::Pole, Number::Origin, Number::Offset]
                .map(|array| merge.number(array, i).load().to_f64());
            ((origin - own_pole) + offset)
                * simt::Real::reciprocal(select_unpredictable(i == own, 1.0, pole - own_pole))
        };
        in_eights(0..poles, factor, |_, factor| product *= factor);
        let weight = T::from_f64(sqrt_from_inverse(product, simt::Real::inverse_sqrt(product)));
        let is_negative = merge.number(Number::PoleZ, own).load() < T::ZERO;
        merge.number(Number::Weight, own).store(if is_negative { -weight } else { weight });
    }
}

/// Writes one column of U. A root's is `weightⱼ/(dⱼ − λ)` over the poles, and a deflated entry's a unit vector.
#[inline(always)]
pub(super) fn column<T: Bits>(merge: Merge<T>, column: u32) {
    let own = merge.index(Index::Order, column).load();
    let own_role = merge.index(Index::Role, own).load();
    let pole = |j: u32| [Number::Pole, Number::Weight].map(|array| merge.number(array, j).load());
    let (mut root, mut scale) = ([T::ZERO; 2], T::ZERO);
    let component =
        |[pole, weight]: [T; 2], [origin, offset]: [T; 2]| weight * ((pole - origin) - offset).reciprocal();
    if own_role < ROTATED {
        root = [Number::Origin, Number::Offset].map(|array| merge.number(array, own_role).load());
        let square = |j: u32| {
            let entry = component(pole(j), root).to_f64();
            entry * entry
        };
        let squares = fold(0..merge.index(Index::Poles, 0).load(), square, |a, b| a + b);
        scale = T::from_f64(simt::Real::inverse_sqrt(squares));
    }

    // The rotations are undone last to first, each passing a share down to the entry that it absorbed.
    let (u, last, mut passed) = (merge.args.u.get(merge.index), merge.size() - 1, T::ZERO);
    let read = |step: u32| {
        let indices =
            [Index::Role, Index::Absorbed, Index::Source].map(|array| merge.index(array, last - step).load());
        let rotation = [Number::Cosine, Number::Sine].map(|array| merge.number(array, last - step).load());
        let is_pole = (indices[0] < ROTATED) & (own_role < ROTATED);
        let pole = if is_pole { pole(indices[0]) } else { [T::ZERO; 2] };
        (indices, rotation, select_unpredictable(is_pole, component(pole, root) * scale, T::ZERO))
    };
    in_eights(0..merge.size(), read, |step, ([role, absorbed, source], [cosine, sine], of_root)| {
        let unit = |entry: u32| select_unpredictable(entry == own, T::ONE, T::ZERO);
        let entry = select_unpredictable(role == ROTATED, passed, of_root);
        let turned = cosine.mul_add(entry, sine * unit(absorbed));
        u.at(source, column).store(select_unpredictable(role == DECOUPLED, unit(last - step), turned));
        passed =
            select_unpredictable(role == DECOUPLED, passed, (-sine).mul_add(entry, cosine * unit(absorbed)));
    });
}
