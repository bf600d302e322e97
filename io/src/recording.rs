//! Frames with their exposures, and the events beside them.

use std::path::{Path, PathBuf};

use evsharp_core::{Colour, Event, Size, Span};

use crate::{
    Error, Image, ReadOptions, Result, TimeUnit, clock, coverage,
    error::{InFile, Parsed},
    folder, sample,
};

/// Frames with their exposures, and the events beside them, on one clock.
#[derive(Debug)]
pub struct Recording {
    /// The size of every frame.
    pub size: Size,
    /// The colour of every frame.
    pub colour: Colour,
    /// The size of the event grid, which covers the same view as the frames.
    pub sensor: Size,
    /// Each frame's exposure, in microseconds. An `.npz` sample keeps its own integer times.
    pub exposures: Vec<Span>,
    /// Sorted by time, and all inside the sensor.
    pub events: Vec<Event>,
    /// What was dropped, repaired or inferred, one line each, for the user to see.
    pub warnings: Vec<String>,
    pub(crate) path: PathBuf,
    pub(crate) frames: Vec<Frame>,
    pub(crate) unit: TimeUnit,
}

/// Where a frame's pixels are.
#[derive(Debug)]
pub(crate) enum Frame {
    File(PathBuf),
    Decoded(Image),
}

impl Recording {
    /// Opens a folder of images with `frames.csv` and `events.csv`, or the two frames of an `.npz` sample.
    pub fn open(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Recording> {
        let path = path.as_ref();
        let mut recording = if path.metadata().in_file(path)?.is_dir() {
            folder::read(path, options)?
        } else {
            sample::read_without_truth(path, options)?
        };
        recording.warnings.extend(coverage::warnings(&recording));
        Ok(recording)
    }

    /// Decodes the frame whose exposure is `exposures[index]`.
    pub fn frame(&self, index: usize) -> Result<Image> {
        match self.frames.get(index) {
            Some(Frame::Decoded(image)) => Ok(image.clone()),
            Some(Frame::File(path)) => {
                let image = Image::read(path)?;
                // The file may have been replaced since the recording was opened.
                same_format((image.size, image.colour), (self.size, self.colour)).in_file(path)?;
                Ok(image)
            }
            None => Err(Error::new(&self.path, format!("there is no frame {index} among {}", self.frames.len()))),
        }
    }

    /// The image files that the frames are read from.
    pub fn frame_files(&self) -> impl Iterator<Item = &Path> {
        self.frames.iter().filter_map(|frame| match frame {
            Frame::File(path) => Some(path.as_path()),
            Frame::Decoded(_) => None,
        })
    }

    /// A time as exact text, in the unit and on the clock of the input's own frame table.
    pub fn format_time(&self, t: i64) -> String {
        clock::format(t, self.unit)
    }
}

/// Checks a frame against the recording's first.
pub(crate) fn same_format(frame: (Size, Colour), first: (Size, Colour)) -> Parsed<()> {
    let describe = |(size, colour)| format!("{size} {}", if colour == Colour::Grey { "grey" } else { "colour" });
    if frame == first {
        return Ok(());
    }
    Err(format!("the image is {}, but the first frame is {}", describe(frame), describe(first)))
}
