//! The tridiagonal matrix T that a reduction makes, and the arithmetic of one step, as in LAPACK's `sytd2`.
//!
//! Step j reflects column j of B, the matrix as it is by then, below its subdiagonal entry α. With x for what
//! lies below α, the reflector's v is (1, scale·x), and B loses `v·wᵀ + w·vᵀ`. With b for column j + 1,
//! `B·v` is `b + scale·B·x`, and `w = τ·B·v − τ²/2·(vᵀ·B·v)·v`. Multiplying by x, and scaling afterwards,
//! spares the norm a barrier of its own.

use crate::Factored;
use crate::tile::{Bits, Reflector, Scale, TILE, all_reduce_among};
use crate::{Failures, Matrices, Matrix};
use core::hint::select_unpredictable;
use simt::Global;
use simt::warp::{WARP_SIZE, lane_id};

/// Tridiagonal matrices, each scaled to have entries of about one.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Tridiagonals<T> {
    /// Two rows for each: the diagonal, and what lies below each of its entries.
    pub entries: Matrices<T>,
    /// [`SCALES`] values for each.
    pub scales: Global<T>,
}

/// The factor that undoes a matrix's scaling, a bound on its eigenvalues' magnitudes, the rest of its `Norm`, whether it is
/// reversed, and padding.
pub const SCALES: u32 = 8;

/// The ratio between the ends of a diagonal from which a matrix counts as graded.
const GRADED: f64 = 16.0;

impl<T: Bits> Tridiagonals<T> {
    #[inline(always)]
    pub(super) fn back(self, matrix: u32) -> T {
        self.scales.at(SCALES * matrix).load()
    }

    #[inline(always)]
    pub(super) fn bound(self, matrix: u32) -> T {
        self.scales.at(SCALES * matrix + 1).load()
    }

    /// Whether T comes from the input with its rows and columns in the opposite order.
    #[inline(always)]
    pub(super) fn is_reversed(self, matrix: u32) -> bool {
        self.scales.at(SCALES * matrix + 4).load() != T::ZERO
    }

    /// Has a warp take an input with its large entries first, if it is graded, and note that. The small eigenvalues
    /// keep their digits only if the reduction goes in that direction.
    #[inline(always)]
    pub(super) fn orient(self, matrix: u32, a: Matrix<T>) -> Matrix<T> {
        let (last, lane) = (a.rows - 1, lane_id());
        // Half of the lanes look along each end of the diagonal.
        let inward = (lane / 2).min(a.rows / 4);
        let i = select_unpredictable(lane % 2 == 0, inward, last - inward);
        let size = all_reduce_among(a.at(i, i).load().magnitude(), 1..WARP_SIZE.ilog2(), T::larger);
        let is_reversed = size.shuffle(1) > T::from_f64(GRADED) * size.shuffle(0);
        if lane == 0 {
            self.scales.at(SCALES * matrix + 4).store(if is_reversed { T::ONE } else { T::ZERO });
        }
        // The transpose of the reversed matrix has the lower triangle in its usual place.
        select_unpredictable(is_reversed, a.rows_reversed().transposed().rows_reversed(), a)
    }
}

/// What either reduction reads and writes.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Reduction<T> {
    /// The input, of which the lower triangle is read.
    pub a: Matrices<T>,
    /// Receives the reflectors of Q without its first row and column, unless `raw` has no rows.
    pub factored: Factored<T>,
    /// Receives T.
    pub tridiagonals: Tridiagonals<T>,
    /// Where input that is not finite is recorded.
    pub failures: Failures,
    /// The blocks in a group. With more than one, the launch is cooperative.
    pub group_size: u32,
}

impl<T: Bits> Reduction<T> {
    /// Has a warp [orient](Tridiagonals::orient) a matrix, unless it is what an earlier kernel has left.
    #[inline(always)]
    pub(super) fn input(self, matrix: u32, resumes: bool) -> Matrix<T> {
        if resumes { self.a.get(matrix) } else { self.tridiagonals.orient(matrix, self.a.get(matrix)) }
    }

    /// Has one thread write a step's β and τ.
    #[inline(always)]
    pub(super) fn record(self, matrix: u32, Step { reflector, j, .. }: Step<T>) {
        self.tridiagonals.entries.get(matrix).at(1, j).store(reflector.beta);
        self.factored.tau.get(matrix).at(0, j).store(reflector.tau);
    }

    /// Has one thread end a kernel's part of a matrix's reduction.
    #[inline(always)]
    pub(super) fn complete(self, matrix: u32, scale: Scale<T>, norm: Norm<T>) {
        let Tridiagonals { entries, scales } = self.tridiagonals;
        entries.get(matrix).at(1, entries.first.columns - 1).store(T::ZERO);
        scales.at(SCALES * matrix).store_array([scale.back, norm.bound(), norm.rows[1], norm.dropped]);
        if !scale.is_finite {
            self.failures.not_finite(matrix);
        }
    }

    /// Takes over from the kernel that did the first steps. It left the rest of the matrix scaled already.
    #[inline(always)]
    pub(super) fn resume(self, matrix: u32) -> (Scale<T>, Norm<T>) {
        let [back, bound, last_row, dropped] = self.tridiagonals.scales.at(SCALES * matrix).load_array();
        (Scale { forth: T::ONE, back, is_finite: true }, Norm { rows: [bound, last_row], dropped })
    }
}

/// Has a warp zero row i of `raw` from the diagonal to the end of its tile. The product with Q loads that part along
/// with the reflectors.
#[inline(always)]
pub(super) fn clear_unused<T: Bits>(raw: Matrix<T>, i: u32) {
    let j = i / TILE * TILE + lane_id();
    if i <= j && i < raw.rows && j < raw.columns {
        raw.at(i, j).store(T::ZERO);
    }
}

/// The norm of T so far, by Gershgorin's bound, which says what is small enough to drop.
#[derive(Clone, Copy)]
pub(super) struct Norm<T> {
    /// The largest sum of a whole row, and the sum of the row that lacks its last entry.
    pub rows: [T; 2],
    /// The squares that have counted as zero, whose sum stays within that of eps times the norm.
    pub dropped: T,
}

impl<T: Bits> Norm<T> {
    #[inline(always)]
    pub fn new(first_diagonal: T) -> Self {
        Self { rows: [T::ONE, first_diagonal.magnitude()], dropped: T::ZERO }
    }

    #[inline(always)]
    fn bound(self) -> T {
        self.rows[0].larger(self.rows[1])
    }

    #[inline(always)]
    pub fn extend(&mut self, step: Step<T>) {
        self.add_row(step.reflector.beta, step.next_diagonal());
    }

    /// The same from the new row's entry beside the diagonal, and the one on it.
    #[inline(always)]
    pub fn add_row(&mut self, beside: T, diagonal: T) {
        let beside = beside.magnitude();
        self.rows = [self.rows[0].larger(self.rows[1] + beside), beside + diagonal.magnitude()];
    }

    /// `xᵀ·x`, or zero if x can be dropped.
    ///
    /// Past a matrix's rank, its columns hold only rounding errors. If its entries are all alike, the reflectors made
    /// from those errors are alike too. Their own rounding errors then add up in Q, instead of cancelling.
    ///
    /// A graded matrix has columns as small as that, which mean something. But those shrink little by little, and rank
    /// ends at once. So dropping starts only with an x that is also far under the row of T before it.
    #[inline(always)]
    pub fn unless_noise(&mut self, squares: T) -> T {
        let (total, allowed) = (self.dropped + squares, T::EPSILON * self.bound());
        let far_under = self.rows[1] * T::power_of_two(-10);
        let allowed =
            select_unpredictable((self.dropped == T::ZERO) & (far_under < allowed), far_under, allowed);
        let kept;
        (kept, self.dropped) =
            select_unpredictable(total <= allowed * allowed, (T::ZERO, total), (squares, self.dropped));
        kept
    }
}

/// What all rows of a step have in common.
#[derive(Clone, Copy)]
pub(super) struct Step<T> {
    pub j: u32,
    reflector: Reflector<T>,
    /// `τ²/2·vᵀ·B·v`.
    along_v: T,
    /// Entry j + 1 of b and of w.
    first: [T; 2],
}

impl<T: Bits> Step<T> {
    /// From entry j + 1 of b and of `B·x`, and from `xᵀ·B·x`.
    #[inline(always)]
    pub fn new(j: u32, reflector: Reflector<T>, [b, product]: [T; 2], quadratic: T) -> Self {
        let Reflector { tau, scale, .. } = reflector;
        let v_b_v = scale.mul_add(scale.mul_add(quadratic, product + product), b);
        let along_v = T::from_f64(0.5) * tau * tau * v_b_v;
        Self { reflector, j, along_v, first: [b, tau.mul_add(scale.mul_add(product, b), -along_v)] }
    }

    /// Its numbers, for another thread.
    #[inline(always)]
    pub fn to_array(self) -> [T; 8] {
        let Self { reflector: Reflector { beta, tau, scale }, along_v, first: [b, w], .. } = self;
        [tau, scale, along_v, beta, b, w, T::ZERO, T::ZERO]
    }

    #[inline(always)]
    pub fn from_array(j: u32, [tau, scale, along_v, beta, b, w, ..]: [T; 8]) -> Self {
        Self { j, reflector: Reflector { beta, tau, scale }, along_v, first: [b, w] }
    }

    /// T's entry (j + 1, j + 1).
    #[inline(always)]
    pub fn next_diagonal(self) -> T {
        self.first[0] - (self.first[1] + self.first[1])
    }

    /// Entry i of v, of w and of the next column, from that of x, of b and of `B·x`.
    #[inline(always)]
    pub fn row(self, i: u32, x: T, [b, product]: [T; 2]) -> [T; 3] {
        let Reflector { tau, scale, .. } = self.reflector;
        let v = scale * x;
        let w = (-self.along_v).mul_add(v, tau * scale.mul_add(product, b));
        let below = [v, w, b - v.mul_add(self.first[1], w)];
        let first =
            select_unpredictable(i > self.j, [T::ONE, self.first[1], self.next_diagonal()], [T::ZERO; 3]);
        select_unpredictable(i > self.j + 1, below, first)
    }
}
