//! Too little memory, too little disk, and being killed.

use crate::Sandbox;
use crate::formats::{npy, packed};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::{fs, process};

/// The emulator, because a GPU's driver alone maps more than the cap.
const CAPPED: &str = "ulimit -v 1048576; ulimit -t 5; exec $0 --device emulator";

fn names(sandbox: &Sandbox) -> Vec<String> {
    let entries = fs::read_dir(sandbox.path("")).unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn a_file_past_a_limit_is_refused_at_once_in_little_memory() {
    let sandbox = Sandbox::new();
    let claim = npy(1, "<f8", "False", "(60000, 60000)", &[0; 8]);
    let sparse =
        |n: u32| format!("%%MatrixMarket matrix coordinate real general\n{n} {n} 1\n1 1 1\n").into_bytes();
    for (content, message) in [
        (packed(&claim), "cut short"),
        (claim, "cut short"),
        (sparse(65537), "past the limit of 4294967296 dense elements"),
        (sparse(60000), "no memory"),
        // One long row and many short ones must not be taken for a large matrix.
        (
            ["1,".repeat(100_000), "\n1".repeat(100_000)].concat().into_bytes(),
            "row 2, column 2 (line 2) is empty",
        ),
    ] {
        sandbox.write("a", content);
        sandbox.script(&format!("{CAPPED} qr a")).fails(2, message);
    }
    sandbox.write("a", "1,2\n".repeat(2000));
    fs::File::options().write(true).open(sandbox.path("a")).unwrap().set_len((1 << 32) + 1).unwrap();
    sandbox.script(&format!("{CAPPED} qr a")).fails(2, "a table may have at most 4294967296 bytes");
}

#[test]
fn a_large_file_of_any_form_is_read_in_little_time_and_memory() {
    let (sandbox, count) = (Sandbox::new(), 500_000);
    let entries =
        format!("%%MatrixMarket matrix array real general\n{count} 1\n{}x\n", "1\n".repeat(count - 1));
    // Each ends in a fault, so that nothing is factored.
    for (content, message) in [
        (format!("{}1,x\n", "1,5\n".repeat(count)), "row 500001, column 2"),
        (format!("{}x\n", "1.5 ".repeat(count)), "row 1, column 500001"),
        (format!("{}r,1,x\n", "title\n".repeat(count)), "row 1, column 2"),
        (entries, "line 500002"),
        // No row may cost as much as the longest.
        (format!("{}{}x\n", "1,".repeat(count), "\n1".repeat(count)), "row 2, column 2"),
        (format!("{}r {}x\n", "a title\n".repeat(count), "1 ".repeat(count)), "row 1, column 500001"),
    ] {
        sandbox.write("a", content);
        sandbox.script(&format!("{} qr a", CAPPED.replace("-t 5", "-t 20"))).fails(2, message);
    }
}

fn with_old_outputs() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_npy("a.npy", &[1, 4000], &[1.0; 4000]);
    sandbox.write("q.npy", "old Q");
    sandbox.write("r.npy", "old R");
    sandbox
}

#[track_caller]
fn assert_untouched(sandbox: &Sandbox) {
    assert_eq!(names(sandbox), ["a.npy", "q.npy", "r.npy"]);
    assert_eq!(["q.npy", "r.npy"].map(|name| fs::read(sandbox.path(name)).unwrap()), [b"old Q", b"old R"]);
}

/// Q fits in this limit on a file's size, and R does not.
const SMALL_DISK: &str = "ulimit -c 0; ulimit -f 8; exec $0 qr a.npy --q q.npy --r r.npy --device emulator";

#[test]
fn a_full_disk_leaves_all_older_outputs() {
    let sandbox = with_old_outputs();
    sandbox.script(&format!("trap '' XFSZ; {SMALL_DISK}")).fails(2, "r.npy: File too large");
    assert_untouched(&sandbox);
}

#[test]
fn a_signal_in_the_middle_of_a_write_leaves_nothing() {
    let sandbox = with_old_outputs();
    let mut command = process::Command::new("bash");
    let output = command
        .args(["-c", SMALL_DISK])
        .arg(crate::sandbox::program())
        .current_dir(sandbox.path(""))
        .output();
    assert!(output.unwrap().status.signal().is_some());
    if rustix::fs::open(
        sandbox.path(""),
        rustix::fs::OFlags::TMPFILE | rustix::fs::OFlags::WRONLY,
        0o600.into(),
    )
    .is_err()
    {
        // Without nameless files, hidden drafts stay behind.
        sandbox.script("rm .warpfactor*").succeeds();
    }
    assert_untouched(&sandbox);
}

#[test]
fn an_output_keeps_its_permissions_and_a_read_only_one_its_content() {
    let sandbox = with_old_outputs();
    let mode =
        |mode: u32| fs::set_permissions(sandbox.path("r.npy"), fs::Permissions::from_mode(mode)).unwrap();
    mode(0o444);
    sandbox.run("qr a.npy --q q.npy --r r.npy").fails(2, "r.npy: this exists and is read-only");
    assert_untouched(&sandbox);
    mode(0o660);
    sandbox.run("qr a.npy --r r.npy").succeeds();
    assert_eq!(fs::metadata(sandbox.path("r.npy")).unwrap().permissions().mode() & 0o777, 0o660);
}

#[test]
fn a_pipe_that_comes_byte_by_byte_is_read() {
    let sandbox = Sandbox::new();
    sandbox.write_npy("a.npy", &[1, 1], &[9.0]);
    sandbox
        .script("(head -c 2 a.npy; sleep 0.2; tail -c +3 a.npy) | $0 cholesky /dev/stdin -o l.npy")
        .succeeds();
    assert_eq!(sandbox.read_npy::<f64>("l.npy").1, [3.0]);
}
