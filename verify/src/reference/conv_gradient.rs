use evsharp_core::ops::Filter;

use super::{Array, Context, Sums, indices, square};

pub fn conv_gradient(context: Context<'_>, filter: &Filter, input: &Array, gradient: &Array) -> Array {
    let (input, gradient, mut sums) = (context.operand(input), context.operand(gradient), Sums::new(filter.matrix()));
    for [n, y, x, _] in indices(input.shape.with_channels(1)) {
        let taps = square(filter.side() / 2).map(|(dy, dx)| input.pixel(n, y as i64 + dy, x as i64 + dx));
        sums.add_to_matrix(0, filter, taps, gradient.pixel(n, y as i64, x as i64));
    }
    sums.finish(context.rounding.sum_unit())
}
