//! Sizes a plan's workspace, and carves it into arrays.

use gpu_kernels::Matrices;
use simt::Global;

/// cuBLAS wants this of its workspace, and it is enough for everything else.
const ALIGNMENT: u64 = 256;

/// Hands out consecutive aligned arrays. The same code sizes a workspace and lays it out, so the two agree.
pub(crate) struct Carver {
    next: u64,
}

impl Carver {
    pub fn new(start: Global<u8>) -> Self {
        Self { next: start.address() }
    }

    /// The bytes that `carve` takes, wherever the workspace starts.
    pub fn measure<R>(carve: impl FnOnce(&mut Self) -> R) -> usize {
        let mut carver = Self { next: 1 };
        carve(&mut carver);
        carver.next as usize - 1
    }

    pub fn matrices<T: Copy>(&mut self, count: u32, rows: u32, columns: u32) -> Matrices<T> {
        Matrices::dense(self.take(count as usize * rows as usize * columns as usize), rows, columns)
    }

    /// The same, where a single matrix serves a whole batch.
    pub fn one_or_all<T: Copy>(&mut self, count: u32, rows: u32, columns: u32) -> Matrices<T> {
        let matrices = self.matrices(count, rows, columns);
        if count == 1 { Matrices { batch_stride: 0, ..matrices } } else { matrices }
    }

    pub fn take<T>(&mut self, len: usize) -> Global<T> {
        let start = self.next.next_multiple_of(ALIGNMENT);
        self.next = start + (len * size_of::<T>()) as u64;
        Global::new(start)
    }
}
