use alloc::format;

use super::Inferred;
use crate::{Shape, Size, Stream};

/// The event-based double integral: per sensor pixel, the logarithm of the mean of `exp(c L(t))` over an interval.
///
/// `L(t)` counts the pixel's brighter events before `t`, less its darker ones. The integral is exact between events,
/// and over an instant the result is `c L(t)`. The only input holds each sample's contrast threshold `c`, which is
/// not negative. The result over the target, less that over the exposure, is the log ratio of latent to blurry frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edi {
    /// The events.
    pub stream: Stream,
    /// What the mean is taken over.
    pub over: Interval,
}

/// One of the two spans of a stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interval {
    /// The blurry frame's exposure.
    Exposure,
    /// The latent frame's instant or span.
    Target,
}

impl Edi {
    pub(super) fn infer(&self, inputs: &[Shape]) -> Inferred {
        let thresholds = Shape::new(self.stream.shape().batch, Size::new(1, 1), 1);
        if inputs == [thresholds] { Ok(self.stream.shape()) } else { Err(format!("thresholds of shape {thresholds}")) }
    }
}
