//! Turns the output of `warpfactor bench --json` into the manual's chart and tables.
//!
//! `chart BENCH.json CHART.svg` draws the main suite, and prints each suite as a Markdown table.

use serde::Deserialize;
use std::error::Error;
use std::fmt::Write;
use std::{env, fs};

#[derive(Deserialize)]
struct Report {
    device: String,
    rows: Vec<Row>,
}

#[derive(Deserialize)]
struct Row {
    suite: Option<String>,
    operation: String,
    columns: usize,
    count: usize,
    m: usize,
    input: String,
    n: usize,
    precision: String,
    microseconds: f64,
    error_eps: f64,
    orthogonality_eps: Option<f64>,
    floor_microseconds: f64,
    vendor: Option<Vendor>,
    ratio: Option<f64>,
}

#[derive(Deserialize)]
struct Vendor {
    microseconds: f64,
    error_eps: f64,
    orthogonality_eps: Option<f64>,
}

impl Row {
    fn label(&self) -> String {
        let mode = if self.precision == "accurate" { String::new() } else { format!(", {}", self.precision) };
        let mode = if self.operation.ends_with("solve") { format!(", for {}", self.columns) } else { mode };
        let mode = if self.input == "random" { mode } else { format!("{mode}, {}", self.input) };
        let Self { count, m, n, .. } = self;
        if m == n { format!("{count} × {n}{mode}") } else { format!("{count} × ({m} × {n}){mode}") }
    }
}

/// A residual, and after it any error of orthogonality.
fn errors(residual: f64, orthogonality: Option<f64>) -> String {
    format!("{residual:.1}{}", orthogonality.map_or(String::new(), |error| format!(", {error:.0}")))
}

fn main() -> Result<(), Box<dyn Error>> {
    let [_, from, to] = &env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: chart BENCH.json CHART.svg".into());
    };
    let report: Report = serde_json::from_slice(&fs::read(from)?)?;
    let main: Vec<_> = report
        .rows
        .iter()
        .filter(|row| row.suite.as_deref() == Some("main"))
        .filter_map(|row| Some((row, row.ratio?)))
        .collect();
    if main.is_empty() {
        return Err(format!("{from} has no rows of the main suite with the vendor's time").into());
    }
    fs::write(to, chart(&report.device, &main)?)?;
    for rows in report.rows.chunk_by(|a, b| a.suite == b.suite) {
        println!("{}\n\n{}", rows[0].suite.as_deref().unwrap_or("shapes"), table(rows)?);
    }
    Ok(())
}

fn time(microseconds: f64) -> String {
    format!("{microseconds:.*}", usize::from(microseconds < 100.0))
}

fn table(rows: &[Row]) -> Result<String, Box<dyn Error>> {
    let mut text = String::from(
        "| batch × n | µs | vendor µs | ratio | error | vendor's error | floor µs |\n|---|--:|--:|--:|--:|--:|--:|\n",
    );
    for row in rows {
        let vendor = row.vendor.as_ref().zip(row.ratio);
        let [theirs, ratio, their_error] = vendor.map_or(["–"; 3].map(String::from), |(vendor, ratio)| {
            [
                time(vendor.microseconds),
                format!("{ratio:.1}×"),
                errors(vendor.error_eps, vendor.orthogonality_eps),
            ]
        });
        let (label, ours, error, floor) = (
            row.label(),
            time(row.microseconds),
            errors(row.error_eps, row.orthogonality_eps),
            time(row.floor_microseconds),
        );
        writeln!(text, "| {label} | {ours} | {theirs} | {ratio} | {error} | {their_error} | {floor} |")?;
    }
    if let Some(logarithms) = rows.iter().map(|row| row.ratio.map(f64::ln)).sum::<Option<f64>>() {
        writeln!(text, "\nGeometric mean: {:.1}×.", (logarithms / rows.len() as f64).exp())?;
    }
    Ok(text)
}

/// A bar for each row's ratio, with a line where the two are equally fast.
fn chart(device: &str, rows: &[(&Row, f64)]) -> Result<String, Box<dyn Error>> {
    const LEFT: f64 = 110.0;
    const TOP: f64 = 64.0;
    const PITCH: f64 = 24.0;
    let unit = 450.0 / rows.iter().map(|&(_, ratio)| ratio).fold(1.0, f64::max);
    let name = match rows[0].0.operation.as_str() {
        "cholesky" => "Cholesky",
        "qr" => "QR",
        _ => "eigendecomposition",
    };
    let bottom = TOP + PITCH * rows.len() as f64;
    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="720" height="{height}" font-family="sans-serif" font-size="13">
<rect width="720" height="{height}" fill="#fff"/>
<text x="16" y="26" font-size="16" font-weight="bold">Batched {name}: speed over cuSOLVER's fastest route</text>
<text x="16" y="46" fill="#555">f32 at full accuracy, batch × n, on an {device}</text>
"##,
        height = bottom + 30.0
    );
    for (index, &(row, ratio)) in rows.iter().enumerate() {
        let (y, width, colour) =
            (TOP + PITCH * index as f64, unit * ratio, if ratio < 1.0 { "#c0392b" } else { "#2a7ab0" });
        writeln!(
            svg,
            r#"<text x="{}" y="{}" text-anchor="end">{}</text>"#,
            LEFT - 8.0,
            y + 14.0,
            row.label()
        )?;
        writeln!(svg, r#"<rect x="{LEFT}" y="{y}" width="{width:.1}" height="18" fill="{colour}"/>"#)?;
        writeln!(
            svg,
            r#"<text x="{:.1}" y="{}">{ratio:.1}× ({} µs)</text>"#,
            LEFT + width + 6.0,
            y + 14.0,
            time(row.microseconds)
        )?;
    }
    let x = LEFT + unit;
    writeln!(svg, r##"<path d="M{x:.1} {}V{bottom}" stroke="#222" stroke-dasharray="4 3"/>"##, TOP - 6.0)?;
    writeln!(svg, r#"<text x="{x:.1}" y="{}" text-anchor="middle">cuSOLVER</text>"#, bottom + 16.0)?;
    Ok(svg + "</svg>\n")
}
