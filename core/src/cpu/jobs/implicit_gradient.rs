//! The gradients of the sampler. A task has whole samples, since corners scatter to their neighbours.
//!
//! For a few pixels, the MLP runs again with every layer's activations kept in cache, and is then walked back.

use alloc::vec::Vec;
use core::ops::Range;

use super::{Division, Task, Tasks};
use crate::{
    Result, Shape,
    cpu::{
        inputs::Inputs,
        kernels::{
            corners::{Corner, PITCH, WIDTH},
            implicit::ImplicitKernel,
        },
        matrix::{Finish, Matrix, Product},
        outer::{Factor, Planes, add_products},
        prepare::Setup,
        simd::{Block, LANES, Simd, blocks_for, math},
    },
    ops::Implicit,
};

pub struct ImplicitGradientJob {
    op: Implicit,
    forward: ImplicitKernel,
    transposed: Vec<Matrix>,
    /// Coarse, then fine.
    shapes: [Shape; 2],
    matrices: Shape,
}

impl ImplicitGradientJob {
    pub fn new<S: Simd>(op: &Implicit, setup: &Setup<'_>) -> Result<Self> {
        let transposed = op.layers.iter().map(|layer| ImplicitKernel::pack::<S>(&layer.transposed(), setup));
        Ok(Self {
            op: op.clone(),
            forward: ImplicitKernel::new::<S>(op, setup)?,
            transposed: transposed.collect::<Result<_>>()?,
            shapes: [setup.inputs[0], setup.inputs[1]],
            matrices: op.matrices(),
        })
    }

    fn channels(&self) -> usize {
        self.matrices.channels
    }

    /// The size of one layer's activations or gradients.
    fn buffer(&self) -> usize {
        blocks_for(self.channels()) * PITCH
    }

    /// Adds `count` rows to the gradient of layer `index`, and writes the gradient of its input.
    #[inline(always)]
    fn back_through<S: Simd>(
        &self,
        simd: S,
        index: usize,
        [input, gradient]: [&[Block]; 2],
        count: usize,
        sums: &mut [Block],
        (result, spare): (&mut [Block], &mut [Block]),
    ) {
        let channels = self.channels();
        let first_row = self.op.geometry.matrix().width
            + self.op.layers[..index].iter().map(|layer| layer.matrix().width).sum::<usize>();
        let (weights, bias) = sums[first_row * blocks_for(channels)..].split_at_mut(channels * blocks_for(channels));
        let [input, gradient] = [input, gradient].map(|blocks| Planes::row(blocks, PITCH, channels, count));
        let dy = Factor::new(simd, gradient, spare);
        add_products(Factor::new(simd, input, result), dy, weights);
        if self.op.layers[index].is_biased() {
            dy.add_pixels(bias);
        }
        let product = Product::planar(result, PITCH);
        self.transposed[index].apply(simd, gradient.operands(simd, spare), &self.forward.runs, count, product);
    }

    /// Sends the first layer's gradient for one corner to the features that it read, and to the geometry's matrix.
    #[inline(always)]
    fn scatter<S: Simd>(
        &self,
        simd: S,
        gradient: &[Block],
        (y, left): (usize, usize),
        corner: &Corner,
        [coarse, fine]: [&mut [f32]; 2],
        sums: &mut [Block],
    ) {
        let (rows, columns) = (&self.forward.rows[corner.row_side], &self.forward.columns[corner.column_side]);
        let (channels, blocks) = (self.channels(), blocks_for(self.channels()));
        let (coarse_row, fine_row) = (rows.coarse[y] * self.shapes[0].width, rows.fine[y] * self.shapes[1].width);
        let [cell_y, cell_x] = self.op.cell();
        for b in 0..blocks {
            let (mut total, mut across) = (simd.zero(), simd.zero());
            for (block, x) in gradient[b * PITCH..].iter().zip(left + corner.pixels.start..left + corner.pixels.end) {
                let vector = simd.load(block);
                simd.add_at(coarse, (coarse_row + columns.coarse[x]) * channels + b * LANES, vector);
                simd.add_at(fine, (fine_row + columns.fine[x]) * channels + b * LANES, vector);
                (total, across) =
                    (simd.add(total, vector), simd.mul_add(simd.splat(columns.offsets[x]), vector, across));
            }
            let terms = [(rows.offsets[y], total), (1.0, across), (cell_y, total), (cell_x, total), (1.0, total)];
            for (row, (factor, vector)) in terms.into_iter().enumerate().take(self.op.geometry.matrix().width) {
                let sum = &mut sums[row * blocks + b];
                *sum = simd.block(simd.mul_add(simd.splat(factor), vector, simd.load(sum)));
            }
        }
    }
}

/// Zeroes the gradient of the first `count` rows where a ReLU gave zero.
#[inline(always)]
fn gate<S: Simd>(simd: S, gradient: &mut [Block], activations: &[Block], count: usize) {
    for (gradient, activations) in gradient.chunks_exact_mut(PITCH).zip(activations.chunks_exact(PITCH)) {
        for (block, activation) in gradient[..count].iter_mut().zip(activations) {
            *block = simd.block(math::where_positive(simd, simd.load(block), simd.load(activation)));
        }
    }
}

/// Gives each corner its share of its pixel's gradient.
#[inline(always)]
fn unblend<S: Simd>(simd: S, corners: &[Corner; 4], blend: &[Block], gradient: &mut [Block]) {
    for (blend, gradient) in blend.chunks_exact(PITCH).zip(gradient.chunks_exact_mut(PITCH)) {
        let mut start = 0;
        for Corner { weights, pixels, .. } in corners {
            let shares = weights.as_flattened()[pixels.clone()].iter().zip(&blend[pixels.clone()]);
            for (block, (&weight, whole)) in gradient[start..].iter_mut().zip(shares) {
                *block = simd.block(simd.mul(simd.splat(weight), simd.load(whole)));
            }
            start += pixels.len();
        }
    }
}

impl Tasks for ImplicitGradientJob {
    fn division(&self) -> Division {
        let scratch = (self.op.layers.len() + 4) * self.buffer();
        Division::new(self.shapes[0].batch, usize::MAX).summing(self.matrices).with_scratch(scratch)
    }

    #[inline(always)]
    fn compute<S: Simd>(&self, simd: S, inputs: &Inputs<'_>, task: Task<'_>) {
        let Task { units, pieces: [coarse_gradients, fine_gradients, _], sums, scratch } = task;
        let (buffer, last, size) = (self.buffer(), self.op.layers.len() - 1, self.shapes[1].size());
        let (activations, rest) = scratch.split_at_mut((last + 1) * buffer);
        let (blend, rest) = rest.split_at_mut(buffer);
        let (spare, rest) = rest.split_at_mut(buffer);
        let (mut gradient, mut next) = rest[..2 * buffer].split_at_mut(buffer);
        let [coarse_length, fine_length] = self.shapes.map(|shape| shape.elements() / shape.batch);
        let outputs =
            coarse_gradients.chunks_exact_mut(coarse_length).zip(fine_gradients.chunks_exact_mut(fine_length));
        let mut corners = Corner::all();
        for (sample, (coarse, fine)) in units.zip(outputs) {
            coarse.fill(0.0);
            fine.fill(0.0);
            let views = [inputs.sample(0, sample), inputs.sample(1, sample)];
            for (y, left) in (0..size.height).flat_map(|y| (0..size.width).step_by(WIDTH).map(move |left| (y, left))) {
                let columns: Range<_> = left..size.width.min(left + WIDTH);
                let count = simd.enter(
                    #[inline(always)]
                    || self.forward.first_layers(simd.single(), views, y, &columns, &mut corners, activations),
                );
                for (index, layer) in self.forward.hidden.iter().enumerate() {
                    let (input, output) = activations[index * buffer..].split_at_mut(buffer);
                    layer.apply(
                        simd,
                        Planes::row(input, PITCH, self.channels(), count).operands(simd, spare),
                        &self.forward.runs,
                        count,
                        Product { finish: Finish::Rectify, ..Product::planar(output, PITCH) },
                    );
                }
                Corner::blend(simd.single(), &corners, &activations[last * buffer..], blend);

                inputs.sample(2, sample).copy_to_planes(simd.single(), y, columns.clone(), gradient, PITCH);
                self.back_through(simd, last, [blend, gradient], columns.len(), sums, (next, spare));
                unblend(simd, &corners, next, gradient);
                for index in (0..last).rev() {
                    gate(simd, gradient, &activations[(index + 1) * buffer..], count);
                    self.back_through(
                        simd,
                        index,
                        [&activations[index * buffer..], gradient],
                        count,
                        sums,
                        (next, spare),
                    );
                    (gradient, next) = (next, gradient);
                }
                gate(simd, gradient, activations, count);
                let mut start = 0;
                for corner in &corners {
                    simd.enter(
                        #[inline(always)]
                        || self.scatter(simd, &gradient[start..], (y, left), corner, [coarse, fine], sums),
                    );
                    start += corner.pixels.len();
                }
            }
        }
    }
}
