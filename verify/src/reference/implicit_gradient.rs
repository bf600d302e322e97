use evsharp_core::ops::{Binary, Implicit};

use super::{
    Array, Ball, Context, Sums,
    implicit::{Sampler, blend},
    indices,
    map::binary,
};

pub fn implicit_gradient(context: Context<'_>, op: &Implicit, [coarse, fine, gradient]: [&Array; 3]) -> Vec<Array> {
    let (sampler, gradient, last) =
        (Sampler::new(context, op, coarse, fine), context.operand(gradient), op.layers.len() - 1);
    let [mut of_coarse, mut of_fine, mut of_filters] = [coarse.shape, fine.shape, op.matrices()].map(Sums::new);
    let stored = |values: &[Ball]| Vec::from_iter(values.iter().map(|&ball| context.rounding.stored(ball)));
    // Adds to a layer's gradient, and gives that of its input.
    let back_through = |sums: &mut Sums, index: usize, input: &[Ball], gradient: &[Ball]| -> Vec<Ball> {
        let first_row = [&op.geometry].into_iter().chain(&op.layers[..index]).map(|filter| filter.matrix().width).sum();
        let gradient = stored(gradient);
        sums.add_to_matrix(first_row, &op.layers[index], [&stored(input)[..]].into_iter(), &gradient);
        (0..input.len()).map(|channel| sampler.layers[index].input_gradient(channel, 0, &gradient)).collect()
    };
    let gated = |gradient: Vec<Ball>, activations: &[Ball]| -> Vec<Ball> {
        gradient.into_iter().zip(activations).map(|(a, &b)| binary(Binary::POSITIVE, a, b)).collect()
    };
    for pixel @ [n, y, x, _] in indices(fine.shape.with_channels(1)) {
        let corners = sampler.corners(pixel);
        let blended = blend(&corners, |corner| corner.hidden().to_vec());
        let of_blend = back_through(&mut of_filters, last, &blended, gradient.pixel(n, y as i64, x as i64));
        for corner in &corners {
            let mut gradient = gated(of_blend.iter().map(|ball| ball.times(corner.weight)).collect(), corner.hidden());
            for (index, input) in corner.activations[..last].iter().enumerate().rev() {
                gradient = gated(back_through(&mut of_filters, index, input, &gradient), input);
            }
            let [geometry, of_first] = [&corner.geometry[..], &gradient]
                .map(|values| Vec::from_iter(values.iter().map(|&ball| context.rounding.of_tensors().stored(ball))));
            of_filters.add_to_matrix(0, &op.geometry, [&geometry[..]].into_iter(), &of_first);
            for (channel, &ball) in gradient.iter().enumerate() {
                of_coarse.add([n, corner.coarse[0], corner.coarse[1], channel], ball, Ball::exact(1.0));
                of_fine.add([n, corner.fine[0], corner.fine[1], channel], ball, Ball::exact(1.0));
            }
        }
    }
    let [of_coarse, of_fine, of_filters] =
        [of_coarse, of_fine, of_filters].map(|sums| sums.finish(context.rounding.sum_unit()));
    vec![context.maybe_stored(&of_coarse), context.maybe_stored(&of_fine), of_filters]
}
