//! The gradients of a deformable conv. A task has whole samples, since an offset can scatter to any pixel.
//!
//! A few pixels at a time: a matrix product gives the gradient of each tap's sample. That is scattered to the
//! tap's four neighbours. Its dot product with each gives the field's gradient, and the sample then takes its place, for
//! the filter's gradient.

use alloc::vec::Vec;

use super::{Division, Task, Tasks};
use crate::{
    Result, Shape,
    cpu::{
        inputs::Inputs,
        kernels::field::{Axis, Field, Neighbourhood},
        matrix::{Matrix, Product, Run, padded_rows, runs},
        memory::{View, take},
        outer::{Factor, Planes, add_products},
        prepare::Setup,
        simd::{Block, LANES, Simd, blocks_for, math},
    },
    ops::{DeformGradient, Filter},
};

/// Pixels in one matrix product.
const GROUP: usize = 36;

/// Blocks from one plane of a group to the next. Odd, so that they fall in different cache sets.
const PITCH: usize = padded_rows(GROUP) + 1;

pub struct DeformGradientJob {
    filter: Filter,
    image: Shape,
    field: Field,
    /// From the result's gradient to the samples', by tap and then by block.
    matrix: Matrix,
    runs: Vec<Run>,
}

/// What a pixel's taps read and write.
struct Pixel<'a> {
    image: View<'a>,
    image_gradient: &'a mut [f32],
    /// From the pixel's first sample on.
    samples: &'a mut [Block],
}

impl DeformGradientJob {
    pub fn new<S: Simd>(op: &DeformGradient, setup: &Setup<'_>) -> Result<Self> {
        let (filter, values) = (op.filter.clone(), setup.values(&op.filter)?);
        let (channels, blocks) = (filter.inputs(), blocks_for(filter.inputs()));
        let weight = |block: usize, output| {
            Block::gather(block % blocks, channels, |input| values.weight(output, input, block / blocks))
        };
        let runs = Vec::from_iter(runs(filter.outputs(), 0, PITCH));
        let matrix = Matrix::new::<S>(&runs, filter.taps() * blocks, weight, |_| Block::ZERO);
        Ok(Self { field: Field::new(filter.side()), filter, image: setup.inputs[0], matrix, runs })
    }

    /// The sizes of a group's gradient, samples and field, of one pixel's gradient of the field, and of two factors.
    fn buffers(&self) -> [usize; 6] {
        [
            self.runs.len() * PITCH,
            self.matrix.output_blocks() * PITCH,
            GROUP * self.field.blocks() + 1,
            3 * self.field.grid.len(),
            blocks_for(self.filter.inputs()) * PITCH,
            self.runs.len() * PITCH,
        ]
    }

    /// Visits the neighbours of vector `vector` of a pixel's taps. It gives the gradients of their dy, dx and logits.
    #[inline(always)]
    fn visit<S: Simd>(
        &self,
        simd: S,
        pixel: &mut Pixel<'_>,
        vector: usize,
        [y, x]: [Axis<S>; 2],
        mask: S::Vector,
        dots: &mut [[Block; LANES]; 4],
    ) -> [S::Vector; 3] {
        let (points, blocks) =
            (Neighbourhood::new(simd, &y, &x, mask, pixel.image.size), blocks_for(pixel.image.channels));
        let count = LANES.min(self.filter.taps() - vector * LANES);
        for b in 0..blocks {
            let slots = &mut pixel.samples[(vector * LANES * blocks + b) * PITCH..];
            simd.enter(
                #[inline(always)]
                || scatter(simd, pixel.image, (&points, count), b, slots, pixel.image_gradient),
            );
            simd.enter(
                #[inline(always)]
                || gather(simd, pixel.image, (&points, count), b, slots, dots),
            );
        }
        let [a, b, c, d] =
            [totals(simd, &dots[0]), totals(simd, &dots[1]), totals(simd, &dots[2]), totals(simd, &dots[3])];
        let (values, slopes) = ([mix(simd, x.weights, [a, b]), mix(simd, x.weights, [c, d])], x.slopes);
        let across = mix(simd, y.weights, [mix(simd, slopes, [a, b]), mix(simd, slopes, [c, d])]);
        let of_logit = simd.mul(mix(simd, y.weights, values), simd.sub(simd.splat(1.0), mask));
        [simd.mul(mask, mix(simd, y.slopes, values)), simd.mul(mask, across), simd.mul(mask, of_logit)]
    }
}

/// Adds block `b` of the gradient of each of `count` taps to its four neighbours.
#[inline(always)]
fn scatter<S: Simd>(
    simd: S,
    image: View<'_>,
    (points, count): (&Neighbourhood, usize),
    b: usize,
    slots: &[Block],
    image_gradient: &mut [f32],
) {
    let (pitch, (right, down)) = (blocks_for(image.channels) * PITCH, Neighbourhood::steps(image));
    let steps = [0, right, down, down + right];
    for lane in 0..count.min(LANES) {
        let (gradient, rest) = (
            simd.load(&slots[lane * pitch]),
            &mut image_gradient[points.pixels[lane] as usize * image.channels + b * LANES..],
        );
        // The same call twice, so that all but the image's last pixels have a known length and need no more checks.
        match rest.get_mut(..down + right + LANES) {
            Some(all) => add_to_corners(simd, all, steps, (points, lane), gradient),
            None => add_to_corners(simd, rest, steps, (points, lane), gradient),
        }
    }
}

#[inline(always)]
fn add_to_corners<S: Simd>(
    simd: S,
    to: &mut [f32],
    steps: [usize; 4],
    (points, lane): (&Neighbourhood, usize),
    gradient: S::Vector,
) {
    for (step, weights) in steps.into_iter().zip(&points.weights) {
        simd.add_at(to, step, simd.mul(simd.splat(weights.0[lane]), gradient));
    }
}

/// Adds that block's dot product with each neighbour to `dots`, or starts them, and replaces it with the sample.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "each index serves several arrays")]
fn gather<S: Simd>(
    simd: S,
    image: View<'_>,
    (points, count): (&Neighbourhood, usize),
    b: usize,
    slots: &mut [Block],
    dots: &mut [[Block; LANES]; 4],
) {
    let (pitch, corners) = (blocks_for(image.channels) * PITCH, Neighbourhood::corners(image, b));
    for lane in 0..count.min(LANES) {
        let (slot, at) = (&mut slots[lane * pitch], points.pixels[lane] as usize * image.channels);
        let (gradient, mut sample) = (simd.load(slot), simd.zero());
        for corner in 0..4 {
            let value = math::first_lanes(simd, simd.load_at(corners[corner], at), image.channels - b * LANES);
            let so_far = if b == 0 { simd.zero() } else { simd.load(&dots[corner][lane]) };
            dots[corner][lane] = simd.block(simd.mul_add(gradient, value, so_far));
            sample = simd.mul_add(simd.splat(points.weights[corner].0[lane]), value, sample);
        }
        *slot = simd.block(sample);
    }
}

#[inline(always)]
fn mix<S: Simd>(simd: S, weights: [S::Vector; 2], values: [S::Vector; 2]) -> S::Vector {
    simd.mul_add(weights[0], values[0], simd.mul(weights[1], values[1]))
}

/// Lane `l` is the sum of the lanes of block `l`.
#[inline(always)]
fn totals<S: Simd>(simd: S, blocks: &[Block; LANES]) -> S::Vector {
    let mut quarters = [simd.zero(); 4];
    for (quarter, [a, b, c, d]) in quarters.iter_mut().zip(blocks.as_chunks().0) {
        *quarter =
            simd.pair_sums(simd.pair_sums(simd.load(a), simd.load(b)), simd.pair_sums(simd.load(c), simd.load(d)));
    }
    simd.pair_sums(simd.pair_sums(quarters[0], quarters[1]), simd.pair_sums(quarters[2], quarters[3]))
}

impl Tasks for DeformGradientJob {
    fn division(&self) -> Division {
        Division::new(self.image.batch, usize::MAX)
            .summing(self.filter.matrix())
            .with_scratch(self.buffers().iter().sum())
    }

    #[inline(always)]
    fn compute<S: Simd>(&self, simd: S, inputs: &Inputs<'_>, task: Task<'_>) {
        let Task { units, pieces: [image_gradients, field_gradients, _], sums, mut scratch } = task;
        let [dy, samples, fields, results, x_spare, dy_spare] = self.buffers().map(|count| take(&mut scratch, count));
        let (size, channels, taps) = (self.image.size(), self.image.channels, self.filter.taps());
        let tap_blocks = channels * self.runs.len();
        let (weights, bias) = sums.split_at_mut(taps * tap_blocks);
        let (mut field_gradients, mut dots) = (field_gradients.chunks_exact_mut(3 * taps), [[Block::ZERO; LANES]; 4]);
        let group = size.width.div_ceil(size.width.div_ceil(GROUP));
        for (sample, image_gradient) in units.zip(image_gradients.chunks_exact_mut(size.area() * channels)) {
            let [image, field, gradient] = [0, 1, 2].map(|input| inputs.sample(input, sample));
            image_gradient.fill(0.0);
            for y in 0..size.height {
                for columns in (0..size.width).step_by(group).map(|left| left..size.width.min(left + group)) {
                    gradient.copy_to_planes(simd.single(), y, columns.clone(), dy, PITCH);
                    let dy = Planes::row(dy, PITCH, self.filter.outputs(), columns.len());
                    let product = Product::planar(samples, PITCH);
                    self.matrix.apply(simd, dy.operands(simd, dy_spare), &self.runs, columns.len(), product);
                    let fields = self.field.reorder(simd, field.from(y, columns.start), columns.len(), fields);
                    for ((row, x), field_gradient) in columns.clone().enumerate().zip(&mut field_gradients) {
                        let mut pixel = Pixel { image, image_gradient, samples: &mut samples[row..] };
                        for (vector, [tap_rows, tap_columns]) in self.field.grid.iter().enumerate() {
                            let at = row * self.field.blocks() * LANES + vector * LANES;
                            let axes = [
                                Axis::new(
                                    simd,
                                    simd.add(simd.load(tap_rows), simd.splat(y as f32)),
                                    simd.load_at(fields, at),
                                    size.height,
                                ),
                                Axis::new(
                                    simd,
                                    simd.add(simd.load(tap_columns), simd.splat(x as f32)),
                                    simd.load_at(fields, at + taps),
                                    size.width,
                                ),
                            ];
                            let mask = math::sigmoid(simd, simd.load_at(fields, at + 2 * taps));
                            for (part, result) in
                                self.visit(simd, &mut pixel, vector, axes, mask, &mut dots).into_iter().enumerate()
                            {
                                results[part * self.field.grid.len() + vector] = simd.block(result);
                            }
                        }
                        self.field.restore(results, field_gradient);
                    }
                    let dy = Factor::new(simd, dy, dy_spare);
                    for (sums, samples) in
                        weights.chunks_mut(tap_blocks).zip(samples.chunks(blocks_for(channels) * PITCH))
                    {
                        add_products(
                            Factor::new(simd, Planes::row(samples, PITCH, channels, columns.len()), x_spare),
                            dy,
                            sums,
                        );
                    }
                    if self.filter.is_biased() {
                        dy.add_pixels(bias);
                    }
                }
            }
        }
    }
}
