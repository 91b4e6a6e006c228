//! The public matrices in the folder that `WARPFACTOR_TEST_DATA` names.

use crate::Sandbox;
use approx::assert_relative_eq;
use serde_json::Value;
use std::io::Write;
use std::path::PathBuf;
use std::{env, fs, io};

fn folder() -> Option<PathBuf> {
    let folder = env::var_os("WARPFACTOR_TEST_DATA").filter(|folder| !folder.is_empty());
    if folder.is_none() {
        // Unlike `eprintln!`, this is not captured.
        let notice = b"a test of the public matrices is skipped: WARPFACTOR_TEST_DATA is not set\n";
        io::stderr().write_all(notice).unwrap();
    }
    folder.map(|folder| fs::canonicalize(folder).expect("WARPFACTOR_TEST_DATA names no folder"))
}

/// The dense matrix of a symmetric coordinate file, read without the product's parser.
fn dense(text: &str, n: usize) -> Vec<f64> {
    let mut a = vec![0.0; n * n];
    for line in text.lines().filter(|line| !line.starts_with('%') && !line.trim().is_empty()).skip(1) {
        let fields: Vec<f64> = line.split_whitespace().map(|field| field.parse().unwrap()).collect();
        let (i, j) = (fields[0] as usize - 1, fields[1] as usize - 1);
        (a[i * n + j], a[j * n + i]) = (fields[2], fields[2]);
    }
    a
}

fn factor_all<T: checks::Float + npyz::Deserialize>() {
    let Some(folder) = folder() else { return };
    let reference: Value = serde_json::from_slice(&fs::read(folder.join("reference.json")).unwrap()).unwrap();
    let files: Vec<_> =
        reference.as_object().unwrap().iter().filter(|(name, _)| name.starts_with("spd/")).collect();
    assert!(!files.is_empty());
    for (name, facts) in files {
        let (sandbox, text) = (Sandbox::new(), fs::read_to_string(folder.join(name)).unwrap());
        sandbox.write("a.mtx", &text);
        let outcome = sandbox.run(&format!("cholesky a.mtx -o l.npy --json --dtype {}", T::NAME));
        // These two are too ill-conditioned for f32, even with a unit diagonal.
        if T::NAME == "f32"
            && ["spd/nos2.mtx", "spd/nos7.mtx"].contains(&name.as_str())
            && outcome.status != 0
        {
            outcome.fails(1, "is not positive definite: pivot");
            continue;
        }
        let report = outcome.succeeds().json();

        let (n, (_, l)) = (facts["rows"].as_u64().unwrap() as usize, sandbox.read_npy::<T>("l.npy"));
        let a: Vec<T> = dense(&text, n).into_iter().map(T::round_from).collect();
        let (error, bound) =
            (checks::cholesky_error(&a, &l, n), checks::bound(&a, n, host::Precision::Accurate));
        assert!(
            error.plain <= bound.plain && error.scaled <= bound.scaled,
            "{name}: {error:?} is past {bound:?}"
        );
        let b = checks::normal::<f64>(3 * n, 1);
        sandbox.write_npy("b.npy", &[n as u64, 3], &b);
        sandbox.run(&format!("solve a.mtx b.npy -o x.npy --dtype {}", T::NAME)).succeeds();
        let b: Vec<T> = b.into_iter().map(T::round_from).collect();
        let error = checks::solve_error(&a, &sandbox.read_npy::<T>("x.npy").1, &b, n);
        assert!(error <= 20.0, "{name}: a solve's error is {error}");

        if T::NAME == "f64" {
            let logdet = report["logdet"][0].as_f64().unwrap();
            assert_relative_eq!(logdet, facts["logdet"].as_f64().unwrap(), max_relative = 1e-8);
        }
    }
}

#[test]
fn real_matrices_factor_in_f32() {
    factor_all::<f32>();
}

#[test]
fn real_matrices_factor_in_f64() {
    factor_all::<f64>();
}

#[test]
fn files_from_other_programs_are_read() {
    let Some(folder) = folder() else { return };
    let files = [
        ("hilbert_real_symmetric_array_10.mtx", 0, ""),
        ("coordinate_pattern_symmetric_row.mtx", 1, "not positive definite"),
        ("coordinate_skew_symmetric_row.mtx", 2, "row 3, column 1 is 10.0, but row 1, column 3 is -10.0"),
        ("gear_integer_general_coordinate_100.mtx", 1, "pivot 2"),
        ("nist_ex1_freeformat.mtx", 2, "not symmetric"),
        ("random_real_general_array_20_10.mtx", 2, "holds 20 × 10"),
        ("data_float32_2x3_forder.npy", 2, "holds 2 × 3"),
        ("example_f64_big_endian_fortran.npy", 2, "holds 3 × 4"),
    ];
    for (name, status, message) in files {
        let sandbox = Sandbox::new();
        sandbox.write("a", fs::read(folder.join("formats").join(name)).unwrap());
        sandbox.run("cholesky a").fails(status, message);
    }
}
