use alloc::format;

use super::{Filter, Inferred};
use crate::Shape;

/// Modulated deformable convolution (v2), with one offset group.
///
/// The inputs are the features and a field of 3K channels for K taps in row-major order. Channels 2k and 2k + 1 move
/// tap k down and right, and channel 2K + k scales it through a sigmoid. Sampling is bilinear, with zeros outside the
/// image; an offset that is not finite samples zero.
#[derive(Clone, Debug, PartialEq)]
pub struct Deform {
    /// The layer. Its side is odd.
    pub filter: Filter,
    /// If set, the field is this convolution of the features, and is not an input. The passes set it.
    pub field: Option<Filter>,
}

impl Deform {
    /// A deformable convolution that takes its field as an input.
    pub fn new(filter: Filter) -> Self {
        Self { filter, field: None }
    }

    pub(super) fn infer(&self, inputs: &[Shape]) -> Inferred {
        let channels = 3 * self.filter.taps();
        let has_field = match (&self.field, inputs) {
            (None, &[features, field]) => field == features.with_channels(channels),
            (Some(field), &[features]) => field.accepts(features.channels) && field.outputs() == channels,
            _ => false,
        };
        if has_field && self.filter.accepts(inputs[0].channels) {
            Ok(inputs[0].with_channels(self.filter.outputs()))
        } else {
            Err(format!("an odd kernel, {} channels of features and a field of {channels}", self.filter.inputs()))
        }
    }
}
