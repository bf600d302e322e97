//! The sum of magnitudes or of squares.

use super::{Division, Task, Tasks};
use crate::{
    Shape,
    cpu::{
        inputs::Inputs,
        simd::{LANES, Simd, math},
    },
    ops::{Measure, Reduce},
};

/// The op, and the number of values.
pub struct ReduceJob(pub Reduce, pub usize);

impl Tasks for ReduceJob {
    fn division(&self) -> Division {
        Division::of_values(self.1).summing(Shape::flat(1))
    }

    #[inline(always)]
    fn compute<S: Simd>(&self, simd: S, inputs: &Inputs<'_>, task: Task<'_>) {
        let (values, mut total) = (inputs.values(0), 0.0);
        // Short runs in f32, added in f64, keep the error from growing with the length.
        for start in task.units.clone().step_by(64 * LANES) {
            let mut sum = simd.zero();
            for at in (start..task.units.end).step_by(LANES).take(64) {
                let x = math::first_lanes(simd, simd.load_at(values, at), task.units.end - at);
                sum = if self.0.measure == Measure::Square {
                    simd.mul_add(x, x, sum)
                } else {
                    simd.add(math::abs(simd, x), sum)
                };
            }
            total += simd.block(sum).0.into_iter().map(f64::from).sum::<f64>();
        }
        task.sums[0].0[0] = (total * f64::from(self.0.scale)) as f32;
    }
}
