//! Launches the kernel that copies a batch tile by tile.

use crate::runtime::{Context, Function, Grid, Result, Stream};
use gpu_kernels::tile::Element;
use gpu_kernels::triangular::copy;
use gpu_kernels::{Matrices, Matrix};

pub(crate) struct Copier<T>(Function<copy::Args<T>>);

impl<T: Element> Copier<T> {
    pub fn load(ctx: &Context) -> Result<Self> {
        Function::own(ctx, copy::tile_copy()).map(Self)
    }

    /// One that [does not wait](copy::tile_copy_beside) for the launch before it.
    pub(super) fn overlapping(ctx: &Context) -> Result<Self> {
        Function::own(ctx, copy::tile_copy_beside()).map(Self)
    }

    /// # Safety
    /// The matrices that `args` names must be valid until the copy ends.
    pub unsafe fn launch(&self, stream: Stream<'_>, mut args: copy::Args<T>) -> Result<()> {
        // Tiles move quickest along rows.
        if args.form == copy::Form::Same && !args.to.first.is_row_major() {
            (args.from, args.to) = (args.from.transposed(), args.to.transposed());
        }
        // A batch of small dense matrices fills its tiles as one matrix, with a row for each.
        let Matrix { rows, columns, .. } = args.to.first;
        let is_dense =
            |all: Matrices<T>| all.first.column_stride == 1 && all.first.row_stride == columns.into();
        let is_plain = args.form == copy::Form::Same
            && args.failures.0.is_null()
            && args.picks.iter().all(|picks| picks.is_null());
        if is_plain
            && is_dense(args.from)
            && is_dense(args.to)
            && args.count >= 256
            && rows.max(columns) <= 256
        {
            let as_one = |all: Matrices<T>| {
                let first = Matrix {
                    row_stride: all.batch_stride,
                    rows: args.count,
                    columns: rows * columns,
                    ..all.first
                };
                Matrices { first, batch_stride: 0 }
            };
            args = copy::Args::new(as_one(args.from), as_one(args.to), copy::Form::Same, 1);
        }
        // SAFETY: the caller's promise.
        unsafe { self.0.launch(stream, Grid::by_tiles::<T>(args.count, args.from.size()), args) }
    }
}
