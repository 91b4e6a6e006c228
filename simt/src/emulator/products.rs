//! `wgmma`. A product reads its operands as late as the hardware may: when the warp waits for it.

use super::fault;
use super::tensor::{self, Rows};
use super::thread::Thread;
use crate::mma::accumulator_position;
use crate::warp::WARP_SIZE;
use crate::wgmma::Operand;

/// The products that a thread has started and not yet waited for.
#[derive(Default)]
pub(super) struct Products {
    accumulators: Option<[f32; 32]>,
    started: Vec<(Operand, Operand, bool)>,
    committed: usize,
}

impl Thread<'_> {
    /// Takes the accumulators, and leaves NaN so that a use before the wait shows.
    pub fn begin_products(&self, accumulators: &mut [f32; 32]) {
        self.require_hopper();
        self.products.borrow_mut().accumulators = Some(std::mem::replace(accumulators, [f32::NAN; 32]));
    }

    pub fn start_product(&self, a: Operand, b: Operand, accumulate: bool) {
        self.products.borrow_mut().started.push((a, b, accumulate));
    }

    pub fn commit_products(&self) {
        let mut products = self.products.borrow_mut();
        products.committed = products.started.len();
    }

    #[track_caller]
    pub fn finish_products(&self) -> [f32; 32] {
        let Products { accumulators, started, committed } = self.products.take();
        let Some(accumulators) = accumulators.filter(|_| committed == started.len()) else {
            fault(format_args!("wgmma needs a fence before its products, and a commit after them"));
        };
        self.collective(accumulators, |lanes| {
            let mut c = [[0.0; 64]; 16];
            for (lane, index) in (0..32).flat_map(|lane| (0..32).map(move |index| (lane, index))) {
                let (row, column) = accumulator_position(lane, index);
                c[row as usize][column as usize] = lanes[lane as usize][index as usize];
            }
            let first_row = self.index / WARP_SIZE % 4 * 16;
            for &(a, b, accumulate) in &started {
                if !accumulate {
                    c = [[0.0; 64]; 16];
                }
                tensor::accumulate(&self.operand(a, first_row), &self.operand(b, 0), &mut c);
            }
            tensor::fragments(&c)
        })
    }

    fn operand<const N: usize>(&self, operand: Operand, first_row: u32) -> Rows<N> {
        tensor::unpack_rows(std::array::from_fn(|row| {
            [0, 1].map(|chunk| {
                let address = operand.chunk_address(first_row + row as u32, chunk);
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
        }))
    }
}
