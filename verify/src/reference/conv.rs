use evsharp_core::ops::Filter;

use super::{Array, Ball, Context, Rounding, ball::UNIT, square};

pub fn conv(context: Context<'_>, filter: &Filter, input: &Array) -> Array {
    let (layer, Rounding { reach, growth, .. }, input) =
        (context.layer(filter), context.rounding, &context.operand(input));
    let around = |[n, y, x, _]: [usize; 4], reach| {
        square(reach).map(move |(dy, dx)| input.pixel(n, y as i64 + dy, x as i64 + dx))
    };
    let largest = Array::from_fn(input.shape, |at| {
        Ball::exact(
            around(at, reach).filter_map(|pixel| pixel.get(at[3])).fold(0.0, |max, ball| ball.magnitude().max(max)),
        )
    });
    Array::from_fn(input.shape.with_channels(filter.outputs()), |at @ [n, y, x, output]| {
        let mut sum = layer.output(output, around(at, filter.side() / 2));
        if filter.side() > 1 {
            let magnitudes = largest.pixel(n, y as i64, x as i64).iter().enumerate().map(|(channel, largest)| {
                (0..filter.taps()).map(|tap| layer.weight(output, channel, tap).abs()).sum::<f64>() * largest.value
            });
            sum.error += growth * UNIT * magnitudes.fold(0.0, f64::hypot);
        }
        sum
    })
}
