//! `C = α·A/‖A‖ + γ`, or that added to C, entry by entry. C may have another type: LAPACK's `lascl`, `laset` and `lag2`.

use super::norm::Norms;
use crate::Matrices;
use crate::tile::{Bits, Walk};
use simt::{Global, Real};

/// What each A is divided by.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Divisors {
    /// Unless null, the power of two that is just above each of these, which rounds nothing.
    pub largest: Norms,
    /// Unless null, the square root of each of these too.
    pub squares: Norms,
}

impl Divisors {
    /// No division.
    pub const NONE: Self = Self { largest: Norms(Global::NULL), squares: Norms(Global::NULL) };

    #[inline(always)]
    fn divide(self, entry: f64, matrix: u32) -> f64 {
        let Self { largest, squares } = self;
        let scaled =
            if largest.0.is_null() { entry } else { entry * f64::power_of_two(-largest.exponent(matrix)) };
        if squares.0.is_null() || scaled == 0.0 {
            scaled
        } else {
            scaled * squares.get(matrix).inverse_sqrt()
        }
    }
}

/// The argument of the kernels, which are a [`Walk::sweep`] over C.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args<From, To> {
    /// A, which is not read if α is zero.
    pub from: Matrices<From>,
    /// α.
    pub weight: f64,
    /// γ.
    pub constant: f64,
    /// Whether it adds to C.
    pub accumulates: bool,
    /// For A.
    pub divisors: Divisors,
    /// C, which may be A.
    pub to: Matrices<To>,
    /// The order of C.
    pub order: Walk,
}

family! {
    /// Keeps the type.
    pub fn svd_scale<T: f32 | f64>(Args<T, T>) = lascl, max_threads = Walk::THREADS;
    /// To f64.
    pub fn svd_widen<T: f32>(Args<T, f64>) = lascl, max_threads = Walk::THREADS;
    /// From f64.
    pub fn svd_narrow<T: f32>(Args<f64, T>) = lascl, max_threads = Walk::THREADS;
}

fn lascl<From: Real, To: Real>(
    Args { from, weight, constant, accumulates, divisors, to, order }: Args<From, To>,
) {
    order.sweep(
        |place| {
            let entry = if weight == 0.0 { From::ZERO } else { place.of(from).load() };
            (entry, if accumulates { place.of(to).load() } else { To::ZERO })
        },
        #[inline(always)]
        |place, (entry, old)| {
            let scaled = divisors.divide(entry.to_f64(), place.matrix);
            place.of(to).store(old + To::from_f64(Real::mul_add(weight, scaled, constant)));
        },
    );
}
