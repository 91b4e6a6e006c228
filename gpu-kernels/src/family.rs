//! Declares a generic kernel once for all its types, as a template's explicit instantiations do in CUDA C++.

/// As [`simt::kernel!`], for a body that is generic over `T`:
///
/// ```text
/// family! {
///     pub fn double<T: f32 | f64>(Args<T>) = body, max_threads = 32;
/// }
/// ```
///
/// The GPU gets the entries `double_f32` and `double_f64`. The host finds one with `double::<T>()`, which is `None`
/// for any other type. The launch bounds may depend on `T`.
///
/// Each entry begins with [`simt::grid::wait_for_previous_launch`], so the host may start any of them early. With
/// `overlaps = true` it ends with that instead, and so runs beside the launch before it.
macro_rules! family {
    ($(
        $(#[$doc:meta])*
        pub fn $name:ident<$T:ident: $($scalar:ident)|+>($args:ty) = $body:expr,
            max_threads = $threads:expr $(, min_blocks = $blocks:expr)? $(, overlaps = $overlaps:literal)?;
    )+) => {$(
        $(#[$doc])*
        pub fn $name<$T: $crate::Typed>() -> Option<simt::Kernel<$args>> {
            $T::kernel_of::<$name>()
        }

        family!(@instances $name<$T: $($scalar)+>, $args, $body, $threads, 0 $(+ ($blocks))?, false $(|| $overlaps)?);
    )+};

    (
        @instances $name:ident<$T:ident: $($scalar:ident)+>,
        $args:ty, $body:expr, $threads:expr, $blocks:expr, $overlaps:expr
    ) => {
        #[allow(non_camel_case_types, reason = "it shares its function's name")]
        struct $name {}

        impl $crate::Family for $name {
            type Args<$T> = $args;
            $(const $scalar: Option<simt::Kernel<Self::Args<$scalar>>> = {
                #[allow(unused_imports, reason = "only some launch bounds ask for `T::DTYPE`")]
                use $crate::Typed;
                #[allow(dead_code, reason = "a kernel of one type need not name it")]
                type $T = $scalar;
                #[inline(always)]
                fn in_order(args: $args) {
                    let body: fn($args) = $body;
                    if $overlaps {
                        body(args);
                        simt::grid::wait_for_previous_launch();
                    } else {
                        simt::grid::wait_for_previous_launch();
                        body(args);
                    }
                }
                Some(simt::entry!(
                    concat!(stringify!($name), "_", stringify!($scalar)), $args, in_order, $threads, $blocks
                ))
            };)+
        }
    };
}
