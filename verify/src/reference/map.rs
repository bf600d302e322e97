use evsharp_core::ops::{Binary, Map, Unary};

use super::{Array, Ball};

pub fn map(op: Map, inputs: &[&Array]) -> Array {
    Array::from_fn(inputs[0].shape, |at @ [n, y, x, channel]| {
        let a = inputs[0].at(at);
        match op {
            Map::Unary(function) => unary(function, a),
            Map::Binary(function) => binary(function, a, inputs[1].at([n, y, x, channel % inputs[1].shape.channels])),
        }
    })
}

fn unary(function: Unary, x: Ball) -> Ball {
    match function {
        Unary::Relu => x.through(|x| x.max(0.0), 0),
        Unary::Softplus => x.through(|x| if x > 20.0 { x } else { x.max(-87.0).exp().ln_1p() }, 8),
        Unary::Exp => x.through(|x| x.clamp(-87.0, 88.0).exp(), 4),
        Unary::Clamp(low, high) => x.through(|x| x.clamp(low.into(), high.into()), 0),
    }
}

fn binary(function: Binary, a: Ball, b: Ball) -> Ball {
    match function {
        Binary::Add => Ball::sum([a, b]),
        Binary::Subtract => Ball::sum([a, Ball { value: -b.value, ..b }]),
        Binary::Multiply => a.times(b),
    }
}
