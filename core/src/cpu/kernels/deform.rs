//! Modulated deformable convolution.
//!
//! A few pixels at a time: their taps become sampling points, 16 taps to a vector; each point's four neighbours are
//! blended, 16 channels to a vector; and the samples, which never leave the first-level cache, meet the filter in a
//! matrix product. A fused field is convolved window by window, with its channels reordered for the first step.

use alloc::vec::Vec;
use core::ops::Range;

use super::{Footprint, Inputs, Kernel, Setup, store_row};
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

/// Where 16 taps sample.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Points {
    /// The index of the top left neighbour. All four neighbours are inside the image.
    pixels: [u32; LANES],
    /// Of the top left, top right, bottom left and bottom right neighbours, with the mask.
    weights: [Block; 4],
}

const POINTS_BLOCKS: usize = size_of::<Points>() / size_of::<Block>();

pub struct DeformKernel {
    taps: usize,
    /// For each vector of taps, their rows and columns relative to the centre.
    grid: Vec<[Block; 2]>,
    field: Option<Convolver>,
    matrix: Matrix,
    runs: Vec<Run>,
}

/// The channel of the op's field that stands at `index` here: all dy, then all dx, then all masks.
fn field_channel(taps: usize, index: usize) -> usize {
    if index < 2 * taps { index % taps * 2 + index / taps } else { index }
}

impl DeformKernel {
    pub fn new<S: Simd>(op: &Deform, setup: &Setup<'_>) -> Result<Self> {
        let (filter, values) = (&op.filter, op.filter.values(setup.parameters)?);
        let (side, taps, channels) = (filter.side(), filter.taps(), filter.inputs());
        let from_centre = |position: usize| position as f32 - (side / 2) as f32;
        let grid = (0..blocks_for(taps)).map(|b| {
            [
                Block::gather(b, taps, |tap| from_centre(tap / side)),
                Block::gather(b, taps, |tap| from_centre(tap % side)),
            ]
        });
        let field =
            op.field.as_ref().map(|field| Convolver::reordered::<S>(field, setup, |at| field_channel(taps, at)));
        let weight = |output, input| values.kernel(output, input % channels)[input / channels];
        Ok(Self {
            taps,
            grid: grid.collect(),
            field: field.transpose()?,
            matrix: Matrix::new::<S>(taps * channels, filter.outputs(), weight, |output| values.bias(output)),
            runs: (0..taps).flat_map(|tap| runs(channels, tap * GROUP, taps * GROUP)).collect(),
        })
    }

    /// The sizes of a group's field, points, samples and sums.
    fn buffers(&self) -> [usize; 4] {
        let pixel =
            [blocks_for(3 * self.taps), self.grid.len() * POINTS_BLOCKS, self.runs.len(), self.matrix.output_blocks()];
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
        points: &mut [Points],
    ) {
        let field_pitch = blocks_for(3 * self.taps) * LANES;
        for (b, ([tap_rows, tap_columns], points)) in self.grid.iter().zip(points.chunks_mut(GROUP)).enumerate() {
            let points = &mut points[..columns.len()];
            let part = |part: usize| &fields[part * self.taps + b * LANES..];
            let (dy, dx, logits) = (part(0), part(1), part(2));
            // The sigmoid is one long chain of dependent steps. In a loop of its own, several pixels' chains overlap.
            for (pixel, points) in points.iter_mut().enumerate() {
                points.weights[0] = simd.block(math::sigmoid(simd, simd.load_at(logits, pixel * field_pitch)));
            }
            let base_y = simd.add(simd.load(tap_rows), simd.splat(y as f32));
            let mut base_x = simd.add(simd.load(tap_columns), simd.splat(columns.start as f32));
            for (pixel, points) in points.iter_mut().enumerate() {
                let (top, [upper, lower]) =
                    neighbours(simd, base_y, simd.load_at(dy, pixel * field_pitch), size.height);
                let (left, across) = neighbours(simd, base_x, simd.load_at(dx, pixel * field_pitch), size.width);
                let mask = simd.load(&points.weights[0]);
                let (upper, lower) = (simd.mul(upper, mask), simd.mul(lower, mask));
                points.weights = [
                    simd.block(simd.mul(upper, across[0])),
                    simd.block(simd.mul(upper, across[1])),
                    simd.block(simd.mul(lower, across[0])),
                    simd.block(simd.mul(lower, across[1])),
                ];
                for lane in 0..LANES {
                    points.pixels[lane] = top[lane] * size.width as u32 + left[lane];
                }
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
        points: &[Points],
        count: usize,
        samples: &mut [[Block; GROUP]],
    ) {
        let View { values, size, channels } = image;
        let right = if size.width > 1 { channels } else { 0 };
        let down = if size.height > 1 { size.width * channels } else { 0 };
        for (b, samples) in samples.chunks_exact_mut(self.taps).enumerate() {
            // Slices of one length let a single bounds check serve all four neighbours.
            let length = values.len() - b * LANES - down - right;
            let from = |offset: usize| &values[b * LANES + offset..][..length];
            let (top_left, top_right, bottom_left, bottom_right) =
                (from(0), from(right), from(down), from(down + right));
            for (points, samples) in points.as_chunks::<GROUP>().0.iter().zip(samples.chunks_mut(LANES)) {
                for (row, Points { pixels, weights }) in points[..count].iter().enumerate() {
                    for (lane, samples) in (0..LANES).zip(&mut *samples) {
                        let at = pixels[lane] as usize * channels;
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

/// Along one axis: the first of two neighbours inside the image, and their weights for the point `base + offset`.
///
/// Each weight is a tent around its pixel, which is zero for points that are far outside. The offset is never added to
/// the base, which would round it coarsely in large frames.
#[inline(always)]
fn neighbours<S: Simd>(simd: S, base: S::Vector, offset: S::Vector, length: usize) -> ([u32; LANES], [S::Vector; 2]) {
    const FAR: f32 = (1 << 20) as f32;
    // The order of the operands turns NaN into `-FAR`.
    let offset = simd.min(simd.max(offset, simd.splat(-FAR)), simd.splat(FAR));
    let first = math::clamp(simd, simd.add(base, simd.floor(offset)), 0.0, length.saturating_sub(2) as f32);
    let distance = simd.sub(offset, simd.sub(first, base));
    let one = simd.splat(1.0);
    let near = math::relu(simd, simd.sub(one, math::abs(simd, distance)));
    let far = if length > 1 {
        math::relu(simd, simd.min(distance, simd.sub(simd.splat(2.0), distance)))
    } else {
        simd.zero()
    };
    let mut indices: [u32; LANES] = bytemuck::cast(simd.add(first, simd.splat(math::ROUNDER)));
    for index in &mut indices {
        *index &= 0xffff;
    }
    (indices, [near, far])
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
        let points: &mut [Points] = bytemuck::cast_slice_mut(points);
        let (field_blocks, output_blocks) = (blocks_for(3 * self.taps), self.matrix.output_blocks());
        let tile = self.field.as_ref().map(
            #[inline(always)]
            |convolver| convolver.apply(simd, image, None, &area, [window.rows(), Rows::NONE], scratch),
        );
        for (row, y) in area.rows.enumerate() {
            for first in (0..area.columns.len()).step_by(GROUP) {
                let (left, count) = (area.columns.start + first, GROUP.min(area.columns.len() - first));
                let field: &[f32] = bytemuck::cast_slice(match &tile {
                    Some(tile) => &tile.blocks[row * tile.pitch + first * field_blocks..],
                    None => {
                        for (at, block) in reordered[..count * field_blocks].iter_mut().enumerate() {
                            let pixel = given_field.from(y, left + at / field_blocks);
                            *block =
                                Block::gather(at % field_blocks, 3 * self.taps, |c| pixel[field_channel(self.taps, c)]);
                        }
                        reordered
                    }
                });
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
