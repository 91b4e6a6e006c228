//! Runs the command in a temporary folder.
#![allow(dead_code, reason = "each of the two test programs uses a part")]

use npyz::{WriteOptions, WriterBuilder};
use serde_json::Value;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};
use tempfile::TempDir;

/// A folder to run in.
pub struct Sandbox(TempDir);

pub struct Outcome {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

/// The command: beside this program once both are packed, and else where cargo built it.
pub fn program() -> PathBuf {
    let packed = env::current_exe().unwrap().with_file_name("warpfactor");
    if packed.is_file() { packed } else { env!("CARGO_BIN_EXE_warpfactor").into() }
}

impl Sandbox {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    pub fn write_npy<T: npyz::AutoSerialize + Copy>(&self, name: &str, shape: &[u64], values: &[T]) {
        let file = fs::File::create(self.path(name)).unwrap();
        let mut writer = WriteOptions::new().default_dtype().shape(shape).writer(file).begin_nd().unwrap();
        writer.extend(values.iter().copied()).unwrap();
        writer.finish().unwrap();
    }

    pub fn read_npy<T: npyz::Deserialize>(&self, name: &str) -> (Vec<u64>, Vec<T>) {
        let file =
            npyz::NpyFile::new(std::io::BufReader::new(fs::File::open(self.path(name)).unwrap())).unwrap();
        (file.shape().to_vec(), file.into_vec().unwrap())
    }

    /// Runs the command with arguments that are separated by spaces.
    pub fn run(&self, arguments: &str) -> Outcome {
        self.outcome(Command::new(program()).args(arguments.split(' ')))
    }

    /// Runs a shell script, in which the command is `$0`.
    pub fn script(&self, script: &str) -> Outcome {
        self.outcome(Command::new("bash").args(["-c", script]).arg(program()))
    }

    fn outcome(&self, command: &mut Command) -> Outcome {
        let output = command.current_dir(self.0.path()).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        let status = output.status.code().unwrap_or_else(|| panic!("{}: {stderr}", output.status));
        Outcome { status, stdout, stderr }
    }
}

impl Outcome {
    #[track_caller]
    pub fn succeeds(self) -> Self {
        assert_eq!(self.status, 0, "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn fails(self, status: i32, message: &str) -> Self {
        assert!(
            self.status == status && self.stderr.contains(message),
            "status {}: {}",
            self.status,
            self.stderr
        );
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}
