//! `info`, `selftest`, `bench` and `tune`.

use crate::Sandbox;
use host::unstable::Bound;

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

/// A check's name for each kind of plan.
fn planned_checks<T: checks::Float>() -> Vec<String> {
    let cholesky = checks::cases::<T>().into_iter().map(|case| format!("cholesky {}", case.name));
    let solve = checks::solve_cases().map(|case| format!("solve {}", case.name));
    let qr = checks::qr_cases::<T>().into_iter().map(|case| format!("qr {}", case.name));
    let eigh = checks::eigh_cases().map(|case| format!("eigh {}", case.name));
    cholesky.chain(solve).chain(qr).chain(eigh).map(|name| format!("{} {name}", T::NAME)).collect()
}

#[test]
fn selftest_passes() {
    let report = Sandbox::new().run("selftest --json").succeeds().json();
    let checks = report["checks"].as_array().unwrap();
    assert!(checks.iter().all(|check| check["fault"].is_null()));
    for expected in [planned_checks::<f32>(), planned_checks::<f64>()].concat() {
        assert!(checks.iter().any(|check| check["name"] == expected), "no check is named {expected}");
    }
}

#[test]
fn bench_times_and_checks_each_shape() {
    let report = Sandbox::new().run("bench 8x5 1x300 --stages --json").succeeds().json();
    let rows = report["rows"].as_array().unwrap();
    assert_eq!(rows.iter().map(|row| &row["n"]).collect::<Vec<_>>(), [5, 300]);
    for row in rows {
        let number = |name: &str| row[name].as_f64().unwrap();
        assert!(number("min_microseconds") > 0.0 && number("min_microseconds") <= number("microseconds"));
        assert!(
            number("error_eps") > 0.0 && number("error_eps") < Bound::FLOOR && row["within_bound"] == true
        );
        assert_eq!(row["vendor"].is_null(), report["device"] == "emulator");
        if let Some(plain) = row["plain_ratio"].as_f64() {
            assert!(number("ratio") <= plain && row["vendor"]["cusolver"] == report["cusolver"][0]);
            assert!(row["vendor"]["error_eps"].as_f64().unwrap() < Bound::FLOOR);
        }
    }
    let stages: Vec<_> = rows[1]["stages"].as_array().unwrap().iter().map(|stage| &stage["name"]).collect();
    assert!(
        stages.iter().any(|name| *name == "factor") && stages.iter().any(|name| *name == "row solve"),
        "{stages:?}"
    );
}

#[test]
fn bench_times_the_gemm_kernel_beside_cublas() {
    let sandbox = Sandbox::new();
    let report = sandbox.run("bench --gemm 2x70x50 --json").succeeds().json();
    let rows = report["rows"].as_array().unwrap();
    assert_eq!(rows.iter().filter(|row| row["route"].as_str().unwrap().starts_with("cuBLAS")).count(), 2);
    for row in rows {
        let error = row["error_eps"].as_f64().unwrap();
        assert!(row["m"] == 70 && row["k"] == 50 && error > 0.0 && error < Bound::FLOOR, "{row}");
    }
    sandbox.run("bench --gemm --op qr 1x8").fails(2, "cannot be used with");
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
    for call in ["solve 2x40x3", "inverse 1x40"] {
        let report = Sandbox::new().run(&format!("tune --json --using {call}")).succeeds().json();
        let error = report["shapes"][0]["plans"][0]["error_eps"].as_f64().unwrap();
        assert!(error > 0.0 && error < 2.0, "{report}");
    }
}

#[test]
fn qr_is_timed_and_tuned() {
    let sandbox = Sandbox::new();
    let report = sandbox.run("bench --op qr 3x7 2x150x40 --stages --json").succeeds().json();
    for (row, m) in report["rows"].as_array().unwrap().iter().zip([7, 150]) {
        assert!(
            row["m"] == m && row["within_bound"] == true && row["orthogonality_eps"].as_f64().unwrap() > 0.0
        );
        assert!(row["stages"].as_array().unwrap().iter().any(|stage| stage["name"] == "factor"));
    }
    let text = sandbox.run("tune --op qr 2x50x20").succeeds().stdout;
    assert!(
        text.starts_with("2 × (50 × 20), f32, ") && text.contains("block-columns") && text.contains("small"),
        "{text}"
    );
    let text = sandbox.run("tune --using q 1x90x20").succeeds().stdout;
    assert!(
        ["block-columns", "products", "blocked", "best, "].iter().all(|plan| text.contains(plan)),
        "{text}"
    );
    sandbox.run("bench 2x50x20").fails(2, "Cholesky needs square matrices, but these are 50 × 20");
}
