//! Step 3 of a merge, LAPACK's `laed4`: solves the secular equation `1/ρ + Σ zⱼ²/(dⱼ − λ) = 0`.
//!
//! It has one root between each pole and the next. An iteration replaces the poles on each side with a single one that
//! gives the same value and slope, and solves the quadratic equation that results: Li's "middle way". If that step
//! leaves the interval that is known to hold the root, the interval is bisected instead.
//!
//! One lane or several per root, which share the sums. A warp iterates until all its roots are found.

use super::merge::{Args, Index, Merge, Number, THREADS};
use crate::tile::{Bits, in_steps, sqrt_from_inverse};
use core::hint::select_unpredictable;
use simt::thread::block_idx_x;
use simt::warp::{WARP_SIZE, lane_id, warp_id, warp_vote_ballot};
use simt::{keep_rolled, rolled};

/// A root takes about five. A pole with a tiny z can make the steps halve, once for each bit.
const MAX_ITERATIONS: u32 = 150;

family! {
    /// The grid has [`threads`] for each merge.
    pub fn stedc_secular<T: f32 | f64>(Args<T>) = find_roots, max_threads = THREADS, min_blocks = 8;
}

/// The threads for a merge of this size.
pub const fn threads(size: u32, lane_bits: u32) -> u32 {
    (size << lane_bits).next_multiple_of(WARP_SIZE)
}

fn find_roots<T: Bits>(args: Args<T>) {
    let warp = block_idx_x() * (THREADS / WARP_SIZE) + warp_id();
    let warps = (threads(args.u.first.rows, args.lane_bits) / WARP_SIZE).max(1);
    let (merge, first) = (Merge { args, index: warp / warps }, warp % warps * (WARP_SIZE >> args.lane_bits));
    if merge.index >= args.count {
        return;
    }
    let poles = merge.index(Index::Poles, 0).load();
    if first >= poles {
        return;
    }

    let own = (first + (lane_id() >> args.lane_bits)).min(poles - 1);
    let (mut search, mut iterations) = (Search::from_the_middle(merge, own, poles), 0);
    while iterations < rolled(MAX_ITERATIONS) && warp_vote_ballot(!search.is_done) != 0 {
        keep_rolled();
        let terms = Terms::new(merge, [own, poles], search.origin, search.offset());
        let value = search.inverse_rho + terms.sum;
        if iterations == 0 && value < T::ZERO && own + 1 != poles {
            search.measure_from_above(merge.number(Number::Pole, own + 1).load());
        }
        search.narrow_interval(value);
        search.step(value, terms);
        iterations += 1;
    }
    if !search.is_done {
        args.failures.broke_down(merge.matrix());
    }
    if lane_id() == (own - first) << args.lane_bits {
        search.store_root(merge, own);
    }
}

/// The search for one root. The root is measured from the nearer pole, so that its distance to that pole keeps all
/// its digits, however small it is.
struct Search<T> {
    inverse_rho: T,
    /// From the pole below the root to the one above it.
    gap: T,
    origin: T,
    /// 1 if the root is above the origin, and −1 if it is below.
    direction: T,
    distance: T,
    /// The distances between which the root lies.
    interval: [T; 2],
    is_done: bool,
}

impl<T: Bits> Search<T> {
    #[inline(always)]
    fn from_the_middle(merge: Merge<T>, own: u32, poles: u32) -> Self {
        let pole = |j: u32| merge.number(Number::Pole, j).load();
        let inverse_rho = merge.rho().reciprocal();
        // The last root is at most ρ·zᵀz above its pole.
        let gap = if own + 1 == poles { T::from_f64(2.5) * merge.rho() } else { pole(own + 1) - pole(own) };
        let (origin, distance, interval) = (pole(own), T::from_f64(0.5) * gap, [T::ZERO, gap]);
        Self { inverse_rho, gap, origin, direction: T::ONE, distance, interval, is_done: false }
    }

    #[inline(always)]
    fn offset(&self) -> T {
        self.direction * self.distance
    }

    /// For a root in the upper half of the gap.
    #[inline(always)]
    fn measure_from_above(&mut self, pole: T) {
        (self.origin, self.direction) = (pole, -T::ONE);
    }

    /// The equation rises across the gap, so the sign of its value tells on which side the root lies.
    #[inline(always)]
    fn narrow_interval(&mut self, value: T) {
        let [low, high] = self.interval;
        self.interval =
            if self.direction * value < T::ZERO { [self.distance, high] } else { [low, self.distance] };
    }

    /// Moves to the model's root or the interval's middle, and ends the search if the value was only rounding error.
    #[inline(always)]
    fn step(&mut self, value: T, Terms { size, slopes: [below, above], .. }: Terms<T>) {
        let Self { direction, distance, interval: [low, high], .. } = *self;
        let slopes = if direction < T::ZERO { [above, below] } else { [below, above] };
        let next = model_root(direction * value, slopes, distance, self.gap);
        let is_inside = low < next && next < high;
        let is_noise = value.magnitude() <= T::from_f64(4.0) * T::EPSILON * (self.inverse_rho + size);
        let is_close = is_noise || high - low <= T::from_f64(2.0) * T::EPSILON * distance;
        if !self.is_done {
            self.distance = if is_inside {
                next
            } else if is_close {
                distance
            } else {
                T::from_f64(0.5) * (low + high)
            };
        }
        self.is_done = self.is_done || is_close;
    }

    #[inline(always)]
    fn store_root(&self, merge: Merge<T>, own: u32) {
        let root = merge.sortable(self.origin + self.offset());
        merge.number(Number::Origin, own).store(self.origin);
        merge.number(Number::Offset, own).store(self.offset());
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
        let lanes = 1 << merge.args.lane_bits;
        in_steps(lane_id() & (lanes - 1)..poles, lanes, read, |j, [z, ratio]| {
            let term = z.mul_add(ratio, lost);
            (sum, lost, size) = (sum + term, term - ((sum + term) - sum), size + term.magnitude());
            (below, above) = select_unpredictable(
                j <= own,
                (ratio.mul_add(ratio, below), above),
                (below, ratio.mul_add(ratio, above)),
            );
        });
        for bit in 0..merge.args.lane_bits {
            keep_rolled();
            [sum, size, below, above] =
                [sum, size, below, above].map(|part| part + part.shuffle(lane_id() ^ 1 << bit));
        }
        Self { sum, size, slopes: [below, above] }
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
