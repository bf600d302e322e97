//! Events and spans of time.

use core::fmt;

use crate::{Error, Result, Size};

/// One pixel's report that its brightness changed by the sensor's contrast threshold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event {
    /// The time, in the same unit as the exposures. Recordings use microseconds.
    pub t: i64,
    /// The column, from the left.
    pub x: u16,
    /// The row, from the top.
    pub y: u16,
    /// The polarity: true if the pixel got brighter.
    pub brighter: bool,
}

impl Event {
    /// For back ends: the position of its pixel among the sensor's, row by row.
    #[inline]
    pub fn pixel(&self, sensor: Size) -> Result<usize> {
        let (x, y) = (usize::from(self.x), usize::from(self.y));
        if x < sensor.width && y < sensor.height {
            Ok(y * sensor.width + x)
        } else {
            Err(Error::EventOutsideSensor { x: self.x, y: self.y, sensor })
        }
    }

    /// For back ends: twice its time since `exposure` began, plus one if it is brighter.
    #[inline]
    pub fn tick(&self, exposure: Span) -> u64 {
        self.t.abs_diff(exposure.start) << 1 | u64::from(self.brighter)
    }
}

/// The times from `start` up to but not including `end`. Equal ends make an instant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    /// The first time inside the span.
    pub start: i64,
    /// The first time after it.
    pub end: i64,
}

impl Span {
    /// The span from `start` to `end`.
    pub const fn new(start: i64, end: i64) -> Self {
        Self { start, end }
    }

    /// The instant `t`: as a target, a sharp frame.
    pub const fn at(t: i64) -> Self {
        Self { start: t, end: t }
    }

    /// The distance between the ends.
    pub const fn duration(self) -> u64 {
        self.end.abs_diff(self.start)
    }

    /// Whether an event at time `t` belongs to the span.
    pub const fn contains(self, t: i64) -> bool {
        self.start <= t && t < self.end
    }

    /// Whether `inner` runs forwards and lies within this span, ends included.
    pub const fn encloses(self, inner: Span) -> bool {
        self.start <= inner.start && inner.start <= inner.end && inner.end <= self.end
    }

    /// For back ends: fails unless this can be an exposure.
    pub fn check_exposure(self) -> Result<()> {
        if self.start <= self.end && self.duration() < 1 << 48 { Ok(()) } else { Err(Error::Exposure(self)) }
    }

    /// For back ends: the ends of a target within this exposure, as times since it began.
    pub fn locate(self, target: Span) -> Result<(u64, u64)> {
        if !self.encloses(target) {
            return Err(Error::Target { target, exposure: self });
        }
        Ok((target.start.abs_diff(self.start), target.end.abs_diff(self.start)))
    }

    /// The time nearest to `position`, where 0 is the start and 1 the end.
    pub fn time_at(self, position: f64) -> i64 {
        self.start.saturating_add(libm::round(self.duration() as f64 * position) as i64)
    }

    /// The part of `events`, which are sorted by time, that belongs to the span.
    pub fn select(self, events: &[Event]) -> &[Event] {
        let from_start = &events[events.partition_point(|event| event.t < self.start)..];
        &from_start[..from_start.partition_point(|event| event.t < self.end)]
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} to {}", self.start, self.end)
    }
}
