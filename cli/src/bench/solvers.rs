//! The vendor's routines for solving with a factor and inverting it, from cuSOLVER and cuBLAS.
//!
//! Matrices are column-major and dense, and `upper` says which triangle holds the factor.

use super::cusolver::{Cusolver, Handle, Potrf, check, function};
use super::vendor::Vendor;
use crate::failure::Result;
use std::ffi::c_void;

type Potrs = unsafe extern "C" fn(Handle, i32, i32, i32, u64, i32, u64, i32, u64) -> i32;
type PotrsBatched = unsafe extern "C" fn(Handle, i32, i32, i32, u64, i32, u64, i32, u64, i32) -> i32;
type PotriSize = unsafe extern "C" fn(Handle, i32, i32, u64, i32, *mut i32) -> i32;
type Potri = unsafe extern "C" fn(Handle, i32, i32, u64, i32, u64, i32, u64) -> i32;
type Trsv = unsafe extern "C" fn(Handle, i32, i32, i32, i32, u64, i32, u64, i32) -> i32;
type TrsmBatched =
    unsafe extern "C" fn(Handle, i32, i32, i32, i32, i32, i32, *const c_void, u64, i32, u64, i32, i32) -> i32;

const LEFT: i32 = 0;
const NON_UNIT: i32 = 0;

/// The routines of one type.
pub struct Solvers<'a> {
    solver: &'a Cusolver,
    blas: Handle,
    potrs: Potrs,
    potrs_batched: PotrsBatched,
    potri_size: PotriSize,
    potri: Potri,
    trsv: Trsv,
    trsm_batched: TrsmBatched,
}

impl<'a> Solvers<'a> {
    pub fn new(Vendor { solver, blas, .. }: &'a Vendor, is_f64: bool) -> Result<Self> {
        let (cublas, letter) = (blas.library, if is_f64 { 'D' } else { 'S' });
        // SAFETY: each function has the type that its header declares.
        unsafe {
            Ok(Self {
                solver,
                blas: blas.handle,
                potrs: function(solver.library, &format!("cusolverDn{letter}potrs"))?,
                potrs_batched: function(solver.library, &format!("cusolverDn{letter}potrsBatched"))?,
                potri_size: function(solver.library, &format!("cusolverDn{letter}potri_bufferSize"))?,
                potri: function(solver.library, &format!("cusolverDn{letter}potri"))?,
                trsv: function(cublas, &format!("cublas{letter}trsv_v2"))?,
                trsm_batched: function(cublas, &format!("cublas{letter}trsmBatched"))?,
            })
        }
    }

    /// # Safety
    /// For this and the routines below, all addresses must be valid for the sizes given until the work ends.
    pub unsafe fn potrs(
        &self,
        Potrf { n, upper, .. }: Potrf,
        columns: usize,
        [l, x]: [u64; 2],
        info: u64,
    ) -> Result<()> {
        let n = n as i32;
        // SAFETY: the caller's promise.
        check(unsafe { (self.potrs)(self.solver.handle, upper.into(), n, columns as i32, l, n, x, n, info) })
    }

    /// For one column. `l` and `x` are arrays of addresses.
    pub unsafe fn potrs_batched(
        &self,
        Potrf { n, upper, .. }: Potrf,
        [l, x]: [u64; 2],
        info: u64,
        count: usize,
    ) -> Result<()> {
        let n = n as i32;
        // SAFETY: the caller's promise.
        check(unsafe {
            (self.potrs_batched)(self.solver.handle, upper.into(), n, 1, l, n, x, n, info, count as i32)
        })
    }

    /// Both passes, for one column.
    pub unsafe fn trsv_twice(&self, Potrf { n, upper, .. }: Potrf, [l, x]: [u64; 2]) -> Result<()> {
        let n = n as i32;
        // SAFETY: the caller's promise.
        let pass = |transpose: bool| unsafe {
            (self.trsv)(self.blas, upper.into(), transpose.into(), NON_UNIT, n, l, n, x, 1)
        };
        [upper, !upper].into_iter().try_for_each(|transpose| check(pass(transpose)))
    }

    /// Both passes. `l` and `x` are arrays of addresses.
    pub unsafe fn trsm_batched_twice(
        &self,
        Potrf { n, upper, is_f64 }: Potrf,
        columns: usize,
        [l, x]: [u64; 2],
        count: usize,
    ) -> Result<()> {
        let one: *const c_void =
            if is_f64 { std::ptr::from_ref(&1f64).cast() } else { std::ptr::from_ref(&1f32).cast() };
        let [n, columns, count] = [n, columns, count].map(|size| size as i32);
        // SAFETY: the caller's promise.
        let pass = |transpose: bool| unsafe {
            (self.trsm_batched)(
                self.blas,
                LEFT,
                upper.into(),
                transpose.into(),
                NON_UNIT,
                n,
                columns,
                one,
                l,
                n,
                x,
                n,
                count,
            )
        };
        [upper, !upper].into_iter().try_for_each(|transpose| check(pass(transpose)))
    }

    /// The elements of workspace that [`potri`](Self::potri) needs.
    pub fn potri_workspace(&self, Potrf { n, upper, .. }: Potrf, l: u64) -> Result<usize> {
        let mut len = 0;
        // SAFETY: it reads no matrix, and writes the one size.
        check(unsafe { (self.potri_size)(self.solver.handle, upper.into(), n as i32, l, n as i32, &mut len) })
            .map(|()| len as usize)
    }

    /// Replaces a factor with the same triangle of the inverse.
    pub unsafe fn potri(
        &self,
        Potrf { n, upper, .. }: Potrf,
        l: u64,
        (workspace, len): (u64, usize),
        info: u64,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        check(unsafe {
            (self.potri)(self.solver.handle, upper.into(), n as i32, l, n as i32, workspace, len as i32, info)
        })
    }
}
