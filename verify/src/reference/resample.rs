use evsharp_core::{Shape, ops::Resample};

use super::{Array, Ball};

/// One sum over both axes, where the kernels take one axis at a time.
pub fn resample(op: &Resample, input: &Array) -> Array {
    let shape = Shape { height: op.rows.outputs(), width: op.columns.outputs(), ..input.shape };
    Array::from_fn(shape, |[n, y, x, channel]| {
        let ((top, down), (left, across)) = (op.rows.of(y), op.columns.of(x));
        Ball::dot(down.iter().zip(top..).flat_map(|(&a, y)| {
            across
                .iter()
                .zip(left..)
                .map(move |(&b, x)| (Ball::exact(a).times(Ball::exact(b)), input.at([n, y, x, channel])))
        }))
    })
}
