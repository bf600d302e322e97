//! A reader for each format, and the choice among them.

mod aedat2;
mod aedat4;
mod bag;
mod hdf5;
pub(crate) mod numpy;
mod packets;
mod prophesee;
mod series;
mod table;
mod words;

use std::path::Path;

use crate::{
    ReadOptions,
    error::{Described, Parsed},
    stream::{Reader, window::Window},
};

/// How much of a file's start tells its format.
const START_BYTES: usize = 1 << 16;

/// A format that a file's start shows.
struct Format {
    recognises: fn(start: &[u8]) -> bool,
    open: fn(&Path, &ReadOptions) -> Parsed<Box<dyn Reader>>,
}

const FORMATS: &[Format] = &[
    Format { recognises: aedat2::recognises, open: aedat2::open },
    Format { recognises: aedat4::recognises, open: aedat4::open },
    Format { recognises: bag::recognises, open: bag::open },
    Format { recognises: hdf5::recognises, open: hdf5::open },
    Format { recognises: prophesee::recognises, open: prophesee::open },
];

pub(crate) fn start_of(path: &Path) -> Parsed<Vec<u8>> {
    Ok(Window::of_file(path).described()?.at(0, START_BYTES).described()?.to_vec())
}

/// Whether a file is in one of the cameras' own formats.
pub(crate) fn is_camera_file(start: &[u8]) -> bool {
    FORMATS.iter().any(|format| (format.recognises)(start))
}

pub(crate) fn open(path: &Path, options: &ReadOptions) -> Parsed<Box<dyn Reader>> {
    if path.is_dir() {
        return series::open(path, options);
    }
    let start = start_of(path)?;
    match FORMATS.iter().find(|format| (format.recognises)(&start)) {
        Some(format) => (format.open)(path, options),
        None => open_table(path, options),
    }
}

/// Text has no mark of its own, so it is what remains.
fn open_table(path: &Path, options: &ReadOptions) -> Parsed<Box<dyn Reader>> {
    let start = start_of(path)?;
    if numpy::recognises(&start) {
        return numpy::open(path, options);
    }
    if start.iter().take(64).any(|&byte| byte < b'\t') && encoding_rs::Encoding::for_bom(&start).is_none() {
        return Err("this is not text, AEDAT 2 or 4, Prophesee RAW or DAT, HDF5, a ROS 1 bag or a NumPy file; a video goes in --frames, with --events".into());
    }
    table::open(path, options)
}
