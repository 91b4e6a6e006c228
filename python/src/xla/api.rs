//! The part of XLA's C interface for custom calls that the handler uses. The layouts are those of jaxlib's
//! `xla/ffi/api/c_api.h`, whose structures only grow at their ends.

use std::ffi::{c_char, c_void};

/// The newest minor version that these layouts were compared with. The major one is 0.
pub const MINOR_VERSION: i32 = 5;

pub const METADATA_EXTENSION: i32 = 1;
pub const SCALAR_ATTRIBUTE: i32 = 3;
pub const STRING_ATTRIBUTE: i32 = 4;

pub const INVALID_ARGUMENT: i32 = 3;
pub const RESOURCE_EXHAUSTED: i32 = 8;
pub const INTERNAL: i32 = 13;

pub const BOOL: i32 = 1;
pub const I32: i32 = 4;
pub const I64: i32 = 5;
pub const F32: i32 = 11;
pub const F64: i32 = 12;

/// An `XLA_FFI_Error*`, which is null for success.
pub type Outcome = *mut c_void;

/// What every structure starts with.
#[repr(C)]
pub struct Header {
    pub struct_size: usize,
    pub extension: *const Extension,
}

impl Header {
    pub fn of<T>() -> Self {
        Self { struct_size: size_of::<T>(), extension: std::ptr::null() }
    }
}

#[repr(C)]
pub struct Extension {
    struct_size: usize,
    pub kind: i32,
    next: *const Extension,
    /// If it is of that kind.
    pub metadata: *mut Metadata,
}

#[repr(C)]
pub struct Metadata {
    struct_size: usize,
    pub version: Version,
    pub traits: u32,
}

#[repr(C)]
pub struct Version {
    pub header: Header,
    pub major: i32,
    pub minor: i32,
}

#[repr(C)]
pub struct CallFrame {
    pub header: Header,
    pub api: *const Api,
    pub context: *mut c_void,
    stage: i32,
    pub inputs: Buffers,
    pub results: Buffers,
    pub attributes: Attributes,
}

#[repr(C)]
pub struct Buffers {
    header: Header,
    pub len: i64,
    kinds: *const i32,
    pub buffers: *const *const Buffer,
}

/// A row-major array.
#[repr(C)]
pub struct Buffer {
    header: Header,
    pub dtype: i32,
    pub data: *mut c_void,
    pub rank: i64,
    pub lengths: *const i64,
}

#[repr(C)]
pub struct Attributes {
    header: Header,
    pub len: i64,
    pub kinds: *const i32,
    pub names: *const *const Text,
    pub values: *const *const c_void,
}

#[repr(C)]
pub struct Text {
    pub start: *const u8,
    pub len: usize,
}

#[repr(C)]
pub struct Scalar {
    pub dtype: i32,
    pub value: *const c_void,
}

type Function<Args> = unsafe extern "C" fn(*mut Args) -> Outcome;

#[repr(C)]
pub struct Api {
    header: Header,
    pub version: Version,
    internal: *const c_void,
    pub create_error: Function<NewError>,
    _errors_and_registration: [usize; 3],
    pub get_stream: Function<Query<*mut c_void>>,
    _types_and_state: [usize; 4],
    pub allocate: Function<Allocation>,
    pub free: Function<Release>,
    _threads_futures_and_run: [usize; 6],
    pub get_ordinal: Function<Query<i32>>,
}

#[repr(C)]
pub struct NewError {
    pub header: Header,
    pub message: *const c_char,
    pub code: i32,
}

#[repr(C)]
pub struct Query<T> {
    pub header: Header,
    pub context: *mut c_void,
    pub answer: T,
}

#[repr(C)]
pub struct Allocation {
    pub header: Header,
    pub context: *mut c_void,
    pub bytes: usize,
    pub alignment: usize,
    pub data: *mut c_void,
}

#[repr(C)]
pub struct Release {
    pub header: Header,
    pub context: *mut c_void,
    pub bytes: usize,
    pub data: *mut c_void,
}
