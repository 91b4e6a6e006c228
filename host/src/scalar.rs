//! The types that matrices are made of, and the kernels for each.

use crate::Plain;
use crate::device::gemm::{Number, NumberKind};
use gpu_kernels::bracket;
use gpu_kernels::cholesky::{
    Problem, begin, finish, fused, on_chip, persistent, scale_in, tiny, warp, wide_warp,
};
use gpu_kernels::eigh::{self, conquer};
use gpu_kernels::measure::convert;
use gpu_kernels::qr::strips::{apply, factor, triangles};
use gpu_kernels::qr::{self, Application, condition, small, small_apply, upper};
use gpu_kernels::tile::Element;
use gpu_kernels::triangular::{Systems, copy, diagonal, strip, vector};
use simt::Kernel;

/// `f32` or `f64`.
pub trait Scalar: Plain + Sealed + Default + PartialOrd + Into<f64> + std::fmt::Debug {}

impl Scalar for f32 {}
impl Scalar for f64 {}

/// No other crate can name this trait, which seals [`Scalar`].
pub trait Sealed: Sized {
    /// The same type, as the kernels know it. Keeping the two apart keeps the kernels' traits, and
    /// their methods, out of the public interface.
    type Device: Kernels;

    #[doc(hidden)]
    fn nearest(x: f64) -> Self;
}

impl Sealed for f32 {
    type Device = f32;

    fn nearest(x: f64) -> f32 {
        x as f32
    }
}

impl Sealed for f64 {
    type Device = f64;

    fn nearest(x: f64) -> f64 {
        x
    }
}

/// The instances of the generic kernels for one type.
pub trait Kernels: Element + Number + Send + Sync {
    const IS_F64: bool = matches!(Self::KIND, NumberKind::F64);
    /// The largest order that the tiny kernels take.
    const TINY_LIMIT: usize;
    const TINY_SMALL: Kernel<tiny::Args<Self>>;
    const TINY_LARGE: Kernel<tiny::Args<Self>>;
    const WARP: Kernel<Problem<Self>>;
    const WIDE_WARP: Kernel<Problem<Self>>;
    const ON_CHIP: Kernel<Problem<Self>>;
    const BEGIN: Kernel<begin::Args<Self>>;
    const PERSISTENT: Kernel<persistent::Args<Self>>;
    const FINISH: Kernel<finish::Args<Self>>;
    const SCALE_IN: Kernel<scale_in::Args<Self>>;
    const FUSED_SMALL: Kernel<fused::Args<Self>>;
    const FUSED_LARGE: Kernel<fused::Args<Self>>;
    const FUSED_WARP: Kernel<fused::Args<Self>>;
    const SOLVE_VECTOR: Kernel<vector::Args<Self>>;
    const SOLVE_STRIP: Kernel<Systems<Self>>;
    const SOLVE_COPY: Kernel<copy::Args<Self>>;
    const BRACKET_FINISH: Kernel<bracket::Finish<Self>>;
    const DIAGONAL: Kernel<diagonal::Args<Self>>;
    const QR_TINY: [Kernel<qr::tiny::Args<Self>>; 2];
    const QR_SMALL: &[Kernel<small::Args<Self>>];
    const QR_SMALL_APPLY: &[Kernel<Application<Self>>];
    /// By their slots, where none stands for the streamed form.
    const QR_STRIPS: &[(u32, Kernel<factor::Args<Self>>)];
    const QR_STRIPS_REDUCED: &[(u32, Kernel<factor::Args<Self>>)];
    const QR_APPLY: &[(u32, Kernel<apply::Args<Self>>)];
    const QR_TRIANGLES: Kernel<triangles::Args<Self>>;
    const QR_UPPER: Kernel<upper::Args<Self>>;
    const CONDITION: Kernel<condition::Args<Self>>;
    const EIGH_TINY: Kernel<eigh::tiny::Args<Self>>;
    const EIGH_JACOBI: Kernel<eigh::Problem<Self>>;
    const EIGH_QL: Kernel<eigh::tiny::Args<Self>>;
    const EIGH_REDUCE: Kernel<eigh::reduce::Args<Self>>;
    const EIGH_RESIDENT: Kernel<eigh::resident::Args<Self>>;
    const EIGH_BISECT: Kernel<eigh::bisect::Args<Self>>;
    const EIGH_TEAR: Kernel<conquer::tear::Args<Self>>;
    const EIGH_FINISH: Kernel<eigh::finish::Args<Self>>;
    /// The steps of a merge, in order.
    const EIGH_MERGE: [Kernel<conquer::Args<Self>>; 5];
    const COPY: Kernel<convert::Args<Self, Self>>;
    const TO_F64: Kernel<convert::Args<Self, f64>>;
    const FROM_F64: Kernel<convert::Args<f64, Self>>;
}

impl Kernels for f32 {
    const TINY_LIMIT: usize = tiny::LARGE_F32;
    const TINY_SMALL: Kernel<tiny::Args<Self>> = tiny::CHOLESKY_TINY_SMALL_F32;
    const TINY_LARGE: Kernel<tiny::Args<Self>> = tiny::CHOLESKY_TINY_LARGE_F32;
    const WARP: Kernel<Problem<Self>> = warp::CHOLESKY_WARP_F32;
    const WIDE_WARP: Kernel<Problem<Self>> = wide_warp::CHOLESKY_WIDE_WARP_F32;
    const ON_CHIP: Kernel<Problem<Self>> = on_chip::CHOLESKY_ON_CHIP_F32;
    const BEGIN: Kernel<begin::Args<Self>> = begin::CHOLESKY_BEGIN_F32;
    const PERSISTENT: Kernel<persistent::Args<Self>> = persistent::CHOLESKY_PERSISTENT_F32;
    const FINISH: Kernel<finish::Args<Self>> = finish::CHOLESKY_FINISH_F32;
    const SCALE_IN: Kernel<scale_in::Args<Self>> = scale_in::CHOLESKY_SCALE_IN_F32;
    const FUSED_SMALL: Kernel<fused::Args<Self>> = fused::FUSED_SMALL_F32;
    const FUSED_LARGE: Kernel<fused::Args<Self>> = fused::FUSED_LARGE_F32;
    const FUSED_WARP: Kernel<fused::Args<Self>> = fused::FUSED_WARP_F32;
    const SOLVE_VECTOR: Kernel<vector::Args<Self>> = vector::SOLVE_VECTOR_F32;
    const SOLVE_STRIP: Kernel<Systems<Self>> = strip::SOLVE_STRIP_F32;
    const SOLVE_COPY: Kernel<copy::Args<Self>> = copy::SOLVE_COPY_F32;
    const BRACKET_FINISH: Kernel<bracket::Finish<Self>> = bracket::BRACKET_FINISH_F32;
    const DIAGONAL: Kernel<diagonal::Args<Self>> = diagonal::DIAGONAL_F32;
    const QR_SMALL: &[Kernel<small::Args<Self>>] =
        &[small::QR_SMALL_0_F32, small::QR_SMALL_1_F32, small::QR_SMALL_2_F32];
    const QR_SMALL_APPLY: &[Kernel<Application<Self>>] = &[
        small_apply::QR_SMALL_APPLY_0_F32,
        small_apply::QR_SMALL_APPLY_1_F32,
        small_apply::QR_SMALL_APPLY_2_F32,
    ];
    const QR_STRIPS: &[(u32, Kernel<factor::Args<Self>>)] = &[
        (0, factor::QR_STRIPS_STREAMED_F32),
        (1, factor::QR_STRIPS_1_F32),
        (2, factor::QR_STRIPS_2_F32),
        (3, factor::QR_STRIPS_3_F32),
        (4, factor::QR_STRIPS_4_F32),
    ];
    const QR_STRIPS_REDUCED: &[(u32, Kernel<factor::Args<Self>>)] = &[(4, factor::QR_STRIPS_REDUCED)];
    const QR_APPLY: &[(u32, Kernel<apply::Args<Self>>)] = &[
        (0, apply::QR_APPLY_STREAMED_F32),
        (1, apply::QR_APPLY_1_F32),
        (2, apply::QR_APPLY_2_F32),
        (4, apply::QR_APPLY_4_F32),
    ];
    const QR_TINY: [Kernel<qr::tiny::Args<Self>>; 2] = [qr::tiny::QR_TINY_0_F32, qr::tiny::QR_TINY_1_F32];
    const QR_TRIANGLES: Kernel<triangles::Args<Self>> = triangles::QR_TRIANGLES_F32;
    const QR_UPPER: Kernel<upper::Args<Self>> = upper::QR_UPPER_F32;
    const CONDITION: Kernel<condition::Args<Self>> = condition::CONDITION_F32;
    const EIGH_TINY: Kernel<eigh::tiny::Args<Self>> = eigh::tiny::EIGH_TINY_F32;
    const EIGH_JACOBI: Kernel<eigh::Problem<Self>> = eigh::jacobi::EIGH_JACOBI_F32;
    const EIGH_QL: Kernel<eigh::tiny::Args<Self>> = eigh::ql::EIGH_QL_F32;
    const EIGH_REDUCE: Kernel<eigh::reduce::Args<Self>> = eigh::reduce::EIGH_REDUCE_F32;
    const EIGH_RESIDENT: Kernel<eigh::resident::Args<Self>> = eigh::resident::EIGH_RESIDENT_F32;
    const EIGH_BISECT: Kernel<eigh::bisect::Args<Self>> = eigh::bisect::EIGH_BISECT_F32;
    const EIGH_TEAR: Kernel<conquer::tear::Args<Self>> = conquer::tear::EIGH_TEAR_F32;
    const EIGH_FINISH: Kernel<eigh::finish::Args<Self>> = eigh::finish::EIGH_FINISH_F32;
    const EIGH_MERGE: [Kernel<conquer::Args<Self>>; 5] = [
        conquer::EIGH_SORT_F32,
        conquer::EIGH_DEFLATE_F32,
        conquer::EIGH_SECULAR_F32,
        conquer::EIGH_WEIGH_F32,
        conquer::EIGH_VECTORS_F32,
    ];
    const COPY: Kernel<convert::Args<Self, Self>> = convert::COPY_F32;
    const TO_F64: Kernel<convert::Args<Self, f64>> = convert::WIDEN;
    const FROM_F64: Kernel<convert::Args<f64, Self>> = convert::NARROW;
}

impl Kernels for f64 {
    const TINY_LIMIT: usize = tiny::LARGE_F64;
    const TINY_SMALL: Kernel<tiny::Args<Self>> = tiny::CHOLESKY_TINY_SMALL_F64;
    const TINY_LARGE: Kernel<tiny::Args<Self>> = tiny::CHOLESKY_TINY_LARGE_F64;
    const WARP: Kernel<Problem<Self>> = warp::CHOLESKY_WARP_F64;
    const WIDE_WARP: Kernel<Problem<Self>> = wide_warp::CHOLESKY_WIDE_WARP_F64;
    const ON_CHIP: Kernel<Problem<Self>> = on_chip::CHOLESKY_ON_CHIP_F64;
    const BEGIN: Kernel<begin::Args<Self>> = begin::CHOLESKY_BEGIN_F64;
    const PERSISTENT: Kernel<persistent::Args<Self>> = persistent::CHOLESKY_PERSISTENT_F64;
    const FINISH: Kernel<finish::Args<Self>> = finish::CHOLESKY_FINISH_F64;
    const SCALE_IN: Kernel<scale_in::Args<Self>> = scale_in::CHOLESKY_SCALE_IN_F64;
    const FUSED_SMALL: Kernel<fused::Args<Self>> = fused::FUSED_SMALL_F64;
    const FUSED_LARGE: Kernel<fused::Args<Self>> = fused::FUSED_LARGE_F64;
    const FUSED_WARP: Kernel<fused::Args<Self>> = fused::FUSED_WARP_F64;
    const SOLVE_VECTOR: Kernel<vector::Args<Self>> = vector::SOLVE_VECTOR_F64;
    const SOLVE_STRIP: Kernel<Systems<Self>> = strip::SOLVE_STRIP_F64;
    const SOLVE_COPY: Kernel<copy::Args<Self>> = copy::SOLVE_COPY_F64;
    const BRACKET_FINISH: Kernel<bracket::Finish<Self>> = bracket::BRACKET_FINISH_F64;
    const DIAGONAL: Kernel<diagonal::Args<Self>> = diagonal::DIAGONAL_F64;
    const QR_SMALL: &[Kernel<small::Args<Self>>] =
        &[small::QR_SMALL_0_F64, small::QR_SMALL_1_F64, small::QR_SMALL_2_F64];
    const QR_SMALL_APPLY: &[Kernel<Application<Self>>] = &[
        small_apply::QR_SMALL_APPLY_0_F64,
        small_apply::QR_SMALL_APPLY_1_F64,
        small_apply::QR_SMALL_APPLY_2_F64,
    ];
    const QR_STRIPS: &[(u32, Kernel<factor::Args<Self>>)] =
        &[(0, factor::QR_STRIPS_STREAMED_F64), (1, factor::QR_STRIPS_1_F64), (2, factor::QR_STRIPS_2_F64)];
    const QR_STRIPS_REDUCED: &[(u32, Kernel<factor::Args<Self>>)] = &[];
    const QR_APPLY: &[(u32, Kernel<apply::Args<Self>>)] =
        &[(0, apply::QR_APPLY_STREAMED_F64), (1, apply::QR_APPLY_1_F64), (2, apply::QR_APPLY_2_F64)];
    const QR_TINY: [Kernel<qr::tiny::Args<Self>>; 2] = [qr::tiny::QR_TINY_0_F64, qr::tiny::QR_TINY_1_F64];
    const QR_TRIANGLES: Kernel<triangles::Args<Self>> = triangles::QR_TRIANGLES_F64;
    const QR_UPPER: Kernel<upper::Args<Self>> = upper::QR_UPPER_F64;
    const CONDITION: Kernel<condition::Args<Self>> = condition::CONDITION_F64;
    const EIGH_TINY: Kernel<eigh::tiny::Args<Self>> = eigh::tiny::EIGH_TINY_F64;
    const EIGH_JACOBI: Kernel<eigh::Problem<Self>> = eigh::jacobi::EIGH_JACOBI_F64;
    const EIGH_QL: Kernel<eigh::tiny::Args<Self>> = eigh::ql::EIGH_QL_F64;
    const EIGH_REDUCE: Kernel<eigh::reduce::Args<Self>> = eigh::reduce::EIGH_REDUCE_F64;
    const EIGH_RESIDENT: Kernel<eigh::resident::Args<Self>> = eigh::resident::EIGH_RESIDENT_F64;
    const EIGH_BISECT: Kernel<eigh::bisect::Args<Self>> = eigh::bisect::EIGH_BISECT_F64;
    const EIGH_TEAR: Kernel<conquer::tear::Args<Self>> = conquer::tear::EIGH_TEAR_F64;
    const EIGH_FINISH: Kernel<eigh::finish::Args<Self>> = eigh::finish::EIGH_FINISH_F64;
    const EIGH_MERGE: [Kernel<conquer::Args<Self>>; 5] = [
        conquer::EIGH_SORT_F64,
        conquer::EIGH_DEFLATE_F64,
        conquer::EIGH_SECULAR_F64,
        conquer::EIGH_WEIGH_F64,
        conquer::EIGH_VECTORS_F64,
    ];
    const COPY: Kernel<convert::Args<Self, Self>> = convert::COPY_F64;
    const TO_F64: Kernel<convert::Args<Self, f64>> = convert::COPY_F64;
    const FROM_F64: Kernel<convert::Args<f64, Self>> = convert::COPY_F64;
}
