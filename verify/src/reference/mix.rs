use evsharp_core::ops::Mix;

use super::{Array, Ball};

pub fn mix(op: &Mix, input: &Array) -> Array {
    Array::from_fn(input.shape.with_channels(op.matrix.len()), |[n, y, x, output]| {
        let products =
            op.matrix[output].iter().enumerate().map(|(c, &weight)| (Ball::exact(weight), input.at([n, y, x, c])));
        Ball::dot(products.chain([(Ball::exact(op.offset), Ball::exact(1.0))]))
    })
}
