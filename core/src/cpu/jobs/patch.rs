//! Cuts images into bands for the gradients of filters, and copies their windows into planes.

use core::ops::Range;

use crate::{
    Shape, Size,
    cpu::{
        memory::View,
        outer::Planes,
        simd::{Block, LANES, Simd, blocks_for},
        window::Area,
    },
};

/// Few enough pixels for both operands of a product to stay near the first-level cache.
const WINDOW_PIXELS: usize = 128;

/// A batch of images as bands of rows, each of which is a row of windows.
#[derive(Clone, Copy)]
pub struct Bands {
    image: Shape,
    window: Size,
}

impl Bands {
    pub fn new(image: Shape) -> Self {
        let width = image.width.div_ceil(image.width.div_ceil(32));
        Self { image, window: Size::new(width, (WINDOW_PIXELS / width).min(image.height)) }
    }

    pub fn count(self) -> usize {
        self.image.batch * self.image.height.div_ceil(self.window.height)
    }

    /// The sample and the area of each window of some bands.
    pub fn windows(self, bands: Range<usize>) -> impl Iterator<Item = (usize, Area)> {
        let (Size { width, height }, per_sample) = (self.window, self.count() / self.image.batch);
        bands.flat_map(move |band| {
            let rows = band % per_sample * height..self.image.height.min((band % per_sample + 1) * height);
            let window =
                move |left: usize| Area { rows: rows.clone(), columns: left..self.image.width.min(left + width) };
            (0..self.image.width).step_by(width).map(move |left| (band / per_sample, window(left)))
        })
    }

    /// For a window of `channels` channels with `reach` more pixels all round.
    pub fn patch(self, channels: usize, reach: usize) -> Patch {
        let pitch = self.window.width + 2 * reach;
        // An odd distance puts the planes in different cache sets.
        Patch { channels, reach, pitch, plane: (pitch * (self.window.height + 2 * reach)) | 1 }
    }
}

/// The layout of a window in scratch space.
#[derive(Clone, Copy)]
pub struct Patch {
    channels: usize,
    reach: usize,
    pitch: usize,
    plane: usize,
}

impl Patch {
    pub fn blocks(self) -> usize {
        blocks_for(self.channels) * self.plane
    }

    /// Copies `area` and its surroundings, with zeros for what lies outside the image.
    #[inline(always)]
    pub fn fill<'a, S: Simd>(self, simd: S, image: View<'_>, area: &Area, blocks: &'a mut [Block]) -> Planes<'a> {
        let Self { channels, reach, pitch, plane } = self;
        let inside = area.grown(reach, Size::new(reach, reach), image.size);
        if inside.size() != Size::new(area.columns.len() + 2 * reach, area.rows.len() + 2 * reach) {
            blocks.fill(Block::ZERO);
        }
        for y in inside.rows {
            let start = (y + reach - area.rows.start) * pitch + inside.columns.start + reach - area.columns.start;
            image.copy_to_planes(simd, y, inside.columns.clone(), &mut blocks[start..], plane);
            // The next window's rows are too short for the processor's own prefetcher.
            let next = image.from(y, inside.columns.end - 1).as_ptr();
            (0..blocks_for(pitch * channels)).for_each(|line| simd.prefetch(next.wrapping_add(line * LANES)));
        }
        Planes { blocks, pitch, plane, channels }
    }
}
