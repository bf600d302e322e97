use evsharp_core::ops::Filter;

use super::{
    Array, Ball, Context, Sums,
    deform::{bilinear, sample, sigmoid},
    indices, square,
};

pub fn deform_gradient(context: Context<'_>, filter: &Filter, [input, field, gradient]: [&Array; 3]) -> Vec<Array> {
    let (input, gradient, layer, taps) =
        (context.features(input), context.operand(gradient), context.layer(filter), filter.taps());
    let [mut of_input, mut of_field, mut of_filter] = [input.shape, field.shape, filter.matrix()].map(Sums::new);
    for [n, y, x, _] in indices(input.shape.with_channels(1)) {
        let (field, gradient) = (field.pixel(n, y as i64, x as i64), gradient.pixel(n, y as i64, x as i64));
        let mut samples = Vec::new();
        for (tap, (row, column)) in square(filter.side() / 2).enumerate() {
            let (base, offset) = ([y as i64 + row, x as i64 + column], [field[2 * tap], field[2 * tap + 1]]);
            let mask = sigmoid(field[2 * taps + tap]);
            let mask_slope = mask.times(Ball::sum([Ball::exact(1.0), mask.negated()]));
            samples.push(sample(context, &input, n, base, offset, mask));

            let [rows, columns] = [0, 1].map(|axis| Vec::from_iter(bilinear(base[axis], offset[axis])));
            for channel in 0..filter.inputs() {
                let of_sample = layer.input_gradient(channel, tap, gradient);
                for (&(y1, down), &(x1, across)) in
                    rows.iter().flat_map(|row| columns.iter().map(move |column| (row, column)))
                {
                    let Some(&value) = input.pixel(n, y1, x1).get(channel) else { continue };
                    let (weight, product) = (down.times(across), of_sample.times(value));
                    of_input.add([n, y1 as usize, x1 as usize, channel], weight.times(mask), of_sample);
                    of_field.add([n, y, x, 2 * tap], slope(base[0], offset[0], y1).times(across).times(mask), product);
                    of_field.add(
                        [n, y, x, 2 * tap + 1],
                        slope(base[1], offset[1], x1).times(down).times(mask),
                        product,
                    );
                    of_field.add([n, y, x, 2 * taps + tap], weight.times(mask_slope), product);
                }
            }
        }
        of_filter.add_to_matrix(0, filter, samples.iter().map(Vec::as_slice), gradient);
    }
    let [of_input, of_field, of_filter] =
        [of_input, of_field, of_filter].map(|sums| sums.finish(context.rounding.sum_unit()));
    vec![context.maybe_stored(&of_input), context.maybe_stored(&of_field), of_filter]
}

/// The derivative of a pixel's weight in the point `base + offset`.
fn slope(base: i64, offset: Ball, pixel: i64) -> Ball {
    // A kernel may round a point that is all but -1 onto it.
    let beyond_minus_one = offset.value + (base + 1) as f64;
    match pixel - base - offset.value.floor() as i64 {
        1 if beyond_minus_one == 0.0 => Ball::exact(0.0),
        1 if beyond_minus_one.abs() < f64::from(f32::EPSILON) => Ball { value: 1.0, error: 1.0 },
        1 => Ball::exact(1.0),
        0 => Ball::exact(-1.0),
        _ => Ball::exact(0.0),
    }
}
