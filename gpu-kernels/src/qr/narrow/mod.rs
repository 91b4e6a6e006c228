//! QR (`geqr2`) of matrices with few columns, and products of their Q with few columns (`orm2r`, `org2r`).
//!
//! This is the textbook algorithm, in shared memory. A block is one warp, which is cut into *teams* of 1 to 32 lanes. A
//! team has one matrix, whose rows are distributed cyclically over its lanes:
//!
//! ```text
//!   lane 0   R R R       the sums down a column end in shuffles;
//!   lane 1   v R R       so a lane touches only its own rows, and the steps need no barrier
//!   lane 0   v v R
//!   lane 1   v v v
//!            τ τ τ       two spare rows: τ, and what scales each column back
//! ```
//!
//! A warp barrier stands on either side of the arithmetic, because the whole warp moves the data, in the order of memory.

mod team;

pub use team::Layout;

use super::scaling::Watch;
use super::{Application, Problem, Product};
use crate::status;
use crate::tile::{Bits, Reflector, Walk};
use simt::warp::{WARP_SIZE, sync_warp};
use simt::{copy, keep_rolled};
use team::Team;

/// The argument of the factorization. The layout has A's columns.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct FactorArgs<T> {
    problem: Problem<T>,
    layout: Layout,
    /// Of the input, the raw result and τ.
    orders: [Walk; 3],
}

impl<T: Copy> FactorArgs<T> {
    /// The argument for a problem.
    pub fn new(problem: Problem<T>, layout: Layout) -> Self {
        let matrices = [problem.a, problem.factored.raw, problem.factored.tau];
        Self { problem, layout, orders: matrices.map(|matrices| Walk::over(matrices, problem.count)) }
    }
}

/// The argument of a product. The layout has a column for each reflector, and then X's.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ApplyArgs<T> {
    application: Application<T>,
    layout: Layout,
    /// Of the reflectors, τ, B and X.
    orders: [Walk; 4],
}

impl<T: Copy> ApplyArgs<T> {
    /// The argument for a product with at least one reflector.
    pub fn new(mut application: Application<T>, layout: Layout) -> Self {
        application.factored.raw.first.columns = application.factored.reflectors();
        let Application { factored, b, x, count, .. } = application;
        let orders = [factored.raw, factored.tau, b, x].map(|matrices| Walk::over(matrices, count));
        Self { application, layout, orders }
    }
}

family! {
    /// The grid has a block for each [`Layout::teams`] matrices.
    pub fn qr_narrow<T: f32 | f64>(FactorArgs<T>) = qr, max_threads = WARP_SIZE, min_blocks = 32;
    /// With the same grid.
    pub fn qr_narrow_apply<T: f32 | f64>(ApplyArgs<T>) = apply, max_threads = WARP_SIZE, min_blocks = 32;
}

fn qr<T: Bits>(FactorArgs { problem, layout, orders }: FactorArgs<T>) {
    let Problem { a, factored, status, count } = problem;
    let (team, m, n) = (Team::<T>::new(layout, count), a.first.rows, a.first.columns);
    let (tau_row, back_row) = (m, m + 1);
    let keep = |row: u32, column: u32, value: T| {
        if team.owns(row) {
            team.at(row, column).store(value);
        }
    };
    team.fetch(a, orders[0], (0, 0));
    copy::wait_all();
    sync_warp();

    for column in 0..n {
        keep_rolled();
        keep(back_row, column, team.normalize(column));
    }
    for j in 0..factored.reflectors() {
        keep_rolled();
        let squares = team.dot(j + 1, |row| team.at(row, j).load(), j);
        let Reflector { beta, tau, scale } = Reflector::new(team.broadcast(j, j), squares);
        team.update(j, m, j, |row, entry| if row == j { beta } else { entry * scale });
        keep(tau_row, j, tau);
        for column in j + 1..n {
            keep_rolled();
            team.reflect(j, tau, column);
        }
    }
    let mut watch = Watch::NEW;
    for column in 0..n {
        keep_rolled();
        let back = team.broadcast(back_row, column);
        team.update(0, m.min(column + 1), column, |_, entry| watch.scale(entry, back));
    }

    let [not_finite, overflow] =
        [status::NOT_FINITE, status::OVERFLOW].map(|code| team.any(watch.status() == code));
    if let Some(index) = team.matrix().filter(|_| team.owns(0)) {
        status.at(index).store(match (not_finite, overflow) {
            (true, _) => status::NOT_FINITE,
            (_, true) => status::OVERFLOW,
            _ => status::OK,
        });
    }
    team.store(factored.raw, orders[1], (0, 0), not_finite || overflow);
    team.store(factored.tau, orders[2], (tau_row, 0), not_finite || overflow);
}

fn apply<T: Bits>(ApplyArgs { application, layout, orders }: ApplyArgs<T>) {
    let Application { factored, b, x, failures, product, count } = application;
    let (team, m, reflectors) = (Team::<T>::new(layout, count), x.first.rows, factored.reflectors());
    let (tau_row, is_identity) = (m, product == Product::Identity);
    team.fetch(factored.raw, orders[0], (0, 0));
    team.fetch(factored.tau, orders[1], (tau_row, 0));
    if !is_identity {
        team.fetch(b, orders[2], (0, reflectors));
    }
    copy::wait_all();
    sync_warp();

    let mut watch = Watch::NEW;
    for own in 0..x.first.columns {
        keep_rolled();
        let (column, given_rows) = (reflectors + own, if is_identity { 0 } else { b.first.rows });
        let missing = |row: u32| if is_identity && row == own { T::ONE } else { T::ZERO };
        team.for_rows(given_rows, m, |row| team.at(row, column).store(missing(row)));

        let back = team.normalize(column);
        for step in 0..reflectors {
            keep_rolled();
            let j = if product == Product::QTransposed { step } else { reflectors - 1 - step };
            team.reflect(j, team.broadcast(tau_row, j), column);
        }
        team.update(0, m, column, |_, entry| watch.scale(entry, back));
    }

    if let Some(index) = team.matrix() {
        failures.record(index, watch.status());
    }
    team.store(x, orders[3], (0, reflectors), false);
}
