//! Step 5 of a merge, the second half of LAPACK's `laed3`: writes the eigenvectors U, with a [`team`] for each 32.
//!
//! Deflation has rotated each *chain* of close entries of D into its last, which is a pole. All that this did was to gather
//! the chain's z, so undoing it takes no rotations:
//!
//! | the eigenvector of | has in row i |
//! |---|---|
//! | a root λ | `zᵢ/Z · ẑ/(d − λ)`, where the pole of i's chain has d, ẑ and the gathered Z |
//! | a rotated entry | a multiple of zᵢ in its chain so far, and a sine in the row that took that over |
//! | a decoupled entry | one in its own row |
//!
//! The sorting is undone too, so that U's rows match the halves' eigenvectors.

use super::merge::{Args, DECOUPLED, Index, Merge, Number, ROTATED};
use crate::tile::Bits;
use crate::tile::team::{self, MAX_WARPS};
use core::hint::select_unpredictable;
use simt::warp::WARP_SIZE;

family! {
    /// The grid has a block for each 32 columns of `u`, for each merge.
    pub fn stedc_vectors<T: f32 | f64>(Args<T>) = form_column,
        max_threads = MAX_WARPS * WARP_SIZE, min_blocks = if T::DTYPE.is_double() { 1 } else { 2 };
}

/// An exponent far above that of any pole. It stands in for a pole or a root where there is none.
const FAR: i32 = 60;

fn form_column<T: Bits>(args: Args<T>) {
    let (index, column) = team::own_column(args.u.first.columns);
    let (merge, u) = (Merge { args, index }, args.u.get(index));
    let entry = merge.index(Index::Order, args.left + column.min(u.columns - 1)).load();
    let role = merge.index(Index::Role, entry).load();
    let (root, deflated) = (Root::new(merge, role), Deflated::new(merge, entry, role));

    let read = |i: u32| {
        let [chain, source] = [Index::Chain, Index::Source].map(|array| merge.index(array, i).load());
        let [d, weight, z] = if chain == DECOUPLED {
            [-T::power_of_two(FAR), T::ZERO, T::ZERO]
        } else {
            let [d, gathered, lowner] =
                [Number::Pole, Number::PoleZ, Number::LownerZ].map(|array| merge.number(array, chain).load());
            let z = merge.number(Number::Z, i).load();
            [d, select_unpredictable(z == gathered, lowner, z * gathered.reciprocal() * lowner), z]
        };
        [d, weight, z, T::with_bits(source.into())]
    };
    team::each_four(merge.size(), [T::ZERO; 4], read, |first, rows| {
        for k in 0..4 {
            let (i, [d, weight, z, source]) = (first + k as u32, rows[k]);
            let value = (weight * root.inverse_distance(d)).mul_add(root.scale, deflated.entry(i, z));
            if (i < merge.size()) & (column < u.columns) {
                u.at(source.bits() as u32, column).store(value);
            }
        }
    });
}

/// The eigenvector of a root. For any other eigenvalue its scale is zero.
struct Root<T> {
    origin: T,
    offset: T,
    scale: T,
}

impl<T: Bits> Root<T> {
    #[inline(always)]
    fn new(merge: Merge<T>, role: u32) -> Self {
        let mut root = Self { origin: T::power_of_two(FAR), offset: T::ZERO, scale: T::ZERO };
        if role < ROTATED {
            [root.origin, root.offset] =
                [Number::Origin, Number::Offset].map(|array| merge.number(array, role).load());
        }
        // No pole is nearer than the offset, so with about that as a factor no square overflows.
        let (unit, mut squares) =
            (T::power_of_two(root.offset.magnitude().exponent().max(1 - T::MAX_EXPONENT)), 0.0);
        let pole = |j: u32| {
            [merge.number(Number::Pole, j).load(), merge.number(Number::LownerZ, j).load(), T::ZERO, T::ZERO]
        };
        let padding = [-T::power_of_two(FAR), T::ZERO, T::ZERO, T::ZERO];
        team::each_four(merge.index(Index::Poles, 0).load(), padding, pole, |_, poles| {
            let [a, b, c, d] = poles.map(|[d, z, ..]| z * root.inverse_distance(d) * unit);
            squares += (a.mul_add(a, b * b) + c.mul_add(c, d * d)).to_f64();
        });
        let inverse_norm = simt::Real::inverse_sqrt(team::across_warps(squares, |a, b| a + b));
        Self { scale: if role < ROTATED { T::from_f64(inverse_norm) * unit } else { T::ZERO }, ..root }
    }

    /// `1/(d − λ)`.
    #[inline(always)]
    fn inverse_distance(&self, d: T) -> T {
        ((d - self.origin) - self.offset).reciprocal()
    }
}

/// The eigenvector of a deflated entry. That of a root is zero.
struct Deflated<T> {
    /// The first row and the length of the chain so far, in which z has this factor.
    chain: [u32; 2],
    factor: T,
    /// The one other row, and what it has.
    other: (u32, T),
}

impl<T: Bits> Deflated<T> {
    #[inline(always)]
    fn new(merge: Merge<T>, entry: u32, role: u32) -> Self {
        if role != ROTATED {
            return Self {
                chain: [0; 2],
                factor: T::ZERO,
                other: (entry, if role == DECOUPLED { T::ONE } else { T::ZERO }),
            };
        }
        let [first, heir] = [Index::First, Index::Heir].map(|array| merge.index(array, entry).load());
        let [factor, sine] = [Number::Factor, Number::Sine].map(|array| merge.number(array, entry).load());
        Self { chain: [first, entry + 1 - first], factor, other: (heir, sine) }
    }

    #[inline(always)]
    fn entry(&self, i: u32, z: T) -> T {
        let of_chain =
            select_unpredictable(i.wrapping_sub(self.chain[0]) < self.chain[1], z * self.factor, T::ZERO);
        select_unpredictable(i == self.other.0, self.other.1, of_chain)
    }
}
