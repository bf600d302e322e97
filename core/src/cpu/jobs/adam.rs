//! Adam, in one pass over the parameters, their gradient and both moments.

use super::{Division, Task, Tasks};
use crate::{
    cpu::{
        inputs::Inputs,
        simd::{Block, LANES, Simd, math},
    },
    ops::Adam,
};

/// The op, and the number of parameters.
pub struct AdamJob(pub Adam, pub usize);

impl Tasks for AdamJob {
    fn division(&self) -> Division {
        Division::of_values(self.1)
    }

    #[inline(always)]
    fn compute<S: Simd>(&self, simd: S, inputs: &Inputs<'_>, task: Task<'_>) {
        let (square, schedule) = (inputs.values(1)[0], inputs.values(2));
        if !square.is_finite() {
            return;
        }
        let (gradients, scale) = (&inputs.values(0)[task.units.start..], (self.0.clip / libm::sqrtf(square)).min(1.0));
        let [weights, first, second] = task.pieces;
        for at in (0..weights.len()).step_by(LANES) {
            let w = load(simd, &weights[at..]);
            let g = simd.mul_add(simd.splat(self.0.decay), w, simd.mul(simd.splat(scale), simd.load_at(gradients, at)));
            let m = follow(simd, Adam::BETAS[0], load(simd, &first[at..]), g);
            let v = follow(simd, Adam::BETAS[1], load(simd, &second[at..]), simd.mul(g, g));
            let divisor = simd.mul_add(simd.splat(schedule[1]), simd.sqrt(v), simd.splat(Adam::EPSILON));
            simd.store_at(weights, at, simd.mul_add(simd.splat(-schedule[0]), simd.div(m, divisor), w));
            simd.store_at(first, at, m);
            simd.store_at(second, at, v);
        }
    }
}

/// A piece of an output has no spare values after it.
#[inline(always)]
fn load<S: Simd>(simd: S, values: &[f32]) -> S::Vector {
    simd.load(
        &values.first_chunk().map_or_else(|| Block::gather(0, values.len(), |at| values[at]), |&whole| Block(whole)),
    )
}

#[inline(always)]
fn follow<S: Simd>(simd: S, beta: f64, moment: S::Vector, value: S::Vector) -> S::Vector {
    let moment = simd.mul_add(simd.splat(beta as f32), moment, simd.mul(simd.splat((1.0 - beta) as f32), value));
    simd.where_at_most(moment, simd.splat(Adam::SMALLEST_MOMENT), math::abs(simd, moment))
}
