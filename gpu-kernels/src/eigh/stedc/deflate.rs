//! Step 2 of a merge, LAPACK's `laed2`: sets aside the entries of D that are eigenvalues already.
//!
//! An entry is *decoupled* if its z is negligible. It is *rotated* if it is so close to the next that a Givens
//! rotation can hand its z over. The others are the poles, which are far enough apart for the secular equation.
//!
//! One warp per merge, which takes 32 entries at a time, one for each lane. If none of those is close to the one before it,
//! all are poles. Otherwise each decision depends on the last, and all lanes go through them together.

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

        let (coupled, mut own_chain) = (warp_vote_ballot(is_coupled), DECOUPLED);
        let entry_of = |lane: u32| {
            let index = run * WARP_SIZE + lane;
            Entry { index, first: index, d: own_d.shuffle(lane), z: own_z.shuffle(lane) }
        };

        let earlier = coupled & ((1 << lane_id()) - 1);
        let before = select_unpredictable(earlier != 0, Some(entry_of(last_of(earlier))), pending)
            .filter(|_| is_coupled);
        let is_rotating = before.is_some_and(|before| are_close(before, (own_d, own_z), tolerance));
        let mut waiting = if warp_vote_ballot(is_rotating) != 0 { coupled } else { 0 };
        if waiting == 0 && coupled != 0 {
            let chain = poles + u32::from(pending.is_some()) + earlier.count_ones();
            own_decision = before.map_or(Decision::NONE, |before| Decision::pole(before, chain - 1));
            own_chain = select_unpredictable(is_coupled, chain, DECOUPLED);
            poles += u32::from(pending.is_some()) + coupled.count_ones() - 1;
            pending = Some(entry_of(last_of(coupled)));
        }
        while waiting != 0 {
            keep_rolled();
            let (lane, mut entry) = (waiting.trailing_zeros(), entry_of(waiting.trailing_zeros()));
            let decision = pending
                .map_or(Decision::NONE, |last| rotate_or_keep(last, &mut entry, tolerance, &mut poles));
            (own_decision, own_chain) =
                select_unpredictable(lane_id() == lane, (decision, poles), (own_decision, own_chain));
            (pending, waiting) = (Some(entry), waiting & (waiting - 1));
        }

        own_decision.store(merge, own);
        if own < merge.size() {
            merge.index(Index::Chain, own).store(own_chain);
            if !is_coupled {
                merge.index(Index::Role, own).store(DECOUPLED);
            }
        }
    }
    if lane_id() == 0 {
        pending.map_or(Decision::NONE, |last| Decision::pole(last, poles)).store(merge, 0);
        merge.index(Index::Poles, 0).store(poles + u32::from(pending.is_some()));
    }
}

/// The last of some lanes, or the first lane if there are none.
#[inline(always)]
fn last_of(lanes: u32) -> u32 {
    (lanes | 1).ilog2()
}

/// Whether rotating an entry's z into that of the next leaves only something negligible off the diagonal.
#[inline(always)]
fn are_close<T: Bits>(last: Entry<T>, (d, z): (T, T), tolerance: T) -> bool {
    ((d - last.d) * z * last.z).magnitude() <= tolerance * z.mul_add(z, last.z * last.z)
}

/// Rotates the z of `last` into `next` if they are close, and else makes it a pole.
#[inline(always)]
fn rotate_or_keep<T: Bits>(
    last: Entry<T>,
    next: &mut Entry<T>,
    tolerance: T,
    poles: &mut u32,
) -> Decision<T> {
    let (gap, squares) = (next.d - last.d, next.z.mul_add(next.z, last.z * last.z));
    if are_close(last, (next.d, next.z), tolerance) {
        let inverse = squares.inverse_sqrt();
        let rotation @ [_, sine] = [next.z * inverse, -last.z * inverse];
        *next = Entry {
            first: last.first,
            d: next.d - gap * sine * sine,
            z: sqrt_from_inverse(squares, inverse),
            ..*next
        };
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
    /// The first entry whose z it has gathered.
    first: u32,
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
        entry: Entry { index: 0, first: 0, d: T::ZERO, z: T::ZERO },
        role: DECOUPLED,
        rotation: [T::ONE, T::ZERO],
    };

    #[inline(always)]
    fn pole(entry: Entry<T>, place: u32) -> Self {
        Self { entry, role: place, ..Self::NONE }
    }

    /// The `heir` is the entry that brought the decision about.
    #[inline(always)]
    fn store(self, merge: Merge<T>, heir: u32) {
        let Self { entry: Entry { index, first, d, z }, role, rotation: [cosine, sine] } = self;
        if role != DECOUPLED {
            merge.index(Index::Role, index).store(role);
            merge.number(Number::Diagonal, index).store(d);
        }
        if role < ROTATED {
            merge.index(Index::PoleEntry, role).store(index);
            merge.number(Number::Pole, role).store(d);
            merge.number(Number::PoleZ, role).store(z);
        } else if role == ROTATED {
            merge.index(Index::First, index).store(first);
            merge.index(Index::Heir, index).store(heir);
            merge.number(Number::Factor, index).store(cosine * z.reciprocal());
            merge.number(Number::Sine, index).store(sine);
        }
    }
}
