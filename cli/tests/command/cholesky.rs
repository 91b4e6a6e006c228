//! What `cholesky` computes, reports and writes.

use crate::Sandbox;
use serde_json::json;
use std::fs;

const A: [f64; 4] = [4.0, 2.0, 2.0, 10.0];
const L: [f64; 4] = [2.0, 0.0, 1.0, 3.0];
const U: [f64; 4] = [2.0, 1.0, 0.0, 3.0];

#[test]
fn outputs_keep_the_batch_dimensions_and_the_type() {
    let sandbox = Sandbox::new();
    sandbox.write_npy("a.npy", &[2, 3, 2, 2], &A.map(|x| x as f32).repeat(6));
    let outcome = sandbox.run("cholesky a.npy -o l.npy --device emulator").succeeds();
    assert!(
        outcome.stdout.starts_with("device    emulator\nshape     2 × 3 × 2 × 2, f32, accurate\ntime      ")
    );
    assert!(
        outcome.stdout.ends_with("residual  0.00 eps\n")
            && outcome.stderr.contains("running on the CPU emulator")
    );
    assert_eq!(sandbox.read_npy::<f32>("l.npy"), (vec![2, 3, 2, 2], L.map(|x| x as f32).repeat(6)));

    sandbox.run("cholesky a.npy -o l.npy --upper --dtype f64").succeeds();
    assert_eq!(sandbox.read_npy::<f64>("l.npy").1, U.repeat(6));
}

#[test]
fn a_failed_matrix_is_named_and_the_others_are_written() {
    let sandbox = Sandbox::new();
    sandbox.write_npy("a.npy", &[3, 2, 2], &[A, [1.0; 4], [f64::NAN; 4]].concat());
    let message = "error: matrix 1 of 3 is not positive definite: pivot 2 is not positive; try --jitter\n";
    let report = sandbox.run("cholesky a.npy -o l.npy --json").fails(1, message).json();
    assert_eq!(report["failures"][0]["pivot"], 2);
    assert_eq!(
        report["failures"][1],
        json!({"matrix": 2, "pivot": null, "cause": "is not finite: it holds a NaN or an infinity"})
    );
    assert_eq!(report["residual_eps"], 0.0);
    let (_, l) = sandbox.read_npy::<f64>("l.npy");
    assert!(l[..4] == L && l[4..].iter().all(|value| value.is_nan()));
}

#[test]
fn triangles_that_disagree_are_refused_unless_one_is_chosen_or_zero() {
    let sandbox = Sandbox::new();
    sandbox.write_npy("a.npy", &[2, 2], &[4.0, 7.5, 2.0, 10.0]);
    sandbox
        .run("cholesky a.npy")
        .fails(2, "not symmetric: row 2, column 1 is 2.0, but row 1, column 2 is 7.5; say which");
    sandbox.run("cholesky a.npy --triangle upper").fails(1, "pivot 2");
    sandbox.run("cholesky a.npy --triangle lower --upper -o u.npy").succeeds();
    assert_eq!(sandbox.read_npy::<f64>("u.npy").1, U);

    sandbox.write_npy(
        "a.npy",
        &[3, 2, 2],
        &[[4.0, 0.0, 2.0, 10.0], [4.0, 2.0, 0.0, 10.0], [4.0, 2.000001, 2.0, 10.0]].concat(),
    );
    sandbox.run("cholesky a.npy -o l.npy").succeeds();
    assert_eq!(sandbox.read_npy::<f64>("l.npy").1, L.repeat(3));
}

#[test]
fn empty_input_gives_empty_output() {
    let sandbox = Sandbox::new();
    for shape in [vec![0, 0], vec![0, 3, 3], vec![4, 0, 0]] {
        sandbox.write_npy::<f64>("a.npy", &shape, &[]);
        sandbox.run("cholesky a.npy -o l.npy --upper").succeeds();
        assert_eq!(sandbox.read_npy::<f64>("l.npy"), (shape, vec![]));
    }
}

#[test]
fn bad_usage_leaves_an_older_output_alone() {
    let sandbox = Sandbox::new();
    sandbox.write_npy("a.npy", &[2, 2, 2], &A.repeat(2));
    sandbox.write_npy("wide.npy", &[1, 4], &A);
    sandbox.write("l.npy", "older");
    sandbox.run("cholesky missing.npy -o l.npy").fails(2, "missing.npy: No such file");
    sandbox.run("cholesky wide.npy -o l.npy").fails(2, "needs square matrices, but the file holds 1 × 4");
    sandbox.run("cholesky a.npy -o l.npy --precision tf32").fails(2, "is for f32 only");
    sandbox.run("cholesky a.npy -o l.npy --device tpu").fails(2, "expected auto, cuda, cuda:N or emulator");
    sandbox.run("cholesky a.npy -o l.npy --device cuda:999").fails(3, "GPU");
    sandbox.run("cholesky a.npy -o l.mtx").fails(2, "holds one matrix; write a batch to .npy");
    sandbox.run("cholesky a.npy -o l.txt").fails(2, "must end in .npy, .mtx, .csv or .tsv");
    sandbox.run("cholesky a.npy -o nowhere/l.npy").fails(2, "cannot write in nowhere");
    assert_eq!(fs::read_to_string(sandbox.path("l.npy")).unwrap(), "older");
    assert_eq!(fs::read_dir(sandbox.path("")).unwrap().count(), 3);
}
