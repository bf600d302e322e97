use evsharp_core::ops::Filter;

use super::{Array, Ball, Context, ball::UNIT, square};

pub fn conv(context: Context<'_>, filter: &Filter, input: &Array) -> Array {
    let context = context.with(context.rounding.of_filter(filter.side()));
    let (layer, input) = (context.layer(filter), &context.operand(input));
    let largest = largest_within(context.rounding.reach, input);
    Array::from_fn(input.shape.with_channels(filter.outputs()), |at @ [n, y, x, output]| {
        let mut sum = layer.output(output, around(input, at, filter.side() / 2));
        let magnitudes = largest.pixel(n, y as i64, x as i64).iter().enumerate().map(|(channel, largest)| {
            (0..filter.taps()).map(|tap| layer.weight(output, channel, tap).abs()).sum::<f64>() * largest.value
        });
        sum.error += context.rounding.growth * UNIT * magnitudes.fold(0.0, f64::hypot);
        sum
    })
}

/// In bf16, the CPU takes the counts as they are, and rounds an output's weights and bias so that the largest has 12 bits.
pub fn sparse_conv(context: Context<'_>, filter: &Filter, counts: &Array) -> Array {
    let tensors = context.with(context.rounding.of_tensors());
    let mut result = conv(tensors, filter, counts);
    if tensors.rounding.precision != context.rounding.precision {
        let layer = tensors.layer(filter);
        let largest = Vec::from_iter((0..filter.outputs()).map(|output| layer.largest(output)));
        for (at, sum) in super::indices(result.shape).zip(&mut result.values) {
            let events: f64 = around(counts, at, filter.side() / 2).flatten().map(|count| count.value).sum();
            sum.error += (1.0 + events) * largest[at[3]] / 4096.0;
        }
    }
    result
}

/// Each channel's largest magnitude within `reach` pixels.
pub fn largest_within(reach: usize, input: &Array) -> Array {
    Array::from_fn(input.shape, |at| {
        let values = around(input, at, reach).filter_map(|pixel| pixel.get(at[3]));
        Ball::exact(values.fold(0.0, |max, ball| ball.magnitude().max(max)))
    })
}

fn around(input: &Array, [n, y, x, _]: [usize; 4], reach: usize) -> impl Iterator<Item = &[Ball]> {
    square(reach).map(move |(dy, dx)| input.pixel(n, y as i64 + dy, x as i64 + dx))
}
