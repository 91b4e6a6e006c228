//! Solves the secular equation `1/ρ + Σ zⱼ²/(dⱼ − λ) = 0`, which has a root above each pole dⱼ.
//!
//! An iteration matches the sum over the poles on each side, and its slope, with one term for the nearest of
//! them, and solves the quadratic equation that results. A step that leaves the bracket bisects it instead.

use super::{Index, LANES, Merge, Number};
use crate::tile::{Bits, across_bits, in_steps, sqrt_from_inverse};
use core::hint::select_unpredictable;
use simt::keep_rolled;
use simt::warp::{lane_id, warp_vote_ballot};

/// A root takes about five. A pole of tiny weight can make the steps halve, once for each bit.
const MAX_ITERATIONS: u32 = 150;

/// Has a warp find the roots above some poles, from `first` on. Those that it has found wait for the others.
#[inline(always)]
pub(super) fn solve<T: Bits>(merge: Merge<T>, first: u32) {
    let poles = merge.index(Index::Poles, 0).load();
    if first >= poles {
        return;
    }
    let (half, pole) = (T::from_f64(0.5), |j: u32| merge.number(Number::Pole, j).load());
    let own = (first + lane_id() / LANES).min(poles - 1);
    let (inverse_rho, is_last) = (merge.rho().reciprocal(), own + 1 == poles);
    // The last root is at most ρ·zᵀz above its pole.
    let gap = if is_last { T::from_f64(2.5) * merge.rho() } else { pole(own + 1) - pole(own) };

    // The root lies `distance` from the nearer end of the gap, which the first value tells.
    let (mut origin, mut direction, mut distance) = (pole(own), T::ONE, half * gap);
    let (mut bracket, mut iterations, mut is_done) = ([T::ZERO, gap], 0, false);
    while iterations < simt::rolled(MAX_ITERATIONS) && warp_vote_ballot(!is_done) != 0 {
        keep_rolled();
        let Terms { sum, size, slopes: [below, above] } =
            Terms::new(merge, [own, poles], origin, direction * distance);
        let value = inverse_rho + sum;
        if iterations == 0 && value < T::ZERO && !is_last {
            (origin, direction) = (pole(own + 1), -T::ONE);
        }
        bracket = if direction * value < T::ZERO { [distance, bracket[1]] } else { [bracket[0], distance] };

        let slopes = if direction < T::ZERO { [above, below] } else { [below, above] };
        let next = model_root(direction * value, slopes, distance, gap);
        let is_inside = bracket[0] < next && next < bracket[1];
        let is_noise = value.magnitude() <= T::from_f64(4.0) * T::EPSILON * (inverse_rho + size);
        let is_close = is_noise || bracket[1] - bracket[0] <= T::from_f64(2.0) * T::EPSILON * distance;
        if !is_done {
            distance = if is_inside {
                next
            } else if is_close {
                distance
            } else {
                half * (bracket[0] + bracket[1])
            };
        }
        (is_done, iterations) = (is_done || is_close, iterations + 1);
    }
    if !is_done {
        merge.args.failures.spoiled(merge.matrix());
    }
    if lane_id() == (own - first) * LANES {
        let root = merge.sortable(origin + direction * distance);
        merge.number(Number::Origin, own).store(origin);
        merge.number(Number::Offset, own).store(direction * distance);
        merge.number(Number::Diagonal, merge.index(Index::PoleEntry, own).load()).store(root);
    }
}

/// The equation's terms at a point.
struct Terms<T> {
    sum: T,
    /// The sum of their magnitudes.
    size: T,
    /// Their derivatives, summed over the poles below the point and over those above it.
    slopes: [T; 2],
}

impl<T: Bits> Terms<T> {
    /// The sum is compensated, since its rounding is what limits the root's accuracy.
    #[inline(always)]
    fn new(merge: Merge<T>, [own, poles]: [u32; 2], origin: T, offset: T) -> Self {
        let ([mut sum, mut size, mut below, mut above], mut lost) = ([T::ZERO; 4], T::ZERO);
        let read = |j: u32| {
            let [pole, z] = [Number::Pole, Number::PoleZ].map(|array| merge.number(array, j).load());
            [z, z * ((pole - origin) - offset).reciprocal()]
        };
        in_steps(lane_id() % LANES..poles, LANES, read, |j, [z, ratio]| {
            let term = z.mul_add(ratio, lost);
            (sum, lost, size) = (sum + term, term - ((sum + term) - sum), size + term.magnitude());
            (below, above) = select_unpredictable(
                j <= own,
                (ratio.mul_add(ratio, below), above),
                (below, ratio.mul_add(ratio, above)),
            );
        });
        let total = |part: T| across_bits(part, 0..LANES.ilog2(), T::add);
        Self { sum: total(sum), size: total(size), slopes: [total(below), total(above)] }
    }
}

/// The root in the gap of `c − near/t + far/(gap − t)`, which has this value and these slopes at `t = distance`.
#[inline(always)]
fn model_root<T: Bits>(value: T, slopes: [T; 2], distance: T, gap: T) -> T {
    let (rest, two) = (gap - distance, T::from_f64(2.0));
    let (near, far) = (slopes[0] * distance * distance, slopes[1] * rest * rest);
    let c = value + slopes[0] * distance - slopes[1] * rest;
    let (middle, skew) = (c.mul_add(gap, near + far), c.mul_add(gap, far - near));
    let discriminant = skew.mul_add(skew, two * two * near * far);
    let root = sqrt_from_inverse(discriminant, discriminant.inverse_sqrt());
    if middle > T::ZERO {
        two * near * (middle + root).reciprocal() * gap
    } else {
        (middle - root) * (two * c).reciprocal()
    }
}
