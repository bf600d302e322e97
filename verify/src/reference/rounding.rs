//! What a back end may lose, beyond the rounding of f32 sums.

use evsharp_core::cpu::Algorithm;
use evsharp_cuda::Precision;
use half::{bf16, f16};

use super::{Ball, ball::UNIT};

/// The rounding that a back end is allowed, beyond that of summing its products in f32 in any order.
///
/// A transform-based convolution mixes all inputs of a tile, so an output's error depends on inputs that its own sum
/// never reads. Each channel is allowed `growth` roundings of the sum of its weights' magnitudes times its largest
/// input within `reach` pixels. Channels round independently, so their allowances add in squares.
///
/// In 16 bits, the references round the operands of learned layers just as a kernel must, so that the bounds stay as
/// tight as in f32. Only the rounding of a result is left as an allowance.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rounding {
    /// How far from an output the inputs of its tile can lie.
    pub reach: usize,
    /// How much the transforms magnify rounding.
    pub growth: f64,
    /// How the operands of products are rounded.
    pub precision: Precision,
    /// The CPU's algorithm. The CPU stores every tensor in f32, and a GPU, which has none, may store them at `precision`.
    pub algorithm: Option<Algorithm>,
}

impl Rounding {
    /// No more than that of the sums.
    pub const SUMS: Self = Self::at(Precision::F32);

    /// That of a precision.
    pub const fn at(precision: Precision) -> Self {
        Self { reach: 0, growth: 0.0, precision, algorithm: None }
    }

    /// That of one of the CPU's algorithms.
    pub fn of(algorithm: Algorithm) -> Self {
        let (reach, growth) = match algorithm {
            Algorithm::Direct => (0, 0.0),
            Algorithm::Winograd6 => (4, 128.0),
            Algorithm::Winograd8 => (6, 1024.0),
            Algorithm::Winograd10 => (7, 4096.0),
        };
        Self { reach, growth, algorithm: Some(algorithm), ..Self::SUMS }
    }

    /// That of the tensors between ops, and of whatever else is not a matrix product.
    pub(super) fn of_tensors(self) -> Self {
        if self.algorithm.is_some() { Self::SUMS } else { self }
    }

    /// That of a dense convolution, or of its filter's gradient. Winograd's method is f32 at any precision.
    pub(super) fn of_filter(self, side: usize) -> Self {
        match self.algorithm.map(|algorithm| algorithm.tile(side)) {
            Some(Some(2..)) => Self { precision: Precision::F32, ..self },
            _ => Self { reach: 0, growth: 0.0, ..self },
        }
    }

    pub(super) fn is_single(self) -> bool {
        self.precision == Precision::F32
    }

    /// The error of each addition in a layer's sums. Tensor cores truncate, which costs twice what rounding does.
    pub(super) fn sum_unit(self) -> f64 {
        if self.of_tensors().is_single() { UNIT } else { 2.0 * UNIT }
    }

    /// A value that has been stored. Unless the ball holds a tie, the result is exact.
    pub(super) fn stored(self, ball: Ball) -> Ball {
        match self.precision {
            Precision::F32 => ball,
            Precision::F16 => {
                ball.through(|x| f16::from_f32((x as f32).clamp(-Precision::F16_LIMIT, Precision::F16_LIMIT)).into(), 0)
            }
            Precision::Bf16 => ball.through(|x| bf16::from_f32(x as f32).into(), 0),
        }
    }

    /// A value that may have been stored, or kept in f32.
    pub(super) fn maybe_stored(self, ball: Ball) -> Ball {
        let stored = self.stored(ball);
        Ball { error: ball.error.max((stored.value - ball.value).abs() + stored.error), ..ball }
    }

    /// A bilinear sample, from weights and stored values. In 16 bits the weights are rounded, and so is each of four sums
    /// on a GPU, or the last of them on the CPU.
    pub(super) fn blend(self, pairs: impl Iterator<Item = (Ball, Ball)> + Clone) -> Ball {
        let sum = Ball::dot(pairs.clone());
        let (unit, smallest) = match self.precision {
            Precision::F32 => return sum,
            Precision::F16 => (f64::from(f16::EPSILON) / 2.0, f64::from(f16::MIN_POSITIVE_SUBNORMAL)),
            Precision::Bf16 => (f64::from(bf16::EPSILON) / 2.0, f64::from(bf16::MIN_POSITIVE)),
        };
        let magnitude: f64 = pairs.clone().map(|(weight, value)| weight.magnitude() * value.magnitude()).sum();
        // Sixteenths of integers that sum to no more than 16 fit in eight bits, at every step.
        if sum.error == 0.0 && magnitude <= 16.0 && pairs.clone().all(|(_, value)| value.value.fract() == 0.0) {
            return sum;
        }
        let underflow: f64 = pairs.map(|(_, value)| smallest * (1.0 + value.magnitude())).sum();
        Ball {
            error: sum.error
                + ((1.0 + unit).powi(if self.algorithm.is_some() { 2 } else { 5 }) - 1.0) * magnitude
                + underflow,
            ..sum
        }
    }
}
