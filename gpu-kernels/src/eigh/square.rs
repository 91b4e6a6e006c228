//! The 2×2 entries where two pairs meet, which one thread has in a round of parallel Jacobi.

use crate::tile::{Bits, Rotation};
use core::array::from_fn;
use simt::{Real, Shared};

pub(super) type Square<T> = [[T; 2]; 2];

/// A value for each row and column where two pairs meet.
#[inline(always)]
pub(super) fn square<V>([down, right]: [u32; 2], value: impl Fn(u32, u32) -> V) -> Square<V> {
    from_fn(|i| from_fn(|j| value(2 * down + i as u32, 2 * right + j as u32)))
}

#[inline(always)]
pub(super) fn largest<T: Bits>([[a, b], [c, d]]: Square<T>) -> T {
    a.larger(b).larger(c.larger(d))
}

#[inline(always)]
pub(super) fn within<T>(copy: Shared<T>, places: Square<u32>) -> Square<Shared<T>> {
    places.map(|row| row.map(|place| copy.at(place)))
}

#[inline(always)]
pub(super) fn load<T: Real>(places: Square<Shared<T>>, is_wanted: bool) -> Square<T> {
    if is_wanted { places.map(|row| row.map(Shared::load)) } else { [[T::ZERO; 2]; 2] }
}

#[inline(always)]
pub(super) fn store<T: Real>(places: Square<Shared<T>>, values: Square<T>) {
    for i in 0..4 {
        places[i / 2][i % 2].store(values[i / 2][i % 2]);
    }
}

/// Turns a square of A from both sides, and one of V from the right.
#[inline(always)]
pub(super) fn turn<T: Bits>(
    entries: [Square<T>; 2],
    [from_left, from_right]: [Rotation<T>; 2],
) -> [Square<T>; 2] {
    let [[[a, b], [c, d]], vectors] = entries.map(|rows| rows.map(|row| from_right.turn(row)));
    let [[a, c], [b, d]] = [[a, c], [b, d]].map(|column| from_left.turn(column));
    [[[a, b], [c, d]], vectors]
}
