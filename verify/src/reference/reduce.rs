use evsharp_core::{
    Shape,
    ops::{Measure, Reduce},
};

use super::{Array, Ball, ball::UNIT};

/// Roundings that any one value may go through. A sum in one long run would lose too much of a loss.
const DEPTH: f64 = 128.0;

pub fn reduce(op: Reduce, input: &Array) -> Array {
    let measure = |x: f64| if op.measure == Measure::Square { x * x } else { x.abs() };
    let total = |value: fn(&Ball) -> f64| {
        input.values.iter().map(|ball| measure(value(ball))).sum::<f64>() * f64::from(op.scale)
    };
    let (value, largest) = (total(|ball| ball.value), total(|ball| ball.magnitude()));
    let error = (largest - value).abs() + DEPTH * UNIT * largest.abs() + f64::from(f32::MIN_POSITIVE);
    Array { shape: Shape::flat(1), values: vec![Ball { value, error }] }
}
