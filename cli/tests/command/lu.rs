//! `lu`, `inv` and `solve --general`.

use crate::Sandbox;
use std::fs;

#[test]
fn factors_keep_the_batch_dimensions() {
    let (sandbox, a) = (Sandbox::new(), checks::normal::<f32>(2 * 8 * 13, 1));
    sandbox.write_npy("a.npy", &[2, 1, 8, 13], &a);
    let report = sandbox.run("lu a.npy -o lu.npy --pivots p.npy --json").succeeds().json();
    let (lu, pivots) = (sandbox.read_npy::<f32>("lu.npy"), sandbox.read_npy::<i32>("p.npy"));
    assert_eq!((&*lu.0, &*pivots.0), (&[2, 1, 8, 13][..], &[2, 1, 8][..]));
    let last = checks::lu_error(&a[104..], &lu.1[104..], &pivots.1[8..], [8, 13], false);
    assert!((last..20.0).contains(&(report["residual_eps"].as_f64().unwrap() + 1e-9)));
}

#[test]
fn a_table_gives_its_determinant_inverse_and_solution() {
    let sandbox = Sandbox::new();
    let read = |name| fs::read_to_string(sandbox.path(name)).unwrap();
    sandbox.write("a.csv", "1,3\n2,2\n");
    sandbox.write("b.csv", "7\n6\n");
    let text = sandbox.run("lu a.csv --pivots p.csv").succeeds().stdout;
    assert!(text.contains("\nlogdet    1.386294\nsign      -1\n"), "{text}");
    sandbox.run("lu a.csv --pivots p.mtx").succeeds();
    assert_eq!(
        [read("p.csv"), read("p.mtx")],
        ["2\n2\n", "%%MatrixMarket matrix array integer general\n2 1\n2\n2\n"]
    );
    sandbox.run("inv a.csv -o x.csv").succeeds();
    assert_eq!(read("x.csv"), "-0.5,0.75\n0.5,-0.25\n");
    sandbox.run("solve --general a.csv b.csv -o x.csv").succeeds();
    assert_eq!(read("x.csv"), "1.0\n2.0\n");
    sandbox.run("solve a.csv b.csv").fails(2, "--general");
    sandbox.run("solve --general --jitter a.csv b.csv").fails(2, "cannot be used with");
}

#[test]
fn a_singular_matrix_has_factors_and_no_inverse() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", "1,2\n2,4\n");
    let report =
        sandbox.run("lu a.csv -o lu.npy --json").fails(1, "the matrix is singular: pivot 2 is zero\n").json();
    assert_eq!((&report["failures"][0]["pivot"], &report["signs"][0]), (&2.into(), &0.0.into()));
    assert_eq!(sandbox.read_npy::<f64>("lu.npy").1, [2.0, 4.0, 0.5, 0.0]);
    sandbox.run("inv a.csv").fails(1, "is singular: pivot 2 is zero");
    sandbox.write("wide.csv", "1,2,3\n4,5,6\n");
    sandbox.run("inv wide.csv").fails(2, "an inverse needs square matrices, but the file holds 2 × 3");
}

#[test]
fn it_is_timed_and_tuned() {
    let sandbox = Sandbox::new();
    let report = sandbox.run("bench --op lu 3x7 1x140x70 --stages --json").succeeds().json();
    assert!(report["rows"].as_array().unwrap().iter().all(|row| row["within_bound"] == true));
    assert!(report["rows"][1]["stages"].as_array().unwrap().iter().any(|stage| stage["name"] == "panels"));
    assert!(sandbox.run("tune --op lu 2x5").succeeds().stdout.contains("(built in)"));
}
