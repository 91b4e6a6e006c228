//! Weeks of use in minutes: eight threads on their own streams repeat random calls beside a busy process.
//!
//! A call's first results are checked against the bounds, and all its later ones against those bits.

mod job;

use crate::harness::{On, Suite};
use host::unstable::{random_spd, reserved_bytes};
use host::{Buffer, Cholesky, Context, Eigh, Error, Lu, Qr, Svd};
use job::Job;
use rand::SeedableRng;
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use std::process::{self, Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{env, fs, io, thread};

const THREADS: u64 = 8;
/// No call takes nearly this long.
const PATIENCE: Duration = Duration::from_secs(120);
/// Pools and the host's allocator round up, and how much depends on the order of the calls.
const SLACK: u64 = 64 << 20;
/// Makes this program the busy neighbour.
const NEIGHBOUR: &str = "WARPFACTOR_SOAK_NEIGHBOUR";

pub fn register(suite: &mut Suite) {
    suite.add("soak::short", On::Native, |ctx| soak(ctx, 20, 3, 80));
    suite.add("soak::large::hundred_thousand_calls", On::GpuAlone, |ctx| {
        let _neighbour = Neighbour::start();
        soak(ctx, 500, 25, 700);
    });
    suite.add("soak::large::out_of_memory", On::GpuAlone, |_| out_of_memory());
}

fn soak(like: &Context, jobs: u64, rounds: u64, largest: usize) {
    let (calls, (sender, outcomes)) = (Arc::new(AtomicUsize::new(0)), mpsc::channel());
    for thread in 0..THREADS {
        let ctx = if like.is_emulator() { Context::emulator() } else { Context::cuda(0).unwrap() };
        let (calls, sender) = (Arc::clone(&calls), sender.clone());
        let jobs = (0..jobs).map(move |job| Job::new(job * THREADS + thread, largest));
        thread::spawn(move || sender.send(repeat(&ctx, jobs.collect(), rounds, &calls)));
    }
    drop(sender);
    let (mut seen, mut resident) = (0, Vec::new());
    while resident.len() < THREADS as usize {
        match outcomes.recv_timeout(PATIENCE) {
            Ok(sizes) => resident.push(sizes),
            Err(mpsc::RecvTimeoutError::Disconnected) => panic!("a thread has failed"),
            Err(mpsc::RecvTimeoutError::Timeout) => {
                let before = std::mem::replace(&mut seen, calls.load(Ordering::Relaxed));
                assert!(seen > before, "a call hangs, after {seen}");
            }
        }
    }
    assert_eq!(calls.load(Ordering::Relaxed) as u64, THREADS * jobs * rounds);
    // Other tests share the process with the short run.
    if rounds > 3 {
        let [early, late] = [0, 1].map(|when| resident.iter().map(|sizes| sizes[when]).max().unwrap());
        assert!(late <= early + SLACK, "the process has grown from {early} to {late} bytes");
    }
}

/// Returns the size of the process after the second round and after the last.
fn repeat(ctx: &Context, mut jobs: Vec<Job>, rounds: u64, calls: &AtomicUsize) -> [u64; 2] {
    let mut sizes = Vec::new();
    for round in 0..rounds {
        jobs.shuffle(&mut SmallRng::seed_from_u64(round));
        for job in &mut jobs {
            job.run(ctx);
            calls.fetch_add(1, Ordering::Relaxed);
        }
        sizes.push((reserved_bytes(ctx).unwrap(), resident_bytes()));
    }
    let (early, late) = (sizes[1], sizes[sizes.len() - 1]);
    assert!(late.0 <= if ctx.is_emulator() { 0 } else { early.0 + SLACK }, "the pool has grown: {sizes:?}");
    [early.1, late.1]
}

fn resident_bytes() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let size =
        status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.trim().strip_suffix(" kB")).unwrap();
    size.parse::<u64>().unwrap() << 10
}

struct Neighbour(Child);

impl Neighbour {
    fn start() -> Self {
        let mut command = Command::new(env::current_exe().unwrap());
        Self(command.env(NEIGHBOUR, "1").stdin(Stdio::piped()).spawn().unwrap())
    }
}

impl Drop for Neighbour {
    fn drop(&mut self) {
        let was_busy = self.0.try_wait().unwrap().is_none();
        // Waiting closes its input, which ends it.
        let has_succeeded = self.0.wait().unwrap().success();
        assert!(was_busy && has_succeeded || thread::panicking(), "the neighbour has failed");
    }
}

/// If this is the neighbour, keeps the GPU busy until its input closes, which it also does if the parent dies.
pub fn serve_as_neighbour() {
    if env::var_os(NEIGHBOUR).is_none() {
        return;
    }
    let input = thread::spawn(|| io::read_to_string(io::stdin()));
    let ctx = &Context::cuda(0).unwrap();
    let a = random_spd::<f32>(ctx, 64, 1024).unwrap();
    while !input.is_finished() {
        Cholesky::new(ctx).run(&a).unwrap().check().unwrap();
    }
    process::exit(0);
}

/// Fills the GPU for real, in a context of its own, whose pool gives everything back in the end.
fn out_of_memory() {
    let ctx = &Context::cuda(0).unwrap();
    let a = random_spd::<f32>(ctx, 256, 1024).unwrap();
    let mut hoard = Vec::new();
    while let Ok(buffer) = Buffer::<u8>::zeros(ctx, 256 << 20) {
        hoard.push(buffer);
    }
    let calls: [&dyn Fn() -> host::Result<()>; 5] = [
        &|| Cholesky::new(ctx).run(&a)?.check(),
        &|| Qr::new(ctx).run(&a)?.check(),
        &|| Eigh::new(ctx).run(&a)?.check(),
        &|| Svd::new(ctx).run(&a)?.check(),
        &|| Lu::new(ctx).run(&a)?.check(),
    ];
    calls.iter().for_each(|call| assert!(matches!(call(), Err(Error::OutOfMemory { .. }))));
    drop(hoard);
    calls.iter().for_each(|call| call().unwrap());
}
