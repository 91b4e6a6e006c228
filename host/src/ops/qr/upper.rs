//! Copies R out of the raw form.

use super::shape::{Settings, most_in_a_launch};
use crate::plan::{Chunk, Limits, Operand, Operation, Signature};
use crate::runtime::{Function, Grid, Result, Stream, require};
use gpu_kernels::qr::upper::{Args, qr_upper};
use gpu_kernels::tile::{Element, Walk};
use simt::Global;
use std::fmt;

/// Takes the raw form, and gives the first rows of R.
pub(crate) struct Upper<T> {
    shape: [usize; 3],
    rows: usize,
    function: Function<Args<T>>,
}

impl<T: Element> Upper<T> {
    pub fn load(settings: Settings<'_>, shape @ [_, m, n]: [usize; 3], rows: usize) -> Result<Self> {
        settings.shape::<T>(shape)?;
        require!(rows <= m, "the R of matrices of {m} × {n} has at most {m} rows, and not {rows}");
        Ok(Self { shape, rows, function: Function::own(settings.ctx, qr_upper())? })
    }
}

impl<T: Element> Operation<T> for Upper<T> {
    fn signature(&self) -> Signature {
        let ([count, _, n], raw) = (self.shape, Operand::matrices::<T>("raw form", self.shape));
        let r = Operand::matrices::<T>("output", [count, self.rows, n]);
        Signature { has_status: false, ..Signature::new(count, vec![raw], vec![r]) }
    }

    fn limits(&self) -> Limits {
        Limits::NONE.at_most(most_in_a_launch(self.rows as u32, self.shape[2] as u32))
    }

    unsafe fn launch(&self, stream: Stream<'_>, chunk: Chunk<'_, T>, _: Global<u8>) -> Result<()> {
        let [raw, r] = chunk.first();
        if self.rows * self.shape[2] == 0 {
            return Ok(());
        }
        let order = Walk::over(r, chunk.count);
        // SAFETY: the caller's promise.
        unsafe {
            self.function.launch(stream, Grid::new(order.blocks(), Walk::THREADS), Args { raw, r, order })
        }?;
        stream.end_stage("copies")
    }
}

impl<T> fmt::Display for Upper<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("copy")
    }
}
