//! Step 5 of a merge, the second half of LAPACK's `laed3`: writes the eigenvectors U. One thread per column.
//!
//! A root's eigenvector has the entry `ẑⱼ/(dⱼ − λ)` for each pole j, and a deflated entry's is a unit vector. On the
//! way out, deflation's rotations and the sorting are undone, so that U's rows match the halves' eigenvectors.

use super::merge::{Args, DECOUPLED, Index, Merge, Number, ROTATED, THREADS};
use crate::tile::{Bits, fold, in_eights, own_item};
use core::hint::select_unpredictable;

family! {
    /// The grid has a thread for each column of `u`, for each merge.
    pub fn stedc_vectors<T: f32 | f64>(Args<T>) = form_column,
        max_threads = THREADS, min_blocks = if T::DTYPE.is_double() { 4 } else { 8 };
}

fn form_column<T: Bits>(args: Args<T>) {
    let (index, column) = own_item(THREADS, args.u.first.columns);
    if index >= args.count {
        return;
    }
    let merge = Merge { args, index };
    let entry = merge.index(Index::Order, args.left + column).load();
    let role = merge.index(Index::Role, entry).load();
    let mut vector =
        Eigenvector { merge, entry, is_root: role < ROTATED, root: [T::ZERO; 2], scale: T::ZERO };
    if vector.is_root {
        vector.root = [Number::Origin, Number::Offset].map(|array| merge.number(array, role).load());
        vector.scale = vector.inverse_norm();
    }
    vector.undo_rotations_into(column);
}

/// An eigenvector of the sorted and rotated `D + ρ·ẑ·ẑᵀ`.
#[derive(Clone, Copy)]
struct Eigenvector<T> {
    merge: Merge<T>,
    /// The entry of D that turned into its eigenvalue.
    entry: u32,
    /// Whether that eigenvalue is a root of the secular equation. If not, the other two are zero.
    is_root: bool,
    /// As an origin and an offset.
    root: [T; 2],
    /// What gives the vector a norm of one.
    scale: T,
}

impl<T: Bits> Eigenvector<T> {
    /// dⱼ and ẑⱼ.
    #[inline(always)]
    fn pole(self, j: u32) -> [T; 2] {
        [Number::Pole, Number::LownerZ].map(|array| self.merge.number(array, j).load())
    }

    /// `ẑⱼ/(dⱼ − λ)`.
    #[inline(always)]
    fn component(self, [d, z]: [T; 2]) -> T {
        z * ((d - self.root[0]) - self.root[1]).reciprocal()
    }

    #[inline(always)]
    fn inverse_norm(self) -> T {
        let square = |j: u32| {
            let entry = self.component(self.pole(j)).to_f64();
            entry * entry
        };
        let squares = fold(0..self.merge.index(Index::Poles, 0).load(), square, |a, b| a + b);
        T::from_f64(simt::Real::inverse_sqrt(squares))
    }

    /// Goes from the last entry to the first. Each rotation passes a part down to the entry whose z it took over.
    #[inline(always)]
    fn undo_rotations_into(self, column: u32) {
        let merge = self.merge;
        let (u, last, mut passed) = (merge.args.u.get(merge.index), merge.size() - 1, T::ZERO);
        let read = |step: u32| {
            let indices = [Index::Role, Index::Absorbed, Index::Source]
                .map(|array| merge.index(array, last - step).load());
            let rotation =
                [Number::Cosine, Number::Sine].map(|array| merge.number(array, last - step).load());
            let is_pole = (indices[0] < ROTATED) & self.is_root;
            let pole = if is_pole { self.pole(indices[0]) } else { [T::ZERO; 2] };
            (indices, rotation, select_unpredictable(is_pole, self.component(pole) * self.scale, T::ZERO))
        };
        in_eights(0..merge.size(), read, |step, ([role, absorbed, source], [cosine, sine], of_root)| {
            let unit = |entry: u32| select_unpredictable(entry == self.entry, T::ONE, T::ZERO);
            let entry = select_unpredictable(role == ROTATED, passed, of_root);
            let turned = cosine.mul_add(entry, sine * unit(absorbed));
            u.at(source, column).store(select_unpredictable(role == DECOUPLED, unit(last - step), turned));
            passed = select_unpredictable(
                role == DECOUPLED,
                passed,
                (-sine).mul_add(entry, cosine * unit(absorbed)),
            );
        });
    }
}
