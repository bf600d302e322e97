use super::{Inferred, Op};
use crate::Shape;

/// A function of each value. NaN in gives NaN out, except from what only looks at a value's sign or range.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Map {
    /// Of one tensor.
    Unary(Unary),
    /// Of two tensors of one shape, except that the second may have a single channel that serves all.
    Binary(Binary),
}

/// A function of one value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unary {
    /// `max(x, 0)`.
    Relu,
    /// `ln(1 + exp(x))`.
    Softplus,
    /// `exp(x)`, with `x` held within -87 to 88, where the result is a normal f32.
    Exp,
    /// `x`, held within two limits.
    Clamp(f32, f32),
    /// `1 / (1 + exp(-x))`.
    Sigmoid,
    /// `x` times a factor.
    Scale(f32),
    /// A factor times the sign of `x`, which is zero for zero and for NaN.
    Sign(f32),
}

/// A function of two values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Binary {
    /// `a + b`.
    Add,
    /// `a - b`.
    Subtract,
    /// `a * b`.
    Multiply,
    /// `a / b`.
    Divide,
    /// `a` where `b` lies within two limits, ends included, and zero elsewhere: the gradient of a clamp.
    Gate(f32, f32),
}

impl Binary {
    /// `a` where `b` is above zero: the gradient of a ReLU.
    pub const POSITIVE: Self = Self::Gate(f32::from_bits(1), f32::INFINITY);
}

impl Unary {
    /// The limits that [`Unary::Exp`] holds its input within.
    pub const EXP_LIMITS: (f32, f32) = (-87.0, 88.0);
}

impl Map {
    pub(super) fn infer(&self, inputs: &[Shape]) -> Inferred {
        match (self, inputs) {
            (Self::Unary(_), &[x]) => Ok(x),
            (Self::Unary(_), _) => Err("one tensor".into()),
            (Self::Binary(_), &[a, b]) if b == a || b == a.with_channels(1) => Ok(a),
            (Self::Binary(_), _) => Err("two tensors of one shape, or a second with one channel".into()),
        }
    }
}

impl From<Unary> for Op {
    fn from(function: Unary) -> Self {
        Self::Map(Map::Unary(function))
    }
}

impl From<Binary> for Op {
    fn from(function: Binary) -> Self {
        Self::Map(Map::Binary(function))
    }
}
