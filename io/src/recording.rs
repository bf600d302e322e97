//! Frames with their exposures, and the events beside them.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use evsharp_core::{Colour, Size, Span};
use rayon::prelude::*;

use crate::{Events, Image, ReadOptions, Result, TimeUnit, assembly, clock, frames::Frames, sample, sources::Sources};

/// Frames with their exposures, and the events beside them, on one clock and with one view.
///
/// Frames, and the events of a long recording, stay in their files until they are asked for.
pub struct Recording {
    /// The size of every frame.
    pub size: Size,
    /// The colour of every frame.
    pub colour: Colour,
    /// The size of the event grid, which covers the same view as the frames.
    pub sensor: Size,
    /// Each frame's exposure, in microseconds. An `.npz` sample keeps its own integer times.
    pub exposures: Vec<Span>,
    /// All inside the sensor.
    pub events: Events,
    /// What was dropped, repaired or inferred, one line each, for the user to see.
    pub warnings: Vec<String>,
    /// How many pixels were dropped as hot, and their number of events.
    pub hot_pixels: (usize, usize),
    /// Whether it is a sample in the GEM authors' format, whose events are to be taken as they are.
    pub is_sample: bool,
    /// The unit of the frames' times in their own file.
    pub unit: TimeUnit,
    /// Whether only their size suggested that unit.
    pub unit_is_guessed: bool,
    pub(crate) path: PathBuf,
    pub(crate) frames: Frames,
    /// The files that it is read from, besides images.
    pub(crate) tables: Vec<PathBuf>,
}

impl Recording {
    /// Opens a camera's file, a folder, or the two frames of an `.npz` sample. The options may name the frames or the
    /// events, and `path` then holds the other.
    pub fn open(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Recording> {
        let path = path.as_ref();
        if options.frames.is_none() && options.events.is_none() && sample::looks_like_sample(path) {
            return sample::read_without_truth(path, options);
        }
        let mut sources = Sources::open(path, options)?;
        let mut frames = sources.frames.take().ok_or_else(|| Sources::no_frames(path))?;
        let timing = frames.take_timing(&sources.events, options, &mut sources.warnings)?;
        assembly::assemble(sources, frames, &timing, options)
    }

    /// What it was opened by.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Decodes the frame whose exposure is `exposures[index]`.
    pub fn frame(&self, index: usize) -> Result<Image> {
        self.frames.get(index)
    }

    /// Decodes several, at the same time where their files allow it.
    pub fn frames(&self, indices: &[usize]) -> Result<Vec<Image>> {
        let frame = |&index: &usize| self.frame(index);
        if self.frames.files().is_empty() {
            return indices.iter().map(frame).collect();
        }
        // Collected first, so that the error is that of the first frame to have one.
        indices.par_iter().map(frame).collect::<Vec<_>>().into_iter().collect()
    }

    /// Whether its frames are those of a video, which is slow to read out of order.
    pub fn is_video(&self) -> bool {
        self.frames.is_video()
    }

    /// The indices of its frames, in order of time.
    pub fn frames_by_time(&self) -> Vec<usize> {
        let mut order = Vec::from_iter(0..self.exposures.len());
        order.sort_by_key(|&frame| self.exposures[frame].start);
        order
    }

    /// The image files that the frames are read from.
    pub fn frame_files(&self) -> impl Iterator<Item = &Path> {
        self.frames.files().iter().map(PathBuf::as_path)
    }

    /// All the files that it is read from.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.tables.iter().chain(self.frames.files()).map(PathBuf::as_path)
    }

    /// A time as exact text, in the unit and on the clock of the frames' own times.
    pub fn format_time(&self, t: i64) -> String {
        clock::format(t, self.unit)
    }
}

impl fmt::Debug for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { path, size, sensor, exposures, events, warnings, .. } = self;
        write!(f, "{}: {} frames of {size}, {events:?} on {sensor}, {warnings:?}", path.display(), exposures.len())
    }
}
