//! Reads a call that XLA makes, and asks XLA for what it needs.

use super::api::{
    self, Allocation, Api, Buffers, CallFrame, Header, NewError, Outcome, Query, Release, Scalar, Text,
};
use crate::array::Array;
use crate::devices::Queue;
use host::Error;
use std::ffi::{CString, c_void};
use std::{ptr, slice};

/// Why a call failed: for a cause of warpfactor's, or with an error that XLA gave.
pub enum Failure {
    Own(Error),
    Xla(Outcome),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Own(error)
    }
}

fn check(outcome: Outcome) -> Result<(), Failure> {
    if outcome.is_null() { Ok(()) } else { Err(Failure::Xla(outcome)) }
}

/// An attribute's value. Booleans and integers are numbers too.
#[derive(Clone, Copy)]
pub enum Value<'a> {
    Number(f64),
    Text(&'a str),
    Other,
}

/// A call frame in which every pointer is valid.
#[derive(Clone, Copy)]
pub struct Frame<'a>(&'a CallFrame);

/// # Safety
/// Unless there are none, the elements must be valid for `'a`.
unsafe fn elements<'a, T>(start: *const T, len: i64) -> &'a [T] {
    // SAFETY: the caller's promise.
    if len > 0 { unsafe { slice::from_raw_parts(start, len as usize) } } else { &[] }
}

impl<'a> Frame<'a> {
    /// # Safety
    /// It must be the frame that XLA has passed to a handler, which has not returned.
    pub unsafe fn new(frame: &'a CallFrame) -> Self {
        Self(frame)
    }

    fn api(self) -> &'a Api {
        // SAFETY: the frame's pointers are valid.
        unsafe { &*self.0.api }
    }

    /// Answers XLA's question for the handler's version and traits, if that is what the call is.
    pub fn answer_metadata(self) -> bool {
        let extension = self.0.header.extension;
        // SAFETY: the frame's pointers are valid, and an extension of this kind has the metadata to fill in.
        unsafe {
            if extension.is_null() || (*extension).kind != api::METADATA_EXTENSION {
                return false;
            }
            // The oldest versions ask without giving their own.
            let minor = self.0.api.as_ref().map_or(1, |theirs| theirs.version.minor.min(api::MINOR_VERSION));
            let metadata = &mut *(*extension).metadata;
            metadata.version = api::Version { header: Header::of::<api::Version>(), major: 0, minor };
            metadata.traits = 0;
        }
        true
    }

    /// The inputs, and the results.
    pub fn arrays(self, gpu: Option<u32>) -> host::Result<[Vec<Array>; 2]> {
        let array = |buffer: &api::Buffer| {
            let element_bytes = match buffer.dtype {
                api::F32 | api::I32 => 4,
                api::F64 => 8,
                _ => return Err(Error::InvalidInput("warpfactor takes float32 and float64".into())),
            };
            // SAFETY: the frame's pointers are valid.
            let lengths = unsafe { elements(buffer.lengths, buffer.rank) };
            let axis = |at: usize| (lengths[at] as usize, lengths[at + 1..].iter().product::<i64>() as isize);
            let axes = (0..lengths.len()).map(axis).collect();
            Ok(Array { address: buffer.data.expose_provenance() as u64, element_bytes, gpu, axes })
        };
        // SAFETY: the same.
        let all = |list: &Buffers| unsafe {
            elements(list.buffers, list.len)
                .iter()
                .map(|&buffer| array(&*buffer))
                .collect::<host::Result<_>>()
        };
        Ok([all(&self.0.inputs)?, all(&self.0.results)?])
    }

    pub fn attributes(self) -> Vec<(&'a str, Value<'a>)> {
        let all = &self.0.attributes;
        // SAFETY: the frame's pointers are valid, and each value is of the kind and the type that it names.
        unsafe {
            let text = |text: *const Text| {
                str::from_utf8(elements((*text).start, (*text).len as i64)).unwrap_or_default()
            };
            let number = |&Scalar { dtype, value }: &Scalar| match dtype {
                api::BOOL => Value::Number(value.cast::<u8>().read().into()),
                api::I64 => Value::Number(value.cast::<i64>().read() as f64),
                api::F64 => Value::Number(value.cast::<f64>().read()),
                _ => Value::Other,
            };
            let attribute = |index| {
                let value = match (*all.kinds.add(index), *all.values.add(index)) {
                    (api::SCALAR_ATTRIBUTE, value) => number(&*value.cast()),
                    (api::STRING_ATTRIBUTE, value) => Value::Text(text(value.cast())),
                    _ => Value::Other,
                };
                (text(*all.names.add(index)), value)
            };
            (0..all.len as usize).map(attribute).collect()
        }
    }

    /// The GPU that the call runs on, and its stream.
    pub fn queue(self) -> Result<Queue, Failure> {
        let context = self.0.context;
        let mut ordinal = Query { header: Header::of::<Query<i32>>(), context, answer: 0 };
        let mut stream =
            Query { header: Header::of::<Query<*mut c_void>>(), context, answer: ptr::null_mut() };
        // SAFETY: the arguments are as the header declares them, and the context is this call's.
        unsafe {
            check((self.api().get_ordinal)(&mut ordinal))
                .and_then(|()| check((self.api().get_stream)(&mut stream)))
        }?;
        Ok((ordinal.answer as u32, stream.answer.expose_provenance()))
    }

    /// Lends `work` the address of some of the GPU's memory. XLA reuses that only in the order of the call's stream.
    pub fn with_workspace(
        self,
        bytes: usize,
        work: impl FnOnce(u64) -> host::Result<()>,
    ) -> Result<(), Failure> {
        if bytes == 0 {
            return Ok(work(0)?);
        }
        let (context, data) = (self.0.context, ptr::null_mut());
        let mut allocation =
            Allocation { header: Header::of::<Allocation>(), context, bytes, alignment: 16, data };
        // SAFETY: the arguments are as the header declares them, and the context is this call's.
        unsafe {
            check((self.api().allocate)(&mut allocation))?;
            let (outcome, data) = (work(allocation.data.expose_provenance() as u64), allocation.data);
            check((self.api().free)(&mut Release { header: Header::of::<Release>(), context, bytes, data }))?;
            Ok(outcome?)
        }
    }

    /// What the handler returns for a failure.
    pub fn report(self, failure: Failure) -> Outcome {
        let error = match failure {
            Failure::Own(error) => error,
            Failure::Xla(outcome) => return outcome,
        };
        let code = match error {
            Error::InvalidInput(_) => api::INVALID_ARGUMENT,
            Error::OutOfMemory { .. } => api::RESOURCE_EXHAUSTED,
            _ => api::INTERNAL,
        };
        let message = CString::new(format!("warpfactor: {error}")).unwrap_or_default();
        let mut new = NewError { header: Header::of::<NewError>(), message: message.as_ptr(), code };
        // SAFETY: the argument is as the header declares it, and XLA copies the message.
        unsafe { (self.api().create_error)(&mut new) }
    }
}
