//! Solves the secular equation `1/ρ + Σ zⱼ²/(dⱼ − λ) = 0`, which has a root above each pole dⱼ.
//!
//! An iteration matches the sum over the poles on each side, and its slope, with one term for the nearest of
//! them, and solves the quadratic equation that results. A step that leaves the bracket bisects it instead.

use super::{Index, Merge, Number};
use crate::tile::{Bits, in_eights, sqrt_from_inverse};
use simt::keep_rolled;

/// A root takes about five. A pole of tiny weight can make the steps halve, once for each bit.
const MAX_ITERATIONS: u32 = 150;

/// Finds the root above one pole.
#[inline(always)]
pub(super) fn solve<T: Bits>(merge: Merge<T>, own: u32) {
    let poles = merge.index(Index::Poles, 0).load();
    if own >= poles {
        return;
    }
    let (half, pole) = (T::from_f64(0.5), |j: u32| merge.number(Number::Pole, j).load());
    let (inverse_rho, is_last) = (merge.rho().reciprocal(), own + 1 == poles);
    // The last root is at most ρ·zᵀz above its pole.
    let gap = if is_last { T::from_f64(2.5) * merge.rho() } else { pole(own + 1) - pole(own) };

    // The root lies `distance` from the nearer end of the gap, which the first value tells.
    let (mut origin, mut direction, mut distance) = (pole(own), T::ONE, half * gap);
    let (mut bracket, mut iterations) = ([T::ZERO, gap], 0);
    loop {
        keep_rolled();
        let mut near = side(merge, 0..own + 1, origin, direction * distance);
        let mut far = side(merge, own + 1..poles, origin, direction * distance);
        let value = inverse_rho + near.sum + far.sum;
        if iterations == 0 && value < T::ZERO && !is_last {
            (origin, direction) = (pole(own + 1), -T::ONE);
        }
        if direction < T::ZERO {
            (near, far) = (far, near);
        }
        bracket = if direction * value < T::ZERO { [distance, bracket[1]] } else { [bracket[0], distance] };

        let next = model_root(direction * value, [near.slope, far.slope], distance, gap);
        let is_inside = bracket[0] < next && next < bracket[1];
        let noise =
            T::from_f64(4.0) * T::EPSILON * (inverse_rho + near.sum.magnitude() + far.sum.magnitude());
        let is_done =
            value.magnitude() <= noise || bracket[1] - bracket[0] <= T::from_f64(2.0) * T::EPSILON * distance;
        distance = if is_inside {
            next
        } else if is_done {
            distance
        } else {
            half * (bracket[0] + bracket[1])
        };
        iterations += 1;
        if is_done || iterations == MAX_ITERATIONS {
            break;
        }
    }
    if iterations == MAX_ITERATIONS {
        merge.args.failures.pivot(merge.matrix(), 0);
    }
    merge.number(Number::Origin, own).store(origin);
    merge.number(Number::Offset, own).store(direction * distance);
    merge
        .number(Number::Diagonal, merge.index(Index::PoleEntry, own).load())
        .store(merge.sortable(origin + direction * distance));
}

/// The terms of some poles, summed, and their derivative.
#[derive(Clone, Copy)]
struct Side<T> {
    sum: T,
    slope: T,
}

/// The sum is compensated: its rounding is what limits the root's accuracy, and the nearest term may come first.
#[inline(always)]
fn side<T: Bits>(merge: Merge<T>, poles: core::ops::Range<u32>, origin: T, offset: T) -> Side<T> {
    let (mut side, mut lost) = (Side { sum: T::ZERO, slope: T::ZERO }, T::ZERO);
    in_eights(
        poles,
        |j| [Number::Pole, Number::PoleZ].map(|array| merge.number(array, j).load()),
        |_, [pole, z]| {
            let ratio = z * ((pole - origin) - offset).reciprocal();
            let term = z.mul_add(ratio, lost);
            let sum = side.sum + term;
            lost = term - (sum - side.sum);
            side = Side { sum, slope: ratio.mul_add(ratio, side.slope) };
        },
    );
    side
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
