//! Pictures as the renderer holds them: one SIMD vector per pixel.

use evsharp_core::{Colour, Samples, Size};
use evsharp_io::Image;
use glam::{Vec2, Vec4};

use super::Error;

/// Red, green and blue, each multiplied by the opacity, and then the opacity. White is 1, and light may exceed it.
#[derive(Clone, Debug)]
pub(super) struct Canvas {
    pub size: Size,
    pub pixels: Vec<Vec4>,
}

impl Canvas {
    pub fn filled(size: Size, colour: Vec4) -> Self {
        Self { size, pixels: vec![colour; size.area()] }
    }

    pub fn black(size: Size) -> Self {
        Self::filled(size, Vec4::ZERO)
    }

    /// `colour` is given each pixel's column and row.
    pub fn from_fn(size: Size, mut colour: impl FnMut(usize, usize) -> Vec4) -> Self {
        let mut pixels = Vec::with_capacity(size.area());
        for y in 0..size.height {
            pixels.extend((0..size.width).map(|x| colour(x, y)));
        }
        Self { size, pixels }
    }

    /// Raises each opaque pixel to a power: a tone curve's gamma takes a picture to light.
    pub fn raised(mut self, power: f32) -> Self {
        if power != 1.0 {
            self.pixels.iter_mut().for_each(|pixel| *pixel = pixel.max(Vec4::ZERO).powf(power));
        }
        self
    }
}

pub(super) fn extent(size: Size) -> Vec2 {
    Vec2::new(size.width as f32, size.height as f32)
}

#[inline]
pub(super) fn luma(colour: Vec4) -> f32 {
    let [red, green, blue] = Colour::LUMA.map(|weight| weight as f32);
    red * colour.x + green * colour.y + blue * colour.z
}

/// An image's fields are public, so they can disagree.
pub(super) fn check_image(image: &Image) -> Result<(), Error> {
    let (count, size) = (image.samples().count(), image.size);
    if count == 0 || count != size.area() * image.colour.channels() {
        return Err(Error(format!("{count} values do not make an image of {size}")));
    }
    Ok(())
}

/// One opaque pixel of an image that has passed [`check_image`].
pub(super) fn image_pixel(image: &Image, x: usize, y: usize) -> Vec4 {
    let channels = image.colour.channels();
    let value = |channel: usize| {
        let at = (y * image.size.width + x) * channels + channel.min(channels - 1);
        match image.samples() {
            Samples::U8(values) => f32::from(values[at]) / 255.0,
            Samples::U16(values) => f32::from(values[at]) / 65535.0,
            Samples::F32(values) => values[at],
        }
    };
    Vec4::new(value(0), value(1), value(2), 1.0).max(Vec4::ZERO).min(Vec4::ONE)
}
