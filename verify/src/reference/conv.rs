use evsharp_core::{cpu::Algorithm, ops::Filter};

use super::{Array, Ball, Context, ball::UNIT, layer_output, square};

/// The rounding that a convolution is allowed, beyond that of summing its products in any order.
///
/// A transform-based algorithm mixes all inputs of a tile, so an output's error depends on inputs that its own sum
/// never reads. Its allowance is `growth` roundings of the sum of each weight's magnitude times the largest input of
/// that channel within `reach` pixels.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rounding {
    /// How far from an output the inputs of its tile can lie.
    pub reach: usize,
    /// How much the transforms magnify rounding.
    pub growth: f64,
}

impl Rounding {
    /// No more than that of the sums.
    pub const SUMS: Self = Self { reach: 0, growth: 0.0 };

    /// That of one of the CPU's algorithms.
    pub fn of(algorithm: Algorithm) -> Self {
        match algorithm {
            Algorithm::Direct => Self::SUMS,
            Algorithm::Winograd6 => Self { reach: 4, growth: 64.0 },
            Algorithm::Winograd8 => Self { reach: 6, growth: 256.0 },
        }
    }
}

pub fn conv(context: Context<'_>, filter: &Filter, input: &Array) -> Array {
    let (values, Rounding { reach, growth }) = (context.values(filter), context.rounding);
    let around = |[n, y, x, _]: [usize; 4], reach| {
        square(reach).map(move |(dy, dx)| input.pixel(n, y as i64 + dy, x as i64 + dx))
    };
    let largest = Array::from_fn(input.shape, |at| {
        Ball::exact(
            around(at, reach).filter_map(|pixel| pixel.get(at[3])).fold(0.0, |max, ball| ball.magnitude().max(max)),
        )
    });
    Array::from_fn(input.shape.with_channels(filter.outputs()), |at @ [n, y, x, output]| {
        let mut sum = layer_output(values, output, around(at, filter.side() / 2));
        if filter.side() > 1 {
            for (channel, largest) in largest.pixel(n, y as i64, x as i64).iter().enumerate() {
                let weights: f32 = values.kernel(output, channel).iter().map(|weight| weight.abs()).sum();
                sum.error += growth * UNIT * f64::from(weights) * largest.value;
            }
        }
        sum
    })
}
