//! The containers that NumPy and PyTorch write. What is read is never executed.

mod archive;
mod array;
mod pickle;
mod pickler;
mod unpickler;

pub(crate) use archive::Archive;
pub(crate) use array::{Array, Element, Number, npy_shape, pickled_dictionary, split_npy};
pub(crate) use pickle::{Id, Pickle, Value};
pub(crate) use pickler::{Column, dictionary_npy};
