//! `solve`, jitter and the log-determinant.

use crate::Sandbox;
use approx::assert_relative_eq;

const A: [f64; 4] = [4.0, 2.0, 2.0, 5.0];

#[test]
fn solutions_have_the_shape_of_the_right_hand_sides() {
    let sandbox = Sandbox::new();
    sandbox.write_npy("a.npy", &[2, 2], &A);
    for (shape, copies) in [(vec![2], 1), (vec![2, 1], 1), (vec![3, 2, 2, 1], 6)] {
        sandbox.write_npy("b.npy", &shape, &[8.0f32, 12.0].repeat(copies));
        assert!(
            sandbox.run("solve a.npy b.npy -o x.npy").succeeds().stdout.ends_with("residual  0.00 eps\n")
        );
        assert_eq!(sandbox.read_npy::<f64>("x.npy"), (shape, [1.0, 2.0].repeat(copies)));
    }
}

#[test]
fn shapes_that_do_not_fit_are_both_named() {
    let sandbox = Sandbox::new();
    sandbox.write_npy("a.npy", &[2, 2, 2], &A.repeat(2));
    sandbox.write_npy("b.npy", &[2, 3, 1], &[0.0; 6]);
    sandbox
        .run("solve a.npy b.npy")
        .fails(2, "A has shape [2, 2, 2] and B has shape [2, 3, 1], which do not fit: B must have 2 rows");
    sandbox.write_npy("b.npy", &[3, 2, 1], &[0.0; 6]);
    sandbox.run("solve a.npy b.npy").fails(2, "A must be one matrix, or have B's batch dimensions");
}

#[test]
fn jitter_mends_a_singular_matrix_and_says_so() {
    let sandbox = Sandbox::new();
    sandbox.write_npy("a.npy", &[2, 2, 2], &[A, [1.0; 4]].concat());
    sandbox.write_npy("b.npy", &[2, 2, 1], &[1.0; 4]);
    sandbox
        .run("solve a.npy b.npy")
        .fails(1, "matrix 1 of 2 is not positive definite: pivot 2 is not positive; try --jitter");
    assert!(
        sandbox
            .run("solve a.npy b.npy --jitter")
            .succeeds()
            .stdout
            .ends_with("jitter    matrix 1 got 1.000e-8\n")
    );

    let report = sandbox.run("cholesky a.npy --jitter --json").succeeds().json();
    assert_eq!(report["jitter"], serde_json::json!([0.0, 1e-8]));
    assert_relative_eq!(report["logdet"][0].as_f64().unwrap(), 16f64.ln(), max_relative = 1e-15);
    assert_relative_eq!(report["logdet"][1].as_f64().unwrap(), 2e-8f64.ln(), max_relative = 1e-8);
    assert!(report["residual_eps"].as_f64().unwrap() < 2.0);
}
