use evsharp_core::ops::Excerpt;

use super::{Array, Ball};

pub fn excerpt(op: Excerpt, inputs: &[&Array]) -> Array {
    let all: Vec<_> = inputs.iter().flat_map(|input| &input.values).copied().collect();
    let value = |at: isize| usize::try_from(at).ok().and_then(|at| all.get(at).copied()).unwrap_or(Ball::exact(0.0));
    Array { shape: op.shape, values: (op.start..).take(op.shape.elements()).map(value).collect() }
}
