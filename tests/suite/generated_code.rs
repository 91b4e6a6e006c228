//! What the compilers made of the kernels.

use crate::PROBES;
use crate::harness::Suite;
use host::unstable::images;
use simt::Architecture;

pub fn register(suite: &mut Suite) {
    let no_ptxas = images().iter().any(|image| image.report().is_none()).then_some("built without ptxas");
    suite.add_plain("code::kernels_do_not_spill".into(), no_ptxas, kernels_do_not_spill);
    suite.add_plain("code::no_collective_is_copied".into(), None, no_collective_is_copied);
    suite.add_plain("code::kernels_use_the_intended_instructions".into(), None, intended_instructions);
}

/// QR's block-column kernels and its widest narrow one, f64's persistent Cholesky, f32's `trsm`, three of eigh's reductions and some
/// of LU's kernels fill their registers with tiles or a matrix, and ptxas sets aside a few words. No other kernel may have a stack frame.
const MAY_SPILL: [&str; 11] = [
    "geqrf_",
    "ormqr_",
    "cholesky_persistent_f64",
    "trsm_f32",
    "sytrd_triangle_",
    "sytrd_streamed_f32",
    "sb2st_f32",
    "lu_block_",
    "lu_tiny_10_f32",
    "qr_narrow_short_16",
    "lu_warp_solve_f32",
];

fn kernels_do_not_spill() {
    let mut needed = [false; MAY_SPILL.len()];
    for image in images() {
        let (name, report) = (image.name(), image.report().unwrap());
        let (before, _) = report.split_once(" bytes stack frame").unwrap();
        let bytes: u32 = before.rsplit(' ').next().unwrap().parse().unwrap();
        let exception = MAY_SPILL.iter().position(|prefix| name.starts_with(prefix));
        exception.inspect(|&index| needed[index] |= bytes > 0);
        // An exception must stay under the size of one fragment.
        let allowed = exception.map_or(0, |_| if name.ends_with("f64") { 255 } else { 127 });
        // ptxas's notices C75xx say that it had to serialise `wgmma`.
        assert!(
            bytes <= allowed && !report.contains("(C75"),
            "{name} for {:?}:\n{report}",
            image.architecture()
        );
    }
    assert_eq!(needed, [true; MAY_SPILL.len()], "one of {MAY_SPILL:?} is no exception any more");
}

fn no_collective_is_copied() {
    let probes = [
        ("AROUND_BLOCK_BARRIER", "bar.sync"),
        ("AROUND_WARP_BARRIER", "bar.warp.sync"),
        ("AROUND_SHUFFLE", "shfl.sync"),
        ("AROUND_VOTE", "vote.sync"),
        ("AROUND_PATCHES", "ldmatrix.sync"),
        ("AROUND_PRODUCT", "mma.sync"),
    ];
    for (name, instruction) in probes {
        let images = PROBES.iter().filter(|image| image.name() == name);
        assert_eq!(
            images.map(|image| image.ptx().matches(instruction).count()).collect::<Vec<_>>(),
            [4, 4],
            "{name}"
        );
    }
}

fn intended_instructions() {
    let uses = |name: &str, architecture: Architecture, instructions: &[&str]| {
        let image = images()
            .iter()
            .find(|image| image.name() == name && image.architecture() == architecture)
            .unwrap();
        for instruction in instructions {
            assert!(image.ptx().contains(instruction), "{name} for {architecture:?} lacks {instruction}");
        }
    };
    uses(
        "cholesky_warp_f32",
        Architecture::Sm90a,
        &["ld.shared.v4.f32", "st.global.v4.f32", "cp.async.cg", "fma.rn.f32"],
    );
    uses(
        "gemm_fp16x3_f32",
        Architecture::Sm90a,
        &["m64n128k16.f32.f16", "cp.async.bulk", "st.global.v2.f32"],
    );
    uses("gemm_tf32x3_f32", Architecture::Sm90a, &["m64n128k8.f32.tf32", "cp.async.bulk"]);
    uses("gemm_tf32x3_f32", Architecture::Sm80, &["mma.sync.aligned.m16n8k8", "ldmatrix", "cp.async.cg"]);
    uses("gemm_split_k_f32", Architecture::Sm90a, &["m64n128k8.f32.tf32", "cp.async.bulk", "cp.async.cg"]);
    uses("wide_larfb_f32", Architecture::Sm90a, &["m64n128k16.f32.f16", "cp.async.bulk", "ld.global.v2.f32"]);
    uses("cholesky_persistent_f32", Architecture::Sm90a, &["wgmma.mma_async", "cp.async.bulk"]);
    uses("cholesky_persistent_fp16_f32", Architecture::Sm90a, &["wgmma.mma_async", "cp.async.bulk"]);
    uses("cholesky_persistent_f32", Architecture::Sm80, &["mma.sync.aligned.m16n8k16", "ldmatrix"]);
    uses("cholesky_persistent_f64", Architecture::Sm90a, &["mma.sync.aligned.m16n8k8", "cp.async.bulk"]);
    uses("cholesky_persistent_f64", Architecture::Sm80, &["mma.sync.aligned.m8n8k4"]);
    uses(
        "geqrf_4_slots_f32",
        Architecture::Sm80,
        &["mma.sync.aligned.m16n8k8.row.col.f32.tf32", "cp.async.cg"],
    );
    uses("geqrf_2_slots_f64", Architecture::Sm90a, &["mma.sync.aligned.m16n8k8.row.col.f64"]);
    for image in images() {
        let (name, ptx) = (image.name(), image.ptx());
        for unwanted in [".local", "call.uni", "trap;"] {
            assert!(!ptx.contains(unwanted), "{name} has `{unwanted}`");
        }
        let flips_sign = |line: &&str| {
            line.contains("xor.b")
                && [i64::from(i32::MIN), i64::MIN].iter().any(|bit| line.ends_with(&format!(" {bit};")))
        };
        let flips = ptx.lines().filter(flips_sign).count();
        assert!(flips <= 48, "{name} negates {flips} values as integers, which no multiply-add takes in");
    }
}
