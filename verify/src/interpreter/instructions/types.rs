//! The types that instructions name.

use crate::interpreter::float::Format;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub class: Class,
    /// The whole size, so 32 for a pair of halves.
    pub bits: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Predicate,
    Bits,
    Unsigned,
    Signed,
    Float(Format),
}

impl Type {
    pub const B32: Self = Self { class: Class::Bits, bits: 32 };

    pub fn named(name: &str) -> Option<Self> {
        let (class, bits) = match name {
            "pred" => (Class::Predicate, 1),
            "f16" => (Class::Float(Format::F16), 16),
            "f16x2" => (Class::Float(Format::F16), 32),
            "bf16" => (Class::Float(Format::Bf16), 16),
            "bf16x2" => (Class::Float(Format::Bf16), 32),
            "f32" => (Class::Float(Format::F32), 32),
            "f64" => (Class::Float(Format::F64), 64),
            _ => match name.split_at_checked(1)? {
                (letter, bits @ ("8" | "16" | "32" | "64")) => {
                    let class = [("b", Class::Bits), ("u", Class::Unsigned), ("s", Class::Signed)];
                    (class.into_iter().find(|(known, _)| *known == letter)?.1, bits.parse().ok()?)
                }
                _ => return None,
            },
        };
        Some(Self { class, bits })
    }

    pub fn is_signed(self) -> bool {
        self.class == Class::Signed
    }

    pub fn format(self) -> Option<Format> {
        if let Class::Float(format) = self.class { Some(format) } else { None }
    }

    /// Whether it is two halves.
    pub fn is_pair(self) -> bool {
        self.format().is_some_and(|format| format.bits() < self.bits)
    }

    /// The low bits of `value`, extended to 64 as this type's sign says.
    #[inline(always)]
    pub fn extend(self, value: u64) -> u64 {
        let unused = 64u32.wrapping_sub(self.bits);
        let sign = u64::from(self.is_signed()).wrapping_shl(self.bits.wrapping_sub(1));
        (value & u64::MAX.wrapping_shr(unused) ^ sign).wrapping_sub(sign)
    }

    /// The integer that the low bits of `value` stand for.
    #[inline]
    pub fn integer(self, value: u64) -> i128 {
        if self.is_signed() { (self.extend(value) as i64).into() } else { self.extend(value).into() }
    }

    /// The bits of the nearest integer of this type.
    pub fn saturate(self, value: i128) -> u64 {
        let least = if self.is_signed() { -1 << (self.bits - 1) } else { 0 };
        value.clamp(least, least + (1 << self.bits) - 1) as u64
    }
}

/// Evaluates an expression with `$T` as the unsigned Rust type of a size.
macro_rules! with_unsigned {
    ($type:expr, $T:ident => $body:expr) => {
        $crate::interpreter::instructions::types::with!($type.bits, $T => $body; 16: u16, 32: u32, _: u64)
    };
}

/// Evaluates an expression with `$T` as the Rust type of a size and a sign.
macro_rules! with_integer {
    ($type:expr, $T:ident => $body:expr) => {
        $crate::interpreter::instructions::types::with!(
            ($type.is_signed(), $type.bits), $T => $body;
            (false, 16): u16, (false, 32): u32, (false, _): u64, (true, 16): i16, (true, 32): i32, (true, _): i64
        )
    };
}

macro_rules! with {
    ($key:expr, $T:ident => $body:expr; $($pattern:tt: $rust:ty),*) => {
        match $key {
            $($pattern => {
                type $T = $rust;
                $body
            })*
        }
    };
}

pub(super) use {with, with_integer, with_unsigned};
