//! What can go wrong in building or running a graph.

use alloc::{string::String, vec::Vec};

use crate::{Shape, Size, Span};

/// A result with this crate's [`Error`].
pub type Result<T> = core::result::Result<T, Error>;

/// Why a graph could not be built, compiled or run.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error("{op} needs {needs}, but its inputs have the shapes {shapes:?}")]
    Operands { op: &'static str, needs: String, shapes: Vec<Shape> },
    #[error("a tensor of shape {0} is empty or too large")]
    Extent(Shape),
    #[error("the tensor `{0}` is missing")]
    MissingParameter(String),
    #[error("the tensor `{name}` has the shape {found:?}, but the network needs {expected:?}")]
    ParameterShape { name: String, found: Vec<usize>, expected: Vec<usize> },
    #[error("{0} is not supported here")]
    Unsupported(String),
    #[error("{bytes} bytes of memory are not available")]
    OutOfMemory { bytes: usize },
    #[error("the executor has no such {0}")]
    Handle(&'static str),
    #[error("got {found} values for {expected}, which has {}", expected.elements())]
    Length { found: usize, expected: Shape },
    #[error("an event at x = {x}, y = {y} lies outside the {sensor} sensor")]
    EventOutsideSensor { x: u16, y: u16, sensor: Size },
    #[error("the exposure from {0} runs backwards or lasts 2^48 time units or more")]
    Exposure(Span),
    #[error("the target from {target} is not within the exposure from {exposure}")]
    Target { target: Span, exposure: Span },
    #[error("the result holds values that are not finite")]
    NotFinite,
    #[error("{0}")]
    NoDevice(String),
    #[error("{device}: {cause}")]
    Device { device: String, cause: String },
}
