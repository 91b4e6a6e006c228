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
    cusolver: Option<Vec<String>>,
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
    plain_ratio: Option<f64>,
}

#[derive(Deserialize)]
struct Vendor {
    route: String,
    cusolver: String,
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
    fs::write(to, chart(&report, &main)?)?;
    for rows in report.rows.chunk_by(|a, b| a.suite == b.suite) {
        let suite = rows[0].suite.as_deref().unwrap_or("shapes");
        println!("{suite}\n\n{}", if suite == "odd" { odd_table(rows) } else { table(rows) }?);
    }
    Ok(())
}

fn time(microseconds: f64) -> String {
    format!("{microseconds:.*}", usize::from(microseconds < 100.0))
}

impl Row {
    /// The cells of its time, the vendor's best, and the ratios to that and to the best plain route.
    fn times(&self) -> String {
        let vendor = self.vendor.as_ref().map_or("–".into(), |vendor| time(vendor.microseconds));
        let [best, plain] = [self.ratio, self.plain_ratio]
            .map(|ratio| ratio.map_or("–".into(), |ratio| format!("{ratio:.1}×")));
        format!("{} | {vendor} | {best} | {plain}", time(self.microseconds))
    }
}

fn table(rows: &[Row]) -> Result<String, Box<dyn Error>> {
    let mut text = String::from(
        "| batch × n | µs | vendor µs | ratio | to plain | error | vendor's error | floor µs | vendor's route |\n\
         |---|--:|--:|--:|--:|--:|--:|--:|---|\n",
    );
    for row in rows {
        let [their_error, route] = row.vendor.as_ref().map_or(["–"; 2].map(String::from), |vendor| {
            let route = vendor
                .route
                .replace(", lower", "")
                .replace(", upper", "")
                .replace("streams in a graph", "streams");
            [errors(vendor.error_eps, vendor.orthogonality_eps), format!("{route} ({})", vendor.cusolver)]
        });
        let (error, floor) = (errors(row.error_eps, row.orthogonality_eps), time(row.floor_microseconds));
        writeln!(
            text,
            "| {} | {} | {error} | {their_error} | {floor} | {route} |",
            row.label(),
            row.times()
        )?;
    }
    let mean = |ratio: fn(&Row) -> Option<f64>| {
        let logarithms = rows.iter().map(|row| ratio(row).map(f64::ln)).sum::<Option<f64>>();
        logarithms.filter(|_| rows.len() > 1).map(|sum| (sum / rows.len() as f64).exp())
    };
    if let Some((best, plain)) = mean(|row| row.ratio).zip(mean(|row| row.plain_ratio)) {
        writeln!(text, "\nGeometric mean: {best:.1}×, and {plain:.1}× to the plain routes.")?;
    }
    Ok(text)
}

/// A line for each order, with one matrix and with a batch.
fn odd_table(rows: &[Row]) -> Result<String, Box<dyn Error>> {
    let mut text = String::from(
        "| n | one matrix: µs | vendor µs | ratio | to plain | batch | µs | vendor µs | ratio | to plain |\n\
         |--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|\n",
    );
    let (single, batches): (Vec<_>, Vec<_>) = rows.iter().partition(|row| row.count == 1);
    for (one, batch) in single.iter().zip(batches) {
        writeln!(text, "| {} | {} | {} | {} |", one.n, one.times(), batch.count, batch.times())?;
    }
    let worst = rows.iter().map(|row| row.error_eps).fold(0.0, f64::max);
    writeln!(text, "\nThe largest residual is {worst:.1} eps.")?;
    Ok(text)
}

/// A bar for each row's ratio, with a line where the two are equally fast.
fn chart(report: &Report, rows: &[(&Row, f64)]) -> Result<String, Box<dyn Error>> {
    const LEFT: f64 = 110.0;
    const TOP: f64 = 64.0;
    const PITCH: f64 = 24.0;
    let unit = 450.0 / rows.iter().map(|&(_, ratio)| ratio).fold(1.0, f64::max);
    let name = match rows[0].0.operation.as_str() {
        "cholesky" => "Cholesky",
        "qr" => "QR",
        "svd" => "SVD",
        "lu" => "LU",
        _ => "eigendecomposition",
    };
    let (device, versions) = (&report.device, report.cusolver.as_deref().unwrap_or_default().join(" and "));
    let bottom = TOP + PITCH * rows.len() as f64;
    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="720" height="{height}" font-family="sans-serif" font-size="13">
<rect width="720" height="{height}" fill="#fff"/>
<text x="16" y="26" font-size="16" font-weight="bold">Batched {name}: speed over cuSOLVER's best route</text>
<text x="16" y="46" fill="#555">f32 at full accuracy, batch × n, on an {device}; cuSOLVER {versions}, with streams and graphs</text>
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
