//! Which kernels decompose a shape: a pure function of the shape and the device.
//!
//! | columns | method |
//! |---|---|
//! | to 64 | Jacobi's |
//! | more, in f32 where f64 is fast | the Gram matrix |
//! | more | Newton–Schulz |

use crate::plan::Select;
use crate::runtime::Properties;
use gpu_kernels::svd::jacobi::{MAX_THREADS, MAX_VECTORS, Seating};
use gpu_kernels::tile::Element;
use simt::warp::WARP_SIZE;
use std::fmt;

/// Past this many columns, Jacobi's chain of rounds is longer than an eigendecomposition.
const JACOBI_COLUMNS: u32 = 64;

/// A way to decompose a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SvdTier {
    /// Whether tall matrices start with QR, so that the method only takes R.
    pub starts_with_qr: bool,
    /// What finds the singular vectors.
    pub method: SvdMethod,
}

/// What finds the singular vectors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SvdMethod {
    /// One-sided Jacobi, on the chip.
    Jacobi {
        /// For each pair of columns, a power of two. More make a round shorter, and repeat more of its arithmetic.
        lanes: u32,
    },
    /// For f32: the eigendecomposition of `AᵀA` in f64.
    Gram,
    /// The polar decomposition by the Newton–Schulz iteration, and the eigendecomposition of its symmetric factor.
    NewtonSchulz,
}

/// `count` matrices of m × n with m ≥ n: A, or the transposes of a wide A.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Shape {
    pub count: usize,
    pub m: u32,
    pub n: u32,
    pub vectors: bool,
    /// Whether U is square, though A is tall.
    pub complete: bool,
}

impl Shape {
    pub fn columns_of_u(self) -> u32 {
        if self.complete { self.m } else { self.n }
    }

    /// `[count, m, n]`.
    pub fn lengths(self) -> [usize; 3] {
        [self.count, self.m as usize, self.n as usize]
    }

    /// What the method gets.
    pub fn after(self, starts_with_qr: bool) -> Self {
        if starts_with_qr { Self { m: self.n, complete: false, ..self } } else { self }
    }

    pub fn seating<T: Element>(self, lanes: u32) -> Seating {
        Seating::new::<T>([self.m, self.n], self.vectors, lanes)
    }

    fn fits_jacobi<T: Element>(self, lanes: u32, device: &Properties) -> bool {
        if self.complete || !lanes.is_power_of_two() || lanes > WARP_SIZE {
            return false;
        }
        let seating = self.seating::<T>(lanes);
        seating.vectors_of_a <= MAX_VECTORS
            && seating.threads() <= MAX_THREADS
            && seating.shared_bytes::<T>() <= device.shared_bytes
    }

    /// The fewest lanes that hold a pair, or as many more as leave the GPU room for the whole batch.
    fn jacobi<T: Element>(self, device: &Properties) -> Option<SvdMethod> {
        let mut fitting = all_lanes().filter(|&lanes| self.fits_jacobi::<T>(lanes, device));
        let is_worth_it = |&lanes: &u32| {
            let team = self.seating::<T>(lanes).team_size();
            let has_room = self.count.saturating_mul(team as usize) <= 256 * device.multiprocessors as usize;
            lanes * (T::PER_VECTOR as u32) < self.m && team <= 128 && has_room
        };
        let fewest = fitting.next().filter(|_| self.n <= JACOBI_COLUMNS)?;
        Some(SvdMethod::Jacobi { lanes: fitting.take_while(is_worth_it).last().unwrap_or(fewest) })
    }

    /// The tier for a GPU whose f64 is slow, or which has no cuBLAS.
    pub fn by_newton_schulz(self) -> SvdTier {
        SvdTier { starts_with_qr: self.m > self.n + self.n / 8, method: SvdMethod::NewtonSchulz }
    }
}

fn all_lanes() -> impl Iterator<Item = u32> {
    (0..=WARP_SIZE.ilog2()).map(|bits| 1 << bits)
}

impl Select for Shape {
    type Tier = SvdTier;

    fn built_in<T: Element>(self, device: &Properties) -> SvdTier {
        // In a small batch QR's launches cost more than the rows that they save.
        let is_small = self.count <= 4 * device.multiprocessors as usize;
        let most_rows =
            (self.n + self.n / 4).max(if is_small { (2048 / self.n.max(1)).min(256) } else { 24 });
        let direct = self.jacobi::<T>(device).filter(|_| self.m <= most_rows);
        match (direct, self.after(true).jacobi::<T>(device)) {
            (Some(method), _) => SvdTier { starts_with_qr: false, method },
            (None, Some(method)) => SvdTier { starts_with_qr: true, method },
            _ if T::DTYPE.is_double() || !device.has_fast_f64 => self.by_newton_schulz(),
            _ => SvdTier { starts_with_qr: self.m >= 2 * self.n, method: SvdMethod::Gram },
        }
    }

    fn rivals<T: Element>(self, _: &Properties) -> Vec<SvdTier> {
        let methods = all_lanes()
            .map(|lanes| SvdMethod::Jacobi { lanes })
            .chain([SvdMethod::Gram, SvdMethod::NewtonSchulz]);
        let starts = [self.m > 4 * self.n.max(WARP_SIZE), self.m > self.n];
        methods.flat_map(|method| starts.map(|starts_with_qr| SvdTier { starts_with_qr, method })).collect()
    }

    fn allows<T: Element>(self, tier: SvdTier, device: &Properties) -> bool {
        match tier.method {
            _ if self.n == 0 => true,
            SvdMethod::Jacobi { lanes } => self.after(tier.starts_with_qr).fits_jacobi::<T>(lanes, device),
            SvdMethod::Gram => !T::DTYPE.is_double(),
            SvdMethod::NewtonSchulz => true,
        }
    }
}

impl fmt::Display for SvdTier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.starts_with_qr { "qr, then " } else { "" })?;
        match self.method {
            SvdMethod::Jacobi { lanes } => write!(f, "jacobi lanes={lanes}"),
            SvdMethod::Gram => f.write_str("gram"),
            SvdMethod::NewtonSchulz => f.write_str("newton-schulz"),
        }
    }
}
