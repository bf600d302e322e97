//! Photographs as textures.

use std::sync::Arc;

use evsharp_core::Size;
use evsharp_io::Image;
use glam::{U16Vec4, Vec4};
use rand::RngExt;

use super::{
    Error,
    canvas::{Canvas, check_image, image_pixel},
    random::{Draw, Random},
};

/// Larger photographs are shrunk to this, which bounds memory and removes their noise and lens blur.
const MOST_PIXELS: usize = 2_000_000;
/// Photographs are not halved to a shorter side than this.
const SHORTEST_SIDE: usize = 128;

/// A photograph at several scales, from which textures are cut. Clones share their pixels.
#[derive(Clone, Debug)]
pub struct Photograph(Arc<[Scale]>);

#[derive(Debug)]
struct Scale {
    size: Size,
    pixels: Vec<U16Vec4>,
}

impl Photograph {
    /// Takes an image of any size, depth and colour.
    pub fn new(image: &Image) -> Result<Self, Error> {
        check_image(image)?;
        let factor = (image.size.area() as f64 / MOST_PIXELS as f64).sqrt().ceil() as usize;
        let factor = factor.min(image.size.width).min(image.size.height);
        let mut scales = vec![Scale::shrunk(image.size, factor, |x, y| image_pixel(image, x, y))];
        while let Some(last) = scales.last().filter(|last| last.size.width.min(last.size.height) >= 2 * SHORTEST_SIDE) {
            scales.push(Scale::shrunk(last.size, 2, |x, y| last.pixel(x, y)));
        }
        Ok(Self(scales.into()))
    }

    /// Goes on with a CRC-32C, over its coarsest scale.
    pub(crate) fn add_to_checksum(&self, checksum: u32) -> u32 {
        let values = self.0[self.0.len() - 1].pixels.iter().flat_map(U16Vec4::to_array);
        crc32c::crc32c_append(checksum, &Vec::from_iter(values.flat_map(u16::to_le_bytes)))
    }

    /// A part of it, at one of the scales that are large enough. One that is too small is continued by mirroring.
    pub(super) fn cut(&self, size: Size, random: &mut Random) -> Canvas {
        let fitting = self.0.iter().filter(|scale| scale.size.width >= size.width && scale.size.height >= size.height);
        let scale = &self.0[random.random_range(0..fitting.count().max(1))];
        let Size { width, height } = scale.size;
        let flip = if random.chance(0.5) { width } else { 0 };
        let left = flip + random.random_range(0..=width.saturating_sub(size.width));
        let top = random.random_range(0..=height.saturating_sub(size.height));
        Canvas::from_fn(size, |x, y| scale.pixel(mirrored(left + x, width), mirrored(top + y, height)))
    }
}

impl Scale {
    /// The means of `pixel` over squares of side `factor`.
    fn shrunk(original: Size, factor: usize, pixel: impl Fn(usize, usize) -> Vec4) -> Self {
        let size = Size::new(original.width / factor, original.height / factor);
        let mean = |at: usize| {
            let (left, top) = (at % size.width * factor, at / size.width * factor);
            let row = |y| (left..left + factor).map(|x| pixel(x, y)).sum::<Vec4>();
            (top..top + factor).map(row).sum::<Vec4>() / (factor * factor) as f32
        };
        Self { size, pixels: (0..size.area()).map(|at| (mean(at) * 65535.0 + 0.5).as_u16vec4()).collect() }
    }

    fn pixel(&self, x: usize, y: usize) -> Vec4 {
        self.pixels[y * self.size.width + x].as_vec4() / 65535.0
    }
}

fn mirrored(index: usize, length: usize) -> usize {
    let folded = index % (2 * length);
    folded.min(2 * length - 1 - folded)
}
