//! The samples of a deformable conv, for a group of pixels at a time.
//!
//! A window's surroundings are first copied into a patch, as far as its offsets seem to reach. Taps then need no clamping,
//! and in bf16 a word holds two neighbours, so that one product blends them. A tap that reaches further has its four
//! neighbours copied to a cell after the patch. So the result does not depend on how far the patch reaches.

use super::field::{FAR, Field};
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

/// Pixels in a group.
pub const GROUP: usize = 24;

/// The largest offset that a patch provides for.
const WIDEST_MARGIN: usize = 16;

/// Where 16 taps of one pixel sample.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Points {
    /// Of the top left neighbours, in the patch.
    places: [u32; LANES],
    /// The words of the weights of the top left, top right, bottom left and bottom right neighbours, with the mask.
    weights: [Block; 4],
}

/// A pixel of the window, and where its field starts.
#[derive(Clone, Copy, Default)]
struct Pixel {
    y: f32,
    x: f32,
    field: usize,
}

/// One window's patch.
pub struct Gather<'a> {
    order: &'a Field,
    image: View<'a>,
    area: &'a Area,
    fields: &'a [f32],
    /// Values from one row of fields to the next.
    field_pitch: usize,
    margin: usize,
    patch: Patch,
    /// The first place after the patch.
    cells: usize,
    blocks: &'a mut [Block],
    /// The row and column at which the next group starts.
    next: (usize, usize),
}

/// The patch that lets taps move by `margin`.
fn extent(order: &Field, window: Size, margin: usize) -> Size {
    let more = order.side + 2 * margin;
    Size::new(window.width + more, window.height + more)
}

impl<'a> Gather<'a> {
    /// The blocks of the largest patch, with a cell for every tap of a group.
    pub fn scratch(order: &Field, window: Size, channels: usize) -> usize {
        let size = extent(order, window, WIDEST_MARGIN);
        blocks_for(channels) * ((size.area() + 5 * GROUP * order.taps + 2 * size.width) | 1)
    }

    /// `blocks` has the length that [`Self::scratch`] gives.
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
        let margin = Self::margin(simd, order, (fields, field_pitch), area.size());
        let (size, planes) = (extent(order, area.size(), margin), blocks_for(image.channels));
        let patch = Patch { pitch: size.width, plane: blocks.len() / planes, planes };
        patch.fill(
            blocks,
            (area, order.side / 2 + margin),
            size,
            image.size,
            #[inline(always)]
            |y, columns, row| {
                if S::Operand::PACKED == 1 {
                    return image.copy_to_planes(simd.single(), y, columns, row, patch.plane);
                }
                // Each pixel is paired with the one before it, and the last also with the zero after it.
                for b in 0..planes {
                    let (values, mut before) = (&image.from(y, columns.start)[b * LANES..], simd.zero());
                    let (last, row) = row[b * patch.plane..][..=columns.len()].split_last_mut().expect("it has pixels");
                    for (x, block) in row.iter_mut().enumerate() {
                        let vector = simd.load_at(values, x * image.channels);
                        (*block, before) = (simd.block(simd.pair(before, vector)), vector);
                    }
                    *last = simd.block(simd.pair(before, simd.zero()));
                }
            },
        );
        Self { order, image, area, fields, field_pitch, margin, patch, cells: size.area(), blocks, next: (0, 0) }
    }

    /// The largest offset among a few of the pixels.
    #[inline(always)]
    fn margin<S: Simd>(simd: S, order: &Field, (fields, pitch): (&[f32], usize), size: Size) -> usize {
        let mut largest = simd.zero();
        for y in (0..size.height).step_by(3) {
            for x in (0..size.width).step_by(5) {
                for at in (0..2 * order.taps).step_by(LANES) {
                    let offsets = simd.load_at(fields, y * pitch + x * order.blocks() * LANES + at);
                    largest = simd.max(math::first_lanes(simd, math::abs(simd, offsets), 2 * order.taps - at), largest);
                }
            }
        }
        let largest = simd.block(largest).0.into_iter().fold(0.0, f32::max);
        (largest as usize).min(WIDEST_MARGIN - 1) + 1
    }

    /// Turns the fields of the next `count` pixels into points, by vector of taps and then by pixel.
    #[inline(always)]
    pub fn locate<S: Simd>(&mut self, simd: S, count: usize, points: &mut [[Points; GROUP]]) {
        let (mut pixels, (row, column), order) = ([Pixel::default(); GROUP], &mut self.next, self.order);
        for pixel in &mut pixels[..count] {
            let field = *row * self.field_pitch + *column * order.blocks() * LANES;
            *pixel = Pixel { y: *row as f32, x: *column as f32, field };
            (*row, *column) = if *column + 1 < self.area.columns.len() { (*row, *column + 1) } else { (*row + 1, 0) };
        }
        let (one, pitch, mut cell) = (simd.splat(1.0), self.patch.pitch as f32, (self.cells, 0));
        let origin = simd.splat(math::ROUNDER + (order.side / 2 + self.margin) as f32 * (pitch + 1.0));
        for (vector, ([rows, columns], points)) in order.grid.iter().zip(points).enumerate() {
            let part = |part: usize| &self.fields[part * order.taps + vector * LANES..];
            let (offsets, logits, mut far) = ([part(0), part(1)], part(2), [0; GROUP]);
            // The sigmoid is one long chain of dependent steps. In a loop of its own, several pixels' chains overlap.
            for (pixel, points) in pixels.iter().zip(&mut *points) {
                points.weights[0] = simd.block(math::sigmoid(simd, simd.load_at(logits, pixel.field)));
            }
            let taps = simd.mul_add(simd.load(rows), simd.splat(pitch), simd.add(simd.load(columns), origin));
            for ((pixel, points), far) in pixels.iter().zip(&mut *points).zip(&mut far) {
                let [(down, lower), (across, right)] = split(simd, offsets, pixel);
                *far = simd.above(simd.max(math::abs(simd, down), math::abs(simd, across)), self.margin as f32);
                let place = simd.add(taps, simd.add(across, simd.splat(pixel.x)));
                let place = simd.mul_add(simd.add(down, simd.splat(pixel.y)), simd.splat(pitch), place);
                points.places = bytemuck::cast(place);
                points.places.iter_mut().for_each(|bits| *bits = bits.wrapping_sub(math::ROUNDER.to_bits()));

                let (mask, left) = (simd.load(&points.weights[0]), simd.sub(one, right));
                for (half, weight) in
                    [simd.mul(mask, simd.sub(one, lower)), simd.mul(mask, lower)].into_iter().enumerate()
                {
                    let (left, right) = (simd.mul(weight, left), simd.mul(weight, right));
                    if S::Operand::PACKED == 1 {
                        (points.weights[2 * half], points.weights[2 * half + 1]) =
                            (simd.block(left), simd.block(right));
                    } else {
                        points.weights[half] = simd.block(simd.pair(left, right));
                    }
                }
            }
            let lanes = (1 << LANES.min(order.taps - vector * LANES)) - 1;
            for ((pixel, points), far) in pixels.iter().zip(points).zip(far) {
                let mut far = far & lanes;
                if far == 0 {
                    continue;
                }
                let [(down, _), (across, _)] = split(simd, offsets, pixel);
                let top = simd.add(simd.load(rows), simd.splat(pixel.y + self.area.rows.start as f32));
                let left = simd.add(simd.load(columns), simd.splat(pixel.x + self.area.columns.start as f32));
                let (top, left) = (simd.block(simd.add(top, down)), simd.block(simd.add(left, across)));
                while far != 0 {
                    let lane = far.trailing_zeros() as usize % LANES;
                    points.places[lane] = (cell.0 + cell.1) as u32;
                    self.fetch(simd, [top.0[lane] as isize as usize, left.0[lane] as isize as usize], cell.0 + cell.1);
                    let pitch = self.patch.pitch;
                    cell = if cell.1 + 4 <= pitch { (cell.0, cell.1 + 2) } else { (cell.0 + 2 * pitch, 0) };
                    far &= far - 1;
                }
            }
        }
    }

    /// Copies four neighbours to the cell at `place`. Negative coordinates have wrapped around.
    #[inline(always)]
    fn fetch<S: Simd>(&mut self, simd: S, [top, left]: [usize; 2], place: usize) {
        let View { values, size, channels } = self.image;
        for b in 0..self.patch.planes {
            for row in 0..2 {
                let mut pair = [simd.zero(); 2];
                for (column, vector) in pair.iter_mut().enumerate() {
                    let (y, x) = (top.wrapping_add(row), left.wrapping_add(column));
                    if y < size.height && x < size.width {
                        *vector = simd.load_at(values, (y * size.width + x) * channels + b * LANES);
                    }
                }
                let to = &mut self.blocks[b * self.patch.plane + place + row * self.patch.pitch..][..2];
                if S::Operand::PACKED == 1 {
                    (to[0], to[1]) = (simd.block(pair[0]), simd.block(pair[1]));
                } else {
                    to[1] = simd.block(simd.pair(pair[0], pair[1]));
                }
            }
        }
    }

    /// Blends the neighbours of each point into `samples`, by block, tap and pixel.
    #[inline(always)]
    pub fn sample<S: Simd>(&self, simd: S, points: &[[Points; GROUP]], samples: &mut [[S::Operand; GROUP]]) {
        let Patch { pitch, plane, .. } = self.patch;
        for (blocks, samples) in self.blocks.chunks_exact(plane).zip(samples.chunks_exact_mut(self.order.taps)) {
            // One length lets a single bounds check serve all four.
            let from = |start: usize| &blocks[start..][..plane - pitch - 1];
            let corners = [from(0), from(1), from(pitch), from(pitch + 1)];
            for (points, samples) in points.iter().zip(samples.chunks_mut(LANES)) {
                for (lane, samples) in (0..LANES).zip(samples) {
                    for (Points { places, weights }, sample) in points.iter().zip(samples) {
                        let (mut sum, packed) = (simd.zero(), S::Operand::PACKED);
                        for word in 0..4 / packed {
                            let values = simd.load(&corners[(word + 1) * packed - 1][places[lane] as usize]);
                            sum = simd.dot_add(values, simd.splat(weights[word].0[lane]), sum);
                        }
                        *sample = simd.operand(sum);
                    }
                }
            }
        }
    }
}

/// The whole and fractional parts of a pixel's dy and dx. They are never added to its position, which would round them.
#[inline(always)]
fn split<S: Simd>(simd: S, offsets: [&[f32]; 2], pixel: &Pixel) -> [(S::Vector, S::Vector); 2] {
    let mut parts = [(simd.zero(), simd.zero()); 2];
    for (parts, offsets) in parts.iter_mut().zip(offsets) {
        // The order of the operands turns NaN into `-FAR`.
        let offset = simd.min(simd.max(simd.load_at(offsets, pixel.field), simd.splat(-FAR)), simd.splat(FAR));
        *parts = (simd.floor(offset), simd.sub(offset, simd.floor(offset)));
    }
    parts
}
