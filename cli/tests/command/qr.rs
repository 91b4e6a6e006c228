//! `qr` and `lstsq`.

use crate::Sandbox;
use approx::assert_relative_eq;
use checks::normal;
use host::unstable::Bound;

#[test]
fn factors_keep_the_batch_dimensions() {
    let (sandbox, a) = (Sandbox::new(), normal::<f32>(6 * 50 * 7, 1));
    sandbox.write_npy("a.npy", &[2, 3, 50, 7], &a);
    for (option, k) in [("", 7), (" --complete", 50)] {
        let report = sandbox.run(&format!("qr a.npy --q q.npy --r r.npy --json{option}")).succeeds().json();
        let ((q_shape, q), (r_shape, r)) =
            (sandbox.read_npy::<f32>("q.npy"), sandbox.read_npy::<f32>("r.npy"));
        assert_eq!((q_shape, r_shape), (vec![2, 3, 50, k as u64], vec![2, 3, k as u64, 7]));
        let last = checks::qr_error(&a[5 * 350..], [&q[5 * 50 * k..], &r[5 * k * 7..]], [50, k, 7], false);
        assert!((last.residual..Bound::FLOOR).contains(&report["residual_eps"].as_f64().unwrap()));
        assert!((last.orthogonality..100.0).contains(&report["orthogonality_eps"].as_f64().unwrap()));
    }
    assert!(sandbox.run("qr a.npy").succeeds().stdout.contains("\nvectors   orthogonal to "));
}

#[test]
fn a_failed_matrix_spares_the_others() {
    let sandbox = Sandbox::new();
    sandbox.write_npy("a.npy", &[2, 2, 1], &[f64::NAN, 1.0, 3.0, 4.0]);
    sandbox.run("qr a.npy --r r.npy").fails(1, "matrix 0 of 2 is not finite");
    assert_eq!(format!("{:?}", sandbox.read_npy::<f64>("r.npy").1), "[NaN, -5.0]");
}

#[test]
fn no_output_appears_unless_all_can() {
    let sandbox = Sandbox::new();
    sandbox.write_npy("a.npy", &[2, 1], &[3.0, 4.0]);
    sandbox.run("qr a.npy --q out.npy --r ./out.npy").fails(2, "two outputs cannot go to one file");
    sandbox.run("qr a.npy --q out.npy --r missing/r.npy").fails(2, "cannot write in missing");
    assert!(!sandbox.path("out.npy").exists());
}

#[test]
fn least_squares_fits_a_line_and_finds_the_least_norm() {
    let sandbox = Sandbox::new();
    sandbox.write_npy("tall.npy", &[3, 2], &[1.0, 0.0, 1.0, 1.0, 1.0, 2.0]);
    sandbox.write_npy("y.npy", &[3], &[1.0, 4.0, 4.0]);
    sandbox.run("lstsq tall.npy y.npy -o x.npy").succeeds();
    let (shape, x) = sandbox.read_npy::<f64>("x.npy");
    assert_eq!(shape, [2]);
    assert_relative_eq!(x[..], [1.5, 1.5][..], max_relative = 1e-14);

    sandbox.write_npy("wide.npy", &[1, 2], &[3.0, 4.0]);
    sandbox.write_npy("b.npy", &[2, 1, 1], &[25.0, 50.0]);
    sandbox.run("lstsq wide.npy b.npy -o x.npy").succeeds();
    let (shape, x) = sandbox.read_npy::<f64>("x.npy");
    assert_eq!(shape, [2, 2, 1]);
    assert_relative_eq!(x[..], [3.0, 4.0, 6.0, 8.0][..], max_relative = 1e-14);
    sandbox.run("lstsq wide.npy y.npy").fails(2, "A has shape [1, 2] and B has shape [3], which do not fit");
}

#[test]
fn equal_columns_are_singular() {
    let sandbox = Sandbox::new();
    sandbox.write_npy("a.npy", &[3, 2], &[0.1f32, 0.1, 0.7, 0.7, 0.3, 0.3]);
    sandbox.write_npy("b.npy", &[3], &[1.0f32, 2.0, 3.0]);
    sandbox.run("lstsq a.npy b.npy").fails(1, "is singular: it lacks full rank to working precision");
    sandbox.run("lstsq a.npy b.npy").fails(1, "--rcond");
}
