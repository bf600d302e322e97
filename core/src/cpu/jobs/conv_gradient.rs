//! The gradient of a filter: for each window and tap, the outer product of the shifted patch and the gradient.

use super::{
    Division, Task, Tasks,
    patch::{Bands, Patch},
};
use crate::{
    cpu::{
        inputs::Inputs,
        outer::{Planes, add_pixels, add_products},
        prepare::Setup,
        simd::{Simd, blocks_for},
    },
    ops::{ConvGradient, Filter},
};

/// With fewer, zeroing a task's sums and adding them up would rival its products.
const PIXELS_PER_TASK: usize = 512;

pub struct DenseConvGradient {
    filter: Filter,
    bands: Bands,
    /// Of what was convolved, and of the gradient.
    patches: [Patch; 2],
    tasks: usize,
}

impl DenseConvGradient {
    pub fn new(op: &ConvGradient, setup: &Setup<'_>) -> Self {
        let (filter, image) = (op.filter.clone(), setup.inputs[0]);
        let bands = Bands::new(image);
        let patches = [bands.patch(filter.inputs(), filter.side() / 2), bands.patch(filter.outputs(), 0)];
        Self { filter, bands, patches, tasks: (image.batch * image.size().area() / PIXELS_PER_TASK).max(2) }
    }
}

impl Tasks for DenseConvGradient {
    fn division(&self) -> Division {
        let scratch = self.patches.iter().map(|patch| patch.blocks()).sum();
        Division::new(self.bands.count(), self.tasks).summing(self.filter.matrix()).with_scratch(scratch)
    }

    #[inline(always)]
    fn compute<S: Simd>(&self, simd: S, inputs: &Inputs<'_>, task: Task<'_>) {
        let (side, tap_blocks) = (self.filter.side(), self.filter.inputs() * blocks_for(self.filter.outputs()));
        let (weights, bias) = task.sums.split_at_mut(self.filter.taps() * tap_blocks);
        let (x_blocks, dy_blocks) = task.scratch.split_at_mut(self.patches[0].blocks());
        for (sample, area) in self.bands.windows(task.units) {
            let x = self.patches[0].fill(simd, inputs.sample(0, sample), &area, x_blocks);
            let dy = self.patches[1].fill(simd, inputs.sample(1, sample), &area, dy_blocks);
            for (tap, sums) in weights.chunks_mut(tap_blocks).enumerate() {
                let shifted = Planes { blocks: &x.blocks[tap / side * x.pitch + tap % side..], ..x };
                add_products(simd, shifted, dy, area.size(), sums);
            }
            if self.filter.is_biased() {
                add_pixels(simd, dy, area.size(), bias);
            }
        }
    }
}
