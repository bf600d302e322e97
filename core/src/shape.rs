//! Sizes of images and shapes of tensors.

use core::fmt;

/// The size of a frame, a sensor or a feature map, in pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    /// Columns.
    pub width: usize,
    /// Rows.
    pub height: usize,
}

impl Size {
    /// A size, width first as in "346x260".
    pub const fn new(width: usize, height: usize) -> Self {
        Self { width, height }
    }

    /// The number of pixels.
    pub const fn area(self) -> usize {
        self.width * self.height
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}", self.width, self.height)
    }
}

/// The shape of a tensor. Every tensor is dense and laid out in this order (NHWC).
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Shape {
    /// Samples.
    pub batch: usize,
    /// Rows.
    pub height: usize,
    /// Columns.
    pub width: usize,
    /// Values per pixel.
    pub channels: usize,
}

impl Shape {
    /// `batch` images of `size`.
    pub const fn new(batch: usize, size: Size, channels: usize) -> Self {
        Self { batch, height: size.height, width: size.width, channels }
    }

    /// So many values, as the channels of one pixel.
    pub const fn flat(values: usize) -> Self {
        Self::new(1, Size::new(1, 1), values)
    }

    /// The size of one sample.
    pub const fn size(self) -> Size {
        Size::new(self.width, self.height)
    }

    /// The number of values.
    pub const fn elements(self) -> usize {
        self.batch * self.height * self.width * self.channels
    }

    /// The same pixels with another number of channels.
    pub const fn with_channels(self, channels: usize) -> Self {
        Self { channels, ..self }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}, {}, {}, {}]", self.batch, self.height, self.width, self.channels)
    }
}

impl fmt::Debug for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
