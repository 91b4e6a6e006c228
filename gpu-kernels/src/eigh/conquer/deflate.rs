//! Sorts a merge's entries, and sets aside those that are eigenvalues already.
//!
//! An entry is one if its z is negligible, or if it is so close to the next that a rotation can hand its z
//! over. What is left has gaps and weights that the secular equation can be solved with.

use super::{DECOUPLED, Index, Merge, Number, ROTATED};
use crate::tile::{Bits, sqrt_from_inverse};
use core::hint::select_unpredictable;
use simt::keep_rolled;
use simt::warp::{WARP_SIZE, lane_id, warp_vote_ballot};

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

/// What became of an entry when the next came: its role, and the rotation if that took over its z.
#[derive(Clone, Copy)]
struct Verdict<T> {
    entry: Entry<T>,
    role: u32,
    rotation: [T; 2],
}

impl<T: Bits> Verdict<T> {
    const NONE: Self = Self {
        entry: Entry { index: 0, d: T::ZERO, z: T::ZERO },
        role: DECOUPLED,
        rotation: [T::ONE, T::ZERO],
    };

    #[inline(always)]
    fn record(self, merge: Merge<T>) {
        let Entry { index, d, z } = self.entry;
        if self.role != DECOUPLED {
            merge.index(Index::Role, index).store(self.role);
            merge.number(Number::Diagonal, index).store(d);
        }
        if self.role < ROTATED {
            merge.index(Index::PoleEntry, self.role).store(index);
            merge.number(Number::Pole, self.role).store(d);
            merge.number(Number::PoleZ, self.role).store(z);
        }
    }
}

/// Has a warp go through the entries. Each depends on the last, so all lanes do the same arithmetic, and
/// share only the reading and the writing: each keeps the verdict that its own entry brings about.
#[inline(always)]
pub(super) fn deflate<T: Bits>(merge: Merge<T>) {
    let (rho, tolerance) = (merge.rho(), T::EPSILON * merge.args.tridiagonals.bound(merge.matrix()));
    let (mut poles, mut held) = (0, None::<Entry<T>>);
    for run in 0..merge.size().div_ceil(WARP_SIZE) {
        let (own, mut own_verdict) = (run * WARP_SIZE + lane_id(), Verdict::NONE);
        let read = |array| if own < merge.size() { merge.number(array, own).load() } else { T::ZERO };
        let [own_d, own_z] = [Number::Diagonal, Number::Z].map(read);
        let is_coupled = rho * own_z.magnitude() > tolerance;

        let mut waiting = warp_vote_ballot(is_coupled);
        while waiting != 0 {
            keep_rolled();
            let lane = waiting.trailing_zeros();
            waiting &= waiting - 1;
            let mut entry =
                Entry { index: run * WARP_SIZE + lane, d: own_d.shuffle(lane), z: own_z.shuffle(lane) };
            if let Some(last) = held {
                let (gap, squares) = (entry.d - last.d, entry.z.mul_add(entry.z, last.z * last.z));
                let mut verdict = Verdict { entry: last, role: poles, ..Verdict::NONE };
                if (gap * entry.z * last.z).magnitude() <= tolerance * squares {
                    let inverse = squares.inverse_sqrt();
                    let rotation @ [_, sine] = [entry.z * inverse, -last.z * inverse];
                    verdict = Verdict {
                        entry: Entry { d: last.d + gap * sine * sine, ..last },
                        role: ROTATED,
                        rotation,
                    };
                    (entry.d, entry.z) = (entry.d - gap * sine * sine, sqrt_from_inverse(squares, inverse));
                } else {
                    poles += 1;
                }
                own_verdict = select_unpredictable(lane_id() == lane, verdict, own_verdict);
            }
            held = Some(entry);
        }

        own_verdict.record(merge);
        if own < merge.size() {
            let Verdict { entry, role, rotation: [cosine, sine] } = own_verdict;
            merge.index(Index::Absorbed, own).store(if role == ROTATED { entry.index } else { DECOUPLED });
            merge.number(Number::Cosine, own).store(cosine);
            merge.number(Number::Sine, own).store(sine);
            if !is_coupled {
                merge.index(Index::Role, own).store(DECOUPLED);
            }
        }
    }
    if lane_id() == 0 {
        held.map_or(Verdict::NONE, |entry| Verdict { entry, role: poles, ..Verdict::NONE }).record(merge);
        merge.index(Index::Poles, 0).store(poles + u32::from(held.is_some()));
    }
}
