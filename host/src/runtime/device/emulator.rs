//! The emulator as a device: kernels run in `simt`'s sanitizer, and faer stands in for cuBLAS.
//!
//! All work is done by the time that it has been enqueued, so streams and their order mean nothing.

use super::gemm::{Gemm, Operand};
use super::interface::{Call, Device, Grid, Handle, Properties, SideHandles, lock};
use crate::runtime::{Error, Result};
use faer::traits::ComplexField;
use faer::{Accum, Mat, Par};
use gpu_kernels::DType;
use simt::emulator::{self, Memory, Options, Use};
use simt::{Architecture, Image, Real};
use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

/// The coroutines of a cooperative launch, each of which takes two of a process's 65,530 mappings.
const MOST_LIVE_THREADS: u64 = 8192;

pub(crate) struct Emulator {
    properties: Properties,
    options: Options,
    memory: Mutex<Memory>,
    events: Mutex<HashMap<usize, Instant>>,
    next_event: AtomicUsize,
}

impl Emulator {
    pub fn new(options: Options) -> Self {
        let properties = Properties {
            name: "emulator".into(),
            is_emulator: true,
            architecture: options.architecture,
            multiprocessors: 2,
            // An H100's limit, or the smallest of the GPUs that run the sm_80 code.
            shared_bytes: if options.architecture == Architecture::Sm90a { 227 << 10 } else { 99 << 10 },
            has_fast_f64: true,
            cache_bytes: 1 << 20,
            memory_bytes: None,
            driver: None,
        };
        Self { properties, options, memory: Mutex::default(), events: Mutex::default(), next_event: 1.into() }
    }

    fn with_bytes(&self, address: u64, len: usize, usage: Use, work: impl FnOnce(&mut [u8])) -> Result<()> {
        bytes(&mut lock(&self.memory), address, len, usage).map(work)
    }
}

fn bytes(memory: &mut Memory, address: u64, len: usize, usage: Use) -> Result<&mut [u8]> {
    memory
        .bytes(address, len, usage)
        .map_err(|cause| Error::Device(format!("{cause}: {len} bytes at {address:#x}")))
}

impl Device for Emulator {
    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn stream(&self) -> Handle {
        Handle::default()
    }

    fn synchronize(&self, _: Handle) -> Result<()> {
        Ok(())
    }

    fn allocate(&self, bytes: usize) -> Result<u64> {
        lock(&self.memory).allocate(bytes).ok_or(Error::OutOfMemory { bytes })
    }

    fn free(&self, address: u64) {
        lock(&self.memory).free(address);
    }

    #[cfg(feature = "unstable")]
    fn reserved_bytes(&self) -> Result<u64> {
        Ok(lock(&self.memory).allocated_bytes() as u64)
    }

    fn fill(&self, address: u64, byte: u8, bytes: usize) -> Result<()> {
        self.with_bytes(address, bytes, Use::Write, |memory| memory.fill(byte))
    }

    fn upload(&self, address: u64, bytes: &[u8]) -> Result<()> {
        self.with_bytes(address, bytes.len(), Use::Write, |memory| memory.copy_from_slice(bytes))
    }

    fn download(&self, address: u64, bytes: &mut [u8]) -> Result<()> {
        self.with_bytes(address, bytes.len(), Use::Read, |memory| bytes.copy_from_slice(memory))
    }

    #[cfg(feature = "unstable")]
    fn ask(&self, _: Handle, work: &dyn Fn(u64) -> Result<()>) -> Result<bool> {
        let (word, mut answer) = (self.allocate(4)?, [0; 4]);
        let asked =
            self.fill(word, 0, 4).and_then(|()| work(word)).and_then(|()| self.download(word, &mut answer));
        self.free(word);
        asked.map(|()| answer != [0; 4])
    }

    fn load(&self, _: &'static Image) -> Result<Handle> {
        Ok(Handle::default())
    }

    unsafe fn launch(&self, _: Handle, grid: Grid, call: Call<'_>) -> Result<()> {
        let Grid { blocks, threads, shared_bytes, cooperative } = grid;
        if cooperative && u64::from(blocks) * u64::from(threads) > MOST_LIVE_THREADS {
            return Err(Error::Device(format!(
                "kernel {}: {blocks} blocks cannot all be resident",
                call.name
            )));
        }
        let options =
            if cooperative { Options { resident_blocks: blocks, ..self.options } } else { self.options };
        emulator::launch(
            &mut lock(&self.memory),
            options,
            emulator::Grid { blocks, threads, shared_bytes },
            call.body,
        )
        .map_err(|fault| Error::Device(format!("kernel {}, {fault}", call.name)))
    }

    fn take_side_stream(&self, _: Handle) -> Result<SideHandles> {
        Ok(SideHandles::default())
    }

    fn return_side_stream(&self, _: SideHandles) {}

    fn start_blas(&self) -> Result<()> {
        Ok(())
    }

    unsafe fn gemm(&self, _: Handle, _: u64, gemm: &Gemm) -> Result<()> {
        let memory = &mut lock(&self.memory);
        (0..gemm.count).try_for_each(|index| match gemm.c.dtype {
            DType::F64 => multiply::<f64>(memory, gemm, index),
            _ => multiply::<f32>(memory, gemm, index),
        })
    }

    fn create_event(&self) -> Result<Handle> {
        Ok(Handle(self.next_event.fetch_add(1, Ordering::Relaxed)))
    }

    fn destroy_event(&self, event: Handle) {
        lock(&self.events).remove(&event.0);
    }

    fn record(&self, event: Handle, _: Handle) -> Result<()> {
        lock(&self.events).insert(event.0, Instant::now());
        Ok(())
    }

    fn wait(&self, _: Handle, _: Handle) -> Result<()> {
        Ok(())
    }

    fn elapsed(&self, start: Handle, end: Handle) -> Result<f64> {
        let events = lock(&self.events);
        let times = events.get(&start.0).zip(events.get(&end.0));
        let (start, end) = times.ok_or_else(|| Error::Device("an event was never recorded".into()))?;
        Ok(end.duration_since(*start).as_secs_f64() * 1e6)
    }
}

/// One product of a batch. Factors are rounded as on the tensor cores, but sums are not truncated.
fn multiply<T>(memory: &mut Memory, gemm: &Gemm, index: u32) -> Result<()>
where
    T: Real + ComplexField + bytemuck::Pod,
{
    let mut read = |operand: Operand| -> Result<Mat<T>> {
        let shape = operand.matrices.first;
        let mut values = Mat::zeros(shape.rows as usize, shape.columns as usize);
        visit(memory, operand, index, Use::Read, |i, j, bytes| {
            values[(i, j)] = <T as Real>::from_f64(match operand.dtype {
                DType::F16 => half::f16::from_bits(bytemuck::pod_read_unaligned(bytes)).to_f64(),
                DType::F32 if gemm.tf32 => round_to_tf32(bytemuck::pod_read_unaligned(bytes)).into(),
                DType::F32 => bytemuck::pod_read_unaligned::<f32>(bytes).into(),
                DType::I32 => bytemuck::pod_read_unaligned::<i32>(bytes).into(),
                DType::F64 => bytemuck::pod_read_unaligned(bytes),
            });
        })?;
        Ok(values)
    };
    let (a, b) = (read(gemm.a)?, read(gemm.b)?);
    let [alpha, beta] = [gemm.alpha, gemm.beta].map(<T as Real>::from_f64);
    let mut product = Mat::zeros(a.nrows(), b.nrows());
    faer::linalg::matmul::matmul(&mut product, Accum::Replace, &a, b.transpose(), alpha, Par::Seq);
    visit(memory, gemm.c, index, if gemm.beta == 0.0 { Use::Write } else { Use::Read }, |i, j, bytes| {
        let old = if gemm.beta == 0.0 { T::ZERO } else { bytemuck::pod_read_unaligned(bytes) };
        bytes.copy_from_slice(bytemuck::bytes_of(&(product[(i, j)] + beta * old)));
    })
}

/// Calls `work` with the row, column and bytes of each element of one matrix of an operand.
fn visit(
    memory: &mut Memory,
    operand: Operand,
    index: u32,
    usage: Use,
    mut work: impl FnMut(usize, usize, &mut [u8]),
) -> Result<()> {
    let size = operand.dtype.bytes() as i64;
    let (matrix, first) = (operand.matrices.first, i64::from(index) * operand.matrices.batch_stride);
    for i in 0..i64::from(matrix.rows) {
        for j in 0..i64::from(matrix.columns) {
            let offset = (first + i * matrix.row_stride + j * matrix.column_stride) * size;
            work(
                i as usize,
                j as usize,
                bytes(memory, matrix.start.address().wrapping_add_signed(offset), size as usize, usage)?,
            );
        }
    }
    Ok(())
}

fn round_to_tf32(x: f32) -> f32 {
    if x.is_finite() { f32::from_bits((x.to_bits() + 0x1000) & !0x1fff) } else { x }
}
