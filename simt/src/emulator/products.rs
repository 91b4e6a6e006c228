//! `wgmma`. A product reads its operands as late as the hardware may: when the warp waits for it.

use super::fault::fault;
use super::pending::{Format, Left, Products};
use super::tensor;
use super::thread::Thread;
use crate::hardware::{WARP_SIZE, accumulator_position};
use std::array::from_fn;

impl Thread<'_> {
    /// Takes the accumulators, and leaves NaN so that a use before the wait shows.
    pub fn begin_products(&self, accumulators: &mut [f32]) {
        self.require_hopper();
        self.products.borrow_mut().accumulators = accumulators.into();
        accumulators.fill(f32::NAN);
    }

    /// Keeps this lane's part of A for the next product.
    pub fn left_in_registers(&self, own: [u32; 4]) -> Left {
        let (index, mut fragments) = (self.products.borrow().started.len(), self.fragments().borrow_mut());
        if fragments.len() <= index {
            fragments.resize(index + 1, [[0; 4]; 32]);
        }
        fragments[index][(self.index % WARP_SIZE) as usize] = own;
        Left::Registers(index)
    }

    pub fn start_product(&self, format: Format, a: Left, b: u64, accumulate: bool) {
        self.products.borrow_mut().started.push((format, a, b, accumulate));
    }

    pub fn commit_products(&self) {
        let mut products = self.products.borrow_mut();
        products.committed = products.started.len();
    }

    #[track_caller]
    pub fn finish_products(&self, results: &mut [f32]) {
        let Products { accumulators, started, committed } = self.products.take();
        if accumulators.len() != results.len() || committed != started.len() {
            fault(format_args!("wgmma needs a fence before its products, and a commit after them"));
        }
        // Each 32 accumulators stand for 64 rows of B.
        for (part, &own) in accumulators.as_chunks::<32>().0.iter().enumerate() {
            let finished: [f32; 32] = self.collective(own, |lanes| {
                let mut c = [[0.0; 64]; 16];
                for (lane, index) in (0..32).flat_map(|lane| (0..32).map(move |index| (lane, index))) {
                    let (row, column) = accumulator_position(lane, index);
                    c[row as usize][column as usize] = lanes[lane as usize][index as usize];
                }
                for &(format, a, b, accumulate) in &started {
                    if !accumulate {
                        c = [[0.0; 64]; 16];
                    }
                    let (a, b) = (self.left(a), self.operand(b, 64 * part as u32));
                    match format {
                        Format::Fp16 => {
                            tensor::accumulate(&tensor::unpack_rows(a), &tensor::unpack_rows(b), &mut c)
                        }
                        Format::Tf32 => {
                            tensor::accumulate_tf32(&a.map(words_as_f32), &b.map(words_as_f32), &mut c)
                        }
                    }
                }
                tensor::fragments(&c)
            });
            results[32 * part..][..32].copy_from_slice(&finished);
        }
    }

    /// This warp's 16 rows of A.
    fn left(&self, a: Left) -> [[[u32; 4]; 2]; 16] {
        match a {
            Left::Shared(descriptor) => self.operand(descriptor, self.index / WARP_SIZE % 4 * 16),
            Left::Registers(index) => {
                let lanes = self.fragments().borrow()[index];
                from_fn(|row| from_fn(|chunk| from_fn(|t| lanes[row % 8 * 4 + t][row / 8 + 2 * chunk])))
            }
        }
    }

    fn operand<const N: usize>(&self, descriptor: u64, first_row: u32) -> [[[u32; 4]; 2]; N] {
        from_fn(|row| {
            [0, 1].map(|chunk| {
                let address = chunk_address(descriptor, first_row + row as u32, chunk);
                let words = self.load_shared(address);
                if let Some((writer, time)) = self.block.shared.writer(address)
                    && self.block.fenced[writer as usize].get() <= time
                {
                    fault(format_args!(
                        "wgmma reads what thread {writer} wrote at {address} with no `fence_shared`"
                    ));
                }
                words
            })
        })
    }
}

/// The address of one of a row's two chunks, as the hardware decodes it from an operand's descriptor.
fn chunk_address(descriptor: u64, row: u32, chunk: u32) -> u32 {
    let plain = descriptor as u32 % 0x4000 * 16 + row * 128 + chunk * 16;
    plain ^ (plain / 128 % 8 * 16)
}

fn words_as_f32(row: [[u32; 4]; 2]) -> [f32; 8] {
    from_fn(|k| f32::from_bits(row[k / 4][k % 4]))
}
