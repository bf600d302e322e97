use alloc::format;

use super::{Eger, Filter, Inferred, Resample, Unary};
use crate::Shape;

/// `activation(filter * source + bias) + skip`: a convolution with stride 1 and zero padding that keeps the size.
///
/// The inputs are those of the source, then the skip tensor if there is one. Models use [`Conv::new`], and leave the
/// other fields to the passes.
#[derive(Clone, Debug, PartialEq)]
pub struct Conv {
    /// The layer. Its side is odd.
    pub filter: Filter,
    /// What is convolved.
    pub source: Source,
    /// Applied after the bias.
    pub activation: Option<Unary>,
    /// Whether the last input is added after the activation.
    pub skip: bool,
}

/// What a [`Conv`] convolves.
#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    /// Its first input.
    Tensor,
    /// Its first input, resampled.
    Resampled(Resample),
    /// The representation of a stream of events. This takes no input.
    Eger(Eger),
}

impl Conv {
    /// A plain convolution of one tensor.
    pub fn new(filter: Filter) -> Self {
        Self { filter, source: Source::Tensor, activation: None, skip: false }
    }

    pub(super) fn infer(&self, inputs: &[Shape]) -> Inferred {
        let (inputs, skip) = inputs.split_at(inputs.len().saturating_sub(self.skip.into()));
        let source = match (&self.source, inputs) {
            (Source::Tensor, &[input]) => input,
            (Source::Tensor, _) => return Err("one tensor to convolve".into()),
            (Source::Resampled(resample), _) => resample.infer(inputs)?,
            (Source::Eger(eger), _) => eger.infer(inputs)?,
        };
        if !self.filter.accepts(source.channels) {
            return Err(format!("an odd kernel and {} channels", self.filter.inputs()));
        }
        let output = source.with_channels(self.filter.outputs());
        if self.skip && skip != [output] { Err(format!("a skip tensor of shape {output}")) } else { Ok(output) }
    }
}
