use alloc::format;

use super::Inferred;
use crate::{Shape, Stream};

/// The exposure-guided event representation. It takes no input.
///
/// Each event adds 1 at its pixel in channel `6 * bin + 2 * part + brighter`. The bins divide the exposure evenly, and
/// the part is 0 before the target, 1 during it and 2 after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Eger {
    /// The events.
    pub stream: Stream,
    /// The number of time bins.
    pub bins: usize,
}

impl Eger {
    /// Channels in each time bin: three parts of two polarities.
    pub const CHANNELS_PER_BIN: usize = 6;

    /// With this many bins at most, a time within an exposure times the bins fits in 64 bits.
    const MAX_BINS: usize = 1 << 12;

    pub(super) fn infer(&self, inputs: &[Shape]) -> Inferred {
        if inputs.is_empty() && (1..=Self::MAX_BINS).contains(&self.bins) {
            Ok(self.stream.shape().with_channels(Self::CHANNELS_PER_BIN * self.bins))
        } else {
            Err(format!("no input and 1 to {} bins", Self::MAX_BINS))
        }
    }
}
