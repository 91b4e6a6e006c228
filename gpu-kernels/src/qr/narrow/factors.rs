//! The raw form of a narrow matrix in a team's registers: how it is made, and what is done with it.

use super::team::Team;
use crate::Matrix;
use crate::qr::scaling::{Scaling, Watch, largest};
use crate::tile::{Bits, Reflector, dot, each_index, unrolled};
use core::array::from_fn;
use core::hint::select_unpredictable;

/// R and the reflectors, for up to `N` columns. A team has at least `N` threads, so row j of R is thread j's first.
pub(super) struct Factors<T, const N: usize, const ROWS: usize> {
    pub columns: [[T; ROWS]; N],
    pub tau: [T; N],
    reflectors: u32,
}

impl<T: Bits, const N: usize, const ROWS: usize> Factors<T, N, ROWS> {
    /// Reads a matrix, which is to have this many reflectors.
    #[inline(always)]
    pub fn load(team: &Team, a: Matrix<T>, reflectors: u32) -> Self {
        let mut columns = [[T::ZERO; ROWS]; N];
        unrolled(N, a.columns, |c| columns[c] = team.load(a, c as u32));
        Self { columns, tau: [T::ZERO; N], reflectors }
    }

    /// LAPACK's `geqr2`. Returns this thread's status.
    #[inline(always)]
    pub fn factor(&mut self, team: &mut Team) -> i32 {
        let scalings = team.all_reduce(self.columns.map(largest), 0, T::larger).map(Scaling::new);
        for c in 0..N {
            self.columns[c] = self.columns[c].map(|entry| entry * scalings[c].forth);
        }
        each_index::<N>(
            #[inline(always)]
            |j| {
                if (j as u32) < self.reflectors {
                    self.eliminate(team, j);
                }
            },
        );
        let mut watch = Watch::NEW;
        for c in 0..N {
            if team.rank <= c as u32 {
                self.columns[c][0] = watch.scale(self.columns[c][0], scalings[c].back);
            }
        }
        watch.status()
    }

    /// Makes reflector j, and applies it to the columns on its right. One sum over the team serves both: v is a
    /// multiple of the column, so its products with the others follow from the column's own.
    #[inline(always)]
    fn eliminate(&mut self, team: &mut Team, j: usize) {
        let (below, row) = (self.below_diagonal(team, j, T::ZERO), j as u32);
        let dots = team.all_reduce::<T, N>(from_fn(|c| dot(below, self.columns[c])), j, T::add);
        let tops = team.broadcast::<T, N>(from_fn(|c| self.columns[c][0]), j, row);
        let Reflector { beta, tau, scale } = Reflector::new(tops[j], dots[j]);

        // With the column and not its rounded multiple, an equal column soon cancels to zero, and leaves no noise to factor.
        for c in 0..N {
            if c > j {
                let multiple = -tau * scale.mul_add(dots[c], tops[c]);
                add_multiple(&mut self.columns[c], multiple * scale, below);
                self.columns[c][0] =
                    select_unpredictable(team.rank == row, tops[c] + multiple, self.columns[c][0]);
            }
        }
        let top = select_unpredictable(team.rank == row, beta, self.columns[j][0]);
        self.columns[j] = below.map(|entry| entry * scale);
        self.columns[j][0] = select_unpredictable(team.rank > row, self.columns[j][0], top);
        self.tau[j] = tau;
    }

    /// Column j below the diagonal, with `diagonal` on it and zeros above.
    #[inline(always)]
    fn below_diagonal(&self, team: &Team, j: usize, diagonal: T) -> [T; ROWS] {
        let (mut column, top) =
            (self.columns[j], select_unpredictable(team.rank == j as u32, diagonal, T::ZERO));
        column[0] = select_unpredictable(team.rank > j as u32, column[0], top);
        column
    }

    /// LAPACK's `orm2r`: multiplies a column by Q or its transpose. Returns this thread's status.
    #[inline(always)]
    pub fn multiply(&self, team: &mut Team, column: &mut [T; ROWS], transposed: bool) -> i32 {
        let scaling = Scaling::new(team.all_reduce([largest(*column)], 0, T::larger)[0]);
        *column = column.map(|entry| entry * scaling.forth);
        // The first N steps go up through the reflectors, for Qᵀ, and the others down, for Q.
        for step in 0..2 * N {
            let j = if step < N { step } else { 2 * N - 1 - step };
            if transposed == (step < N) && (j as u32) < self.reflectors {
                let v = self.below_diagonal(team, j, T::ONE);
                add_multiple(column, -self.tau[j] * team.all_reduce([dot(v, *column)], 0, T::add)[0], v);
            }
        }
        let mut watch = Watch::NEW;
        *column = column.map(|entry| watch.scale(entry, scaling.back));
        watch.status()
    }

    /// Back substitution with R. Thread j brings row j of the right-hand side, and gets unknown j.
    #[inline(always)]
    pub fn substitute(&self, team: &Team, mut value: T) -> T {
        for step in 0..N {
            let (j, entry) = ((N - 1 - step) as u32, self.columns[N - 1 - step][0]);
            if j < self.reflectors {
                let solved = team.within_warp(value, j) / team.within_warp(entry, j);
                let above = select_unpredictable(team.rank < j, (-entry).mul_add(solved, value), value);
                value = select_unpredictable(team.rank == j, solved, above);
            }
        }
        value
    }
}

#[inline(always)]
fn add_multiple<T: Bits, const ROWS: usize>(column: &mut [T; ROWS], multiple: T, v: [T; ROWS]) {
    for i in 0..ROWS {
        column[i] = multiple.mul_add(v[i], column[i]);
    }
}
