use evsharp_core::ops::Filter;

use super::{Array, Ball, Context, ball::UNIT, indices, square};

pub fn deform(context: Context<'_>, filter: &Filter, input: &Array, field: &Array) -> Array {
    let (layer, taps, input) = (context.layer(filter), filter.taps(), context.operand(input));
    let mut result = Array { shape: input.shape.with_channels(filter.outputs()), values: Vec::new() };
    for [n, y, x, _] in indices(input.shape.with_channels(1)) {
        let field = field.pixel(n, y as i64, x as i64);
        let sample = |(tap, (row, column)): (usize, (i64, i64))| {
            let (offset, mask) = ([field[2 * tap], field[2 * tap + 1]], sigmoid(field[2 * taps + tap]));
            sample(context, &input, n, [y as i64 + row, x as i64 + column], offset, mask)
        };
        let samples: Vec<_> = square(filter.side() / 2).enumerate().map(sample).collect();
        result.values.extend((0..filter.outputs()).map(|output| layer.output(output, samples.iter())));
    }
    result
}

/// The channels of sample `n` at the point `base + offset`, times a mask.
pub fn sample(
    context: Context<'_>,
    input: &Array,
    n: usize,
    base: [i64; 2],
    offset: [Ball; 2],
    mask: Ball,
) -> Vec<Ball> {
    let neighbours = bilinear(base[0], offset[0]).flat_map(|a| bilinear(base[1], offset[1]).map(move |b| (a, b)));
    let neighbours: Vec<_> =
        neighbours.map(|((y, a), (x, b))| (a.times(b).times(mask), input.pixel(n, y, x))).collect();
    let blend = |c| {
        context.rounding.blend(neighbours.iter().filter_map(move |(weight, pixel)| Some((*weight, *pixel.get(c)?))))
    };
    (0..input.shape.channels).map(blend).collect()
}

pub fn sigmoid(x: Ball) -> Ball {
    if x == Ball::exact(0.0) {
        return Ball::exact(0.5);
    }
    let ball = x.through(|x| 1.0 / (1.0 + (-x).exp()), 8);
    // Kernels may stop following the function where it is far below f32's resolution at 1.
    Ball { error: ball.error + UNIT * UNIT, ..ball }
}

/// The pixels that the point `base + offset` may read along one axis, with their weights.
pub fn bilinear(base: i64, offset: Ball) -> impl Iterator<Item = (i64, Ball)> {
    let inexact = offset.value.fract() != 0.0;
    let error = offset.error + if inexact { 2.0 * UNIT } else { 0.0 };
    let (below, spare) = (offset.value.floor(), offset.error.ceil().min(8.0) as i64);
    let fraction = offset.value - below;
    (-spare..=1 + spare).filter(move |_| below.abs() < 1e6).map(move |step| {
        let tent = |x: f64| (1.0 - x).max(0.0);
        let distance = (fraction - step as f64).abs();
        let error = if distance - error < 1.0 { error } else { 0.0 };
        (base + below as i64 + step, Ball { value: tent(distance), error })
    })
}
