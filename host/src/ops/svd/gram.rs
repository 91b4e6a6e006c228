//! V of an f32 matrix, as the eigenvectors of its Gram matrix `AᵀA` in f64.
//!
//! Squaring loses the singular values that are under √eps of the largest. With f64's eps that is less than f32's eps, so
//! nothing is lost that A's own digits hold. The matrix is negated, so that ascending eigenvalues give descending ones.

use super::by_eigh::{Finder, Search};
use super::scaler::Scaler;
use super::select::Shape;
use crate::ops::eigh::Syev;
use crate::plan::{Carver, Chunk, Operation};
use crate::runtime::{Context, Function, Gemm, Result, Stream, gemm};
use gpu_kernels::Matrices;
use gpu_kernels::svd::scale::{self, Divisors};
use gpu_kernels::tile::Element;
use simt::Global;

pub(super) struct Gram<T> {
    shape: Shape,
    widener: Scaler<T, f64>,
    syev: Syev<f64>,
    narrower: Scaler<f64, T>,
}

impl<T: Element> Gram<T> {
    pub fn load(ctx: &Context, shape: Shape) -> Result<Self> {
        Ok(Self {
            shape,
            widener: Scaler(Function::own(ctx, scale::svd_widen())?),
            syev: Syev::of_lower(ctx, shape.count, shape.n, shape.vectors)?,
            narrower: Scaler(Function::own(ctx, scale::svd_narrow())?),
        })
    }

    /// A in f64, and cuBLAS's workspace.
    fn carve_product(&self, carver: &mut Carver, count: u32) -> (Matrices<f64>, Global<u8>) {
        (carver.matrices(count, self.shape.m, self.shape.n), carver.take(gemm::WORKSPACE_BYTES))
    }

    /// What the product, the eigendecomposition and the result use in turn; and the Gram matrix and its eigenvalues.
    fn carve(&self, carver: &mut Carver, count: u32) -> (Global<u8>, [Matrices<f64>; 2]) {
        let (for_product, n) = (Carver::measure(|carver| self.carve_product(carver, count)), self.shape.n);
        let scratch = carver.take(for_product.max(self.syev.workspace_bytes(count)));
        (scratch, [n, 1].map(|rows| carver.matrices(count, rows, n)))
    }
}

impl<T: Element> Finder<T> for Gram<T> {
    fn workspace_bytes(&self, count: u32) -> usize {
        Carver::measure(|carver| self.carve(carver, count))
    }

    fn most(&self) -> usize {
        self.syev.limits().most
    }

    fn gives_squares(&self) -> bool {
        !self.shape.vectors
    }

    unsafe fn launch(&self, stream: Stream<'_>, search: Search<T>, workspace: Global<u8>) -> Result<()> {
        let Search { a, divisors: Divisors { largest, .. }, v, status, count, .. } = search;
        let (scratch, [gram, values]) = self.carve(&mut Carver::new(workspace), count);
        let (wide, for_blas) = self.carve_product(&mut Carver::new(scratch), count);
        // SAFETY: the caller's promise, and the workspace has room for each step in turn.
        unsafe {
            self.widener.copy(stream, wide, (a, 1.0), Divisors { largest, ..Divisors::NONE }, count)?;
            let product = Gemm::product(gram, wide.transposed(), wide.transposed(), count);
            stream.gemm(for_blas, Gemm { alpha: -1.0, ..product })?;
            stream.end_stage("products")?;
            self.syev.launch(stream, Chunk::new(&[gram, values, gram], status, count), scratch)?;
            let found = if self.shape.vectors { gram } else { values };
            self.narrower.copy(stream, v, (found, 1.0), Divisors::NONE, count)
        }
    }
}
