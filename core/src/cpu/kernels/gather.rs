//! The samples of a deformable conv, for a group of pixels at a time.
//!
//! A window's surroundings are first copied into a patch, as far as its offsets seem to reach. Taps then need no clamping,
//! and in bf16 a word holds two neighbours, so that one product blends them. A group with a tap that reaches further reads
//! the image itself, which gives the same bits.

use super::field::{Axis, Field, Neighbourhood, split};
use crate::{
    Size,
    cpu::{
        convolver::Tile,
        memory::View,
        patch::Patch,
        simd::{Block, LANES, Operand, Simd, blocks_for, math},
        window::Area,
    },
};

/// The largest offset that a patch provides for. With many channels it is costly, and the product outweighs the gather.
fn widest_margin(channels: usize) -> usize {
    if channels <= 2 * LANES { 16 } else { 4 }
}

const LARGEST_GROUP: usize = 24;

/// Pixels in a group: as many as leave its samples in the first-level cache.
#[inline(always)]
pub const fn group<S: Simd>() -> usize {
    LARGEST_GROUP / 2 * S::Operand::PACKED
}

/// A pixel of the window, and where its field starts.
#[derive(Clone, Copy, Default)]
struct Pixel {
    y: f32,
    x: f32,
    field: usize,
}

/// One window's sampling.
pub struct Gather<'a> {
    order: &'a Field,
    image: View<'a>,
    area: &'a Area,
    fields: &'a [f32],
    /// Values from one row of fields to the next.
    field_pitch: usize,
    /// How far taps may move within the patch, if there is one.
    margin: Option<usize>,
    patch: Patch,
    blocks: &'a [Block],
    /// The row and column at which the next group starts.
    next: (usize, usize),
}

/// The patch that lets taps move by `margin`.
fn extent(order: &Field, window: Size, margin: usize) -> Size {
    let more = order.side + 2 * margin;
    Size::new(window.width + more, window.height + more)
}

impl<'a> Gather<'a> {
    /// The blocks of the largest patch.
    pub fn scratch(order: &Field, window: Size, channels: usize) -> usize {
        Patch::new(extent(order, window, widest_margin(channels)), blocks_for(channels)).blocks() + 1
    }

    #[inline(always)]
    pub fn new<S: Simd>(
        simd: S,
        order: &'a Field,
        image: View<'a>,
        area: &'a Area,
        fields: Tile<'a>,
        blocks: &'a mut [Block],
    ) -> Self {
        let (field_pitch, fields) = (fields.pitch * LANES, bytemuck::cast_slice(fields.blocks));
        let margin = order.likely_reach(simd, (fields, field_pitch), area.size());
        let widest = widest_margin(image.channels);
        let margin = (margin < widest as f32).then(|| widest.min((1.25 * margin) as usize + 1));
        let size = extent(order, area.size(), margin.unwrap_or(0));
        let patch = Patch::new(size, blocks_for(image.channels));
        if let Some(margin) = margin {
            patch.fill(
                blocks,
                (area, order.side / 2 + margin),
                size,
                image.size,
                #[inline(always)]
                |y, columns, row| image.copy_pairs(simd, y, columns, row, patch.plane),
            );
        }
        Self { order, image, area, fields, field_pitch, margin, patch, blocks, next: (0, 0) }
    }

    /// Writes the samples of the next `count` pixels, by block, tap and pixel. `points` is for a group's points.
    #[inline(always)]
    pub fn sample<S: Simd>(&mut self, simd: S, count: usize, points: &mut [Neighbourhood], samples: &mut [S::Operand]) {
        let (mut pixels, (row, column)) = ([Pixel::default(); LARGEST_GROUP], &mut self.next);
        for pixel in &mut pixels[..count] {
            let field = *row * self.field_pitch + *column * self.order.blocks() * LANES;
            *pixel = Pixel { y: *row as f32, x: *column as f32, field };
            (*row, *column) = if *column + 1 < self.area.columns.len() { (*row, *column + 1) } else { (*row + 1, 0) };
        }
        let (this, pixels) = (&*self, &pixels);
        let locate = |points: &mut _| {
            simd.enter(
                #[inline(always)]
                || this.locate::<S, true>(simd, pixels, points),
            )
        };
        if self.margin.is_some() && locate(points) {
            simd.enter(
                #[inline(always)]
                || self.blend::<S, true>(simd, points, samples),
            );
        } else {
            simd.enter(
                #[inline(always)]
                || self.locate::<S, false>(simd, pixels, points),
            );
            simd.enter(
                #[inline(always)]
                || self.blend::<S, false>(simd, points, samples),
            );
        }
    }

    /// Turns fields into points in the patch or in the image, by vector of taps and then by pixel.
    ///
    /// It tells whether all are within the margin.
    #[inline(always)]
    fn locate<S: Simd, const PATCH: bool>(
        &self,
        simd: S,
        pixels: &[Pixel; LARGEST_GROUP],
        points: &mut [Neighbourhood],
    ) -> bool {
        let (order, size, margin, mut far) = (self.order, self.image.size, self.margin.unwrap_or(0), 0);
        let (one, pitch) = (simd.splat(1.0), simd.splat(self.patch.pitch as f32));
        let origin = if PATCH { [order.side / 2 + margin; 2] } else { [self.area.rows.start, self.area.columns.start] };
        for (vector, ([rows, columns], points)) in
            order.grid.iter().zip(points.chunks_exact_mut(group::<S>())).enumerate()
        {
            let part = |part: usize| &self.fields[part * order.taps + vector * LANES..];
            let (dy, dx, logits, mut largest) = (part(0), part(1), part(2), simd.zero());
            // The sigmoid is one long chain of dependent steps. In a loop of its own, several pixels' chains overlap.
            for (pixel, points) in pixels.iter().zip(&mut *points) {
                points.weights[0] = simd.block(math::sigmoid(simd, simd.load_at(logits, pixel.field)));
            }
            let rows = simd.add(simd.load(rows), simd.splat(origin[0] as f32));
            let columns = simd.add(simd.load(columns), simd.splat(origin[1] as f32));
            for (pixel, points) in pixels.iter().zip(points) {
                let (y, x) = (simd.add(rows, simd.splat(pixel.y)), simd.add(columns, simd.splat(pixel.x)));
                let (dy, dx) = (simd.load_at(dy, pixel.field), simd.load_at(dx, pixel.field));
                let mask = simd.load(&points.weights[0]);
                let (places, weights) = if PATCH {
                    let ((down, lower), (across, right)) = (split(simd, dy), split(simd, dx));
                    largest = simd.max(largest, simd.max(math::abs(simd, down), math::abs(simd, across)));
                    let places = math::whole_numbers(simd, simd.mul_add(simd.add(y, down), pitch, simd.add(x, across)));
                    (places, [[simd.sub(one, lower), lower], [simd.sub(one, right), right]])
                } else {
                    let (y, x) = (Axis::new(simd, y, dy, size.height), Axis::new(simd, x, dx, size.width));
                    (y.pixels(&x, size), [y.weights, x.weights])
                };
                let weights = Neighbourhood::products(simd, weights, mask);
                points.pixels = places;
                for (word, weights) in points.weights.iter_mut().zip(weights.chunks_exact(S::Operand::PACKED)) {
                    *word = simd.block(simd.pair(weights[0], weights[weights.len() - 1]));
                }
            }
            far |= simd.above(math::first_lanes(simd, largest, order.taps - vector * LANES), margin as f32);
        }
        far == 0
    }

    /// Blends the neighbours of each point.
    #[inline(always)]
    fn blend<S: Simd, const PATCH: bool>(&self, simd: S, points: &[Neighbourhood], samples: &mut [S::Operand]) {
        let (Patch { pitch, plane, .. }, packed, group) = (self.patch, S::Operand::PACKED, group::<S>());
        for (b, samples) in samples.chunks_exact_mut(self.order.taps * group).enumerate() {
            // One length lets a single bounds check serve all four.
            let from = |start: usize| &self.blocks[b * plane + start..][..plane - pitch - 1];
            let (words, corners) =
                ([from(0), from(1), from(pitch), from(pitch + 1)], Neighbourhood::corners(self.image, b));
            for (points, samples) in points.chunks_exact(group).zip(samples.chunks_mut(LANES * group)) {
                for (lane, samples) in (0..LANES).zip(samples.chunks_exact_mut(group)) {
                    for (points, samples) in points.as_chunks::<2>().0.iter().zip(samples.as_chunks_mut().0) {
                        let mut sums = [simd.zero(); 2];
                        for (Neighbourhood { pixels, weights }, sum) in points.iter().zip(&mut sums) {
                            for (word, weight) in weights[..4 / packed].iter().enumerate() {
                                let (first, last, at) =
                                    (word * packed, word * packed + packed - 1, pixels[lane] as usize);
                                let values = if PATCH {
                                    simd.load(&words[last][at])
                                } else {
                                    let at = at * self.image.channels;
                                    simd.pair(simd.load_at(corners[first], at), simd.load_at(corners[last], at))
                                };
                                *sum = simd.dot_add(values, simd.splat(weight.0[lane]), *sum);
                            }
                        }
                        *samples = simd.operands(sums);
                    }
                }
            }
        }
    }
}
