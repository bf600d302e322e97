//! From a deformable conv's field to the pixels that its taps read, 16 taps to a vector.

use alloc::vec::Vec;

use crate::{
    Size,
    cpu::{
        memory::View,
        simd::{Block, LANES, Simd, blocks_for, math},
    },
};

/// The field in the order that vectors want: all dy, then all dx, then all masks.
pub struct Field {
    pub side: usize,
    pub taps: usize,
    /// For each vector of taps, their rows and columns relative to the centre.
    pub grid: Vec<[Block; 2]>,
}

impl Field {
    pub fn new(side: usize) -> Self {
        let (taps, from_centre) = (side * side, |position: usize| position as f32 - (side / 2) as f32);
        let places = |b| {
            [
                Block::gather(b, taps, |tap| from_centre(tap / side)),
                Block::gather(b, taps, |tap| from_centre(tap % side)),
            ]
        };
        Self { side, taps, grid: (0..blocks_for(taps)).map(places).collect() }
    }

    /// For each pixel.
    pub fn blocks(&self) -> usize {
        blocks_for(3 * self.taps)
    }

    /// The channel of the op's field that stands at `index` here.
    pub fn channel(&self, index: usize) -> usize {
        if index < 2 * self.taps { index % self.taps * 2 + index / self.taps } else { index }
    }

    /// Puts `count` pixels of the op's field into this order.
    #[inline(always)]
    pub fn reorder<'a, S: Simd>(&self, simd: S, given: &[f32], count: usize, blocks: &'a mut [Block]) -> &'a [f32] {
        const IS_ODD: Block = Block([0., 1., 0., 1., 0., 1., 0., 1., 0., 1., 0., 1., 0., 1., 0., 1.]);
        let (taps, values, is_odd) = (self.taps, bytemuck::cast_slice_mut::<_, f32>(blocks), simd.load(&IS_ODD));
        // In rising order, so that each vector's spare lanes are overwritten by the next.
        for pixel in 0..count {
            let (from, to) = (&given[pixel * 3 * taps..], &mut values[pixel * self.blocks() * LANES..]);
            for (part, which) in [0.0, 1.0].into_iter().enumerate() {
                for tap in (0..taps).step_by(LANES) {
                    let first = math::gate(simd, simd.load_at(from, 2 * tap), is_odd, which, which);
                    let second =
                        math::gate(simd, simd.load_at(from, (2 * tap + LANES).min(2 * taps)), is_odd, which, which);
                    simd.store_at(to, part * taps + tap, simd.pair_sums(first, second));
                }
            }
            for at in (2 * taps..3 * taps).step_by(LANES) {
                simd.store_at(to, at, simd.load_at(from, at));
            }
        }
        values
    }

    /// The largest offset among a few of `size` pixels, whose rows lie `pitch` values apart.
    #[inline(always)]
    pub fn likely_reach<S: Simd>(&self, simd: S, (fields, pitch): (&[f32], usize), size: Size) -> f32 {
        let mut largest = simd.zero();
        for y in (0..size.height).step_by(3) {
            for x in (0..size.width).step_by(5) {
                for at in (0..2 * self.taps).step_by(LANES) {
                    let offsets = simd.load_at(fields, y * pitch + x * self.blocks() * LANES + at);
                    largest = simd.max(math::first_lanes(simd, math::abs(simd, offsets), 2 * self.taps - at), largest);
                }
            }
        }
        simd.block(largest).0.into_iter().fold(0.0, f32::max)
    }

    /// Writes one pixel in the op's order, from dy, dx and masks that each start a vector.
    #[inline(always)]
    pub fn restore(&self, parts: &[Block], pixel: &mut [f32]) {
        let part = |index: usize| &bytemuck::cast_slice::<_, f32>(&parts[index * self.grid.len()..])[..self.taps];
        let (offsets, masks) = pixel.split_at_mut(2 * self.taps);
        for ((pair, &dy), &dx) in offsets.as_chunks_mut().0.iter_mut().zip(part(0)).zip(part(1)) {
            *pair = [dy, dx];
        }
        masks.copy_from_slice(part(2));
    }
}

/// The whole and fractional parts of offsets. They are never added to a position, which would round them in large frames.
#[inline(always)]
pub fn split<S: Simd>(simd: S, offset: S::Vector) -> (S::Vector, S::Vector) {
    const FAR: f32 = (1 << 20) as f32;
    // The order of the operands turns NaN into `-FAR`.
    let offset = simd.min(simd.max(offset, simd.splat(-FAR)), simd.splat(FAR));
    (simd.floor(offset), simd.sub(offset, simd.floor(offset)))
}

/// Along one axis: two neighbours inside the image, for the points `base + offset`.
pub struct Axis<S: Simd> {
    first: [u32; LANES],
    /// They are zero for points that are far outside.
    pub weights: [S::Vector; 2],
    /// Their derivatives.
    pub slopes: [S::Vector; 2],
}

impl<S: Simd> Axis<S> {
    #[inline(always)]
    pub fn new(simd: S, base: S::Vector, offset: S::Vector, length: usize) -> Self {
        let ((whole, fraction), one) = (split(simd, offset), simd.splat(1.0));
        let (floor, rest) = (simd.add(base, whole), simd.sub(one, fraction));
        let start = math::clamp(simd, floor, 0.0, length.saturating_sub(2) as f32);
        // Each is 1 if the point lies there, as seen from the two neighbours.
        let cell = simd.sub(floor, start);
        let (before, between, after) = (
            math::gate(simd, one, cell, -1.0, -1.0),
            math::gate(simd, one, cell, 0.0, 0.0),
            math::gate(simd, one, cell, 1.0, 1.0),
        );
        let mut weights = [
            simd.mul_add(before, fraction, simd.mul(between, rest)),
            simd.mul_add(between, fraction, simd.mul(after, rest)),
        ];
        let mut slopes = [simd.sub(math::where_positive(simd, before, fraction), between), simd.sub(between, after)];
        if length == 1 {
            (weights[1], slopes[1]) = (simd.zero(), simd.zero());
        }
        Self { first: math::whole_numbers(simd, start), weights, slopes }
    }

    /// With `self` down the image: the index of each top left neighbour.
    #[inline(always)]
    pub fn pixels(&self, across: &Self, size: Size) -> [u32; LANES] {
        let mut pixels = across.first;
        for (pixel, top) in pixels.iter_mut().zip(&self.first) {
            *pixel += top * size.width as u32;
        }
        pixels
    }
}

/// Where 16 taps sample.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Neighbourhood {
    /// The index of the top left neighbour. All four neighbours are inside the image.
    pub pixels: [u32; LANES],
    /// Of the top left, top right, bottom left and bottom right neighbours, with the mask.
    pub weights: [Block; 4],
}

impl Neighbourhood {
    #[inline(always)]
    pub fn new<S: Simd>(simd: S, y: &Axis<S>, x: &Axis<S>, mask: S::Vector, size: Size) -> Self {
        let [a, b, c, d] = Self::products(simd, [y.weights, x.weights], mask);
        Self { pixels: y.pixels(x, size), weights: [simd.block(a), simd.block(b), simd.block(c), simd.block(d)] }
    }

    /// The neighbours' weights, from those along each axis.
    #[inline(always)]
    pub fn products<S: Simd>(simd: S, [y, x]: [[S::Vector; 2]; 2], mask: S::Vector) -> [S::Vector; 4] {
        let (upper, lower) = (simd.mul(y[0], mask), simd.mul(y[1], mask));
        [simd.mul(upper, x[0]), simd.mul(upper, x[1]), simd.mul(lower, x[0]), simd.mul(lower, x[1])]
    }

    /// Block `b` of each neighbour of the first pixel, and on. One length lets a single bounds check serve all four.
    #[inline(always)]
    pub fn corners(image: View<'_>, b: usize) -> [&[f32]; 4] {
        let (right, down) = Self::steps(image);
        let from = |offset: usize| &image.values[b * LANES + offset..][..image.values.len() - b * LANES - down - right];
        [from(0), from(right), from(down), from(down + right)]
    }

    /// The values from a neighbour to the one on its right, and to the one below it.
    #[inline(always)]
    pub fn steps(View { size, channels, .. }: View<'_>) -> (usize, usize) {
        (if size.width > 1 { channels } else { 0 }, if size.height > 1 { size.width * channels } else { 0 })
    }
}
