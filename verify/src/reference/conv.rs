use evsharp_core::{cpu::Algorithm, ops::Filter};

use super::{Array, Ball, Context, ball::UNIT, layer_output, square};

/// The rounding that a convolution is allowed, beyond that of summing its products in any order.
///
/// A transform-based algorithm mixes all inputs of a tile, so an output's error depends on inputs that its own sum
/// never reads. Each channel is allowed `growth` roundings of the sum of its weights' magnitudes times its largest
/// input within `reach` pixels. Channels round independently, so their allowances add in squares.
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
            Algorithm::Winograd6 => Self { reach: 4, growth: 128.0 },
            Algorithm::Winograd8 => Self { reach: 6, growth: 1024.0 },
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
            let magnitudes = largest.pixel(n, y as i64, x as i64).iter().enumerate().map(|(channel, largest)| {
                values.kernel(output, channel).iter().map(|&weight| f64::from(weight).abs()).sum::<f64>()
                    * largest.value
            });
            sum.error += growth * UNIT * magnitudes.fold(0.0, f64::hypot);
        }
        sum
    })
}
