//! Frames with their exposures, and the events beside them.
use crate::{Error, Image, ReadOptions, Result};
use evsharp_core::{Colour, Event, Size, Span};
use std::path::Path;
/// Frames with their exposures, and the events beside them.
#[derive(Debug)]
pub struct Recording {
    /// The size of every frame.
    pub size: Size,
    /// The colour of every frame.
    pub colour: Colour,
    /// The size of the event grid.
    pub sensor: Size,
    /// Each frame's exposure.
    pub exposures: Vec<Span>,
    /// Sorted by time, and all inside the sensor.
    pub events: Vec<Event>,
    /// What was repaired or dropped.
    pub warnings: Vec<String>,
}
impl Recording {
    /// Opens a folder or an `.npz` sample.
    pub fn open(path: impl AsRef<Path>, _options: &ReadOptions) -> Result<Recording> {
        Err(Error::at_line(path.as_ref(), 1, "recordings cannot be read yet"))
    }
    /// Decodes a frame.
    pub fn frame(&self, index: usize) -> Result<Image> {
        Image::read(index.to_string())
    }
    /// A time in the frame table's unit.
    pub fn format_time(&self, t: i64) -> String {
        t.to_string()
    }
}
