//! Fills a batch with standard normal values, or with a multiple of the identity.

use crate::Matrices;
use crate::tile::{Place, Walk};

/// The argument of the kernel, which is a [`Walk::sweep`]. It writes `spread·G + shift·I`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Args {
    /// The batch.
    pub to: Matrices<f64>,
    /// Its order.
    pub order: Walk,
    /// G is a function of this and of the element's place.
    pub seed: u64,
    /// The standard deviation.
    pub spread: f64,
    /// What is added to the diagonal.
    pub shift: f64,
}

family! {
    /// Input is made in f64, and rounded afterwards.
    pub fn measure_normal<T: f64>(Args) = normal, max_threads = Walk::THREADS;
}

fn normal(Args { to, order, seed, spread, shift }: Args) {
    let value = |place: Place| {
        let key =
            mix(mix(seed ^ u64::from(place.matrix)) ^ (u64::from(place.row) << 32 | u64::from(place.column)));
        spread * standard_normal(key) + if place.row == place.column { shift } else { 0.0 }
    };
    order.sweep(value, |place, value| place.of(to).store(value));
}

/// SplitMix64's step: a bijection whose output bits each depend on all input bits.
#[inline(always)]
fn mix(x: u64) -> u64 {
    let x = x.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let x = (x ^ x >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let x = (x ^ x >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ x >> 31
}

/// The sum of twelve uniform values, centred: it has variance 1 and is normal out to three deviations,
/// and needs no logarithm, which `core` lacks.
#[inline(always)]
fn standard_normal(mut key: u64) -> f64 {
    let mut sum = 0;
    for _ in 0..6 {
        key = mix(key);
        sum += (key >> 32) + (key & 0xffff_ffff);
    }
    sum as f64 / (1u64 << 32) as f64 - 6.0
}
