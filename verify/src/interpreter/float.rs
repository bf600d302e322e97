//! Float formats and rounding modes. Results are worked out in f64 and rounded once.

use std::cmp::Ordering;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    F16,
    Bf16,
    F32,
    F64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    Nearest,
    Zero,
    Down,
    Up,
}

/// A real number, as the nearest f64 and the side of it on which the number lies.
#[derive(Clone, Copy)]
pub struct Exact {
    nearest: f64,
    side: Ordering,
}

impl From<f64> for Exact {
    #[inline]
    fn from(nearest: f64) -> Self {
        Self { nearest, side: Ordering::Equal }
    }
}

impl Exact {
    pub fn integer(value: i128) -> Self {
        let nearest = value as f64;
        Self { nearest, side: value.cmp(&(nearest as i128)) }
    }

    /// `a + b`. The rounding decides only the sign of a zero.
    #[inline]
    pub fn sum(a: f64, b: f64, rounding: Rounding) -> Self {
        let nearest = if rounding == Rounding::Down { -(-a - b) } else { a + b };
        if nearest.is_infinite() && a.is_finite() && b.is_finite() {
            return Self { nearest, side: 0f64.total_cmp(&nearest) };
        }
        // Knuth's two-sum gives what was lost.
        let from_b = nearest - a;
        let lost = (a - (nearest - from_b)) + (b - from_b);
        Self { nearest, side: lost.partial_cmp(&0.0).unwrap_or(Ordering::Equal) }
    }

    #[inline]
    fn neighbour(self) -> f64 {
        if self.side == Ordering::Less { self.nearest.next_down() } else { self.nearest.next_up() }
    }
}

impl Rounding {
    /// Whether a directed mode moves numbers of this sign away from zero.
    #[inline]
    fn is_outward(self, negative: bool) -> bool {
        self == if negative { Self::Down } else { Self::Up }
    }

    pub fn to_integer(self, value: f64) -> f64 {
        match self {
            Self::Nearest => value.round_ties_even(),
            Self::Zero => value.trunc(),
            Self::Down => value.floor(),
            Self::Up => value.ceil(),
        }
    }
}

impl Format {
    #[inline]
    pub fn bits(self) -> u32 {
        match self {
            Self::F16 | Self::Bf16 => 16,
            Self::F32 => 32,
            Self::F64 => 64,
        }
    }

    /// The value of the low bits.
    #[inline(always)]
    pub fn decode(self, bits: u64) -> f64 {
        match self {
            Self::F16 => widen_f16(bits as u16).into(),
            Self::Bf16 => widen_bf16(bits as u16).into(),
            Self::F32 => f32::from_bits(bits as u32).into(),
            Self::F64 => f64::from_bits(bits),
        }
    }

    /// The bits of a rounded number. Except in f64, NaN has every bit but the sign set, as on NVIDIA's GPUs.
    #[inline]
    pub fn encode(self, exact: Exact, rounding: Rounding) -> u64 {
        let (inexact, negative) = (exact.side != Ordering::Equal, exact.nearest.is_sign_negative());
        let (fraction_bits, least_exponent): (i32, i32) = match self {
            Self::F16 => (10, -14),
            Self::Bf16 => (7, -126),
            Self::F32 => (23, -126),
            Self::F64 => {
                let lies_outward = (exact.side == Ordering::Less) == negative;
                let moves = inexact && rounding != Rounding::Nearest && rounding.is_outward(negative) == lies_outward;
                return if moves { exact.neighbour() } else { exact.nearest }.to_bits();
            }
        };
        // Rounding to odd first keeps the second rounding from seeing a false tie.
        let value = if inexact && exact.nearest.to_bits() & 1 == 0 { exact.neighbour() } else { exact.nearest };
        let magnitude_mask = (1 << (self.bits() - 1)) - 1;
        let infinity = magnitude_mask >> fraction_bits << fraction_bits;
        let sign = u64::from(negative) << (self.bits() - 1);
        if !value.is_finite() {
            return if value.is_nan() { magnitude_mask } else { sign | infinity };
        }
        let exponent = ((value.abs().to_bits() >> 52) as i32 - 1023).max(least_exponent);
        let steps = value.abs() * f64::from_bits(((1023 + fraction_bits - exponent) as u64) << 52);
        let whole = steps as i32;
        let rest = steps - f64::from(whole);
        let outward = rounding.is_outward(negative);
        let up = match rounding {
            Rounding::Nearest => (rest > 0.5) | (rest == 0.5) & (whole & 1 == 1),
            _ => outward & (rest > 0.0),
        };
        // The leading one of a normal number carries into the exponent.
        let magnitude = (((exponent - least_exponent) as u64) << fraction_bits) + whole as u64 + u64::from(up);
        sign | magnitude.min(infinity - u64::from(rounding != Rounding::Nearest && !outward))
    }
}

/// Free of branches and of subnormal operands, so that it vectorises.
#[inline(always)]
pub fn widen_f16(half: u16) -> f32 {
    let (sign, magnitude) = (u32::from(half & 0x8000) << 16, u32::from(half & 0x7fff));
    let rebias = if magnitude >= 0x7c00 { 224 << 23 } else { 112 << 23 };
    let subnormal = (magnitude as i32 as f32 / (1 << 24) as f32).to_bits();
    f32::from_bits(sign | if magnitude < 0x400 { subnormal } else { (magnitude << 13).wrapping_add(rebias) })
}

#[inline(always)]
pub fn widen_bf16(half: u16) -> f32 {
    f32::from_bits(u32::from(half) << 16)
}

/// NVIDIA's one NaN in place of any other, so that results do not depend on the host.
#[inline(always)]
pub fn canonical(value: f32) -> f32 {
    if value.is_nan() { f32::from_bits(0x7fff_ffff) } else { value }
}

/// Zero in place of a subnormal f32, with the same sign.
#[inline]
pub fn flush(bits: u64) -> u64 {
    if bits & 0x7f80_0000 == 0 { bits & 0x8000_0000 } else { bits }
}
