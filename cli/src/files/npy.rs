//! NumPy's `.npy` format. npyz parses the header; every real type is converted here.

use super::messages::{excerpt, invalid};
use super::number::{Stored, Written, narrow};
use crate::options::Dtype;
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, WriteOptions, WriterBuilder};
use std::io::{self, Read, Write};

pub const MAGIC: &[u8] = b"\x93NUMPY";

/// The most that NumPy itself writes for an array of plain numbers, with room to spare.
const MAX_HEADER_BYTES: u32 = 1 << 16;

pub struct Header {
    pub shape: Vec<usize>,
    kind: TypeChar,
    size: usize,
    big_endian: bool,
    fortran_order: bool,
}

impl Header {
    pub fn read(reader: &mut impl Read) -> io::Result<Self> {
        let damaged = |cause: &dyn std::fmt::Display| {
            invalid(format!("the .npy header is damaged: {}", excerpt(&cause.to_string())))
        };
        let mut bytes = header_bytes(reader).map_err(|cause| damaged(&cause))?;
        // Python 2 wrote a shape as `(2L, 2L)`.
        for at in MAGIC.len() + 7..bytes.len() {
            if bytes[at] == b'L' && bytes[at - 1].is_ascii_digit() {
                bytes[at] = b' ';
            }
        }
        let refused =
            |what: &str| invalid(format!("the array holds {what}, but warpfactor takes real numbers"));
        // npyz's time doubles with each level of brackets, of which only records have more than a few.
        if bytes[MAGIC.len() + 4..].iter().filter(|byte| b"([{".contains(byte)).count() > 6 {
            return Err(refused("records"));
        }
        // It also multiplies the lengths without a check.
        let text = String::from_utf8_lossy(&bytes[MAGIC.len() + 4..]);
        let numbers = text.split(|c: char| !c.is_ascii_digit()).filter(|digits| !digits.is_empty());
        if numbers
            .map(|digits| digits.parse().ok())
            .try_fold(1u64, |product, length: Option<u64>| product.checked_mul(length?.max(1)))
            .is_none()
        {
            return Err(invalid("the array's shape is far past the limit on its size".into()));
        }
        let header = NpyHeader::from_reader(&bytes[..]).map_err(|cause| damaged(&cause))?;
        let DType::Plain(element) = header.dtype() else { return Err(refused("records")) };
        if element.type_char() == TypeChar::Object {
            return Err(refused("Python objects"));
        }
        let (kind, size) = (element.type_char(), element.size_field() as usize);
        match (kind, size) {
            (TypeChar::Float, 2 | 4 | 8)
            | (TypeChar::Int | TypeChar::Uint | TypeChar::Bool, 1 | 2 | 4 | 8) => {}
            (TypeChar::Complex, _) => return Err(refused("complex numbers")),
            _ => return Err(refused(&format!("elements of type '{element}'"))),
        }
        Ok(Self {
            shape: header.shape().iter().map(|&length| length as usize).collect(),
            kind,
            size,
            big_endian: element.endianness() == Endianness::Big,
            fortran_order: header.order() == Order::Fortran,
        })
    }

    pub fn dtype(&self) -> Dtype {
        if self.kind == TypeChar::Float && self.size <= 4 { Dtype::F32 } else { Dtype::F64 }
    }

    pub fn data_bytes(&self) -> u64 {
        (self.shape.iter().product::<usize>() * self.size) as u64
    }

    pub fn read_values<T: Stored>(&self, reader: &mut impl Read, values: &mut [T]) -> io::Result<()> {
        let (len, mut bytes) = (values.len(), vec![0; self.size << 13]);
        for first in (0..len).step_by(1 << 13) {
            let bytes = &mut bytes[..self.size * (len - first).min(1 << 13)];
            reader.read_exact(bytes).map_err(|error| match error.kind() {
                io::ErrorKind::UnexpectedEof => {
                    invalid(format!("the file is cut short: it has fewer than {len} values"))
                }
                _ => error,
            })?;
            for (index, element) in (first..).zip(bytes.chunks_exact(self.size)) {
                values[self.place(index)] = narrow(self.decode(element))?;
            }
        }
        Ok(())
    }

    /// Where the file's element `index` belongs in row-major order.
    fn place(&self, index: usize) -> usize {
        if !self.fortran_order {
            return index;
        }
        self.shape
            .iter()
            .fold((0, index), |(place, rest), length| (place * length + rest % length, rest / length))
            .0
    }

    fn decode(&self, bytes: &[u8]) -> f64 {
        let append = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
        let bits = if self.big_endian { bytes.iter().fold(0, append) } else { bytes.iter().rfold(0, append) };
        let unused = 64 - 8 * self.size;
        match (self.kind, self.size) {
            (TypeChar::Float, 2) => half::f16::from_bits(bits as u16).into(),
            (TypeChar::Float, 4) => f32::from_bits(bits as u32).into(),
            (TypeChar::Float, _) => f64::from_bits(bits),
            (TypeChar::Int, _) => ((bits << unused) as i64 >> unused) as f64,
            _ => bits as f64,
        }
    }
}

/// All that comes before the values.
fn header_bytes(reader: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut start = [0; 12];
    reader.read_exact(&mut start)?;
    let [.., major, _, a, b, c, d] = start;
    let (before, length) = if major > 1 { (12, [a, b, c, d]) } else { (10, [a, b, 0, 0]) };
    if u32::from_le_bytes(length) > MAX_HEADER_BYTES {
        return Err(invalid(format!("it claims more than {MAX_HEADER_BYTES} bytes")));
    }
    let mut bytes = start.to_vec();
    bytes.resize(start.len().max(before + u32::from_le_bytes(length) as usize), 0);
    reader.read_exact(&mut bytes[start.len()..]).map(|()| bytes)
}

pub fn write<T: Written>(to: impl Write, shape: &[usize], values: &[T]) -> io::Result<()> {
    let shape: Vec<u64> = shape.iter().map(|&length| length as u64).collect();
    let mut writer = WriteOptions::new().default_dtype().shape(&shape).writer(to).begin_nd()?;
    writer.extend(values.iter().copied())?;
    writer.finish()
}
