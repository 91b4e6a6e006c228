//! `warpfactor info`.

use crate::failure::Result;
use crate::options::Common;
use crate::terminal;
use host::unstable::{images, properties};

pub fn run(common: &Common) -> Result<()> {
    let ctx = common.context()?;
    let device = properties(&ctx);
    let architecture = format!("{:?}", device.architecture).replace("Sm", "sm_");
    let driver = device.driver.map(|(major, minor)| format!("{major}.{minor}"));
    let assembled = images().iter().all(|image| image.report().is_some());
    // Only large plans load cuBLAS, so preparing one shows whether it is there.
    let cublas =
        host::Cholesky::new(&ctx).prepare::<f32>([1, 32768, 32768]).err().map(|error| error.to_string());

    if common.json {
        return terminal::print_json(&serde_json::json!({
            "version": env!("CARGO_PKG_VERSION"),
            "device": device.name,
            "architecture": architecture,
            "multiprocessors": device.multiprocessors,
            "memory_bytes": device.memory_bytes,
            "driver": driver,
            "machine_code": assembled,
            "cublas_error": cublas,
        }));
    }
    let memory = device
        .memory_bytes
        .map_or("the host's".into(), |bytes| format!("{:.1} GiB", bytes as f64 / f64::from(1 << 30)));
    let form = if assembled { "machine code and PTX" } else { "PTX, which the driver compiles on first use" };
    let products = if device.is_emulator { "faer, in the place of cuBLAS" } else { "cuBLAS" };
    let lines = [
        ("warpfactor", env!("CARGO_PKG_VERSION").to_owned()),
        ("device", format!("{}, {} multiprocessors", device.name, device.multiprocessors)),
        ("memory", memory),
        ("driver", driver.map_or("none".into(), |version| format!("CUDA {version}"))),
        ("kernels", format!("{architecture}, as {form}")),
        ("products", cublas.unwrap_or(products.into())),
    ];
    lines.iter().try_for_each(|(name, value)| terminal::print(&format!("{name:<11} {value}")))
}
