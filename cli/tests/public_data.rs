//! The command on the public matrices in the folder that `WARPFACTOR_TEST_DATA` names.
//!
//! Without that folder, these tests are counted as ignored.

mod sandbox;

use approx::assert_relative_eq;
use host::unstable::Bound;
use libtest_mimic::{Arguments, Trial};
use sandbox::Sandbox;
use serde_json::Value;
use std::ops::RangeBounds;
use std::path::Path;
use std::process::ExitCode;
use std::{env, fs};

/// Past this order, eigh is slow on the emulator.
const SMALL: usize = 700;
/// The same for the SVD.
const SMALL_FOR_SVD: usize = 150;
/// The same for LU.
const SMALL_FOR_LU: usize = 480;

fn main() -> ExitCode {
    let folder = env::var_os("WARPFACTOR_TEST_DATA").filter(|folder| !folder.is_empty());
    let folder = folder.map(|folder| fs::canonicalize(folder).expect("WARPFACTOR_TEST_DATA names no folder"));
    let no_gpu = host::Context::cuda(0).is_err().then_some("no GPU");
    let trial = |name: &str, skip: Option<&str>, test: fn(&Path)| {
        let (folder, skip) =
            (folder.clone(), folder.is_none().then_some("WARPFACTOR_TEST_DATA is not set").or(skip));
        let trial = Trial::test(name, move || folder.as_deref().map(test).ok_or("there is no data".into()));
        trial
            .with_ignored_flag(skip.is_some())
            .with_kind(skip.map_or(String::new(), |why| format!("skipped: {why}")))
    };
    let trials = vec![
        trial("files_from_other_programs_are_read", None, files_from_other_programs_are_read),
        trial("certified_regressions_have_their_digits", None, certified_regressions_have_their_digits),
        trial("cholesky::f32", None, factor_all::<f32>),
        trial("cholesky::f64", None, factor_all::<f64>),
        trial("qr::f32", None, qr_of_all::<f32>),
        trial("qr::f64", None, qr_of_all::<f64>),
        trial("eigh::f32::small", None, |folder| eigenpairs_of_all::<f32>(folder, ..=SMALL)),
        trial("eigh::f64::small", None, |folder| eigenpairs_of_all::<f64>(folder, ..=SMALL)),
        trial("eigh::f32::large", no_gpu, |folder| eigenpairs_of_all::<f32>(folder, SMALL + 1..)),
        trial("eigh::f64::large", no_gpu, |folder| eigenpairs_of_all::<f64>(folder, SMALL + 1..)),
        trial("svd::f32::small", None, |folder| svd_of_all::<f32>(folder, ..=SMALL_FOR_SVD)),
        trial("svd::f64::small", None, |folder| svd_of_all::<f64>(folder, ..=SMALL_FOR_SVD)),
        trial("svd::f32::large", no_gpu, |folder| svd_of_all::<f32>(folder, SMALL_FOR_SVD + 1..)),
        trial("svd::f64::large", no_gpu, |folder| svd_of_all::<f64>(folder, SMALL_FOR_SVD + 1..)),
        trial("lu::f32::small", None, |folder| lu_of_all::<f32>(folder, ..=SMALL_FOR_LU)),
        trial("lu::f64::small", None, |folder| lu_of_all::<f64>(folder, ..=SMALL_FOR_LU)),
        trial("lu::f32::large", no_gpu, |folder| lu_of_all::<f32>(folder, SMALL_FOR_LU + 1..)),
        trial("lu::f64::large", no_gpu, |folder| lu_of_all::<f64>(folder, SMALL_FOR_LU + 1..)),
    ];
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

/// The dense matrix of a coordinate file, read without the product's parser.
fn dense(text: &str, m: usize, n: usize) -> Vec<f64> {
    let (mut a, is_symmetric) = (vec![0.0; m * n], text.lines().next().unwrap().contains("symmetric"));
    for line in text.lines().filter(|line| !line.starts_with('%') && !line.trim().is_empty()).skip(1) {
        let fields: Vec<f64> = line.split_whitespace().map(|field| field.parse().unwrap()).collect();
        let (i, j, value) =
            (fields[0] as usize - 1, fields[1] as usize - 1, fields.get(2).copied().unwrap_or(1.0));
        a[i * n + j] = value;
        if is_symmetric {
            a[j * n + i] = value;
        }
    }
    a
}

/// The name, text and reference values of each matrix in a subfolder.
fn matrices(folder: &Path, subfolder: &str) -> Vec<(String, String, Value)> {
    let reference: Value = serde_json::from_slice(&fs::read(folder.join("reference.json")).unwrap()).unwrap();
    let files = reference.as_object().unwrap().iter().filter(|(name, _)| name.starts_with(subfolder));
    let files: Vec<_> = files
        .map(|(name, facts)| (name.clone(), fs::read_to_string(folder.join(name)).unwrap(), facts.clone()))
        .collect();
    assert!(!files.is_empty());
    files
}

fn factor_all<T: checks::Float + npyz::Deserialize>(folder: &Path) {
    for (name, text, facts) in matrices(folder, "spd/") {
        let sandbox = Sandbox::new();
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
        let a: Vec<T> = dense(&text, n, n).into_iter().map(T::round_from).collect();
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
        assert!(error <= Bound::FLOOR, "{name}: a solve's error is {error}");

        if T::NAME == "f64" {
            let logdet = report["logdet"][0].as_f64().unwrap();
            assert_relative_eq!(logdet, facts["logdet"].as_f64().unwrap(), max_relative = 1e-8);
        }
    }
}

fn files_from_other_programs_are_read(folder: &Path) {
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

fn qr_of_all<T: checks::Float + npyz::Deserialize>(folder: &Path) {
    for (name, text, facts) in matrices(folder, "general/") {
        let (sandbox, [m, n]) =
            (Sandbox::new(), ["rows", "cols"].map(|key| facts[key].as_u64().unwrap() as usize));
        sandbox.write("a.mtx", &text);
        sandbox.run(&format!("qr a.mtx --q q.npy --r r.npy --dtype {}", T::NAME)).succeeds();
        let a: Vec<T> = dense(&text, m, n).into_iter().map(T::round_from).collect();
        let [q, r] = ["q.npy", "r.npy"].map(|file| sandbox.read_npy::<T>(file).1);
        let error = checks::qr_error(&a, [&q, &r], [m, m.min(n), n], false);
        let bound = checks::qr_bound(&a, m, n, host::Precision::Accurate);
        assert!(
            error.residual <= bound.residual
                && error.by_column <= bound.by_column
                && error.orthogonality <= bound.orthogonality,
            "{name}: {error:?} is past {bound:?}"
        );
    }
}

fn certified_regressions_have_their_digits(folder: &Path) {
    let hard = [("Filip", 6.0), ("Wampler4", 6.5), ("Wampler5", 4.5)];
    let others = ["Norris", "Pontius", "NoInt1", "NoInt2", "Longley", "Wampler1", "Wampler2", "Wampler3"];
    for (name, digits) in hard.into_iter().chain(others.map(|name| (name, 8.0))) {
        let text = fs::read_to_string(folder.join(format!("nist/{name}.dat"))).unwrap();
        let lines = || text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
        let parameter =
            |words: Vec<&str>| words.first()?.strip_prefix('B')?.parse().ok().zip(words.get(1)?.parse().ok());
        let certified: Vec<(usize, f64)> = lines().filter_map(parameter).collect();
        let numbers = |words: Vec<&str>| words.iter().map(|word| word.parse().unwrap()).collect::<Vec<f64>>();
        let data: Vec<_> = lines().skip(60).filter(|words| !words.is_empty()).map(numbers).collect();

        // A row is y, then one x to take powers of, or several to take as they are.
        let term =
            |row: &[f64], k: usize| if row.len() == 2 || k == 0 { row[1].powi(k as i32) } else { row[k] };
        let a: Vec<f64> = data.iter().flat_map(|row| certified.iter().map(|&(k, _)| term(row, k))).collect();
        let sandbox = Sandbox::new();
        sandbox.write_npy("a.npy", &[data.len() as u64, certified.len() as u64], &a);
        sandbox.write_npy("y.npy", &[data.len() as u64], &data.iter().map(|row| row[0]).collect::<Vec<_>>());
        sandbox.run("lstsq a.npy y.npy -o x.npy").succeeds();
        let x = sandbox.read_npy::<f64>("x.npy").1;
        assert!(!x.is_empty());
        for (found, (k, expected)) in x.into_iter().zip(certified) {
            assert!(
                (found / expected - 1.0).abs() <= 10f64.powf(-digits),
                "{name}: B{k} is {found}, not {expected}"
            );
        }
    }
}

fn eigenpairs_of_all<T: checks::Float + npyz::Deserialize>(folder: &Path, orders: impl RangeBounds<usize>) {
    let (mut matrices, order) =
        (matrices(folder, "spd/"), |facts: &Value| facts["rows"].as_u64().unwrap() as usize);
    matrices.retain(|(_, _, facts)| orders.contains(&order(facts)));
    assert!(!matrices.is_empty());
    for (name, text, facts) in matrices {
        let (sandbox, n) = (Sandbox::new(), order(&facts));
        sandbox.write("a.mtx", &text);
        sandbox.run(&format!("eigh a.mtx --values w.npy --vectors v.npy --dtype {}", T::NAME)).succeeds();
        let a: Vec<T> = dense(&text, n, n).into_iter().map(T::round_from).collect();
        let [values, vectors] = ["w.npy", "v.npy"].map(|file| sandbox.read_npy::<T>(file).1);
        let (error, bound) = (checks::eigh_error(&a, &values, &vectors, false), checks::eigh_bound(&a, n));
        assert!(
            error.residual <= bound.residual && error.orthogonality <= bound.orthogonality,
            "{name}: {error:?} is past {bound:?}"
        );
        assert_relative_eq!(values[n - 1].into(), facts["eig_max"].as_f64().unwrap(), max_relative = 1e-5);
    }
}

fn svd_of_all<T: checks::Float + npyz::Deserialize>(folder: &Path, orders: impl RangeBounds<usize>) {
    let size = |facts: &Value| ["rows", "cols"].map(|key| facts[key].as_u64().unwrap() as usize);
    let mut all = [matrices(folder, "general/"), matrices(folder, "spd/")].concat();
    all.retain(|(_, _, facts)| orders.contains(&size(facts)[0].min(size(facts)[1])));
    assert!(!all.is_empty());
    for (name, text, facts) in all {
        let (sandbox, size @ [m, n]) = (Sandbox::new(), size(&facts));
        sandbox.write("a.mtx", &text);
        sandbox
            .run(&format!("svd a.mtx --u u.npy --values s.npy --vt vt.npy --dtype {}", T::NAME))
            .succeeds();
        let a: Vec<T> = dense(&text, m, n).into_iter().map(T::round_from).collect();
        let [u, values, vt] = ["u.npy", "s.npy", "vt.npy"].map(|file| sandbox.read_npy::<T>(file).1);
        let (error, bound) =
            (checks::svd_error(&a, [&u, &values, &vt], size, false), checks::svd_bound(&a, size, m.min(n)));
        assert!(bound.admits_beside(error, None), "{name}: {error:?} is past {bound:?}");
        let floor = Bound::on_any_input(host::Precision::Accurate, m.min(n)).residual;
        assert!(checks::singular_value_error(&a, &values, size) <= floor, "{name}");
    }
}

fn lu_of_all<T: checks::Float + npyz::Deserialize>(folder: &Path, orders: impl RangeBounds<usize>) {
    let size = |facts: &Value| ["rows", "cols"].map(|key| facts[key].as_u64().unwrap() as usize);
    let mut all = [matrices(folder, "general/"), matrices(folder, "spd/")].concat();
    all.retain(|(_, _, facts)| orders.contains(&size(facts)[0]));
    assert!(!all.is_empty());
    for (name, text, facts) in all {
        let (sandbox, size @ [m, n]) = (Sandbox::new(), size(&facts));
        sandbox.write("a.mtx", &text);
        let outcome = sandbox.run(&format!("lu a.mtx -o lu.npy --pivots p.npy --json --dtype {}", T::NAME));
        // The leading columns of this wide matrix are dependent.
        let report =
            if name.contains("lp_share1b") { outcome.fails(1, "is zero") } else { outcome.succeeds() }.json();
        let a: Vec<T> = dense(&text, m, n).into_iter().map(T::round_from).collect();
        let error =
            checks::lu_error(&a, &sandbox.read_npy("lu.npy").1, &sandbox.read_npy("p.npy").1, size, false);
        assert!(error <= checks::lu_bound(&a, size), "{name}: the error is {error}");
        if m != n {
            continue;
        }
        let b = checks::normal::<f64>(n, 1);
        sandbox.write_npy("b.npy", &[n as u64], &b);
        sandbox.run(&format!("solve --general a.mtx b.npy -o x.npy --dtype {}", T::NAME)).succeeds();
        let b: Vec<T> = b.into_iter().map(T::round_from).collect();
        let error = checks::solve_error(&a, &sandbox.read_npy::<T>("x.npy").1, &b, n);
        assert!(error <= Bound::FLOOR, "{name}: a solve's error is {error}");

        if let Some(logdet) = facts["logdet"].as_f64().filter(|_| T::NAME == "f64") {
            assert_relative_eq!(report["logdet"][0].as_f64().unwrap(), logdet, max_relative = 1e-8);
            assert_eq!(report["signs"][0], 1.0);
        } else if name.starts_with("general/") {
            assert_eq!(report["signs"][0], checks::widened(&a, n, n).determinant().signum(), "{name}");
        }
    }
}
