//! The library's error type.

use std::path::PathBuf;

use crate::{Precision, WeightsError};

/// A result with this crate's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// Why something could not be deblurred. The message is complete: it includes that of any cause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The engine refused a size, a buffer, an event or a time, ran out of memory, or has no GPU or a failing one.
    #[error(transparent)]
    Engine(#[from] evsharp_core::Error),
    /// Weights given as bytes or tensors are not usable.
    #[error(transparent)]
    Weights(#[from] WeightsError),
    /// A file of weights is not usable.
    #[error("{}: {cause}", path.display())]
    WeightsFile {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        cause: WeightsError,
    },
    /// The contrast threshold is out of range.
    #[error("the contrast threshold is {0}, but must be above 0 and at most 5")]
    Threshold(f32),
    /// A frame of floats holds a value that is not in [0, 1].
    #[error("the frame holds the value {0}, but floats must be between 0 and 1")]
    FrameRange(f32),
    /// The threshold can be estimated only from events in time order.
    #[error("the events are not sorted by time")]
    Unsorted,
    /// The frames contradict the events' polarity.
    #[error(
        "the frames darken where the events say brighter, so the polarity looks inverted; or else their clocks or views do not line up"
    )]
    InvertedPolarity,
    /// Only a GPU has the precision that was asked for.
    #[error("{} needs a GPU, but {cause}", format!("{precision:?}").to_lowercase())]
    Precision {
        /// The precision.
        precision: Precision,
        /// Why no GPU is used.
        cause: String,
    },
    /// The threads could not be started.
    #[error("the worker threads could not be started: {0}")]
    Threads(String),
}
