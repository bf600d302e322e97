//! Frames as drivers lay them out in memory.

use evsharp_core::{Colour, Size};

use crate::{
    Image, Pixels,
    error::Parsed,
    limits,
    stream::{Bookmark, FrameEntry, FrameTime},
};

/// What a pixel's first channels mean. One more is alpha, which is dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    Grey,
    Rgb,
    Bgr,
    /// A mosaic, with the colour (0 red, 1 green, 2 blue) of each pixel in its first two rows and columns.
    Bayer([[usize; 2]; 2]),
}

/// How a pixel is stored.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    pub(crate) order: Order,
    pub(crate) channels: usize,
    /// The bytes of a value: 1 or 2.
    pub(crate) depth: usize,
    pub(crate) big_endian: bool,
}

impl Layout {
    pub(crate) fn colour(&self) -> Colour {
        if self.order == Order::Grey { Colour::Grey } else { Colour::Rgb }
    }
}

/// Bytes that are known to hold a whole frame.
pub(crate) struct Raster<'a> {
    bytes: &'a [u8],
    pub(crate) size: Size,
    step: usize,
    layout: Layout,
}

impl<'a> Raster<'a> {
    /// `step` is the bytes from one row to the next, if rows may be padded.
    pub(crate) fn new(bytes: &'a [u8], size: Size, step: Option<usize>, layout: Layout) -> Parsed<Self> {
        let row = size.width * layout.channels * layout.depth;
        let step = step.unwrap_or(row);
        if step < row || bytes.len() / step < size.height {
            return Err(format!("{} bytes in rows of {step} do not make a frame of {size}", bytes.len()));
        }
        Ok(Self { bytes, size, step, layout })
    }

    pub(crate) fn entry(&self, time: FrameTime, place: Bookmark) -> FrameEntry {
        let brightest = (self.layout.depth == 2).then(|| self.wide_values().into_iter().max().unwrap_or(0));
        FrameEntry { time, size: self.size, colour: self.layout.colour(), brightest, place }
    }

    pub(crate) fn decode(&self) -> Image {
        let pixels = match self.layout.depth {
            1 => Pixels::U8(self.values(|[byte]| byte)),
            _ => Pixels::U16(self.wide_values()),
        };
        Image { size: self.size, colour: self.layout.colour(), pixels }
    }

    fn wide_values(&self) -> Vec<u16> {
        if self.layout.big_endian { self.values(u16::from_be_bytes) } else { self.values(u16::from_le_bytes) }
    }

    fn values<T: Value, const DEPTH: usize>(&self, value: impl Fn([u8; DEPTH]) -> T) -> Vec<T> {
        let mut values = Vec::with_capacity(self.size.area() * self.layout.colour().channels());
        for row in self.bytes.chunks_exact(self.step).take(self.size.height) {
            let pixels = row.as_chunks().0.chunks_exact(self.layout.channels).take(self.size.width);
            match self.layout.order {
                Order::Grey | Order::Bayer(_) => values.extend(pixels.map(|pixel| value(pixel[0]))),
                Order::Rgb => values.extend(pixels.flat_map(|pixel| [pixel[0], pixel[1], pixel[2]].map(&value))),
                Order::Bgr => values.extend(pixels.flat_map(|pixel| [pixel[2], pixel[1], pixel[0]].map(&value))),
            }
        }
        match self.layout.order {
            Order::Bayer(pattern) => demosaic(&values, self.size, pattern),
            _ => values,
        }
    }
}

/// A frame's size as a file states it.
pub(crate) fn frame_size(width: u32, height: u32) -> Parsed<Size> {
    limits::sensor(width.into(), height.into())
        .map_err(|_| format!("a frame of {width}x{height} is empty or too large"))
}

trait Value: Copy + Default + Into<u32> + TryFrom<u32> {}
impl Value for u8 {}
impl Value for u16 {}

/// Bilinear: a colour that a pixel lacks is the mean of the neighbours that have it.
fn demosaic<T: Value>(mosaic: &[T], size: Size, pattern: [[usize; 2]; 2]) -> Vec<T> {
    let around = |centre: usize, side: usize| centre.saturating_sub(1)..side.min(centre + 2);
    let mut values = Vec::with_capacity(mosaic.len() * 3);
    for (y, x) in (0..size.height).flat_map(|y| (0..size.width).map(move |x| (y, x))) {
        let mut totals = [(0, 0); 3];
        for row in around(y, size.height) {
            for column in around(x, size.width) {
                let (sum, count) = &mut totals[pattern[row % 2][column % 2]];
                *sum += mosaic[row * size.width + column].into();
                *count += 1;
            }
        }
        totals[pattern[y % 2][x % 2]] = (mosaic[y * size.width + x].into(), 1);
        values.extend(totals.map(|(sum, count)| T::try_from((sum + count / 2) / count.max(1)).unwrap_or_default()));
    }
    values
}
