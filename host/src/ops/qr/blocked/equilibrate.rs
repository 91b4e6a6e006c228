//! Launches the passes that scale the columns before a blocked driver, and back after it.

use crate::runtime::{Context, Function, Grid, Result, Stream};
use gpu_kernels::qr::equilibrate::{Args, Pass, qr_equilibrate};
use gpu_kernels::tile::Element;

pub(super) struct Equilibrator<T>(Function<Args<T>>);

impl<T: Element> Equilibrator<T> {
    pub fn load(ctx: &Context) -> Result<Self> {
        Function::own(ctx, qr_equilibrate()).map(Self)
    }

    /// Writes the scaled source to the result, calls `work`, and makes the pass that `args` names, in place.
    ///
    /// # Safety
    /// The memory that `args` names must be valid until the work ends.
    pub unsafe fn around(
        &self,
        stream: Stream<'_>,
        args: Args<T>,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let launch = |args: Args<T>| {
            // SAFETY: the caller's promise, and the grid is the one that the kernel describes.
            unsafe { self.0.launch(stream, Grid::by_tiles::<T>(args.count, args.to.size()), args) }?;
            stream.end_stage("scaling")
        };
        launch(Args { pass: Pass::Measure, ..args })?;
        launch(Args { pass: Pass::Forth, ..args })?;
        work()?;
        let (rows, columns) = (args.to.first.rows, args.to.first.columns);
        let to =
            args.to.part(0..if args.pass == Pass::BackUpper { rows.min(columns) } else { rows }, 0..columns);
        launch(Args { from: to, to, is_identity: false, ..args })
    }
}
