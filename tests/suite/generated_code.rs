//! What the compilers made of the kernels.

use crate::PROBES;
use crate::harness::Suite;
use host::unstable::images;
use simt::{Architecture, Image};

pub fn register(suite: &mut Suite) {
    let no_ptxas = images().iter().any(|image| image.report.is_empty()).then_some("built without ptxas");
    suite.add_plain("code::tuned_kernels_do_not_spill".into(), no_ptxas, tuned_kernels_do_not_spill);
    suite.add_plain("code::no_collective_is_copied".into(), None, no_collective_is_copied);
    suite.add_plain("code::kernels_use_the_intended_instructions".into(), None, intended_instructions);
}

fn tuned() -> Vec<&'static Image> {
    let tuned: Vec<_> = images()
        .iter()
        .filter(|image| {
            ["CHOLESKY", "FUSED", "SOLVE", "QR", "EIGH"].iter().any(|family| image.name.starts_with(family))
        })
        .collect();
    assert!(tuned.len() > 20);
    tuned
}

fn tuned_kernels_do_not_spill() {
    for Image { name, architecture, report, .. } in tuned() {
        // The strip kernels keep half of all registers for the matrix, and ptxas sets aside a few words that
        // last for a whole task. That must stay under the size of one fragment.
        let is_strips =
            ["QR_STRIPS", "QR_APPLY", "QR_TRIANGLES"].iter().any(|family| name.starts_with(family));
        let allowed = if !is_strips {
            0
        } else if name.ends_with("F64") {
            255
        } else {
            127
        };
        let (before, _) = report.split_once(" bytes stack frame").unwrap();
        let clean = before.rsplit(' ').next().unwrap().parse::<u32>().unwrap() <= allowed;
        // ptxas's notices C75xx say that it had to serialise `wgmma`.
        assert!(clean && !report.contains("(C75"), "{name} for {architecture:?}:\n{report}");
    }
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
        let images = PROBES.iter().filter(|image| image.name == name);
        assert_eq!(
            images.map(|image| image.ptx.matches(instruction).count()).collect::<Vec<_>>(),
            [4, 4],
            "{name}"
        );
    }
}

fn intended_instructions() {
    let uses = |name: &str, architecture: Architecture, instructions: &[&str]| {
        let image =
            images().iter().find(|image| image.name == name && image.architecture == architecture).unwrap();
        for instruction in instructions {
            assert!(image.ptx.contains(instruction), "{name} for {architecture:?} lacks {instruction}");
        }
    };
    uses(
        "CHOLESKY_WARP_F32",
        Architecture::Sm90a,
        &["ld.shared.v4.f32", "st.global.v4.f32", "cp.async.cg", "fma.rn.f32"],
    );
    uses("CHOLESKY_PERSISTENT_F32", Architecture::Sm90a, &["wgmma.mma_async", "cp.async.bulk"]);
    uses("CHOLESKY_PERSISTENT_F32", Architecture::Sm80, &["mma.sync.aligned.m16n8k16", "ldmatrix"]);
    uses("CHOLESKY_PERSISTENT_F64", Architecture::Sm90a, &["mma.sync.aligned.m16n8k8", "cp.async.bulk"]);
    uses("CHOLESKY_PERSISTENT_F64", Architecture::Sm80, &["mma.sync.aligned.m8n8k4"]);
    uses(
        "QR_STRIPS_4_F32",
        Architecture::Sm80,
        &["mma.sync.aligned.m16n8k8.row.col.f32.tf32", "cp.async.cg"],
    );
    uses("QR_STRIPS_2_F64", Architecture::Sm90a, &["mma.sync.aligned.m16n8k8.row.col.f64"]);
    for Image { name, ptx, .. } in tuned() {
        for unwanted in [".local", "call.uni", "trap;"] {
            assert!(!ptx.contains(unwanted), "{name} has `{unwanted}`");
        }
    }
}
