//! Cuts images into bands for the gradients of filters, and copies their windows into planes.

use core::ops::Range;

use crate::{
    Shape, Size,
    cpu::{
        memory::View,
        outer::Planes,
        patch::Patch,
        prefetch::{Prefetch, Rows},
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

    pub fn of_windows(image: Shape, window: Size) -> Self {
        Self { image, window }
    }

    /// For the window that follows `area` in its band, in two tensors.
    #[inline(always)]
    pub fn prefetch(self, [first, second]: [View<'_>; 2], area: &Area, steps: usize) -> Prefetch {
        let columns = area.columns.end..self.image.width.min(area.columns.end + self.window.width);
        let next = Area { rows: area.rows.clone(), columns };
        Prefetch::new([first.rows(&next), second.rows(&next), Rows::NONE], steps)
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
    pub fn patch(self, channels: usize, reach: usize) -> Surroundings {
        let size = Size::new(self.window.width + 2 * reach, self.window.height + 2 * reach);
        Surroundings { reach, patch: Patch::new(size, blocks_for(channels)) }
    }
}

/// A window in scratch space.
#[derive(Clone, Copy)]
pub struct Surroundings {
    reach: usize,
    patch: Patch,
}

impl Surroundings {
    pub fn blocks(self) -> usize {
        self.patch.blocks()
    }

    /// Copies `area` and its surroundings. It gives as many pixels as `area` has, from the top left corner on.
    #[inline(always)]
    pub fn fill<'a, S: Simd>(self, simd: S, image: View<'_>, area: &Area, blocks: &'a mut [Block]) -> Planes<'a> {
        let Self { reach, patch: patch @ Patch { pitch, plane, .. } } = self;
        let size = Size::new(area.columns.len() + 2 * reach, area.rows.len() + 2 * reach);
        patch.fill(
            blocks,
            (area, reach),
            size,
            image.size,
            #[inline(always)]
            |y, columns, row| {
                // The next window's rows are too short for the processor's own prefetcher.
                let next = image.from(y, columns.end - 1).as_ptr();
                image.copy_to_planes(simd.single(), y, columns, row, plane);
                (0..blocks_for(pitch * image.channels)).for_each(|line| simd.prefetch(next.wrapping_add(line * LANES)));
            },
        );
        Planes { blocks, pitch, plane, channels: image.channels, size: area.size() }
    }
}
