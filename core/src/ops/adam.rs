use alloc::vec;

use super::InferredAll;
use crate::Shape;

/// One step of Adam, as PyTorch takes it, with clipping and weight decay fused in.
///
/// It updates three states: the parameters, and the first and second moments. The inputs are the gradient, the square
/// of its norm, and the two values of [`Adam::schedule`]. If that square is not finite, it changes nothing.
///
/// ```text
/// g = gradient * min(1, clip / norm) + decay * w
/// m = 0.9 m + 0.1 g
/// v = 0.999 v + 0.001 g g
/// w = w - schedule[0] m / (schedule[1] sqrt(v) + 1e-8)
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Adam {
    /// The largest norm that a gradient keeps. It may be infinite.
    pub clip: f32,
    /// The weight decay.
    pub decay: f32,
}

impl Adam {
    /// How much of each moment a step keeps.
    pub const BETAS: [f64; 2] = [0.9, 0.999];

    /// Added to the divisor.
    pub const EPSILON: f32 = 1e-8;

    /// Smaller moments become zero. Those of a dead unit would otherwise end as subnormals, which are slow.
    pub const SMALLEST_MOMENT: f32 = 1e-30;

    /// The rate and the corrections for the moments' start at zero, for step number `step`, from 1.
    pub fn schedule(rate: f32, step: u64) -> [f32; 2] {
        let [first, second] = Self::BETAS.map(|beta| 1.0 - libm::pow(beta, step as f64));
        [(f64::from(rate) / first) as f32, (1.0 / libm::sqrt(second)) as f32]
    }

    pub(super) fn infer(&self, inputs: &[Shape]) -> InferredAll {
        match *inputs {
            [gradient, square, schedule] if [square, schedule] == [1, 2].map(Shape::flat) && self.clip > 0.0 => {
                Ok(vec![gradient; 3])
            }
            _ => Err("a gradient, the square of its norm, a schedule of two values, and a clip above zero".into()),
        }
    }
}
