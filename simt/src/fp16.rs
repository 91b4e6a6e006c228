//! Pairs of FP16 values, packed in a word as the tensor cores take them: the first in the low half.

/// Rounds two values to nearest and packs them.
#[inline(always)]
pub fn pack([first, second]: [f32; 2]) -> u32 {
    bodies! {
        gpu => pure_ptx!("cvt.rn.f16x2.f32 {}, {}, {};", reg32, in(reg32) second, in(reg32) first),
        emulator => {
            let bits = |x| u32::from(half::f16::from_f32(x).to_bits());
            bits(second) << 16 | bits(first)
        },
    }
}

/// The two values of a pair, exactly.
#[inline(always)]
pub fn unpack(pair: u32) -> [f32; 2] {
    [widen(pair as u16), widen((pair >> 16) as u16)]
}

#[inline(always)]
fn widen(bits: u16) -> f32 {
    bodies! {
        gpu => pure_ptx!("cvt.f32.f16 {}, {};", reg32, in(reg16) bits),
        emulator => half::f16::from_bits(bits).to_f32_const(),
    }
}
