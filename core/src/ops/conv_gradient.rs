use alloc::{format, vec};

use super::{Eger, Filter, InferredAll};
use crate::Shape;

/// The gradient of a plain convolution's filter, as the filter's matrix, summed over all samples.
///
/// The inputs are what was convolved, unless that is `events`, and then the gradient of the result. The filter gives
/// only its shape. The gradient of what was convolved needs no op of its own: it is a conv with the filter transposed.
#[derive(Clone, Debug, PartialEq)]
pub struct ConvGradient {
    /// The layer.
    pub filter: Filter,
    /// What was convolved, if it was events.
    pub events: Option<Eger>,
}

impl ConvGradient {
    pub(super) fn infer(&self, inputs: &[Shape]) -> InferredAll {
        let (source, gradient) = match (&self.events, inputs) {
            (None, &[source, gradient]) => (source, gradient),
            (Some(eger), &[gradient]) => (eger.infer(&[])?, gradient),
            _ => return Err("what was convolved, and a gradient".into()),
        };
        if self.filter.accepts(source.channels)
            && !self.filter.is_transposed()
            && gradient == source.with_channels(self.filter.outputs())
        {
            Ok(vec![self.filter.matrix()])
        } else {
            Err(format!("an odd kernel, {} channels and a gradient of {}", self.filter.inputs(), self.filter.outputs()))
        }
    }
}
