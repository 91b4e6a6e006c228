//! `info`, `selftest`, `bench` and `tune`.

use crate::Sandbox;

#[test]
fn info_names_the_device() {
    let sandbox = Sandbox::new();
    assert!(
        sandbox
            .run("info --device emulator")
            .succeeds()
            .stdout
            .contains("device      emulator, 2 multiprocessors\n")
    );
    let report = sandbox.run("info --json").succeeds().json();
    assert!(report["architecture"].as_str().unwrap().starts_with("sm_") && report["cublas_error"].is_null());
}

#[test]
fn selftest_passes() {
    assert!(Sandbox::new().run("selftest").succeeds().stdout.contains("\n40 of 40 checks passed on "));
}

#[test]
fn bench_times_and_checks_each_shape() {
    let report = Sandbox::new().run("bench 8x5 1x300 --stages --json").succeeds().json();
    let rows = report["rows"].as_array().unwrap();
    assert_eq!(rows.iter().map(|row| &row["n"]).collect::<Vec<_>>(), [5, 300]);
    for row in rows {
        let number = |name: &str| row[name].as_f64().unwrap();
        assert!(number("min_microseconds") > 0.0 && number("min_microseconds") <= number("microseconds"));
        assert!(number("error_eps") > 0.0 && number("error_eps") < 20.0 && row["within_bound"] == true);
        assert_eq!(row["vendor"].is_null(), report["device"] == "emulator");
    }
    let stages: Vec<_> = rows[1]["stages"].as_array().unwrap().iter().map(|stage| &stage["name"]).collect();
    assert!(
        stages.iter().any(|name| *name == "factor") && stages.iter().any(|name| *name == "row solve"),
        "{stages:?}"
    );
}

#[test]
fn bench_refuses_what_it_cannot_run() {
    let sandbox = Sandbox::new();
    sandbox.run("bench --device emulator").fails(3, "the suites need a GPU");
    sandbox.run("bench 0x5").fails(2, "expected COUNTxN");
}

#[test]
fn tune_ranks_the_plans() {
    let text = Sandbox::new().run("tune 2x20 --dtype f64").succeeds().stdout;
    assert!(text.starts_with("2 × 20, f64, accurate, on ") && text.contains("warp (built in)"), "{text}");
    assert_eq!(text.matches("best, ").count(), 1);
}
