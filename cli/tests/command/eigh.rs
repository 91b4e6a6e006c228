//! `eigh`.

use crate::Sandbox;
use checks::Symmetric;

#[test]
fn eigenpairs_keep_the_batch_dimensions() {
    let (sandbox, a) =
        (Sandbox::new(), [Symmetric::Random, Symmetric::Gram(3)].map(|kind| kind.generate::<f32>(60, 1)));
    sandbox.write_npy("a.npy", &[2, 1, 60, 60], &a.concat());
    let report = sandbox.run("eigh a.npy --values w.npy --vectors v.npy --json").succeeds().json();
    let ((w_shape, w), (v_shape, v)) = (sandbox.read_npy::<f32>("w.npy"), sandbox.read_npy::<f32>("v.npy"));
    assert_eq!((w_shape, v_shape), (vec![2, 1, 60], vec![2, 1, 60, 60]));
    let last = checks::eigh_error(&a[1], &w[60..], &v[3600..], false);
    assert!((last.residual..30.0).contains(&(report["residual_eps"].as_f64().unwrap() + 1e-9)));
    assert!((last.orthogonality..120.0).contains(&(report["orthogonality_eps"].as_f64().unwrap() + 1e-9)));
}

#[test]
fn one_matrix_goes_to_matrix_market() {
    let sandbox = Sandbox::new();
    sandbox.write_npy("a.npy", &[2, 2], &[3.0, 9.0, 0.0, -1.0]);
    let text = sandbox.run("eigh a.npy --triangle lower --values w.mtx").succeeds().stdout;
    assert!(text.contains("\nspectrum  -1.000000e0 to 3.000000e0\n"), "{text}");
    assert!(std::fs::read_to_string(sandbox.path("w.mtx")).unwrap().ends_with("\n2 1\n-1e0\n3e0\n"));
}

#[test]
fn what_cannot_be_decomposed_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write_npy("wide.npy", &[1, 2], &[1.0, 2.0]);
    sandbox
        .run("eigh wide.npy")
        .fails(2, "an eigendecomposition needs square matrices, but the file holds 1 × 2");
    sandbox.write_npy("skew.npy", &[2, 2], &[0.0, 1.0, -1.0, 0.0]);
    sandbox.run("eigh skew.npy").fails(2, "the matrix is not symmetric: row 2, column 1");
    sandbox.write_npy("nan.npy", &[2, 1, 1], &[2.0, f64::NAN]);
    sandbox.run("eigh nan.npy --values w.npy").fails(1, "matrix 1 of 2 is not finite");
    assert_eq!(format!("{:?}", sandbox.read_npy::<f64>("w.npy").1), "[2.0, NaN]");
}

#[test]
fn it_is_timed_and_tuned() {
    let sandbox = Sandbox::new();
    let report = sandbox.run("bench --op eigh 3x7 1x70 --stages --json").succeeds().json();
    assert!(report["rows"].as_array().unwrap().iter().all(|row| row["within_bound"] == true));
    assert!(
        report["rows"][1]["stages"]
            .as_array()
            .unwrap()
            .iter()
            .any(|stage| stage["name"] == "secular equation")
    );
    assert!(sandbox.run("tune --op eigh 2x20").succeeds().stdout.contains("jacobi (built in)"));
    sandbox.run("bench --op eigh 1x3x4").fails(2, "needs square matrices");
}

#[test]
fn eigenvalues_alone_are_timed_and_tuned() {
    let sandbox = Sandbox::new();
    let row = &sandbox.run("bench --op eigvalsh 2x70 --stages --json").succeeds().json()["rows"][0];
    assert!(row["within_bound"] == true && row["error_eps"].as_f64().unwrap() > 0.0, "{row}");
    assert!(row["stages"].as_array().unwrap().iter().any(|stage| stage["name"] == "bisection"));
    assert!(sandbox.run("tune --op eigvalsh 2x20").succeeds().stdout.contains("jacobi (built in)"));
}
