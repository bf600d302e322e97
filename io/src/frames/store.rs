//! Where frames' pixels are, and decoding them.

use std::{
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use evsharp_core::{Colour, Size};

use super::video::Video;
use crate::{
    Error, Image, Pixels, Result,
    error::{InFile, Parsed},
    stream::{FrameEntry, Stream},
};

pub(crate) enum Store {
    Files(Vec<PathBuf>),
    Decoded(Vec<Image>),
    /// In a camera's file. `white` is that of its 16-bit frames.
    Camera {
        stream: Mutex<Stream>,
        entries: Vec<FrameEntry>,
        white: u16,
    },
    Video {
        video: Mutex<Video>,
        path: PathBuf,
    },
}

impl Store {
    /// The size and colour of the images at `files`, which must agree. There is at least one.
    pub(super) fn format_of(files: &[PathBuf]) -> Result<(Size, Colour)> {
        let first = Image::read_format(&files[0])?;
        files[1..].iter().try_for_each(|path| same_format(Image::read_format(path)?, first).in_file(path))?;
        Ok(first)
    }

    /// Decodes a frame that exists, and checks that it is still of `format`, since files may be replaced.
    pub(super) fn frame(&self, index: usize, format: (Size, Colour)) -> Result<Image> {
        let checked =
            |image: Image, path: &Path| same_format((image.size, image.colour), format).in_file(path).map(|()| image);
        match self {
            Self::Decoded(images) => Ok(images[index].clone()),
            Self::Files(files) => checked(Image::read(&files[index])?, &files[index]),
            Self::Camera { stream, entries, white } => {
                let mut stream = stream.lock().unwrap_or_else(PoisonError::into_inner);
                let mut image = stream.frame(&entries[index])?;
                if let (Pixels::U16(values), white @ ..65535) = (&mut image.pixels, u32::from(*white)) {
                    values
                        .iter_mut()
                        .for_each(|value| *value = ((u32::from(*value) * 65535 + white / 2) / white) as u16);
                }
                checked(image, stream.path())
            }
            Self::Video { video, path } => video
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .frame(index)
                .map_err(|cause| Error::new(path, cause)),
        }
    }
}

/// The white of a camera's 16-bit frames: that of 10 or 12 bits, if none of them uses more.
pub(super) fn white(entries: &[FrameEntry]) -> u16 {
    let brightest = entries.iter().filter_map(|entry| entry.brightest).max().unwrap_or(u16::MAX);
    [1023, 4095].into_iter().find(|&white| brightest <= white).unwrap_or(u16::MAX)
}

/// Checks a frame against the recording's first.
pub(crate) fn same_format(frame: (Size, Colour), first: (Size, Colour)) -> Parsed<()> {
    let describe = |(size, colour)| format!("{size} {}", if colour == Colour::Grey { "grey" } else { "colour" });
    if frame == first {
        return Ok(());
    }
    Err(format!("the image is {}, but the first frame is {}", describe(frame), describe(first)))
}
