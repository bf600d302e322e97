//! Pixel values at the depth that the caller keeps them in.

use alloc::vec::Vec;

/// The channels of a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Colour {
    /// One channel.
    Grey,
    /// Red, green and blue, interleaved.
    Rgb,
}

impl Colour {
    /// The BT.601 weights of red, green and blue in a grey value.
    pub const LUMA: [f64; 3] = [0.299, 0.587, 0.114];

    /// Values per pixel.
    pub const fn channels(self) -> usize {
        match self {
            Self::Grey => 1,
            Self::Rgb => 3,
        }
    }
}

/// Borrowed values, row by row. Slices and vectors convert with `into()`.
#[derive(Clone, Copy, Debug)]
pub enum Samples<'a> {
    /// 255 stands for 1.
    U8(&'a [u8]),
    /// 65535 stands for 1.
    U16(&'a [u16]),
    /// Taken as they are.
    F32(&'a [f32]),
}

/// A place for values, scaled like [`Samples`]. Integers are rounded to the nearest, and saturate.
#[derive(Debug)]
pub enum SamplesMut<'a> {
    /// 1 becomes 255.
    U8(&'a mut [u8]),
    /// 1 becomes 65535.
    U16(&'a mut [u16]),
    /// Given as they are.
    F32(&'a mut [f32]),
}

impl Samples<'_> {
    /// The number of values.
    pub fn count(&self) -> usize {
        match self {
            Self::U8(values) => values.len(),
            Self::U16(values) => values.len(),
            Self::F32(values) => values.len(),
        }
    }

    /// Whether no value is infinite or NaN.
    pub fn is_finite(&self) -> bool {
        // `all` would stop early, which keeps it from being vectorised.
        !matches!(self, Self::F32(values) if values.iter().fold(false, |found, value| found | !value.is_finite()))
    }

    /// Converts the values into `floats`.
    ///
    /// # Panics
    /// If the lengths differ.
    pub fn copy_to(self, floats: &mut [f32]) {
        match self {
            Self::U8(values) => convert(values, floats, |value| f32::from(value) / 255.0),
            Self::U16(values) => convert(values, floats, |value| f32::from(value) / 65535.0),
            Self::F32(values) => floats.copy_from_slice(values),
        }
    }
}

impl SamplesMut<'_> {
    /// The number of values.
    pub fn count(&self) -> usize {
        match self {
            Self::U8(values) => values.len(),
            Self::U16(values) => values.len(),
            Self::F32(values) => values.len(),
        }
    }

    /// Fills the values from `floats`.
    ///
    /// # Panics
    /// If the lengths differ.
    pub fn copy_from(self, floats: &[f32]) {
        match self {
            Self::U8(values) => convert(floats, values, |value| quantise(value, 255.0) as u8),
            Self::U16(values) => convert(floats, values, |value| quantise(value, 65535.0) as u16),
            Self::F32(values) => values.copy_from_slice(floats),
        }
    }
}

/// Adding 2^23 leaves the rounded integer in the low bits. Unlike a saturating cast, this vectorises.
fn quantise(value: f32, white: f32) -> u32 {
    (value.clamp(0.0, 1.0) * white + 8_388_608.0).to_bits()
}

fn convert<A: Copy, B>(from: &[A], to: &mut [B], rule: impl Fn(A) -> B) {
    assert_eq!(from.len(), to.len());
    for (to, &from) in to.iter_mut().zip(from) {
        *to = rule(from);
    }
}

macro_rules! conversions {
    ($($variant:ident $type:ty),*) => {$(
        impl<'a> From<&'a [$type]> for Samples<'a> {
            fn from(values: &'a [$type]) -> Self {
                Self::$variant(values)
            }
        }

        impl<'a> From<&'a Vec<$type>> for Samples<'a> {
            fn from(values: &'a Vec<$type>) -> Self {
                Self::$variant(values)
            }
        }

        impl<'a> From<&'a mut [$type]> for SamplesMut<'a> {
            fn from(values: &'a mut [$type]) -> Self {
                Self::$variant(values)
            }
        }

        impl<'a> From<&'a mut Vec<$type>> for SamplesMut<'a> {
            fn from(values: &'a mut Vec<$type>) -> Self {
                Self::$variant(values)
            }
        }
    )*};
}

conversions!(U8 u8, U16 u16, F32 f32);
