use host::Context;
use host::kernel::Grid;
use kernels::{BLOCK_SUM, FAULTY_REVERSE, HALVE, SHARED_BYTES, THREADS};
use std::io::Write;
use tutorial::{normalize, run};

/// The emulator, and the GPU if there is one.
fn devices() -> Vec<Context> {
    match Context::cuda(0) {
        Err(host::Error::NoGpu(cause)) => {
            // Unlike `eprintln`, this is shown for a test that passes.
            let _ = writeln!(std::io::stderr(), "the GPU is skipped: {cause}");
            vec![Context::emulator()]
        }
        gpu => vec![Context::emulator(), gpu.unwrap()],
    }
}

#[test]
fn every_element_is_halved() {
    for ctx in &devices() {
        let halves = unsafe { run(ctx, HALVE, Grid::new(2, THREADS), &[3.0; 1000]) };
        assert_eq!(halves.unwrap(), [1.5; 1000]);
    }
}

#[test]
fn every_thread_gets_its_blocks_sum() {
    let values: Vec<f32> = (0..256u16).map(f32::from).collect();
    let grid = Grid::new(2, THREADS).shared_bytes(SHARED_BYTES);
    for ctx in &devices() {
        let sums = unsafe { run(ctx, BLOCK_SUM, grid, &values) };
        assert_eq!(sums.unwrap(), [[8128.0; 128], [24512.0; 128]].concat());
    }
}

#[test]
fn a_vector_of_any_length_becomes_a_unit_one() {
    for ctx in &devices() {
        for len in [0, 1, 127, 1025, 5000] {
            let values: Vec<f32> = (1..=len).map(|i: u16| f32::from(i).sin()).collect();
            let norm = values.iter().map(|&x| f64::from(x).powi(2)).sum::<f64>().sqrt();
            for (unit, value) in normalize(ctx, &values).unwrap().into_iter().zip(values) {
                assert!((f64::from(unit / value) * norm - 1.0).abs() < 1e-6);
            }
        }
        assert_eq!(normalize(ctx, &[0.0; 3]).unwrap(), [0.0; 3]);
    }
}

/// The faults that the tutorial shows. The emulator checks a launch's promise, so breaking it there does no harm.
#[test]
fn the_emulator_names_each_fault() {
    let ctx = &Context::emulator();
    let grid = Grid::new(1, THREADS).shared_bytes(4 * THREADS);
    for (kernel, len) in [(FAULTY_REVERSE, 128), (BLOCK_SUM, 100)] {
        let fault = unsafe { run(ctx, kernel, grid, &vec![1.0; len]) }.unwrap_err().to_string();
        assert!(include_str!("../../docs/tutorial.md").contains(&fault), "{fault}");
    }
}
