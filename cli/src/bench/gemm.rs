//! `warpfactor bench --gemm`: the GEMM kernel beside cuBLAS.

use crate::failure::{Failure, Result};
use crate::options::{Common, Shape};
use crate::terminal;
use host::Context;
use host::unstable::measure::{Contender, race_products};
use host::unstable::{Bound, Timer};
use serde_json::json;

/// The count, the order of the result, and the terms of its sums.
const SHAPES: [[usize; 3]; 5] =
    [[1, 8192, 1024], [2048, 128, 128], [512, 256, 256], [128, 512, 512], [32, 1024, 1024]];

pub fn run(ctx: &Context, shapes: &[Shape], common: &Common) -> Result<()> {
    let shapes: Vec<_> = shapes.iter().map(|&Shape { count, m, n }| [count, m, n]).collect();
    let show = |text: &str| if common.json { Ok(()) } else { terminal::print(text) };
    show(&format!("On {}; f32, with three products counted as one; errors in eps", ctx.name()))?;
    let (timer, mut rows, mut within_bound) = (Timer::new(ctx)?, Vec::new(), true);
    for &[count, m, k] in if shapes.is_empty() { &SHAPES[..] } else { &shapes } {
        let shape = format!("{count} × {m} × {m} × {k}");
        show(&format!("{shape:<36}{:>10}{:>9}{:>8}{:>8}", "µs", "TFLOP/s", "error", "bias"))?;
        for Contender { name, microseconds, error, bias } in race_products(ctx, &timer, [count, m, k])? {
            let tflops = 2e-6 * (count * m * m) as f64 * k as f64 / microseconds;
            show(&format!("  {name:<34}{microseconds:>10.1}{tflops:>9.1}{error:>8.1}{bias:>8.1}"))?;
            within_bound &= name.starts_with("cuBLAS") || error <= Bound::FLOOR;
            rows.push(json!({
                "count": count, "m": m, "k": k, "route": name,
                "microseconds": microseconds, "tflops": tflops, "error_eps": error, "bias_eps": bias,
            }));
        }
    }
    if common.json {
        terminal::print_json(&json!({ "device": ctx.name(), "rows": rows }))?;
    }
    if within_bound { Ok(()) } else { Err(Failure::Matrix("a product is past the accuracy bound".into())) }
}
