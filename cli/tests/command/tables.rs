//! CSV and TSV files as people and their programs save them.

use crate::Sandbox;
use crate::formats::{assert_reads, assert_refused, packed};

#[test]
fn every_separator_and_encoding() {
    for table in [
        "4,-2\n-2,10\n",
        "4, -2\r\n-2, 10",
        "4,0;-2,0\r-2,0;1,0E+01\r",
        "4\t-2\t\n\t\t\n-2\t10\t\n",
        "  4.0  -2.0\n -2.0\t10.0\n",
        "\u{feff}\"4\",\"-2\",\n\n\"-2\",\"10\",\n,,\n",
        "\"4,0\",\"−2,0\"\n\"−2,0\",\"10,0\"\n",
        "sep=|\n4|-2\n-2|.1D2\n",
    ] {
        assert_reads(table, "");
    }
    assert_reads(
        "\u{feff}a\tb\r\n4\t-2\r\n-2\t10\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
        "",
    );
    assert_reads(b"Gr\xf6\xdfe;b\n4;-2\n-2;10\n", "");
    assert_reads(packed("4,-2\n-2,10\n"), "");
}

#[test]
fn titles_and_labels_are_skipped() {
    for table in [
        "Covariance, 2026\n\n,a,b\na,4,-2\nb,-2,10\n",
        "# made by savetxt\n4 -2\n-2 10\n",
        "a,b\n-,m/s\n4,-2\n-2,10\n",
        "2026-01-01,4,-2\n2026-01-02,-2,10\n",
        // From pandas: by default, without the index, with a named one, and with years as labels.
        ",0,1\n0,4,-2\n1,-2,10\n",
        "0,1\n4.0,-2.0\n-2.0,10.0\n",
        "asset,a,b\n0,4,-2\n1,-2,10\n",
        ",2001,2005\n2001,4.0,-2.0\n2005,-2.0,10.0\n",
        // From R: write.csv, write.csv2 and write.table.
        "\"\",\"V1\",\"V2\"\n\"1\",4,-2\n\"2\",-2,10\n",
        "\"\";\"1\";\"2\"\n\"1\";4,0;-2\n\"2\";-2;10\n",
        "\"V1\" \"V2\"\n\"1\" 4 -2\n\"2\" -2 10\n",
    ] {
        assert_reads(table, "");
    }
    assert_reads(",0.5,7\n0.5,4,-2\n7,-2,10\n", " --header yes --index yes");
}

#[test]
fn what_is_skipped_is_said() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", "Title\n,x\nx,4\n");
    sandbox
        .run("cholesky a.csv")
        .fails(0, "note: a.csv: the first 2 rows and the first column taken as labels");
}

#[test]
fn labels_that_could_be_values_need_an_answer() {
    let sandbox = Sandbox::new();
    for (table, option, [with, without]) in [
        ("0,1\n3,4\n5,7\n", "header", [[2, 2], [3, 2]]),
        ("name,2001,2002\na,3,4\n", "header", [[1, 2], [2, 2]]),
        ("id,x\n7,4\n9,5\n", "index", [[2, 1], [2, 2]]),
    ] {
        sandbox.write("a.csv", table);
        sandbox.run("qr a.csv").fails(2, &format!("say which with --{option} yes|no"));
        for (answer, shape) in [("yes", with), ("no", without)] {
            let report = sandbox.run(&format!("qr a.csv --{option} {answer} --json")).succeeds().json();
            assert_eq!(report["shape"], serde_json::json!(shape), "{table}");
        }
    }
}

#[test]
fn a_bad_cell_is_named() {
    assert_refused("a,b\n\n4,\n-2,10\n", "row 1, column 2 (line 3) is empty");
    assert_refused("4,-2\n,10\n", "row 2, column 1 (line 2) is empty");
    assert_refused(
        ",1.5,2\n1.5,7,3\n2,3,9\n",
        "row 1, column 1 (line 1) is empty; if that row and column are labels",
    );
    assert_refused(
        "about 4,1,5\n1,7,3\n5,3,9\n",
        "row 1, column 1 (line 1) is `about 4`, which is not a number",
    );
    assert_refused("NA,1\nNA,2\n", "row 1, column 1 (line 1) is `NA`, but every value must be given");
    assert_refused("#DIV/0!,1\n1,2\n", "row 1, column 1 (line 1) is `#DIV/0!`");
    assert_refused("$4,$1\n$1,$2\n", "is `$4`, which is not a plain number");
    assert_refused("1,0\n0,1e60\n", "row 2, column 2 (line 2): 1e60 is too large for f32");
    assert_refused("4,5;0\n0;1.234\n", "is `4,5`, but row 2, column 2 (line 2) is `1.234`");
    assert_refused("1,234\t0\n0\t7\n", "is `1,234`, whose comma may mark decimals or thousands");
    assert_refused("a,b\n", "no row of numbers");
}

#[test]
fn outputs_are_tables_that_read_back() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", "4,1\n1,1.25\n");
    sandbox.write("b.csv", "y\n6\n3.5\n");
    let text = |name: &str| std::fs::read_to_string(sandbox.path(name)).unwrap();
    sandbox.run("cholesky a.csv -o l.TSV").succeeds();
    assert_eq!(text("l.TSV"), "2.0\t0.0\n0.5\t1.0\n");
    sandbox.run("solve a.csv b.csv -o x.csv").succeeds();
    assert_eq!(text("x.csv"), "1.0\n2.0\n");
    sandbox.run("cholesky a.csv --upper -o u.csv.gz").succeeds();
    assert_eq!(sandbox.script("gzip -dc u.csv.gz").stdout, "2.0,0.5\n0.0,1.0\n");

    sandbox.write_npy("batch.npy", &[2, 1, 1], &[1.0, 4.0]);
    sandbox.run("cholesky batch.npy -o l.csv").fails(2, "a text file holds one matrix");
    sandbox.run("eigh batch.npy --values w.csv").succeeds();
    assert_eq!(text("w.csv"), "1.0\n4.0\n");
}
