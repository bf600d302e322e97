//! A reader for each format, and the choice among them.

mod hdf5;

use std::path::Path;

use crate::{
    ReadOptions,
    error::Parsed,
    stream::{Reader, window::Window},
};

/// How much of a file's start tells its format.
const START_BYTES: usize = 1 << 16;

/// A format that a file's start shows.
struct Format {
    recognises: fn(start: &[u8]) -> bool,
    open: fn(&Path, &ReadOptions) -> Parsed<Box<dyn Reader>>,
}

const FORMATS: &[Format] = &[Format { recognises: hdf5::recognises, open: hdf5::open }];

pub(crate) fn open(path: &Path, options: &ReadOptions) -> Parsed<Box<dyn Reader>> {
    let mut file = Window::of_file(path).map_err(|cause| cause.to_string())?;
    let start = file.at(0, START_BYTES).map_err(|cause| cause.to_string())?;
    let format = FORMATS.iter().find(|format| (format.recognises)(start)).ok_or("its format is unknown")?;
    (format.open)(path, options)
}
