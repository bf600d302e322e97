//! Float formats and rounding modes. Results are worked out in f64 and rounded once.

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

/// A real number, as the nearest f64 and the rest.
#[derive(Clone, Copy)]
pub struct Exact {
    nearest: f64,
    /// Only its sign matters. NaN counts as zero.
    lost: f64,
}

impl From<f64> for Exact {
    #[inline(always)]
    fn from(nearest: f64) -> Self {
        Self { nearest, lost: 0.0 }
    }
}

impl Exact {
    pub fn integer(value: i128) -> Self {
        let nearest = value as f64;
        Self { nearest, lost: (value - nearest as i128) as f64 }
    }

    /// `a + b`. The rounding decides only the sign of a zero.
    #[inline(always)]
    pub fn sum(a: f64, b: f64, rounding: Rounding) -> Self {
        let nearest = if rounding == Rounding::Down { -(-a - b) } else { a + b };
        // Knuth's two-sum.
        let from_b = nearest - a;
        let lost = (a - (nearest - from_b)) + (b - from_b);
        let overflowed = nearest.is_infinite() & a.is_finite() & b.is_finite();
        Self { nearest, lost: if overflowed { -nearest } else { lost } }
    }

    /// Rounds to odd, which keeps a second rounding to fewer bits from seeing a false tie.
    #[inline(always)]
    pub fn to_odd(self) -> f64 {
        f64::from_bits(self.truncated() | u64::from(self.is_inexact()))
    }

    #[inline(always)]
    fn is_inexact(self) -> bool {
        self.lost.abs() > 0.0
    }

    /// The bits of the f64 next to it towards zero.
    #[inline(always)]
    fn truncated(self) -> u64 {
        let rounded_outward = self.is_inexact() & (self.lost.is_sign_negative() != self.nearest.is_sign_negative());
        self.nearest.to_bits().wrapping_sub(rounded_outward.into())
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
            Self::F16 => widen_f16(bits as u32).into(),
            Self::Bf16 => widen_bf16(bits as u32).into(),
            Self::F32 => f32::from_bits(bits as u32).into(),
            Self::F64 => f64::from_bits(bits),
        }
    }

    /// The bits of a rounded number.
    #[inline]
    pub fn encode(self, exact: Exact, rounding: Rounding) -> u64 {
        let outward = rounding.is_outward(exact.nearest.is_sign_negative());
        match (self, rounding) {
            (Self::F64, Rounding::Nearest) => exact.nearest.to_bits(),
            (Self::F64, _) => exact.truncated() + u64::from(outward && exact.is_inexact()),
            (_, Rounding::Nearest) => self.nearest(exact.to_odd()),
            _ => {
                // Magnitudes are in the order of their bits, so the answer is the nearest or a step from it.
                let value = exact.to_odd();
                let nearest = self.nearest(value);
                let (wanted, found) = (value.abs(), self.decode(nearest).abs());
                nearest + u64::from(outward & (found < wanted)) - u64::from(!outward & (found > wanted))
            }
        }
    }

    /// Rounds to nearest in a format narrower than f64, without branches. NaN has every bit but the sign set, as on
    /// NVIDIA's GPUs.
    #[inline(always)]
    pub fn nearest(self, value: f64) -> u64 {
        let (fraction_bits, least_normal): (u32, f64) = match self {
            Self::F16 => (10, 1.0 / 16384.0),
            Self::Bf16 => (7, f32::MIN_POSITIVE.into()),
            _ => (23, f32::MIN_POSITIVE.into()),
        };
        let sign_bit = self.bits().wrapping_sub(1);
        let (nan, overflow) = (!u64::MAX.wrapping_shl(sign_bit), 2.0 * f64::from(f32::MAX));
        let magnitude = if value.abs() < overflow { value.abs() } else { overflow };
        let exponent = if magnitude > least_normal { magnitude } else { least_normal }.to_bits() >> 52;
        // The last bit of this power of two is the format's, so adding it makes the CPU do the rounding.
        let scale = exponent.wrapping_add(52).wrapping_sub(fraction_bits.into()) << 52;
        let steps = (magnitude + f64::from_bits(scale)).to_bits().wrapping_sub(scale);
        // The leading one of a normal number carries into the exponent.
        let bits = exponent.wrapping_sub(least_normal.to_bits() >> 52).wrapping_shl(fraction_bits).wrapping_add(steps);
        let infinity = nan & u64::MAX.wrapping_shl(fraction_bits);
        if value.is_nan() { nan } else { (value.to_bits() >> 63).wrapping_shl(sign_bit) | bits.min(infinity) }
    }
}

/// The low half of `bits`. Free of branches and of subnormal operands, so that it vectorises.
#[inline(always)]
pub fn widen_f16(bits: u32) -> f32 {
    let (sign, magnitude) = ((bits & 0x8000) << 16, bits & 0x7fff);
    let rebias = if magnitude >= 0x7c00 { 224 << 23 } else { 112 << 23 };
    let subnormal = (magnitude as i32 as f32 / (1 << 24) as f32).to_bits();
    f32::from_bits(sign | if magnitude < 0x400 { subnormal } else { (magnitude << 13).wrapping_add(rebias) })
}

#[inline(always)]
pub fn widen_bf16(bits: u32) -> f32 {
    f32::from_bits(bits << 16)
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
