//! Modulated deformable convolution.
//!
//! A few pixels at a time: their taps become sampling points, 16 taps to a vector; each point's four neighbours are
//! blended, 16 channels to a vector; and the samples, which never leave the first-level cache, meet the filter in a
//! matrix product. A fused field is convolved window by window, with its channels reordered for the first step.

use alloc::vec::Vec;
use core::ops::Range;

use super::{
    Footprint, Inputs, Kernel, Setup,
    field::{Axis, Field, Neighbourhood},
    store_row,
};
use crate::{
    Result, Size,
    cpu::{
        convolver::Convolver,
        matrix::{Matrix, Product, Run, padded_rows, runs},
        memory::{View, take},
        prefetch::Rows,
        simd::{Block, LANES, Simd, blocks_for, math},
        window::Window,
    },
    ops::Deform,
};

/// Pixels sampled for one matrix product.
const GROUP: usize = padded_rows(12);

const POINTS_BLOCKS: usize = size_of::<Neighbourhood>() / size_of::<Block>();

pub struct DeformKernel {
    order: Field,
    field: Option<Convolver>,
    matrix: Matrix,
    runs: Vec<Run>,
}

impl DeformKernel {
    pub fn new<S: Simd>(op: &Deform, setup: &Setup<'_>) -> Result<Self> {
        let (filter, values) = (&op.filter, setup.values(&op.filter)?);
        let (order, taps, channels) = (Field::new(filter.side()), filter.taps(), filter.inputs());
        let field = op.field.as_ref().map(|field| Convolver::reordered::<S>(field, setup, |at| order.channel(at)));
        let weight = |block, input: usize| {
            Block::gather(block, filter.outputs(), |output| values.weight(output, input % channels, input / channels))
        };
        let bias = |block| Block::gather(block, filter.outputs(), |output| values.bias(output));
        Ok(Self {
            order,
            field: field.transpose()?,
            matrix: Matrix::from_blocks::<S>(taps * channels, blocks_for(filter.outputs()), weight, bias),
            runs: (0..taps).flat_map(|tap| runs(channels, tap * GROUP, taps * GROUP)).collect(),
        })
    }

    /// The sizes of a group's field, points, samples and sums.
    fn buffers(&self) -> [usize; 4] {
        let pixel =
            [self.order.blocks(), self.order.grid.len() * POINTS_BLOCKS, self.runs.len(), self.matrix.output_blocks()];
        let [field, points, samples, sums] = pixel.map(|blocks| GROUP * blocks);
        let width = self.footprint_of_field().window.width;
        [field + 1, points, samples, sums * width.div_ceil(GROUP)]
    }

    fn footprint_of_field(&self) -> Footprint {
        let unfused = Footprint { window: Size::new(4 * GROUP, 4), scratch: 0, packed_bytes: 0 };
        self.field.as_ref().map_or(unfused, Convolver::footprint)
    }

    /// Turns the fields of `columns` of row `y` into points, by vector of taps and then by pixel.
    #[inline(always)]
    fn locate<S: Simd>(
        &self,
        simd: S,
        size: Size,
        y: usize,
        columns: Range<usize>,
        fields: &[f32],
        points: &mut [Neighbourhood],
    ) {
        let field_pitch = self.order.blocks() * LANES;
        for (b, ([tap_rows, tap_columns], points)) in self.order.grid.iter().zip(points.chunks_mut(GROUP)).enumerate() {
            let points = &mut points[..columns.len()];
            let part = |part: usize| &fields[part * self.order.taps + b * LANES..];
            let (dy, dx, logits) = (part(0), part(1), part(2));
            // The sigmoid is one long chain of dependent steps. In a loop of its own, several pixels' chains overlap.
            for (pixel, points) in points.iter_mut().enumerate() {
                points.weights[0] = simd.block(math::sigmoid(simd, simd.load_at(logits, pixel * field_pitch)));
            }
            let base_y = simd.add(simd.load(tap_rows), simd.splat(y as f32));
            let mut base_x = simd.add(simd.load(tap_columns), simd.splat(columns.start as f32));
            for (pixel, points) in points.iter_mut().enumerate() {
                let down = Axis::new(simd, base_y, simd.load_at(dy, pixel * field_pitch), size.height);
                let across = Axis::new(simd, base_x, simd.load_at(dx, pixel * field_pitch), size.width);
                *points = Neighbourhood::new(simd, &down, &across, simd.load(&points.weights[0]), size);
                base_x = simd.add(base_x, simd.splat(1.0));
            }
        }
    }

    /// Blends the neighbours of each point into its pixel's row of `samples`.
    #[inline(always)]
    fn sample<S: Simd>(
        &self,
        simd: S,
        image: View<'_>,
        points: &[Neighbourhood],
        count: usize,
        samples: &mut [[Block; GROUP]],
    ) {
        for (b, samples) in samples.chunks_exact_mut(self.order.taps).enumerate() {
            let [top_left, top_right, bottom_left, bottom_right] = Neighbourhood::corners(image, b);
            for (points, samples) in points.as_chunks::<GROUP>().0.iter().zip(samples.chunks_mut(LANES)) {
                for (row, Neighbourhood { pixels, weights }) in points[..count].iter().enumerate() {
                    for (lane, samples) in (0..LANES).zip(&mut *samples) {
                        let at = pixels[lane] as usize * image.channels;
                        let mut sum = simd.mul(simd.splat(weights[0].0[lane]), simd.load_at(top_left, at));
                        sum = simd.mul_add(simd.splat(weights[1].0[lane]), simd.load_at(top_right, at), sum);
                        sum = simd.mul_add(simd.splat(weights[2].0[lane]), simd.load_at(bottom_left, at), sum);
                        sum = simd.mul_add(simd.splat(weights[3].0[lane]), simd.load_at(bottom_right, at), sum);
                        samples[row] = simd.block(sum);
                    }
                }
            }
        }
    }
}

impl Kernel for DeformKernel {
    fn footprint(&self) -> Footprint {
        let Footprint { window, scratch, packed_bytes } = self.footprint_of_field();
        let scratch = scratch + self.buffers().iter().sum::<usize>();
        Footprint { window, scratch, packed_bytes: packed_bytes + self.matrix.bytes() }
    }

    #[inline(always)]
    fn compute<S: Simd>(&self, simd: S, inputs: &Inputs<'_>, window: &mut Window<'_>, mut scratch: &mut [Block]) {
        let (image, given_field, area) = (inputs.view(0, window), inputs.last_view(window), window.area());
        let [reordered, points, samples, sums] = self.buffers().map(|count| take(&mut scratch, count));
        let points: &mut [Neighbourhood] = bytemuck::cast_slice_mut(points);
        let (field_blocks, output_blocks) = (self.order.blocks(), self.matrix.output_blocks());
        let tile = self.field.as_ref().map(
            #[inline(always)]
            |convolver| convolver.apply(simd, image, None, &area, [window.rows(), Rows::NONE], scratch),
        );
        for (row, y) in area.rows.enumerate() {
            for first in (0..area.columns.len()).step_by(GROUP) {
                let (left, count) = (area.columns.start + first, GROUP.min(area.columns.len() - first));
                let field = match &tile {
                    Some(tile) => bytemuck::cast_slice(&tile.blocks[row * tile.pitch + first * field_blocks..]),
                    None => self.order.reorder(simd, given_field.from(y, left), count, reordered),
                };
                simd.enter(
                    #[inline(always)]
                    || self.locate(simd, image.size, y, left..left + count, field, points),
                );
                simd.enter(
                    #[inline(always)]
                    || self.sample(simd, image, points, count, samples.as_chunks_mut().0),
                );
                let product = Product::interleaved(&mut sums[first * output_blocks..], output_blocks);
                self.matrix.apply(simd, samples, &self.runs, count, product);
            }
            store_row(simd, sums, window, y, None, None);
        }
    }
}
