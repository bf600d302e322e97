//! Numbers that carry a bound on how far an f32 computation of them may stray.

/// The relative error of one rounding to f32.
pub const UNIT: f64 = f32::EPSILON as f64 / 2.0;

/// A true value, and a bound on the error of a correct f32 kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Ball {
    /// The value, in f64.
    pub value: f64,
    /// The bound.
    pub error: f64,
}

impl Ball {
    /// A value that f32 holds exactly.
    pub fn exact(value: impl Into<f64>) -> Self {
        Self { value: value.into(), error: 0.0 }
    }

    /// A value that took up to `roundings` roundings.
    pub fn rounded(value: f64, roundings: u32) -> Self {
        Self { value, error: f64::from(roundings) * UNIT * value.abs() }
    }

    /// The largest magnitude within the ball.
    pub fn magnitude(self) -> f64 {
        self.value.abs() + self.error
    }

    /// The ball under a function that never falls, and that takes up to `roundings` roundings.
    pub fn through(self, function: impl Fn(f64) -> f64, roundings: u32) -> Self {
        let [low, value, high] = [self.value - self.error, self.value, self.value + self.error].map(function);
        Self { value, error: (high - value).max(value - low) + f64::from(roundings) * UNIT * high.abs().max(low.abs()) }
    }

    /// The product of two balls.
    pub fn times(self, other: Self) -> Self {
        Self::dot([(self, other)])
    }

    /// The sum of some balls, in any order.
    pub fn sum(terms: impl IntoIterator<Item = Self>) -> Self {
        Self::dot(terms.into_iter().map(|term| (term, Self::exact(1.0))))
    }

    /// A sum of products, in any order, fused or not.
    ///
    /// With n non-zero terms, rounding adds at most n + 1 units of the sum of their magnitudes. It adds nothing if all
    /// factors are multiples of 1/16 and that sum is below 2^16, as every partial sum then fits in f32.
    pub fn dot(pairs: impl IntoIterator<Item = (Self, Self)>) -> Self {
        Self::dot_with(UNIT, pairs)
    }

    /// The same, where each addition may be off by `unit`.
    pub fn dot_with(unit: f64, pairs: impl IntoIterator<Item = (Self, Self)>) -> Self {
        let mut dot = Dot::default();
        pairs.into_iter().for_each(|(a, b)| dot.add(a, b));
        dot.finish(unit)
    }

    /// Its negative.
    pub fn negated(self) -> Self {
        Self { value: -self.value, ..self }
    }
}

/// A [`Ball::dot`] in the making.
#[derive(Clone, Copy, Default)]
pub struct Dot {
    sum: Ball,
    magnitude: f64,
    terms: f64,
    fine: bool,
}

impl Dot {
    pub fn add(&mut self, a: Ball, b: Ball) {
        let is_coarse = |ball: Ball| ball.error == 0.0 && (ball.value * 16.0) as i32 as f64 == ball.value * 16.0;
        let term = a.magnitude() * b.magnitude();
        self.sum.value += a.value * b.value;
        self.sum.error += a.magnitude() * b.error + a.error * b.value.abs();
        self.magnitude += term;
        self.terms += f64::from(term != 0.0);
        self.fine = self.fine || !is_coarse(a) || !is_coarse(b);
    }

    pub fn finish(self, unit: f64) -> Ball {
        if !self.fine && self.magnitude < 65_536.0 {
            return self.sum;
        }
        // The last term allows for results that underflow.
        Ball {
            error: self.sum.error + (self.terms + 1.0) * unit * self.magnitude + f64::from(f32::MIN_POSITIVE),
            ..self.sum
        }
    }
}
