//! Step 1 of a merge, LAPACK's `lamrg`: merges the ascending eigenvalues of the two halves into D, and gathers z.
//!
//! One thread per entry. Its place is its place in its own half, plus the entries of the other half that come before
//! it.

use super::merge::{Args, Index, Merge, Number, THREADS};
use crate::tile::Bits;

family! {
    /// The grid has a thread for each row of each merge.
    pub fn stedc_sort<T: f32 | f64>(Args<T>) = sort, max_threads = THREADS, min_blocks = 8;
}

fn sort<T: Bits>(args: Args<T>) {
    let Some((merge, own)) = Merge::of_thread(args) else { return };
    let (half, value) = (merge.size() / 2, merge.sortable(merge.values().at(own).load()));
    let (is_second, in_half) = (own >= half, if own >= half { own - half } else { own });
    let place = in_half + count_before(merge, is_second, value);
    let z = entry_of_z(merge, is_second, in_half);

    merge.number(Number::Diagonal, place).store(value);
    // Turning the second half's sign makes ρ positive.
    merge.number(Number::Z, place).store(if is_second && merge.coupling() < T::ZERO { -z } else { z });
    merge.index(Index::Source, place).store(own);
}

/// Searches the other half for the entries that come before `value`. Of two equal ones, the first half's does.
#[inline(always)]
fn count_before<T: Bits>(merge: Merge<T>, is_second: bool, value: T) -> u32 {
    let half = merge.size() / 2;
    let others = merge.values().at(if is_second { 0 } else { half });
    let (mut low, mut high) = (0, half);
    while low < high {
        let middle = (low + high) / 2;
        let other = merge.sortable(others.at(middle).load());
        (low, high) =
            if other < value || (is_second && other == value) { (middle + 1, high) } else { (low, middle) };
    }
    low
}

/// From the last row of the first half's eigenvectors, or from the first row of the second's.
#[inline(always)]
fn entry_of_z<T: Bits>(merge: Merge<T>, is_second: bool, column: u32) -> T {
    let vectors = merge.args.halves.get(2 * merge.index + u32::from(is_second));
    vectors.at(if is_second { 0 } else { merge.size() / 2 - 1 }, column).load()
}
