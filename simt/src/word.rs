//! The types that one instruction can load or store.
//!
//! An access through a Rust pointer would become a slow generic `LD` or `ST`, and a 16-byte array
//! would move in two halves. So each type names its instruction for each kind of memory.

#[cfg(not(target_arch = "nvptx64"))]
use crate::emulator::current;

/// A scalar or vector of 4, 8 or 16 bytes. In memory it must be aligned to its size.
pub trait Word: Access {}

/// The instructions behind [`Word`]. No other crate can name this trait, which seals that one.
pub trait Access: Copy + Default + 'static {
    fn load_shared(address: u32) -> Self;
    fn store_shared(address: u32, value: Self);
    fn load_global(address: u64) -> Self;
    fn store_global(address: u64, value: Self);
}

macro_rules! words {
    ($($word:ty: $suffix:literal, $class:ident, $operands:literal, $shape:tt = $($part:ident)+;)+) => {$(
        impl Word for $word {}

        impl Access for $word {
            #[inline(always)]
            fn load_shared(address: u32) -> Self {
                bodies! {
                    gpu => {
                        $(let $part;)+
                        ptx!(concat!("ld.shared.", $suffix, " ", $operands, ", [{at}];"),
                            $(out($class) $part,)+ at = in(reg32) address);
                        $shape
                    },
                    emulator => current().load_shared(address),
                }
            }

            #[inline(always)]
            fn store_shared(address: u32, $shape: Self) {
                bodies! {
                    gpu => ptx!(concat!("st.shared.", $suffix, " [{at}], ", $operands, ";"),
                        $(in($class) $part,)+ at = in(reg32) address),
                    emulator => current().store_shared(address, $shape),
                }
            }

            #[inline(always)]
            fn load_global(address: u64) -> Self {
                bodies! {
                    gpu => {
                        $(let $part;)+
                        ptx!(concat!("ld.global.", $suffix, " ", $operands, ", [{at}];"),
                            $(out($class) $part,)+ at = in(reg64) address);
                        $shape
                    },
                    emulator => current().load_global(address),
                }
            }

            #[inline(always)]
            fn store_global(address: u64, $shape: Self) {
                bodies! {
                    gpu => ptx!(concat!("st.global.", $suffix, " [{at}], ", $operands, ";"),
                        $(in($class) $part,)+ at = in(reg64) address),
                    emulator => current().store_global(address, $shape),
                }
            }
        }
    )+};
}

words! {
    u32: "u32", reg32, "{}", a = a;
    i32: "s32", reg32, "{}", a = a;
    f32: "f32", reg32, "{}", a = a;
    u64: "u64", reg64, "{}", a = a;
    f64: "f64", reg64, "{}", a = a;
    [f32; 2]: "v2.f32", reg32, "{{{}, {}}}", [a, b] = a b;
    [f64; 2]: "v2.f64", reg64, "{{{}, {}}}", [a, b] = a b;
    [u32; 4]: "v4.u32", reg32, "{{{}, {}, {}, {}}}", [a, b, c, d] = a b c d;
    [f32; 4]: "v4.f32", reg32, "{{{}, {}, {}, {}}}", [a, b, c, d] = a b c d;
}
