//! The containers that NumPy and PyTorch write, read as data.

mod archive;
mod array;
mod pickle;
mod unpickler;

pub(crate) use archive::Archive;
pub(crate) use array::{Array, Element, Number, pickled_dictionary};
pub(crate) use pickle::{Id, Pickle, Value};
