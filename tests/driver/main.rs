//! Drivers, GPUs and copies of cuBLAS that no machine here has, by way of [a stand-in](mock.rs) for them.
//!
//! A process loads one driver for good, so each test runs itself again in a process of its own.
#![allow(clippy::undocumented_unsafe_blocks)]

use host::unstable::{open_library, reserved_bytes};
use host::{Buffer, Context, Eigh, Error};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs, thread};

/// What a program that links the driver calls. `host` defines these symbols.
mod linked {
    unsafe extern "C" {
        pub fn cuDeviceGet(device: *mut i32, ordinal: i32) -> u32;
        pub fn cuCtxSetCurrent(context: usize) -> u32;
    }
}

static LIBRARIES: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("mock");
    fs::create_dir_all(&folder).unwrap();
    for (name, flag) in
        [("libcuda.so.1", "driver"), ("libcublas.so.12", "cuda_12"), ("libcublas.so.13", "cuda_13")]
    {
        let mut rustc = Command::new("rustc");
        rustc.args(["--edition=2024", "--crate-type=cdylib", "--cfg", flag, "-o"]).arg(folder.join(name));
        assert!(
            rustc.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/driver/mock.rs")).status().unwrap().success()
        );
    }
    folder
});

/// Runs the calling test's body with the stand-ins, and these of their variables.
fn with_mock(settings: &[(&str, &str)], body: impl FnOnce()) {
    if env::var_os("MOCK").is_some() {
        return body();
    }
    let mut child = Command::new(env::current_exe().unwrap());
    child.args(["--exact", thread::current().name().unwrap(), "--test-threads=2"]);
    let output = child
        .env("MOCK", "")
        .env("LD_LIBRARY_PATH", &*LIBRARIES)
        .envs(settings.iter().copied())
        .output()
        .unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && text.contains(" 1 passed"), "{text}");
}

fn current_context() -> usize {
    let (driver, mut context) = (open_library(&["libcuda.so.1"]).unwrap(), 7);
    unsafe {
        driver.get::<unsafe extern "C" fn(*mut usize) -> u32>(b"cuCtxGetCurrent").unwrap()(&mut context)
    };
    context
}

/// A plan that needs cuBLAS.
fn prepare_with_cublas() -> host::Result<()> {
    Eigh::new(&Context::cuda(0)?).prepare::<f64>([1, 100, 100]).map(drop)
}

#[test]
fn a_programs_own_calls_get_the_drivers_codes() {
    with_mock(&[], || {
        let _ctx = Context::cuda(0).unwrap();
        assert_eq!(unsafe { linked::cuDeviceGet(&mut 0, 5) }, 101);
    });
}

#[test]
fn the_current_context_stays_as_it_was() {
    with_mock(&[], || {
        for before in [0, 100] {
            assert_eq!(unsafe { linked::cuCtxSetCurrent(before) }, 0);
            let ctx = Context::cuda(1).unwrap();
            assert_eq!(current_context(), before);
            drop((Buffer::from_slice(&ctx, &[1u8]).unwrap(), ctx));
            assert_eq!(current_context(), before);
        }
    });
}

#[test]
fn a_gpu_needs_no_memory_pools() {
    with_mock(&[("MOCK_POOLS", "0")], || {
        let ctx = &Context::cuda(0).unwrap();
        let buffer = Buffer::from_slice(ctx, &[1.0f32, 2.0]).unwrap();
        assert_eq!((buffer.to_vec().unwrap(), reserved_bytes(ctx)), (vec![1.0, 2.0], Ok(8)));
        drop(buffer);
        assert_eq!(reserved_bytes(ctx), Ok(0));
    });
}

#[test]
fn an_older_driver_gets_the_older_cublas() {
    with_mock(&[("MOCK_DRIVER", "12")], || assert_eq!(prepare_with_cublas(), Ok(())));
}

#[test]
fn accurate_f32_needs_no_cublas() {
    with_mock(&[("MOCK_CUBLAS", "1")], || {
        let (ctx, large) = (&Context::cuda(0).unwrap(), [1, 20_000, 20_000]);
        let cholesky = host::Cholesky::new(ctx);
        cholesky.prepare::<f32>(large).unwrap();
        cholesky.prepare_solve::<f32>(large).unwrap();
        cholesky.prepare_inverse::<f32>(large).unwrap();
        host::Qr::new(ctx).prepare_solve::<f32>(large, large).unwrap();
        Eigh::new(ctx).prepare::<f32>(large).unwrap();
        let svd = host::Svd::new(ctx);
        assert_eq!(format!("{:?}", svd.prepare::<f32>(large).unwrap()), "newton-schulz");
        svd.prepare_solve::<f32>(large, large).unwrap();
        assert!(prepare_with_cublas().is_err());
    });
}

#[test]
fn qr_in_f64_needs_no_cublas() {
    with_mock(&[("MOCK_CUBLAS", "1")], || {
        let ctx = &Context::cuda(0).unwrap();
        let qr = host::Qr::new(ctx);
        for [count, m, n] in [[1, 8192, 8192], [60, 1024, 1024], [1, 1_000_000, 128], [1, 200_000, 512]] {
            qr.prepare_solve::<f64>([count, m, n], [count, m, 1]).unwrap();
            qr.prepare_q::<f64>([count, m, n], n).unwrap();
        }
        assert!(prepare_with_cublas().is_err());
    });
}

#[test]
fn cublas_runs_out_of_memory_as_warpfactor_does() {
    with_mock(&[("MOCK_CUBLAS", "3")], || {
        let error = prepare_with_cublas().unwrap_err();
        assert!(matches!(error, Error::OutOfMemory { .. }));
        assert_eq!(error.to_string(), "the device is out of memory; free some, or use a smaller batch");
    });
}

#[test]
fn a_forked_process_is_told_to_spawn() {
    with_mock(&[("MOCK_INIT", "3")], || {
        assert!(Context::cuda(0).unwrap_err().to_string().contains("with `spawn`"))
    });
}
