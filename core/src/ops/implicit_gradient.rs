use alloc::vec;

use super::{Implicit, InferredAll};
use crate::Shape;

/// The gradients of an [`Implicit`]. It runs the MLP again, so that no activation has to be kept.
///
/// The inputs are `coarse`, `fine` and the gradient of the result. The outputs are the gradients of `coarse`, of
/// `fine`, and of the matrices of the geometry and of each layer, one below the other and summed over all samples.
#[derive(Clone, Debug, PartialEq)]
pub struct ImplicitGradient(pub Implicit);

impl ImplicitGradient {
    pub(super) fn infer(&self, inputs: &[Shape]) -> InferredAll {
        match *inputs {
            [coarse, fine, gradient] if self.0.infer(&[coarse, fine])? == gradient => {
                Ok(vec![coarse, fine, self.0.matrices()])
            }
            _ => Err("coarse and fine features, and a gradient of the result's shape".into()),
        }
    }
}
