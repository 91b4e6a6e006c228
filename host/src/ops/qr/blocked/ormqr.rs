//! The blocked `ormqr` and `orgqr`: the scaled B, or the identity, is copied to X, and multiplied there by one block
//! reflector after another.

use super::equilibrate::Equilibrator;
use super::reflector::BlockReflector;
use crate::ops::qr::applier::{Applier, Counts};
use crate::ops::qr::select_product::ProductShape;
use crate::plan::Carver;
use crate::runtime::{Context, Result, Stream};
use gpu_kernels::qr::equilibrate::{Args, Pass};
use gpu_kernels::qr::{Application, Product};
use gpu_kernels::tile::Element;
use simt::Global;
use std::ops::Range;

pub(in crate::ops::qr) struct BlockedProduct<T> {
    /// In the order of their use, each with its reflectors and the columns of X that it changes.
    blocks: Vec<(BlockReflector<T>, [Range<u32>; 2])>,
    equilibrator: Equilibrator<T>,
    columns: u32,
}

impl<T: Element> BlockedProduct<T> {
    pub fn load(ctx: &Context, factors: usize, shape: ProductShape, width: u32) -> Result<Self> {
        let ProductShape { x, product, .. } = shape;
        // A column of the identity is zero in all the rows that later reflectors reach.
        let is_identity = product == Product::Identity;
        let reflectors = if is_identity { shape.reflectors.min(x.n) } else { shape.reflectors };
        let block = |first: u32| {
            let (own, columns) =
                (first..reflectors.min(first + width), if is_identity { first } else { 0 }..x.n);
            let size = [x.m - first, own.end - first, reflectors];
            Ok((
                BlockReflector::load(ctx, [factors, x.count], size, [columns.len() as u32], product)?,
                [own, columns],
            ))
        };
        let mut blocks = (0..reflectors).step_by(width as usize).map(block).collect::<Result<Vec<_>>>()?;
        if product != Product::QTransposed {
            blocks.reverse();
        }
        Ok(Self { blocks, equilibrator: Equilibrator::load(ctx)?, columns: x.n })
    }
}

impl<T: Element> Applier<T> for BlockedProduct<T> {
    /// Those are the columns' exponents.
    fn counters(&self, counts: Counts) -> u32 {
        counts.products * self.columns
    }

    fn most(&self) -> usize {
        self.blocks.iter().map(|(block, _)| block.most()).fold(usize::MAX, usize::min)
    }

    fn workspace_bytes(&self, Counts { products: count, .. }: Counts) -> usize {
        self.blocks
            .iter()
            .map(|(block, _)| Carver::measure(|carver| block.carve(carver, count)))
            .fold(0, usize::max)
    }

    unsafe fn launch(
        &self,
        stream: Stream<'_>,
        Application { factored, b, x, failures, product, count }: Application<T>,
        _: Counts,
        (exponents, workspace): (Global<u32>, Global<u8>),
    ) -> Result<()> {
        let is_identity = product == Product::Identity;
        let scaling = Args { from: b, to: x, exponents, failures, pass: Pass::Back, is_identity, count };
        // SAFETY: the caller's promise, and each block touches only parts of that memory.
        unsafe {
            self.equilibrator.around(stream, scaling, || {
                self.blocks.iter().try_for_each(|(block, [own, columns])| {
                    let formed = block.carve(&mut Carver::new(workspace), count);
                    block.form(stream, factored.panel(own.clone()), failures, formed)?;
                    block.apply(stream, 0, x.part(own.start..x.first.rows, columns.clone()), formed)
                })
            })
        }
    }
}
