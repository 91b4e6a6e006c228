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

    pub fn take<T>(&mut self, len: usize) -> Global<T> {
        let start = self.next.next_multiple_of(ALIGNMENT);
        self.next = start + (len * size_of::<T>()) as u64;
        Global::new(start)
    }
}

/// How a batch is cut up, so that its workspace is bounded and its grids are within limits.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Chunks {
    count: usize,
    size: usize,
    pub workspace_bytes: usize,
}

impl Chunks {
    /// Far inside the limits of a grid, and of the kernels' 32-bit indices.
    const MOST: usize = 1 << 24;
    /// A chunk's workspace is at most half the size of the input plus this, unless one matrix needs more.
    const ALLOWANCE: usize = 192 << 20;
    /// Beyond this much workspace, larger chunks are no faster.
    const LIMIT: usize = 2 << 30;

    /// Equal chunks of at most `most` matrices, each of which has `matrix_bytes` of input.
    pub fn new(
        count: usize,
        matrix_bytes: usize,
        most: usize,
        workspace_bytes: impl Fn(u32) -> usize,
    ) -> Self {
        let budget = (count.saturating_mul(matrix_bytes) / 2 + Self::ALLOWANCE).min(Self::LIMIT);
        let (one, two) = (workspace_bytes(1), workspace_bytes(2));
        // Alignment can hide a little of what each further matrix takes, hence the margin.
        let fitting = if one == 0 { Self::MOST } else { 1 + budget.saturating_sub(one) / (two - one + 2048) };
        let size = count.div_ceil(count.div_ceil(fitting.min(most).clamp(1, Self::MOST)).max(1));
        Self { count, size, workspace_bytes: if size == 0 { 0 } else { workspace_bytes(size as u32) } }
    }

    /// If there are several, makes them whole multiples of the matrices that run at once.
    pub fn in_waves(self, wave: usize) -> Self {
        let rounds = (wave..self.count).contains(&self.size);
        Self { size: if rounds { self.size / wave * wave } else { self.size }, ..self }
    }

    /// The first matrix and the count of each chunk.
    pub fn each(self) -> impl Iterator<Item = (i64, u32)> {
        (0..self.count)
            .step_by(self.size.max(1))
            .map(move |first| (first as i64, self.size.min(self.count - first) as u32))
    }
}

#[cfg(test)]
mod tests {
    use super::Chunks;

    #[test]
    fn only_a_batch_that_is_cut_anyway_is_cut_into_waves() {
        let sizes = |most| -> Vec<u32> {
            Chunks::new(640, 0, most, |_| 0).in_waves(132).each().map(|(_, count)| count).collect()
        };
        assert_eq!(sizes(640), [640]);
        assert_eq!(sizes(400), [264, 264, 112]);
        assert_eq!(sizes(128), [128; 5]);
    }
}
