//! The gradient of a filter on events: each event adds the gradient around its pixel to its channel's taps.

use super::{
    Division, Task, Tasks,
    bands::{Bands, Surroundings},
};
use crate::{
    cpu::{
        inputs::Inputs,
        kernels::eger::{Term, Terms},
        outer::{Factor, Planes},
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
    patch: Surroundings,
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

    /// Adds the gradient around each term of the first row of `dy` to its channel's stamp.
    #[inline(always)]
    fn add<S: Simd>(&self, simd: S, terms: &[Term], dy: Planes<'_>, stamps: &mut [Block]) {
        let (side, taps, blocks) = (self.filter.side(), self.filter.taps(), blocks_for(self.filter.outputs()));
        for &Term { column, channel, count } in terms {
            for b in 0..blocks {
                for row in 0..side {
                    let sums = &mut stamps[(channel as usize * blocks + b) * taps + row * side..][..side];
                    for (sum, gradient) in
                        sums.iter_mut().zip(&dy.blocks[b * dy.plane + row * dy.pitch + column as usize..])
                    {
                        *sum = simd.block(simd.mul_add(simd.splat(count), simd.load(gradient), simd.load(sum)));
                    }
                }
            }
        }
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
            let mut terms = Terms::new(self.eger, events);
            for (row, y) in area.rows.clone().enumerate() {
                terms.of_row(
                    y,
                    area.columns.clone(),
                    #[inline(always)]
                    |terms| self.add(simd, terms, dy.shifted(row, 0), stamps),
                );
            }
            if self.filter.is_biased() {
                Factor::new(simd.single(), dy.shifted(side / 2, side / 2), &mut []).add_pixels(bias);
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
