//! Instantiates each test for the devices that it suits.

use host::unstable::{EmulatorOptions, cuda_as_sm80, emulator};
use host::{Context, Error};
use libtest_mimic::{Arguments, Trial};
use simt::Architecture;
use std::process::ExitCode;
use std::sync::{Arc, PoisonError, RwLock};

/// Where a test runs.
#[derive(Clone, Copy, PartialEq)]
pub enum On {
    /// Both devices, with the code of both architectures.
    All,
    /// As `All`, but without the emulator of sm_80.
    GpuAndEmulator,
    /// Both devices, with their own code.
    Native,
    /// A GPU, with the code of both architectures.
    Gpu,
    /// A GPU with its own code, while no other test runs.
    GpuAlone,
}

pub struct Suite {
    trials: Vec<Trial>,
    /// Those that must be alone go last. Among the others, each would stall all threads until the slowest test ends.
    last: Vec<Trial>,
    /// A context for each architecture, if there is a GPU. Tests share them, as threads of a program would.
    gpus: Option<[Context; 2]>,
}

/// Held for writing by a test that must be alone.
static COMPANY: RwLock<()> = RwLock::new(());

impl Suite {
    pub fn new() -> Self {
        let gpus = match Context::cuda(0) {
            Err(Error::NoGpu(cause)) => {
                eprintln!("the GPU tests are skipped: {cause}");
                None
            }
            gpu => Some([gpu.unwrap(), cuda_as_sm80(0).unwrap()]),
        };
        Self { trials: Vec::new(), last: Vec::new(), gpus }
    }

    /// Adds a test that needs no device. With a reason to skip it, it is listed as ignored.
    pub fn add_plain(&mut self, name: String, skip: Option<&str>, test: impl FnOnce() + Send + 'static) {
        let trial = Trial::test(name, || {
            test();
            Ok(())
        });
        self.trials.push(
            trial
                .with_ignored_flag(skip.is_some())
                .with_kind(skip.map_or(String::new(), |why| format!("skipped: {why}"))),
        );
    }

    pub fn add(&mut self, name: impl AsRef<str>, on: On, test: impl Fn(&Context) + Send + Sync + 'static) {
        let (name, test) = (name.as_ref(), Arc::new(test));
        let architectures = [("", Architecture::Sm90a), ("_sm80", Architecture::Sm80)];
        let architectures =
            &architectures[..if matches!(on, On::All | On::GpuAndEmulator | On::Gpu) { 2 } else { 1 }];
        for (index, &(suffix, architecture)) in architectures.iter().enumerate() {
            let mut devices = vec![("gpu", self.gpus.as_ref().map(|gpus| gpus[index].clone()))];
            if matches!((on, index), (On::All | On::Native, _) | (On::GpuAndEmulator, 0)) {
                // Each test shuffles its warps and blocks in its own way.
                let seed = name
                    .bytes()
                    .fold(index as u64, |seed, byte| seed.wrapping_mul(31).wrapping_add(byte.into()));
                let options =
                    EmulatorOptions { architecture, seed: Some(seed), ..EmulatorOptions::default() };
                devices.push(("emulator", Some(emulator(options))));
            }
            for (device, ctx) in devices {
                let (test, skip) = (Arc::clone(&test), ctx.is_none().then_some("no GPU"));
                self.add_plain(format!("{device}{suffix}::{name}"), skip, move || {
                    let _alone =
                        (on == On::GpuAlone).then(|| COMPANY.write().unwrap_or_else(PoisonError::into_inner));
                    let _shared =
                        (on != On::GpuAlone).then(|| COMPANY.read().unwrap_or_else(PoisonError::into_inner));
                    test(&ctx.expect("this test needs a GPU"));
                });
                if on == On::GpuAlone {
                    self.last.extend(self.trials.pop());
                }
            }
        }
    }

    pub fn run(mut self) -> ExitCode {
        self.trials.append(&mut self.last);
        libtest_mimic::run(&Arguments::from_args(), self.trials).exit_code()
    }
}

/// The message of a call that must fail.
pub fn message<T: std::fmt::Debug>(result: host::Result<T>) -> String {
    result.unwrap_err().to_string()
}
