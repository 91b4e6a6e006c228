//! Cuts a batch into chunks, so that its workspace is bounded and its grids are within CUDA's limits.

/// What an operation asks of its chunks.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    /// The workspace that a call may take for each matrix of the whole batch, in bytes.
    pub allowance: usize,
    /// The most matrices in a chunk.
    pub most: usize,
    /// If there are several chunks, each is a multiple of this: the matrices that run at once.
    pub wave: usize,
}

impl Limits {
    pub const NONE: Self = Self { allowance: 0, most: usize::MAX, wave: 1 };

    pub fn at_most(self, most: usize) -> Self {
        Self { most: most.min(self.most), ..self }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Chunks {
    count: usize,
    /// The matrices in each but the last.
    pub size: usize,
}

impl Chunks {
    /// Far inside the limits of a grid, and of the kernels' 32-bit indices.
    const MOST: usize = 1 << 24;
    /// The workspace that every call may take beside its allowance. One matrix may need more, and gets it.
    const BASE_BYTES: usize = 192 << 20;
    /// Beyond this much workspace, larger chunks are no faster.
    const MOST_BYTES: usize = 2 << 30;

    /// Chunks of about equal size.
    pub fn new(count: usize, limits: Limits, workspace_bytes: impl Fn(u32) -> usize) -> Self {
        let budget =
            count.saturating_mul(limits.allowance).saturating_add(Self::BASE_BYTES).min(Self::MOST_BYTES);
        // Children share memory, so a workspace may grow slowly at first. Bisection assumes only that it grows.
        let mut too_many = count.min(limits.most).clamp(1, Self::MOST) + 1;
        let (mut fitting, mut tried) = (1, too_many - 1);
        while tried > fitting {
            (fitting, too_many) =
                if workspace_bytes(tried as u32) <= budget { (tried, too_many) } else { (fitting, tried) };
            tried = fitting.midpoint(too_many);
        }
        let size = count.div_ceil(count.div_ceil(fitting).max(1));
        let is_rounded = (limits.wave..count).contains(&size);
        Self { count, size: if is_rounded { size / limits.wave * limits.wave } else { size } }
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
    use super::{Chunks, Limits};

    #[test]
    fn only_a_batch_that_is_cut_anyway_is_cut_into_waves() {
        let sizes = |most| -> Vec<u32> {
            Chunks::new(640, Limits { most, wave: 132, ..Limits::NONE }, |_| 0)
                .each()
                .map(|(_, count)| count)
                .collect()
        };
        assert_eq!(sizes(640), [640]);
        assert_eq!(sizes(400), [264, 264, 112]);
        assert_eq!(sizes(128), [128; 5]);
    }

    #[test]
    fn a_workspace_that_grows_late_stays_within_the_budget() {
        let bytes = |count: u32| (count as usize * (8 << 20)).max(100 << 20);
        assert_eq!(Chunks::new(240, Limits::NONE, bytes).size, 24);
    }

    #[test]
    fn tiny_matrices_fill_the_budget() {
        let bytes = |count: u32| 256 + (100 * count as usize).next_multiple_of(256);
        assert_eq!(Chunks::new(1_500_000, Limits::NONE, bytes).size, 1_500_000);
        let size = Chunks::new(100_000_000, Limits::NONE, bytes).size as u32;
        assert!((Chunks::BASE_BYTES * 9 / 10..=Chunks::BASE_BYTES).contains(&bytes(size)));
    }
}
