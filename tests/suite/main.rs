//! One suite for every device: the emulator and a GPU, each with Hopper's code and with sm_80's.
//!
//! A test is named `DEVICE::TOPIC::…`, so `cargo test --test suite -- gpu` picks a device. Tests that
//! need a GPU or the public matrices are listed as ignored where those are missing.
#![allow(clippy::undocumented_unsafe_blocks)]

mod bias;
mod cholesky;
mod columns;
mod eigh;
mod gemm;
mod generated_code;
mod harness;
mod lu;
mod operations;
mod product;
mod qr;
mod soak;
mod solves;
mod svd;

use harness::Suite;
use std::process::ExitCode;

/// The compiled probes.
static PROBES: &[simt::Image] = include!(concat!(env!("OUT_DIR"), "/probes.rs"));

fn main() -> ExitCode {
    soak::serve_as_neighbour();
    let mut suite = Suite::new();
    generated_code::register(&mut suite);
    operations::register(&mut suite);
    gemm::register(&mut suite);
    bias::register(&mut suite);
    cholesky::register(&mut suite);
    solves::register(&mut suite);
    qr::register(&mut suite);
    columns::register(&mut suite);
    eigh::register(&mut suite);
    svd::register(&mut suite);
    lu::register(&mut suite);
    product::register(&mut suite);
    soak::register(&mut suite);
    suite.run()
}
