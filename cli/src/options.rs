//! The options that all commands take.

use crate::failure::Result;
use crate::terminal;
use clap::{Args, ValueEnum};
use host::Context;
use host::unstable::dynamic::DType;
use serde::Serialize;
use std::fmt;
use std::str::FromStr;

#[derive(Args)]
pub struct Common {
    /// Where to run: auto, cuda, cuda:N or emulator
    #[arg(long, global = true, default_value = "auto")]
    device: Device,
    /// The type to compute in [default: a .npy file's own, f64 for text, f32 to benchmark]
    #[arg(long, global = true)]
    pub dtype: Option<Dtype>,
    /// The arithmetic of large f32 products
    #[arg(long, global = true, default_value = "accurate")]
    pub precision: Precision,
    /// Print the report as JSON
    #[arg(long, global = true)]
    pub json: bool,
}

impl Common {
    pub fn context(&self) -> Result<Context> {
        let (ctx, reason) = match self.device {
            Device::Cuda(ordinal) => return Ok(Context::cuda(ordinal)?),
            Device::Emulator => (Context::emulator(), String::new()),
            Device::Auto => match Context::cuda(0) {
                Err(host::Error::NoGpu(cause)) => (Context::emulator(), format!(": {cause}")),
                gpu => return Ok(gpu?),
            },
        };
        terminal::warn(&format!("note: running on the CPU emulator, which is slow{reason}"));
        Ok(ctx)
    }
}

#[derive(Clone, Copy)]
enum Device {
    Auto,
    Cuda(u32),
    Emulator,
}

impl FromStr for Device {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        match (text, text.strip_prefix("cuda:").map(str::parse)) {
            ("auto", _) => Ok(Self::Auto),
            ("emulator", _) => Ok(Self::Emulator),
            ("cuda", _) => Ok(Self::Cuda(0)),
            (_, Some(Ok(ordinal))) => Ok(Self::Cuda(ordinal)),
            _ => Err("expected auto, cuda, cuda:N or emulator"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Dtype {
    F32,
    F64,
}

impl From<Dtype> for DType {
    fn from(dtype: Dtype) -> Self {
        match dtype {
            Dtype::F32 => Self::F32,
            Dtype::F64 => Self::F64,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    Accurate,
    Tf32,
    Fp16,
    Fast,
}

impl From<Precision> for host::Precision {
    fn from(precision: Precision) -> Self {
        match precision {
            Precision::Accurate => Self::Accurate,
            Precision::Tf32 => Self::Tf32,
            Precision::Fp16 => Self::Fp16,
            Precision::Fast => Self::Fast,
        }
    }
}

/// An option's value as it is typed.
pub fn spelling(value: impl ValueEnum) -> String {
    value.to_possible_value().map(|value| value.get_name().into()).unwrap_or_default()
}

/// The factorization that `bench` or `tune` is about.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Factorization {
    Cholesky,
    Qr,
    Eigh,
    Eigvalsh,
    Svd,
    Svdvals,
    Lu,
}

/// `count` matrices of m × n, typed as `COUNTxMxN`, or as `COUNTxN` if they are square.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Shape {
    pub count: usize,
    pub m: usize,
    pub n: usize,
}

impl FromStr for Shape {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let positive = |text: &str| {
            text.trim().parse::<u32>().ok().filter(|&number| number > 0).map(|number| number as usize)
        };
        match text.split(['x', 'X', '×']).map(positive).collect::<Option<Vec<_>>>().as_deref() {
            Some(&[count, n]) => Ok(Self { count, m: n, n }),
            Some(&[count, m, n]) => Ok(Self { count, m, n }),
            _ => Err("expected COUNTxN or COUNTxMxN with positive numbers, such as 64x256"),
        }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { count, m, n } = self;
        f.pad(&if m == n { format!("{count} × {n}") } else { format!("{count} × ({m} × {n})") })
    }
}
