//! What one step of reading gives.

use evsharp_core::{Colour, Event, Size, Span};

use super::Bookmark;
use crate::{grid::Point, text::Decimal};

/// The next part of a file, in the file's order. A file gives either `events` or `rows`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Batch {
    /// From a format whose times and coordinates are certain: microseconds, and pixels from the top left.
    pub events: Vec<Event>,
    /// From a table or an array.
    pub rows: Vec<EventRow>,
    /// The frames, which are not decoded yet.
    pub frames: Vec<FrameEntry>,
    /// The edges of external signals, on the events' clock.
    pub triggers: Vec<Trigger>,
    /// What was passed over, and where.
    pub warnings: Vec<String>,
}

impl Batch {
    /// About how many events a reader gives at once, where the file does not divide them itself. They stay in cache.
    pub(crate) const EVENTS: usize = 1 << 15;

    pub(super) fn clear(&mut self) {
        self.events.clear();
        self.rows.clear();
        self.frames.clear();
        self.triggers.clear();
        self.warnings.clear();
    }
}

/// An event as a table has it: the unit of its time and the grid of its place are not known yet.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct EventRow {
    pub(crate) t: Decimal,
    pub(crate) point: Point,
    pub(crate) brighter: bool,
}

impl EventRow {
    /// The time, to the precision of a float, then x and y, and whether the pixel got brighter.
    pub fn values(&self) -> (f64, f32, f32, bool) {
        (self.t.to_f64(), self.point.x, self.point.y, self.brighter)
    }
}

/// A frame within a camera's file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FrameEntry {
    /// When it was taken.
    pub time: FrameTime,
    /// Its width and height.
    pub size: Size,
    /// Its channels, once decoded.
    pub colour: Colour,
    /// The largest of its values if they have 16 bits, since cameras often use only the lower 10 or 12.
    pub brightest: Option<u16>,
    pub(crate) place: Bookmark,
}

/// What a file knows of a frame's time, in microseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameTime {
    /// Both ends of the exposure.
    Exposure(Span),
    /// One time, which may be anywhere in it.
    Stamp(i64),
}

/// An edge of an external signal, such as another camera's shutter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trigger {
    /// In microseconds.
    pub t: i64,
    /// The input that saw it.
    pub channel: u8,
    /// Whether the signal went up.
    pub rising: bool,
}
