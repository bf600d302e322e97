//! The gradient of a filter by the definition: for each window and tap, the shifted patch times the gradient.

use super::{
    Division, Task, Tasks,
    bands::{Bands, Surroundings},
};
use crate::{
    cpu::{
        inputs::Inputs,
        memory::take,
        outer::{Factor, add_products},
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
    patches: [Surroundings; 2],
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
        let scratch = self.patches.iter().map(|patch| 2 * patch.blocks()).sum();
        Division::new(self.bands.count(), self.tasks).summing(self.filter.matrix()).with_scratch(scratch)
    }

    #[inline(always)]
    fn compute<S: Simd>(&self, simd: S, inputs: &Inputs<'_>, mut task: Task<'_>) {
        let (side, tap_blocks) = (self.filter.side(), self.filter.inputs() * blocks_for(self.filter.outputs()));
        let (weights, bias) = task.sums.split_at_mut(self.filter.taps() * tap_blocks);
        let [[x_blocks, x_spare], [dy_blocks, dy_spare]] =
            self.patches.map(|patch| [(); 2].map(|()| take(&mut task.scratch, patch.blocks())));
        for (sample, area) in self.bands.windows(task.units) {
            let x = self.patches[0].fill(simd, inputs.sample(0, sample), &area, x_blocks);
            let dy =
                Factor::new(simd, self.patches[1].fill(simd, inputs.sample(1, sample), &area, dy_blocks), dy_spare);
            for (tap, sums) in weights.chunks_mut(tap_blocks).enumerate() {
                add_products(Factor::new(simd, x.shifted(tap / side, tap % side), x_spare), dy, sums);
            }
            if self.filter.is_biased() {
                dy.add_pixels(bias);
            }
        }
    }
}
