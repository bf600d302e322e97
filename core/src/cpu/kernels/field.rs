//! From a deformable conv's field to the pixels that its taps read, 16 taps to a vector.

use alloc::vec::Vec;

use crate::{
    Size,
    cpu::{
        memory::View,
        simd::{Block, LANES, Simd, blocks_for, math},
    },
};

/// Offsets are cut off here, far outside any image.
pub const FAR: f32 = (1 << 20) as f32;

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

/// Along one axis: two neighbours inside the image, for the points `base + offset`.
pub struct Axis<S: Simd> {
    first: [u32; LANES],
    /// Each is a tent around its pixel, which is zero for points that are far outside.
    pub weights: [S::Vector; 2],
    /// How many pixels the one before the point lies after the first.
    cell: S::Vector,
    distance: S::Vector,
    has_second: bool,
}

impl<S: Simd> Axis<S> {
    /// The offset is never added to the base, which would round it coarsely in large frames.
    #[inline(always)]
    pub fn new(simd: S, base: S::Vector, offset: S::Vector, length: usize) -> Self {
        // The order of the operands turns NaN into `-FAR`.
        let offset = simd.min(simd.max(offset, simd.splat(-FAR)), simd.splat(FAR));
        let before = simd.add(base, simd.floor(offset));
        let start = math::clamp(simd, before, 0.0, length.saturating_sub(2) as f32);
        let (distance, has_second) = (simd.sub(offset, simd.sub(start, base)), length > 1);
        let near = math::relu(simd, simd.sub(simd.splat(1.0), math::abs(simd, distance)));
        let far = if has_second {
            math::relu(simd, simd.min(distance, simd.sub(simd.splat(2.0), distance)))
        } else {
            simd.zero()
        };
        let mut first: [u32; LANES] = bytemuck::cast(simd.add(start, simd.splat(math::ROUNDER)));
        for index in &mut first {
            *index &= 0xffff;
        }
        Self { first, weights: [near, far], cell: simd.sub(before, start), distance, has_second }
    }

    /// The weights' derivatives. The cell decides them, since the distance may have been rounded onto a kink.
    #[inline(always)]
    pub fn slopes(&self, simd: S) -> [S::Vector; 2] {
        let one = simd.splat(1.0);
        let (between, after) = (math::gate(simd, one, self.cell, 0.0, 0.0), math::gate(simd, one, self.cell, 1.0, 1.0));
        let before =
            math::where_positive(simd, math::gate(simd, one, self.cell, -1.0, -1.0), simd.add(self.distance, one));
        [simd.sub(before, between), if self.has_second { simd.sub(between, after) } else { simd.zero() }]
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
        let (upper, lower) = (simd.mul(y.weights[0], mask), simd.mul(y.weights[1], mask));
        let mut pixels = x.first;
        for (pixel, top) in pixels.iter_mut().zip(&y.first) {
            *pixel += top * size.width as u32;
        }
        let weights = [
            simd.block(simd.mul(upper, x.weights[0])),
            simd.block(simd.mul(upper, x.weights[1])),
            simd.block(simd.mul(lower, x.weights[0])),
            simd.block(simd.mul(lower, x.weights[1])),
        ];
        Self { pixels, weights }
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
