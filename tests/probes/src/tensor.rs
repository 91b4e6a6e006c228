//! Tensor-core products. Each probe reads row-major A and B, and writes the row-major `1 + A·Bᵀ`.

use crate::Args;
use simt::mma::{self, accumulator_position};
use simt::thread::{sync_threads, thread_idx_x};
use simt::warp::{lane_id, sync_warp, warp_id};
use simt::wgmma::{self, Operand, swizzled};
use simt::{Global, Shared, bulk, is_hopper, kernel};

kernel! {
    /// 16 × 8 over 16 terms in FP16, with the operands loaded as patches.
    pub const MMA_F16: Kernel<Args> = mma_f16, max_threads = 32;
    /// 16 × 8 over 8 terms in TF32.
    pub const MMA_TF32: Kernel<Args> = mma_tf32, max_threads = 32;
    /// 8 × 8 over 4 terms in f64.
    pub const MMA_F64: Kernel<Args> = mma_f64, max_threads = 32;
    /// 16 × 8 over 8 terms in f64, on Hopper.
    pub const MMA_F64_WIDE: Kernel<Args> = mma_f64_wide, max_threads = 32;
    /// 64 × 64 over 64 terms in FP16, on Hopper. It writes the product alone after the sum.
    pub const WGMMA: Kernel<Args> = warpgroup, max_threads = 128;
    /// 64 × 128 over 64 terms in FP16, on Hopper.
    pub const WGMMA_WIDE_F16: Kernel<Args> = |args| wide_warpgroup(args, wgmma::f16_m64n128k16::<true>), max_threads = 128;
    /// The same over 32 terms in TF32.
    pub const WGMMA_WIDE_TF32: Kernel<Args> = |args| wide_warpgroup(args, wgmma::tf32_m64n128k8::<true>), max_threads = 128;
    /// Those two with A in registers.
    pub const WGMMA_REGISTERS_F16: Kernel<Args> =
        |args| from_registers(args, wgmma::f16_m64n128k16_from_registers::<true>), max_threads = 128;
    /// The second.
    pub const WGMMA_REGISTERS_TF32: Kernel<Args> =
        |args| from_registers(args, wgmma::tf32_m64n128k8_from_registers::<true>), max_threads = 128;
}

fn mma_f16(args: Args) {
    let (lane, chunks) = (lane_id(), Shared::<[u32; 4]>::base());
    chunks.at(lane).store(args.input.cast().at(lane).load());
    chunks.at(32 + lane).store(args.input.cast().at(32 + lane % 16).load());
    sync_warp();
    let a = mma::load_patches(chunks.at(lane % 16 * 2 + lane / 16));
    let b = mma::load_patches(chunks.at(32 + lane % 8 * 2 + lane / 8 % 2));
    store(args.output.cast(), 8, 0, mma::f16_m16n8k16(a, [b[0], b[1]], [1.0; 4]));
}

fn mma_tf32(args: Args) {
    let first = args.input.cast::<f32>().at(lane_id() / 4 * 8 + lane_id() % 4);
    let terms = |row: u32| [first.at(8 * row).load(), first.at(8 * row + 4).load()];
    let [[a, b], [c, d]] = mma::tf32_m16n8k8([terms(0), terms(8)], terms(16), [[1.0; 2]; 2]);
    store(args.output.cast(), 8, 0, [a, b, c, d]);
}

fn mma_f64(args: Args) {
    let input = args.input.cast::<f64>().at(lane_id());
    store(args.output.cast(), 8, 0, mma::f64_m8n8k4(input.load(), input.at(32).load(), [1.0; 2]));
}

fn mma_f64_wide(args: Args) {
    if is_hopper() {
        let first = args.input.cast::<f64>().at(lane_id() / 4 * 8 + lane_id() % 4);
        let terms = |row: u32| [first.at(8 * row).load(), first.at(8 * row + 4).load()];
        let [[a, b], [c, d]] = mma::f64_m16n8k8([terms(0), terms(8)], terms(16), [[1.0; 2]; 2]);
        store(args.output.cast(), 8, 0, [a, b, c, d]);
    }
}

fn warpgroup(args: Args) {
    if !is_hopper() {
        return;
    }
    let (warp, a) = (warp_id(), stage_rows(args, 128));
    let operands = |step: u32| (Operand::new(a, step), Operand::new(a.at(512), step));

    let mut sums = [1.0; 32];
    for pass in 0..2 {
        wgmma::fence(&mut sums);
        for step in 0..4 {
            let (left, right) = operands(step);
            match (pass, step) {
                (1, 0) => wgmma::f16_m64n64k16::<false>(&mut sums, left, right),
                _ => wgmma::f16_m64n64k16::<true>(&mut sums, left, right),
            }
        }
        wgmma::commit();
        wgmma::wait(&mut sums);
        store(args.output.cast().at(4096 * pass), 64, 16 * warp, sums);
    }
}

#[inline(always)]
fn wide_warpgroup(args: Args, product: impl Fn(&mut [f32; 64], Operand, Operand)) {
    if is_hopper() {
        let (warp, a, mut sums) = (warp_id(), stage_rows(args, 192), [1.0; 64]);
        wgmma::fence(&mut sums);
        for step in 0..4 {
            product(&mut sums, Operand::new(a, step), Operand::new(a.at(512), step));
        }
        wgmma::commit();
        wgmma::wait(&mut sums);
        store(args.output.cast(), 128, 16 * warp, sums);
    }
}

#[inline(always)]
fn from_registers(args: Args, product: impl Fn(&mut [f32; 64], [u32; 4], Operand)) {
    if is_hopper() {
        let (warp, b, mut sums) = (warp_id(), stage_rows(args, 192).at(512), [1.0; 64]);
        let first = args.input.at((16 * warp + lane_id() / 4) * 32 + lane_id() % 4);
        let a = [0, 8, 16, 24].map(|k| [0, 8 * 32, 4, 8 * 32 + 4].map(|offset| first.at(k + offset).load()));
        wgmma::fence(&mut sums);
        for step in 0..4 {
            product(&mut sums, a[step], Operand::new(b, step as u32));
        }
        wgmma::commit();
        wgmma::wait(&mut sums);
        store(args.output.cast(), 128, 16 * warp, sums);
    }
}

/// Copies the input's rows of 128 bytes to shared memory, for `wgmma`.
#[inline(always)]
fn stage_rows(args: Args, rows: u32) -> Shared<[u32; 4]> {
    for pass in 0..rows / 16 {
        let chunk = pass * 128 + thread_idx_x();
        Shared::<[u32; 4]>::base()
            .at(swizzled(chunk / 8, chunk % 8))
            .store(args.input.cast().at(chunk).load());
    }
    bulk::fence_shared();
    sync_threads();
    Shared::base()
}

#[inline(always)]
fn store<T: simt::Word, const N: usize>(to: Global<T>, columns: u32, first_row: u32, values: [T; N]) {
    for i in 0..N {
        let (row, column) = accumulator_position(lane_id(), i as u32);
        to.at((first_row + row) * columns + column).store(values[i]);
    }
}
