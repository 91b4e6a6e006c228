//! `svd`, and `lstsq --rcond`.

use crate::Sandbox;
use checks::General;

#[test]
fn factors_keep_the_batch_dimensions() {
    let (sandbox, a) = (
        Sandbox::new(),
        [General::Random, General::RankDeficient].map(|kind| kind.generate::<f32>(8, 13, 1)),
    );
    sandbox.write_npy("a.npy", &[2, 1, 8, 13], &a.concat());
    for (flag, rows) in [("", 8), (" --complete", 13)] {
        let report = sandbox
            .run(&format!("svd a.npy --u u.npy --values s.npy --vt vt.npy --json{flag}"))
            .succeeds()
            .json();
        let [u, s, vt] = ["u.npy", "s.npy", "vt.npy"].map(|file| sandbox.read_npy::<f32>(file));
        assert_eq!((&*u.0, &*s.0, &*vt.0), (&[2, 1, 8, 8][..], &[2, 1, 8][..], &[2, 1, rows, 13][..]));
        let last =
            checks::svd_error(&a[1], [&u.1, &s.1, &vt.1].map(|all| &all[all.len() / 2..]), [8, 13], false);
        assert!((last.residual..20.0).contains(&(report["residual_eps"].as_f64().unwrap() + 1e-9)));
        assert_eq!(report["ranks"], serde_json::json!([8, 2]));
    }
}

#[test]
fn a_table_gives_its_values_and_rank() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", "0,-2,0\n0,0,0\n5,0,0\n");
    let text = sandbox.run("svd a.csv --values s.csv").succeeds().stdout;
    assert!(text.contains("\nspectrum  0.000000e0 to 5.000000e0\nrank      2\n"), "{text}");
    sandbox.write_npy("nan.npy", &[2, 1, 1], &[-2.0, f64::NAN]);
    sandbox.run("svd nan.npy --values s.npy").fails(1, "matrix 1 of 2 is not finite");
    assert_eq!(format!("{:?}", sandbox.read_npy::<f64>("s.npy").1), "[2.0, NaN]");
}

#[test]
fn least_squares_takes_any_rank() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", "1,1\n1,1\n");
    sandbox.write("b.csv", "1\n3\n");
    let report = sandbox.run("lstsq a.csv b.csv --rcond 1e-12 -o x.npy --json").succeeds().json();
    assert!(report["ranks"][0] == 1 && report["residual_eps"].as_f64().unwrap() < 20.0, "{report}");
    approx::assert_relative_eq!(&*sandbox.read_npy::<f64>("x.npy").1, &[1.0; 2][..], epsilon = 1e-14);
    sandbox.run("lstsq a.csv b.csv --rcond=-1").fails(2, "a tolerance must be zero or more, but is -1");
}

#[test]
fn it_is_timed_and_tuned() {
    let sandbox = Sandbox::new();
    for op in ["svd", "svdvals"] {
        let report =
            sandbox.run(&format!("bench --op {op} 3x7 1x300x5 2x6x9 --stages --json")).succeeds().json();
        assert!(report["rows"].as_array().unwrap().iter().all(|row| row["within_bound"] == true));
        assert!(
            report["rows"][1]["stages"].as_array().unwrap().iter().any(|stage| stage["name"] == "jacobi")
        );
        assert!(sandbox.run(&format!("tune --op {op} 2x5")).succeeds().stdout.contains("(built in)"));
    }
}
