//! Turns orthogonal columns into U, Σ and V, in order and with their signs.
//!
//! One thread measures each column, and then finds its place. After that the whole block writes the vectors out, in the
//! order of memory. A barrier follows each step, because the next reads all the notes of a matrix.

use super::TOP;
use super::columns::{Note, Team};
use super::pair::zero_exponent;
use crate::status;
use crate::svd::Problem;
use crate::tile::{Bits, Scale, Sign, Walk, precedes, sqrt_from_inverse};
use simt::thread::sync_threads;

#[inline(always)]
pub(super) fn write<T: Bits>(
    problem: Problem<T>,
    team: Team<T>,
    [_, u_order, v_order]: [Walk; 3],
    scale: Scale<T>,
    sweeps: u32,
    has_converged: bool,
) {
    let n = team.seating.n;
    team.for_each_column(|place| team.note(Note::Size, place).store(length(team, place)));
    sync_threads();

    let (from_top, size) = (T::power_of_two(-TOP), |place: u32| team.note(Note::Size, place).load());
    let own_status = scale.status(has_converged, team.largest(Note::Size, n) * from_top);
    // Each sweep reverses the columns. Equal values keep the order that they had in A.
    let key = |place: u32| (-size(place), if sweeps.is_multiple_of(2) { place } else { n - 1 - place });
    team.for_each_column(|place| {
        let inherited = problem.inherited.get(team.index());
        let status = if inherited == status::OK { own_status } else { inherited };
        let one_or_nan = if status == status::OK { T::ONE } else { T::NAN };
        let rank = (0..n).filter(|&other| precedes(key(other), key(place))).count() as u32;
        let value = if size(place) < T::power_of_two(zero_exponent::<T>()) { T::ZERO } else { size(place) };
        problem.values.get(team.index()).at(0, rank).store(value * from_top * scale.back * one_or_nan);
        if place == 0 {
            problem.status.at(team.index()).store(status);
        }

        let rows = 0..problem.v.first.rows;
        let sign = rows.fold(Sign::UNKNOWN, |sign, row| sign.see(team.column_of_v(place).at(row).load()));
        // Only a matrix of zeros has a column without any length. Its U is the identity.
        if size(place) == T::ZERO {
            team.column(place).at(place).store(T::ONE);
        }
        let divisor = if size(place) == T::ZERO { T::ONE } else { size(place) };
        team.note(Note::First, place).store(divisor * sign.factor() * one_or_nan);
        team.note(Note::Second, place).store(sign.factor() * one_or_nan);
        team.note(Note::Source, rank).store(T::with_bits(place.into()));
    });
    sync_threads();

    let source = |team: Team<T>, column: u32| team.note(Note::Source, column).load().bits() as u32;
    team.for_each_element(u_order, problem.u, |at, global| {
        let (team, place) = (team.of(at.matrix), source(team.of(at.matrix), at.column));
        global.store(team.column(place).at(at.row).load() / team.note(Note::First, place).load());
    });
    team.for_each_element(v_order, problem.v, |at, global| {
        let (team, place) = (team.of(at.matrix), source(team.of(at.matrix), at.column));
        global.store(team.column_of_v(place).at(at.row).load() * team.note(Note::Second, place).load());
    });
}

/// That of A's part of a column, with a sum for each element of a vector.
#[inline(always)]
fn length<T: Bits>(team: Team<T>, place: u32) -> T {
    let mut sums = T::Vector::default();
    for i in 0..team.seating.m.div_ceil(T::PER_VECTOR as u32) {
        let x: T::Vector = team.column(place).cast().at(i).load();
        sums = T::vector(|e| x[e].mul_add(x[e], sums[e]));
    }
    let square = (0..T::PER_VECTOR).fold(T::ZERO, |sum, e| sum + sums[e]);
    if square > T::ZERO { sqrt_from_inverse(square, square.inverse_sqrt()) } else { T::ZERO }
}
