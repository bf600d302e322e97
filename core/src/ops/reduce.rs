use super::Inferred;
use crate::Shape;

/// `scale` times the sum of a measure of all values of a tensor, as a tensor of one value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reduce {
    /// What is summed.
    pub measure: Measure,
    /// Applied to the sum.
    pub scale: f32,
}

/// How large a value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    /// `|x|`.
    Magnitude,
    /// `x * x`.
    Square,
}

impl Reduce {
    pub(super) fn infer(&self, inputs: &[Shape]) -> Inferred {
        if inputs.len() == 1 { Ok(Shape::flat(1)) } else { Err("one tensor".into()) }
    }
}
