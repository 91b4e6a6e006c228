//! The copies between two levels of a tree of factorizations (TSQR, by Demmel and others, 2012).
//!
//! Going up, a matrix's top rows and the triangles R of its leaves are stacked. Going down, the factored stack is taken
//! apart again:
//!
//! ```text
//!    top      ──▶   top                 top    ──▶   top
//!    leaf 0   ──▶   R₀      factor      V₀     ──▶   triangle 0
//!    leaf 1   ──▶   R₁                  V₁     ──▶   triangle 1
//! ```
//!
//! Whatever fails, at any level, fills the root with NaN. So the way up looks only for input that is not finite, and
//! the way down takes any other NaN for an overflow.

use crate::tile::{Place, Walk};
use crate::{Failures, Matrices, status};
use simt::{Global, Real};

/// The argument of the kernels, each of which is a [`Walk::sweep`] over the stack.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<T> {
    /// The top rows of each matrix.
    pub top: Matrices<T>,
    /// A square for each leaf of each matrix, of which the upper triangle counts.
    pub triangles: Matrices<T>,
    /// The stack of each matrix.
    pub stack: Matrices<T>,
    /// The order of the stack.
    pub order: Walk,
    /// The leaves of a matrix.
    pub leaves: u32,
    /// The status of each leaf's factorization.
    pub statuses: Global<i32>,
    /// Where failures are recorded.
    pub failures: Failures,
    /// Whether this is the lowest level, whose matrices are the caller's.
    pub is_input: bool,
}

family! {
    /// Going up.
    pub fn qr_stack<T: f32 | f64>(Args<T>) = stack, max_threads = Walk::THREADS;
    /// Going down.
    pub fn qr_unstack<T: f32 | f64>(Args<T>) = unstack, max_threads = Walk::THREADS;
}

impl<T: Real> Args<T> {
    /// Where an entry of the stack is among the triangles, unless it is in the top rows.
    #[inline(always)]
    fn in_triangles(&self, Place { matrix, row, column }: Place) -> Option<Place> {
        let (row, n) = (row.checked_sub(self.top.first.rows)?, self.stack.first.columns.max(1));
        Some(Place { matrix: matrix * self.leaves + row / n, row: row % n, column })
    }

    /// Where an entry of the stack comes from, and goes back to.
    #[inline(always)]
    fn home(&self, place: Place) -> Global<T> {
        self.in_triangles(place).map_or(place.of(self.top), |place| place.of(self.triangles))
    }
}

fn stack<T: Real>(args: Args<T>) {
    args.order.sweep(
        |place| args.home(place).load(),
        |place, value: T| {
            let in_leaf = args.in_triangles(place);
            let is_reflector = in_leaf.is_some_and(|place| place.row > place.column);
            place.of(args.stack).store(if is_reflector { T::ZERO } else { value });
            if args.is_input
                && !value.is_finite()
                && in_leaf.is_none_or(|leaf| args.statuses.at(leaf.matrix).load() == status::NOT_FINITE)
            {
                args.failures.not_finite(place.matrix);
            }
        },
    );
}

fn unstack<T: Real>(args: Args<T>) {
    args.order.sweep(
        |place| place.of(args.stack).load(),
        |place, value: T| {
            args.home(place).store(value);
            if !value.is_finite() {
                args.failures.broke_down(place.matrix);
            }
        },
    );
}
