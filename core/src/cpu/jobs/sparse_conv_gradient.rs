//! The gradient of a filter on events: each event adds the gradient around its pixel to its channel's taps.

use super::{
    Division, Task, Tasks,
    patch::{Bands, Patch},
};
use crate::{
    cpu::{
        inputs::Inputs,
        kernels::eger::counts,
        outer::{Planes, add_pixels},
        prepare::Setup,
        simd::{Block, Simd, blocks_for},
    },
    ops::{ConvGradient, Eger, Filter},
};

const PIXELS_PER_TASK: usize = 4096;

pub struct SparseConvGradient {
    filter: Filter,
    eger: Eger,
    bands: Bands,
    patch: Patch,
    tasks: usize,
}

impl SparseConvGradient {
    pub fn new(op: &ConvGradient, eger: Eger, setup: &Setup<'_>) -> Self {
        let (filter, image) = (op.filter.clone(), setup.inputs[0]);
        let (bands, tasks) = (Bands::new(image), (image.batch * image.size().area() / PIXELS_PER_TASK).max(2));
        Self { patch: bands.patch(filter.outputs(), filter.side() / 2), filter, eger, bands, tasks }
    }

    /// The size of the sums while they are by channel, block and mirrored tap, so that an event's lie together.
    fn stamp_blocks(&self) -> usize {
        self.filter.inputs() * blocks_for(self.filter.outputs()) * self.filter.taps()
    }
}

impl Tasks for SparseConvGradient {
    fn division(&self) -> Division {
        let scratch = self.stamp_blocks() + self.patch.blocks();
        Division::new(self.bands.count(), self.tasks).summing(self.filter.matrix()).with_scratch(scratch)
    }

    #[inline(always)]
    fn compute<S: Simd>(&self, simd: S, inputs: &Inputs<'_>, task: Task<'_>) {
        let (side, taps, blocks) = (self.filter.side(), self.filter.taps(), blocks_for(self.filter.outputs()));
        let (stamps, patch) = task.scratch.split_at_mut(self.stamp_blocks());
        let (weights, bias) = task.sums.split_at_mut(self.stamp_blocks());
        stamps.fill(Block::ZERO);
        for (sample, area) in self.bands.windows(task.units) {
            let (events, dy) = (
                inputs.events(self.eger.stream, sample),
                self.patch.fill(simd, inputs.sample(0, sample), &area, patch),
            );
            for (row, y) in area.rows.clone().enumerate() {
                for (column, x) in area.columns.clone().enumerate() {
                    for (channel, count) in counts(self.eger, events, y, x) {
                        for (b, stamp) in
                            stamps[channel * blocks * taps..][..blocks * taps].chunks_exact_mut(taps).enumerate()
                        {
                            let around = dy.blocks[b * dy.plane + row * dy.pitch + column..].chunks(dy.pitch);
                            for (sums, gradients) in stamp.chunks_exact_mut(side).zip(around) {
                                for (sum, gradient) in sums.iter_mut().zip(gradients) {
                                    *sum = simd.block(simd.mul_add(
                                        simd.splat(count),
                                        simd.load(gradient),
                                        simd.load(sum),
                                    ));
                                }
                            }
                        }
                    }
                }
            }
            if self.filter.is_biased() {
                add_pixels(simd, Planes { blocks: &dy.blocks[side / 2 * (dy.pitch + 1)..], ..dy }, area.size(), bias);
            }
        }
        for (index, stamp) in stamps.chunks_exact(taps).enumerate() {
            stamp
                .iter()
                .rev()
                .enumerate()
                .for_each(|(tap, sum)| weights[tap * self.filter.inputs() * blocks + index] = *sum);
        }
    }
}
