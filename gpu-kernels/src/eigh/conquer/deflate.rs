//! Sorts a merge's entries, and sets aside those that are eigenvalues already.
//!
//! An entry is one if its z is negligible, or if it is so close to the next that a rotation can hand its z
//! over. What is left has gaps and weights that the secular equation can be solved with.

use super::{DECOUPLED, Index, Merge, Number, ROTATED};
use crate::tile::{Bits, sqrt_from_inverse};
use simt::keep_rolled;
use simt::warp::{WARP_SIZE, lane_id};

/// Puts one entry of D and of z in its place. z is the last row of the first half's eigenvectors, and the first of the second's.
#[inline(always)]
pub(super) fn sort<T: Bits>(merge: Merge<T>, own: u32) {
    let (half, value) = (merge.size() / 2, merge.sortable(merge.values().at(own).load()));
    let (is_second, in_half) = (own >= half, if own >= half { own - half } else { own });
    let others = merge.values().at(if is_second { 0 } else { half });
    let (mut low, mut high) = (0, half);
    while low < high {
        let middle = (low + high) / 2;
        let other = merge.sortable(others.at(middle).load());
        (low, high) =
            if other < value || (is_second && other == value) { (middle + 1, high) } else { (low, middle) };
    }

    let vectors = merge.args.halves.get(2 * merge.index + u32::from(is_second));
    let z = vectors.at(if is_second { 0 } else { half - 1 }, in_half).load();
    merge.number(Number::Diagonal, in_half + low).store(value);
    merge.number(Number::Z, in_half + low).store(if is_second && merge.coupling() < T::ZERO {
        -z
    } else {
        z
    });
    merge.index(Index::Source, in_half + low).store(own);
}

/// An entry that may still be deflated.
#[derive(Clone, Copy)]
struct Entry<T> {
    index: u32,
    d: T,
    z: T,
}

/// Has a warp go through the entries. Each depends on the last, so all lanes do the same, and share only the reading.
#[inline(always)]
pub(super) fn deflate<T: Bits>(merge: Merge<T>) {
    let (rho, tolerance) = (merge.rho(), T::EPSILON * merge.args.tridiagonals.bound(merge.matrix()));
    let (writes, mut poles, mut held) = (lane_id() == 0, 0, None::<Entry<T>>);
    let mut keep = |Entry { index, d, z }: Entry<T>| {
        if writes {
            merge.index(Index::Role, index).store(poles);
            merge.index(Index::PoleEntry, poles).store(index);
            merge.number(Number::Pole, poles).store(d);
            merge.number(Number::PoleZ, poles).store(z);
        }
        poles += 1;
    };

    for run in 0..merge.size().div_ceil(WARP_SIZE) {
        let own = (run * WARP_SIZE + lane_id()).min(merge.size() - 1);
        let [own_d, own_z] = [Number::Diagonal, Number::Z].map(|array| merge.number(array, own).load());
        for lane in 0..(merge.size() - run * WARP_SIZE).min(WARP_SIZE) {
            keep_rolled();
            let mut entry =
                Entry { index: run * WARP_SIZE + lane, d: own_d.shuffle(lane), z: own_z.shuffle(lane) };
            let (mut cosine, mut sine, mut absorbed) = (T::ONE, T::ZERO, DECOUPLED);
            if rho * entry.z.magnitude() > tolerance {
                if let Some(last) = held {
                    let (gap, squares) = (entry.d - last.d, entry.z.mul_add(entry.z, last.z * last.z));
                    if (gap * entry.z * last.z).magnitude() <= tolerance * squares {
                        let inverse = squares.inverse_sqrt();
                        (cosine, sine, absorbed) = (entry.z * inverse, -last.z * inverse, last.index);
                        (entry.d, entry.z) =
                            (entry.d - gap * sine * sine, sqrt_from_inverse(squares, inverse));
                        if writes {
                            merge.index(Index::Role, last.index).store(ROTATED);
                            merge.number(Number::Diagonal, last.index).store(last.d + gap * sine * sine);
                        }
                    } else {
                        keep(last);
                    }
                }
                held = Some(entry);
            }
            if writes {
                merge.index(Index::Role, entry.index).store(DECOUPLED);
                merge.index(Index::Absorbed, entry.index).store(absorbed);
                merge.number(Number::Cosine, entry.index).store(cosine);
                merge.number(Number::Sine, entry.index).store(sine);
            }
        }
    }
    if let Some(last) = held {
        keep(last);
    }
    if writes {
        merge.index(Index::Poles, 0).store(poles);
    }
}
