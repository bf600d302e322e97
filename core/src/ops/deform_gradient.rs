use alloc::vec;

use super::{Deform, Filter, InferredAll};
use crate::Shape;

/// The gradients of a [`Deform`] whose field is an input.
///
/// The inputs are the features, the field and the gradient of the result. The outputs are the gradients of the
/// features, of the field, and of the filter's matrix, which is summed over all samples.
///
/// On a pixel, where bilinear sampling has a kink, an offset's derivative is the one towards the next pixel. At a
/// coordinate of exactly -1 it is zero, as in the GEM release.
#[derive(Clone, Debug, PartialEq)]
pub struct DeformGradient {
    /// The layer.
    pub filter: Filter,
}

impl DeformGradient {
    pub(super) fn infer(&self, inputs: &[Shape]) -> InferredAll {
        match *inputs {
            [features, field, gradient] if Deform::new(self.filter.clone()).infer(&[features, field])? == gradient => {
                Ok(vec![features, field, self.filter.matrix()])
            }
            _ => Err("features, a field, and a gradient of the result's shape".into()),
        }
    }
}
