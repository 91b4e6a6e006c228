//! One matrix in many forms gives one factor, and a damaged file a message that names the cause.

use crate::Sandbox;
use flate2::write::GzEncoder;
use std::io::Write;

#[track_caller]
pub fn assert_reads(content: impl AsRef<[u8]>, options: &str) {
    let sandbox = Sandbox::new();
    sandbox.write("a", content);
    sandbox.run(&format!("cholesky a -o l.npy --dtype f64 --device emulator{options}")).succeeds();
    assert_eq!(sandbox.read_npy::<f64>("l.npy").1, [2.0, 0.0, -1.0, 3.0]);
}

#[track_caller]
pub fn assert_refused(content: impl AsRef<[u8]>, message: &str) {
    let sandbox = Sandbox::new();
    sandbox.write("a", content);
    sandbox.run("cholesky a --dtype f32 --device emulator").fails(2, message);
}

pub fn npy(version: u8, descr: &str, fortran: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{descr}', 'fortran_order': {fortran}, 'shape': {shape}, }}\n");
    let length = &(header.len() as u32).to_le_bytes()[..if version == 1 { 2 } else { 4 }];
    [&b"\x93NUMPY"[..], &[version, 0], length, header.as_bytes(), data].concat()
}

pub fn packed(content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut packer = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(content.as_ref()).unwrap();
    packer.finish().unwrap()
}

#[test]
fn npy_in_every_version_type_and_order() {
    // The upper triangle is not the mirror image, so a wrong order would show.
    let (by_rows, by_columns) = ([4i8, 7, -2, 10], [4i8, -2, 7, 10]);
    let forms = [
        npy(1, "|i1", "False", "(2, 2)", &by_rows.map(|x| x as u8)),
        npy(2, ">i4", "False", "(2, 2)", &by_rows.map(|x| i32::from(x).to_be_bytes()).concat()),
        npy(3, "<f2", "False", "(2, 2)", &by_rows.map(|x| half::f16::from(x).to_le_bytes()).concat()),
        npy(1, "<f4", "True", "(1, 2, 2)", &by_columns.map(|x| f32::from(x).to_le_bytes()).concat()),
        npy(1, ">f8", "True", "(2, 2)", &by_columns.map(|x| f64::from(x).to_be_bytes()).concat()),
        npy(1, "|i1", "False", "(1L, 2L, 2L)", &by_rows.map(|x| x as u8)),
    ];
    forms.iter().for_each(|form| assert_reads(form, " --triangle lower"));
}

#[test]
fn bad_npy() {
    assert_refused(npy(1, "<c8", "False", "(1, 1)", &[0; 8]), "holds complex numbers");
    assert_refused(npy(1, "|O", "False", "(1, 1)", &[0; 8]), "holds Python objects");
    assert_refused(npy(1, "<f4", "False", "(2,)", &[0; 8]), "a matrix needs two dimensions");
    assert_refused(npy(1, "<f4", "False", "(2, 2)", &[0; 8]), "cut short");
    assert_refused(npy(1, "<f4", "False", "(60000, 60000)", &[0; 8]), "cut short");
    assert_refused(npy(1, "<f4", "False", "(100000, 100000)", &[0; 8]), "past the limit");
    assert_refused(npy(1, "<f4", "False", "(4294967296, 4294967296, 4294967296)", &[0; 8]), "past the limit");
    assert_refused(npy(1, "<f4", "False", &"(".repeat(5000), &[]), "holds records");
    assert_refused(npy(1, "<f4", "False", "(1, 1)", &[0; 8]), "more in the file than the 1 values");
    assert_refused(
        npy(1, "<f8", "False", "(1, 1)", &1e300f64.to_le_bytes()),
        "1e300 is too large for f32; use --dtype f64",
    );
    assert_refused(b"\x93NUMPY\x02\x00\xff\xff\xff\xff", "header is damaged");
}

#[test]
fn matrix_market_in_every_form() {
    let symmetric =
        "%%MatrixMarket matrix coordinate real symmetric\n% note\n2 2 3\n1 1 4\n2 1 -2\n2 2 1e1\n";
    assert_reads(symmetric, "");
    assert_reads("%%MatrixMarket matrix array integer symmetric\n2 2\n4\n-2\n10", "");
    assert_reads("%%MatrixMarket matrix array real general\n2 2\n4\n-2\n7\n10\n", " --triangle lower");
    assert_reads(
        "\u{feff}%%MATRIXMARKET Matrix Coordinate Real General\r\n\r\n2 2 4\r\n1 1 4\r\n 2\t1 -.2D1\r\n\r\n2 2 7\r\n2 2 +3\r\n",
        "",
    );
    assert_reads(packed(symmetric), "");
}

#[test]
fn unsigned_integers_as_scipy_writes_them() {
    let sandbox = Sandbox::new();
    sandbox.write("a.mtx", "%%MatrixMarket matrix array unsigned-integer symmetric\n%\n2 2\n4\n2\n10\n");
    sandbox.run("cholesky a.mtx -o l.npy --device emulator").succeeds();
    assert_eq!(sandbox.read_npy::<f64>("l.npy").1, [2.0, 0.0, 1.0, 3.0]);
}

#[test]
fn bzip2_is_read_in_every_format_and_checked() {
    let matrix_market = b"%%MatrixMarket matrix array real symmetric\n2 2\n4\n-2\n10\n";
    let binary = npy(1, "|i1", "False", "(2, 2)", &[4i8, -2, -2, 10].map(|x| x as u8));
    for content in [&matrix_market[..], &binary, b"4,-2\n-2,10\n"] {
        let mut packer = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
        packer.write_all(content).unwrap();
        let mut file = packer.finish().unwrap();
        assert_reads(&file, "");
        // The first block's checksum.
        file[10] ^= 1;
        assert_refused(file, "bzip2");
    }
}

#[test]
fn a_number_out_of_range_is_called_so_in_every_spelling() {
    for number in ["1E310", "-1e310", "1D310", "1,5e310"] {
        assert_refused(format!("4;1\n1;{number}\n"), "out of range");
        assert_refused(format!("{number};1\n1;4\n"), "out of range");
    }
}

#[test]
fn bad_matrix_market() {
    let general = |rest: &str| format!("%%MatrixMarket matrix coordinate real general\n{rest}");
    assert_refused("", "the file is empty");
    assert_refused("%%MatrixMarket matrix coordinate complex general\n1 1 0\n", "the field is complex");
    assert_refused(general("2 2\n"), "line 2: expected the numbers of rows, columns and entries");
    assert_refused(general("2 2 1\n0 1 1\n"), "line 3: row `0` is not between 1 and 2");
    assert_refused(general("2 2 1\n1 1 1,5\n"), "line 3: `1,5` is not a number");
    assert_refused(general("2 2 1\n1 1 1e999\n"), "line 3: `1e999` is out of range");
    assert_refused(general("2 2 2\n1 1 1\n"), "it has 1 of its 2 entries");
    assert_refused(general("2 2 1\n1 1 1\n2 2 1\n"), "line 4: there are more than the 1 entries");
    assert_refused(general("99999999999 99999999999 0\n"), "past the limit");
    assert_refused(
        "%%MatrixMarket matrix coordinate real skew-symmetric\n2 2 1\n2 1 3\n",
        "is 3.0, but row 1, column 2 is -3.0",
    );
}

#[test]
fn a_matrix_market_output_is_column_major() {
    let sandbox = Sandbox::new();
    sandbox.write_npy("a.npy", &[2, 2], &[4.0, 1.0, 1.0, 1.25]);
    sandbox.run("cholesky a.npy -o l.mtx").succeeds();
    let written = std::fs::read_to_string(sandbox.path("l.mtx")).unwrap();
    assert_eq!(written, "%%MatrixMarket matrix array real general\n2 2\n2e0\n5e-1\n0e0\n1e0\n");
}

#[test]
fn a_damaged_gzip_file_is_refused() {
    for content in [npy(1, "<f4", "False", "(1, 1)", &1f32.to_le_bytes()), b"1\n".into()] {
        let mut file = packed(content);
        let checksum = file.len() - 8;
        file[checksum] ^= 1;
        assert_refused(file, "checksum");
    }
}

#[test]
fn other_formats_are_named() {
    assert_refused(b"PK\x03\x04rest", "zip archive, as .xlsx and .npz files are");
    assert_refused(b"\xfd7zXZ\0rest", "compressed with xz");
    assert_refused(b"\x28\xb5\x2f\xfdrest", "compressed with zstd");
    assert_refused(b"\x89HDF\r\n\x1a\n\0", "not a .npy, Matrix Market, CSV or TSV file");
    let sandbox = Sandbox::new();
    sandbox.write("a.mtx", "2 2 2\n1 1 4\n2 2 9\n");
    sandbox.run("qr a.mtx").fails(2, "must start with %%MatrixMarket");
}
