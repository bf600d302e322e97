use evsharp_core::ops::{Adam, Binary};

use super::{Array, Ball, map::binary};

pub fn adam(op: Adam, [gradient, square, schedule]: [&Array; 3], states: [&Array; 3]) -> Vec<Array> {
    let mut results = states.map(Array::clone);
    let (square, [rate, correction]) = (square.values[0], [0, 1].map(|at| schedule.values[at]));
    if !square.value.is_finite() {
        return results.into();
    }
    let scale = square.through(|square| -(f64::from(op.clip) / square.max(0.0).sqrt()).min(1.0), 2).negated();
    for (at, &gradient) in gradient.values.iter().enumerate() {
        let [w, m, v] = states.map(|state| state.values[at]);
        let g = Ball::dot([(gradient, scale), (Ball::exact(op.decay), w)]);
        let follow = |beta: f64, moment: Ball, value: Ball| {
            let ball = Ball::dot([(Ball::rounded(beta, 1), moment), (Ball::rounded(1.0 - beta, 1), value)]);
            Ball { error: ball.error + f64::from(Adam::SMALLEST_MOMENT), ..ball }
        };
        let (m, v) = (follow(0.9, m, g), follow(0.999, v, g.times(g)));
        let divisor =
            Ball::dot([(correction, v.through(|v| v.max(0.0).sqrt(), 1)), (Ball::rounded(1e-8, 1), Ball::exact(1.0))]);
        let w = Ball::dot([(w, Ball::exact(1.0)), (rate.negated(), binary(Binary::Divide, m, divisor))]);
        results.iter_mut().zip([w, m, v]).for_each(|(result, ball)| result.values[at] = ball);
    }
    results.into()
}
