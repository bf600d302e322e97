use evsharp_core::ops::Filter;

use super::{Array, Context, Rounding, Sums, ball::UNIT, conv::largest_within, indices, square};

/// Winograd's method is allowed roundings of each pixel's gradient times the largest input within `reach`, which add in
/// squares. They are four times `growth`, since a tile's pixels round together and the taps come from rounded sums.
pub fn conv_gradient(context: Context<'_>, filter: &Filter, input: &Array, gradient: &Array) -> Array {
    let rounding @ Rounding { reach, growth, .. } = context.rounding.of_filter(filter.side());
    let [input, gradient] = [input, gradient].map(|tensor| context.with(rounding).operand(tensor));
    let (largest, mut sums) = (largest_within(reach, &input), Sums::new(filter.matrix()));
    let mut squares = vec![0.0; filter.inputs() * filter.outputs()];
    for [n, y, x, _] in indices(input.shape.with_channels(1)) {
        let (y, x) = (y as i64, x as i64);
        let taps = square(filter.side() / 2).map(|(dy, dx)| input.pixel(n, y + dy, x + dx));
        sums.add_to_matrix(0, filter, taps, gradient.pixel(n, y, x));
        let products =
            largest.pixel(n, y, x).iter().flat_map(|a| gradient.pixel(n, y, x).iter().map(|b| a.value * b.magnitude()));
        squares.iter_mut().zip(products).for_each(|(sum, product)| *sum += product * product);
    }
    let mut matrix = sums.finish(rounding.sum_unit());
    for (weight, square) in matrix.values[..filter.taps() * squares.len()].iter_mut().zip(squares.iter().cycle()) {
        weight.error += 4.0 * growth * UNIT * square.sqrt();
    }
    matrix
}
