use evsharp_core::ops::{Binary, Map, Unary};

use super::{Array, Ball, deform::sigmoid};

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
        Unary::Sigmoid => sigmoid(x),
        Unary::Scale(factor) => x.times(Ball::exact(factor)),
        Unary::Sign(factor) => x.through(|x| f64::from(x > 0.0) - f64::from(x < 0.0), 0).times(Ball::exact(factor)),
    }
}

pub fn binary(function: Binary, a: Ball, b: Ball) -> Ball {
    match function {
        Binary::Add => Ball::sum([a, b]),
        Binary::Subtract => Ball::sum([a, b.negated()]),
        Binary::Multiply => a.times(b),
        Binary::Divide if b.error >= b.value.abs() => Ball { value: a.value / b.value, error: f64::INFINITY },
        Binary::Divide => a.times(b.through(|b| -1.0 / b, 0).negated()),
        Binary::Gate(low, high) => {
            let is_open = |x: f64| (f64::from(low)..=f64::from(high)).contains(&x);
            let (least, most) = (b.value - b.error, b.value + b.error);
            let is_sure = is_open(least) && is_open(most) || most < f64::from(low) || least > f64::from(high);
            let ball = if is_open(b.value) { a } else { Ball::exact(0.0) };
            if is_sure { ball } else { Ball { error: a.magnitude(), ..ball } }
        }
    }
}
