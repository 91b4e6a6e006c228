//! Step 2 of a merge, LAPACK's `laed2`: sets aside the entries of D that are eigenvalues already.
//!
//! An entry is *decoupled* if its z is negligible. It is *rotated* if it is so close to the next that a Givens
//! rotation can hand its z over. The others are the poles, which are far enough apart for the secular equation.
//!
//! One warp per merge. Each decision depends on the one before, so all lanes do the same arithmetic. They share the
//! reading and the writing: a lane loads one of 32 entries, and stores the decision that its entry brings about.

use super::merge::{Args, DECOUPLED, Index, Merge, Number, ROTATED, THREADS};
use crate::tile::{Bits, sqrt_from_inverse};
use core::hint::select_unpredictable;
use simt::keep_rolled;
use simt::thread::block_idx_x;
use simt::warp::{WARP_SIZE, lane_id, warp_id, warp_vote_ballot};

family! {
    /// The grid has a warp for each merge.
    pub fn stedc_deflate<T: f32 | f64>(Args<T>) = deflate, max_threads = THREADS, min_blocks = 8;
}

fn deflate<T: Bits>(args: Args<T>) {
    let merge = Merge { args, index: block_idx_x() * (THREADS / WARP_SIZE) + warp_id() };
    if merge.index >= args.count {
        return;
    }
    let (rho, tolerance) = (merge.rho(), T::EPSILON * args.tridiagonals.bound(merge.matrix()));
    // The poles so far, and the last coupled entry, whose fate the next one decides.
    let (mut poles, mut pending) = (0, None::<Entry<T>>);
    for run in 0..merge.size().div_ceil(WARP_SIZE) {
        let (own, mut own_decision) = (run * WARP_SIZE + lane_id(), Decision::NONE);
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
            if let Some(last) = pending {
                let decision = rotate_or_keep(last, &mut entry, tolerance, &mut poles);
                own_decision = select_unpredictable(lane_id() == lane, decision, own_decision);
            }
            pending = Some(entry);
        }

        own_decision.store_role(merge);
        if own < merge.size() {
            own_decision.store_rotation(merge, own);
            if !is_coupled {
                merge.index(Index::Role, own).store(DECOUPLED);
            }
        }
    }
    if lane_id() == 0 {
        pending.map_or(Decision::NONE, |last| Decision::pole(last, poles)).store_role(merge);
        merge.index(Index::Poles, 0).store(poles + u32::from(pending.is_some()));
    }
}

/// Rotates the z of `last` into `next` if what that leaves off the diagonal is negligible, and else makes it a pole.
#[inline(always)]
fn rotate_or_keep<T: Bits>(
    last: Entry<T>,
    next: &mut Entry<T>,
    tolerance: T,
    poles: &mut u32,
) -> Decision<T> {
    let (gap, squares) = (next.d - last.d, next.z.mul_add(next.z, last.z * last.z));
    if (gap * next.z * last.z).magnitude() <= tolerance * squares {
        let inverse = squares.inverse_sqrt();
        let rotation @ [_, sine] = [next.z * inverse, -last.z * inverse];
        (next.d, next.z) = (next.d - gap * sine * sine, sqrt_from_inverse(squares, inverse));
        Decision { entry: Entry { d: last.d + gap * sine * sine, ..last }, role: ROTATED, rotation }
    } else {
        *poles += 1;
        Decision::pole(last, *poles - 1)
    }
}

/// An entry of D and of z.
#[derive(Clone, Copy)]
struct Entry<T> {
    index: u32,
    d: T,
    z: T,
}

/// What becomes of an entry.
#[derive(Clone, Copy)]
struct Decision<T> {
    entry: Entry<T>,
    /// As in [`Index::Role`].
    role: u32,
    /// The cosine and the sine.
    rotation: [T; 2],
}

impl<T: Bits> Decision<T> {
    const NONE: Self = Self {
        entry: Entry { index: 0, d: T::ZERO, z: T::ZERO },
        role: DECOUPLED,
        rotation: [T::ONE, T::ZERO],
    };

    #[inline(always)]
    fn pole(entry: Entry<T>, place: u32) -> Self {
        Self { entry, role: place, ..Self::NONE }
    }

    #[inline(always)]
    fn store_role(self, merge: Merge<T>) {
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

    /// Notes the rotation at the entry that took the z over, from where forming U undoes it.
    #[inline(always)]
    fn store_rotation(self, merge: Merge<T>, at: u32) {
        let Self { entry, role, rotation: [cosine, sine] } = self;
        merge.index(Index::Absorbed, at).store(if role == ROTATED { entry.index } else { DECOUPLED });
        merge.number(Number::Cosine, at).store(cosine);
        merge.number(Number::Sine, at).store(sine);
    }
}
