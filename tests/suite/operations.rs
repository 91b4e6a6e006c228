//! Each `simt` operation against the same expected values on both devices, which keeps the emulator honest.

use crate::PROBES;
use crate::harness::{On, Suite, message};
use approx::assert_ulps_eq;
use gpu_kernels::group::exchange_words;
use gpu_kernels::tile::Bits;
use half::f16;
use host::kernel::{Function, Grid};
use host::{Buffer, Context, Plain};
use probes::{Args, exchange, memory, tensor, threads};
use simt::{Architecture, Kernel};
use std::fmt::Debug;

pub fn register(suite: &mut Suite) {
    macro_rules! add {
        ($on:expr => $($test:ident),+) => { $(suite.add(concat!("simt::", stringify!($test)), $on, $test);)+ };
    }
    add!(On::All => indices, warp_operations, arithmetic, atomics, grid_barrier, ready_flags, relay, clock);
    add!(On::All => tf32_product, flag_in_data);
    add!(On::All => shared_memory, asynchronous_copies, f16_product, f64_product, products_truncate, bad_grids);
    add!(On::Native => bulk_copies, wide_f64_product, warpgroup_product, wide_warpgroup_products);
}

fn is_hopper(ctx: &Context) -> bool {
    host::unstable::properties(ctx).architecture == Architecture::Sm90a
}

/// Returns the input as the probe left it, and the output.
fn run_both<I: bytemuck::Pod, O: Plain>(
    ctx: &Context,
    kernel: Kernel<Args>,
    grid: Grid,
    input: &[I],
    len: usize,
) -> (Vec<u8>, Vec<O>) {
    let input = Buffer::<u8>::from_slice(ctx, bytemuck::cast_slice(input)).unwrap();
    let output = Buffer::<O>::zeros(ctx, len).unwrap();
    let args = Args { input: input.global().cast(), output: output.global().cast() };
    unsafe {
        Function::load(ctx, PROBES, kernel).unwrap().launch(ctx.stream(), grid.shared_bytes(24 << 10), args)
    }
    .unwrap();
    (input.to_vec().unwrap(), output.to_vec().unwrap())
}

fn run<I: bytemuck::Pod, O: Plain>(
    ctx: &Context,
    kernel: Kernel<Args>,
    grid: Grid,
    input: &[I],
    len: usize,
) -> Vec<O> {
    run_both(ctx, kernel, grid, input, len).1
}

/// Distinct words in no simple order.
fn words(len: u32) -> Vec<u32> {
    (1..=len).map(|i| i * 7919 % 10_007).collect()
}

fn indices(ctx: &Context) {
    let facts = |at: u32| [at % 96, at / 96, 96, 3, at % 32, at % 96 / 32, 7, is_hopper(ctx).into()];
    let found: Vec<u32> = run(ctx, threads::INDICES, Grid::new(3, 96), &[0], 3 * 96 * 8);
    assert_eq!(found, (0..3 * 96).flat_map(facts).collect::<Vec<_>>());
}

fn warp_operations(ctx: &Context) {
    let x = words(32);
    let ballot = (0..32).filter(|&lane| x[lane].is_multiple_of(3)).map(|lane| 1 << lane).sum();
    let largest = x.iter().map(|word| word << 20).max().unwrap();
    let results = |lane: usize| {
        [x[(lane + 5) % 32], x[lane ^ 9], ballot, (f64::from(x[31 - lane]) + 0.1).to_bits() as u32]
    };
    assert_eq!(
        run::<_, u32>(ctx, threads::WARP, Grid::new(1, 32), &x, 160),
        (0..32).flat_map(results).chain([largest; 32]).collect::<Vec<_>>()
    );
}

fn arithmetic(ctx: &Context) {
    let mut input =
        vec![0.0, -1.0, f64::INFINITY, f64::NAN, 1e-310, 1e-40, 1e300, 3e38, 1.0, 4.0, 65520.0, 1e-7];
    input.extend(words(20).iter().map(|&word| f64::from(word) / 37.0));
    let output: Vec<f64> = run(ctx, threads::ARITHMETIC, Grid::new(1, 32), &input, 32 * 9);
    for (&x, found) in input.iter().zip(output.chunks(9)) {
        let narrow = x as f32;
        for (x, found, is_f64) in [(x, found[0], true), (narrow.into(), found[1], false)] {
            match (x > 0.0 && x.is_finite(), is_f64) {
                (false, _) => assert!(found.is_nan(), "1/√{x} is {found}"),
                (true, true) => assert_ulps_eq!(found, x.sqrt().recip(), epsilon = 0.0, max_ulps = 2),
                (true, false) => {
                    assert_ulps_eq!(found as f32, x.sqrt().recip() as f32, epsilon = 0.0, max_ulps = 1)
                }
            }
        }
        if narrow.is_normal() && narrow.recip().is_normal() {
            assert_ulps_eq!(found[6], x.recip(), epsilon = 0.0, max_ulps = 1);
            assert_ulps_eq!(found[7] as f32, narrow.recip(), epsilon = 0.0, max_ulps = 1);
        }
        if narrow.is_normal() && narrow > 0.0 {
            assert_ulps_eq!(
                found[8] as f32,
                f64::from(narrow).sqrt().recip() as f32,
                epsilon = 0.0,
                max_ulps = 2
            );
        }
        let half = |x: f32| f16::from_f32(x).to_f64();
        let exact = [
            x.mul_add(x, -(x * x)),
            narrow.mul_add(narrow, -(narrow * narrow)).into(),
            half(narrow),
            half(-2.0 * narrow),
        ];
        assert_eq!(format!("{:?}", &found[2..6]), format!("{exact:?}"), "for {x}");
    }
}

fn atomics(ctx: &Context) {
    let values = words(5 * 64);
    let input = [&values[..], &[u32::MAX, 0]].concat();
    let (input, output) = run_both::<_, u32>(ctx, threads::ATOMICS, Grid::new(5, 64), &input, 2 + 320);
    assert_eq!(output, [vec![values.iter().sum(), 320], vec![1; 320]].concat());
    let extremes = [values.iter().min(), values.iter().max()].map(|value| value.unwrap().to_le_bytes());
    assert_eq!(input[4 * 320..], extremes.concat());
}

fn grid_barrier(ctx: &Context) {
    let mut rows = words(24 * 64);
    let output: Vec<u32> =
        run(ctx, threads::GRID_BARRIER, Grid::new(24, 64).cooperative(), &rows, 1 + 4 * rows.len());
    rows.rotate_left(3 * 64);
    assert_eq!(output[1 + 3 * rows.len()..], rows);
}

fn flag_in_data(ctx: &Context) {
    check::<f32>(ctx, exchange::EXCHANGE_F32, |word| word as f32 / 7.0);
    check::<f64>(ctx, exchange::EXCHANGE_F64, |word| f64::from(word) / 7.0);

    fn check<T: Bits + Plain + bytemuck::Pod + Debug>(
        ctx: &Context,
        kernel: Kernel<Args>,
        value: fn(u32) -> T,
    ) {
        let (groups, size) = (if ctx.is_emulator() { 2 } else { 20 }, exchange::GROUP_SIZE);
        let mut values: Vec<T> = words(groups * size * 32).into_iter().map(value).collect();
        let len = values.len() + (groups * exchange_words::<T>(size)) as usize;
        let found: Vec<T> = run(ctx, kernel, Grid::new(groups * size, 32).cooperative(), &values, len);
        for _ in 0..exchange::ROUNDS {
            let next = |at: usize| {
                let of = |member: usize| values[at / 160 * 160 + member % 5 * 32 + at % 32];
                (of(0) + of(1)) + (of(2) + of(3)) + of(4) - of(at / 32 + 1)
            };
            values = (0..values.len()).map(next).collect();
        }
        assert_eq!(found[..values.len()], values);
    }
}

fn ready_flags(ctx: &Context) {
    let (blocks, row) = (if ctx.is_emulator() { 40 } else { 5000 }, words(64));
    let output: Vec<u32> =
        run(ctx, threads::READY_FLAGS, Grid::new(blocks, 64), &row, 2 + (blocks as usize + 1) * 64);
    assert_eq!(output[output.len() - 64..], row.iter().map(|word| word * blocks).collect::<Vec<_>>());
}

fn relay(ctx: &Context) {
    let row: Vec<u64> = words(32).into_iter().map(|word| u64::from(word) << 32 | 1).collect();
    let output: Vec<u64> = run(ctx, threads::RELAY, Grid::new(20, 32).cooperative(), &row, 20 * 32);
    assert_eq!(output[19 * 32..], row.iter().map(|word| 20 * word).collect::<Vec<_>>());
}

fn clock(ctx: &Context) {
    let steps: Vec<u32> = run(ctx, threads::CLOCK, Grid::new(1, 32), &[0], 32);
    assert!(steps.iter().all(|step| (1..2_000_000_000).contains(step)), "{steps:?}");
}

/// The first 64 items of `width` words in reverse, each zeroed after `kept(index)` words, padded to 256 words.
fn reversed(input: &[u32], width: usize, kept: fn(usize) -> usize) -> Vec<u32> {
    let places = (0..64).rev().flat_map(|index| (0..width).map(move |word| (index, word)));
    let words = places.map(|(index, word)| if word < kept(index) { input[index * width + word] } else { 0 });
    words.chain(std::iter::repeat(0)).take(256).collect()
}

fn shared_memory(ctx: &Context) {
    let input = words(256);
    let expected = [1, 1, 1, 2, 2, 2, 4, 4, 4].map(|width| reversed(&input, width, |_| 4)).concat();
    assert_eq!(run::<_, u32>(ctx, memory::SHARED, Grid::new(1, memory::THREADS), &input, 9 * 256), expected);
}

fn asynchronous_copies(ctx: &Context) {
    let input = words(256);
    let expected = [1, 2, 4].map(|width| reversed(&input, width, |index| index % 5)).concat();
    assert_eq!(run::<_, u32>(ctx, memory::COPIES, Grid::new(1, memory::THREADS), &input, 3 * 256), expected);
}

/// On a GPU that is no Hopper, Hopper's probes write nothing.
fn on_hopper<T: Default>(ctx: &Context, expected: impl IntoIterator<Item = T>) -> Vec<T> {
    expected.into_iter().map(|value| if is_hopper(ctx) { value } else { T::default() }).collect()
}

fn bulk_copies(ctx: &Context) {
    let input = words(3 * 256);
    let found: Vec<u32> = run(ctx, memory::BULK_COPIES, Grid::new(1, memory::THREADS), &input, 3 * 256);
    assert_eq!(found, on_hopper(ctx, (0..3 * 256).map(|at| input[at ^ 128])));
}

/// A above B, of small integers whose products are exact, and `1 + A·Bᵀ`.
fn operands(rows: usize, columns: usize, terms: usize) -> (Vec<f64>, Vec<f64>) {
    let input: Vec<f64> =
        words(((rows + columns) * terms) as u32).iter().map(|word| f64::from(word % 31) - 15.0).collect();
    let dot = |i: usize, j: usize| {
        (0..terms).map(|k| input[i * terms + k] * input[(rows + j) * terms + k]).sum::<f64>()
    };
    let product = (0..rows * columns).map(|at| 1.0 + dot(at / columns, at % columns)).collect();
    (input, product)
}

fn run_f16(ctx: &Context, kernel: Kernel<Args>, threads: u32, input: &[f64], len: usize) -> Vec<f64> {
    let halves: Vec<u16> = input.iter().map(|&x| f16::from_f64(x).to_bits()).collect();
    run::<_, f32>(ctx, kernel, Grid::new(1, threads), &halves, len).into_iter().map(f64::from).collect()
}

fn f16_product(ctx: &Context) {
    let (input, expected) = operands(16, 8, 16);
    assert_eq!(run_f16(ctx, tensor::MMA_F16, 32, &input, 128), expected);
}

/// 1 + 1.75 ulp would round to 1 + 2 ulp.
fn products_truncate(ctx: &Context) {
    let mut input = vec![0.0; 24 * 16];
    (input[0], input[16 * 16]) = (1.75 / 4096.0, 1.0 / 2048.0);
    assert_eq!(run_f16(ctx, tensor::MMA_F16, 32, &input, 128)[0], f64::from(1.0 + f32::EPSILON));
}

fn tf32_product(ctx: &Context) {
    let product = |input: &[f32]| run::<_, f32>(ctx, tensor::MMA_TF32, Grid::new(1, 32), input, 128);
    let narrow = |values: Vec<f64>| values.into_iter().map(|x| x as f32).collect::<Vec<_>>();
    let (input, expected) = operands(16, 8, 8);
    let with_low_bits: Vec<f32> = narrow(input)
        .iter()
        .map(|&x| if x == 0.0 { x } else { f32::from_bits(x.to_bits() | 0x1fff) })
        .collect();
    assert_eq!(product(&with_low_bits), narrow(expected));

    let mut input = [0.0; 24 * 8];
    (input[0], input[16 * 8]) = (1.75, f32::EPSILON);
    assert_eq!(product(&input)[0], 1.0 + f32::EPSILON, "the sum is truncated");
}

fn f64_product(ctx: &Context) {
    let (input, expected) = operands(8, 8, 4);
    assert_eq!(run::<_, f64>(ctx, tensor::MMA_F64, Grid::new(1, 32), &input, 64), expected);
}

fn wide_f64_product(ctx: &Context) {
    let (input, expected) = operands(16, 8, 8);
    assert_eq!(
        run::<_, f64>(ctx, tensor::MMA_F64_WIDE, Grid::new(1, 32), &input, 128),
        on_hopper(ctx, expected)
    );
}

fn warpgroup_product(ctx: &Context) {
    let (input, sum) = operands(64, 64, 64);
    let expected = sum.iter().copied().chain(sum.iter().map(|value| value - 1.0));
    assert_eq!(run_f16(ctx, tensor::WGMMA, 128, &input, 2 * 4096), on_hopper(ctx, expected));
}

fn wide_warpgroup_products(ctx: &Context) {
    let (input, expected) = operands(64, 128, 64);
    for probe in [tensor::WGMMA_WIDE_F16, tensor::WGMMA_REGISTERS_F16] {
        assert_eq!(
            run_f16(ctx, probe, 128, &input, 8192),
            on_hopper(ctx, expected.clone()),
            "{}",
            probe.name
        );
    }

    let (input, expected) = operands(64, 128, 32);
    let with_low_bits = |&x: &f64| if x == 0.0 { 0 } else { (x as f32).to_bits() | 0x1fff };
    let input: Vec<u32> = input.iter().map(with_low_bits).collect();
    for probe in [tensor::WGMMA_WIDE_TF32, tensor::WGMMA_REGISTERS_TF32] {
        let found: Vec<f32> = run(ctx, probe, Grid::new(1, 128), &input, 8192);
        assert_eq!(found, on_hopper(ctx, expected.iter().map(|&x| x as f32)), "{}", probe.name);
    }
}

fn bad_grids(ctx: &Context) {
    let function = Function::load(ctx, PROBES, threads::GRID_BARRIER).unwrap();
    let args = Args { input: simt::Global::NULL, output: simt::Global::NULL };
    let launch = |grid| message(unsafe { function.launch(ctx.stream(), grid, args) });
    assert_eq!(
        launch(Grid::new(1, 48)),
        "kernel GRID_BARRIER takes whole warps, up to 64 threads, and not 48"
    );
    assert!(
        launch(Grid::new(1, 64).shared_bytes(1 << 20)).contains("asks for 1048576 bytes of shared memory")
    );
    assert!(launch(Grid::new(1 << 20, 64).cooperative()).starts_with("kernel GRID_BARRIER: "));
    assert_eq!(
        message(Function::load(ctx, &[], threads::WARP).map(drop)),
        "kernel WARP is not among these images"
    );
}
