//! Systems of any order, by a launch or a blocked driver for each pass.

use super::Copier;
use super::blocked::{self, Blocked};
use super::pass::Pass;
use super::product;
use super::select::Shape;
use crate::plan::{Carver, Counters};
use crate::runtime::{Context, Function, Grid, Result, Stream};
use gpu_kernels::tile::{Element, TILE};
use gpu_kernels::triangular::trsm::Part;
use gpu_kernels::triangular::{Systems, copy, trsm, trsv};
use simt::Global;
use simt::warp::WARP_SIZE;

/// The most words for the counters: 64 MiB, which is plenty to fill the device.
const MAX_COUNTERS: u32 = 16 << 20;

pub(super) struct Passes<T> {
    shape: Shape,
    warps: u32,
    kernel: Kernel<T>,
    copier: Copier<T>,
}

enum Kernel<T> {
    Trsv(Function<trsv::Args<T>>),
    Trsm(Function<trsm::Args<T>>, Option<Box<Blocked<T>>>),
}

#[derive(Clone, Copy)]
pub(super) struct Workspace<T> {
    pub counters: Counters,
    pub blocked: Option<product::Workspace<T>>,
}

impl<T: Element> Passes<T> {
    pub fn trsv(ctx: &Context, shape: Shape, warps: u32) -> Result<Self> {
        Ok(Self {
            shape,
            warps,
            kernel: Kernel::Trsv(Function::own(ctx, trsv::trsv())?),
            copier: Copier::load(ctx)?,
        })
    }

    /// For panels and leaves of these widths.
    pub fn trsm(
        ctx: &Context,
        shape: Shape,
        warps: u32,
        widths @ [_, leaf]: [u32; 2],
        equilibrates: bool,
    ) -> Result<Self> {
        let blocked = (shape.n > leaf)
            .then(|| Blocked::load(ctx, shape, widths, equilibrates).map(Box::new))
            .transpose()?;
        let kernel = Kernel::Trsm(Function::own(ctx, trsm::trsm())?, blocked);
        Ok(Self { shape, warps, kernel, copier: Copier::load(ctx)? })
    }

    fn counters_per_pass(&self, count: u32) -> u32 {
        let Shape { n, vectors, .. } = self.shape;
        match &self.kernel {
            Kernel::Trsv(_) => trsv::counter_words::<T>(n, self.warps, count * vectors),
            Kernel::Trsm(_, blocked) => {
                let panel = blocked.as_ref().map_or(n, |blocked| blocked.leaf);
                self.panels() * trsm::counter_words(panel, self.warps, count * vectors.div_ceil(TILE))
            }
        }
    }

    fn blocked(&self) -> Option<&Blocked<T>> {
        if let Kernel::Trsm(_, blocked) = &self.kernel { blocked.as_deref() } else { None }
    }

    /// Those of the kernel for each of two passes, and then those of the blocked driver.
    fn counters(&self, count: u32) -> u32 {
        2 * self.counters_per_pass(count) + count * self.blocked().map_or(0, Blocked::counters)
    }

    /// The launches of the kernel in one pass.
    fn panels(&self) -> u32 {
        self.blocked().map_or(1, |blocked| self.shape.n.div_ceil(blocked.leaf))
    }

    /// Whether each block has whole solutions.
    pub fn is_one_band(&self) -> bool {
        self.shape.n <= self.warps * TILE && self.panels() == 1
    }

    /// The most matrices in a launch.
    pub fn most(&self) -> usize {
        MAX_COUNTERS.checked_div(self.counters(1)).map_or(usize::MAX, |most| most.max(1) as usize)
    }

    pub fn carve(&self, carver: &mut Carver, count: u32) -> Workspace<T> {
        let blocked = self.blocked().map(|blocked| blocked.carve(carver, count));
        Workspace { blocked, counters: Counters::carve(carver, count, self.counters(count)) }
    }

    /// Takes the first pass. With `is_factor`, a pass with the transpose follows it, or a product takes its place.
    ///
    /// # Safety
    /// The pass's matrices and the workspace must be valid until the work ends, and its counters cleared.
    pub unsafe fn launch(
        &self,
        stream: Stream<'_>,
        first: Pass<T>,
        is_factor: bool,
        workspace: Global<u8>,
    ) -> Result<()> {
        let Pass { systems: systems @ Systems { l, x, failures, .. }, count, inverts, .. } = first;
        let workspace = self.carve(&mut Carver::new(workspace), count);
        let systems = Systems { l: l.transposed(), b: x, b_is_input: false, ..systems };
        let second = Pass { systems, backward: true, ..first };
        // SAFETY: the caller's promise.
        unsafe {
            let rewrite = |x, form| {
                self.copier.launch(stream, copy::Args { failures, ..copy::Args::new(x, x, form, count) })?;
                stream.end_stage("copies")
            };
            if inverts {
                rewrite(x, copy::Form::Identity)?;
            }
            match self.blocked_in(workspace, count) {
                // Solving for the rows of L⁻¹, as LAPACK does, keeps the residual of their product small.
                Some((blocked, memory)) if is_factor && inverts => {
                    self.pass(stream, second, workspace, 0)?;
                    blocked.multiply_by_transpose(stream, x.transposed(), count, memory)?;
                }
                _ => {
                    self.pass(stream, first, workspace, 0)?;
                    if is_factor {
                        self.pass(stream, second, workspace, 1)?;
                    }
                }
            }
            if is_factor && inverts {
                rewrite(x.transposed(), copy::Form::Mirror)?;
            }
        }
        Ok(())
    }

    /// The blocked driver, with its workspace and its counters.
    fn blocked_in(&self, workspace: Workspace<T>, count: u32) -> Option<(&Blocked<T>, blocked::Memory<T>)> {
        let counters = workspace.counters.start.at(2 * self.counters_per_pass(count));
        self.blocked().zip(workspace.blocked.map(|own| (own, counters)))
    }

    /// # Safety
    /// As for [`launch`](Self::launch).
    unsafe fn pass(
        &self,
        stream: Stream<'_>,
        pass: Pass<T>,
        workspace: Workspace<T>,
        index: u32,
    ) -> Result<()> {
        let (warps, counter_words) = (self.warps, self.counters_per_pass(pass.count));
        let counters = workspace.counters.start.at(index * counter_words);
        // SAFETY: the caller's promise, and each grid is the one that its kernel describes.
        unsafe {
            match &self.kernel {
                Kernel::Trsv(function) => {
                    let (n, vectors) = (self.shape.n, pass.count * self.shape.vectors);
                    let grid = Grid::new(vectors * n.div_ceil(TILE * warps), warps * WARP_SIZE);
                    let args = trsv::Args { systems: pass.forward(), counters, vectors };
                    function.launch(stream, grid.shared_bytes(trsv::shared_bytes::<T>(n, warps)), args)?;
                    stream.end_stage("substitution")
                }
                Kernel::Trsm(function, _) => {
                    let part = match (pass.inverts && self.blocked().is_none(), pass.backward, index) {
                        (true, false, 0) => Part::Upper,
                        // The rest of a symmetric inverse is a mirror image.
                        (true, true, 1) => Part::Shrinking,
                        _ => Part::All,
                    };
                    let trsm = |pass: Pass<T>, panel: u32| {
                        let (systems, n) = (pass.forward(), pass.systems.l.first.rows);
                        let tile_rows = pass.count * systems.b.first.rows.div_ceil(TILE);
                        let counters = counters.at(panel * (counter_words / self.panels()));
                        let grid = Grid::new(tile_rows * n.div_ceil(TILE * warps), warps * WARP_SIZE);
                        let args = trsm::Args { systems, counters, tile_rows, part };
                        function.launch(
                            stream,
                            grid.shared_bytes(trsm::shared_bytes::<T>(n, warps)),
                            args,
                        )?;
                        stream.end_stage("substitution")
                    };
                    match self.blocked_in(workspace, pass.count) {
                        Some((blocked, memory)) => blocked.launch(stream, pass, memory, &self.copier, &trsm),
                        None => trsm(pass, 0),
                    }
                }
            }
        }
    }
}
