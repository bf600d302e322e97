//! What the user can say about a recording where its files do not.

use std::{fmt, path::PathBuf, str::FromStr};

use evsharp_core::Size;

use crate::{Crop, Homography, clock, text::Decimal};

/// Settles what a recording's files leave open. An `.npz` sample leaves nothing open and takes no options.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ReadOptions {
    /// Where the events are (`--events`).
    pub events: Option<PathBuf>,
    /// Where the frames are: a folder of images, a table that lists them, a video or a camera's file (`--frames`).
    pub frames: Option<PathBuf>,
    /// Part of the name of the camera, topic or group to read, in a file that has several (`--stream`).
    pub stream: Option<String>,
    /// The size of the event grid (`--sensor`).
    pub sensor: Option<Size>,
    /// The unit of time in each table whose header does not name one (`--time-unit`).
    pub time_unit: Option<TimeUnit>,
    /// The order of the event table's columns (`--columns`). It overrides a header.
    pub columns: Option<ColumnOrder>,
    /// A table of the frames' exposures or timestamps (`--times`).
    pub times: Option<PathBuf>,
    /// How long each frame was exposed, in microseconds, where it has only a timestamp (`--exposure`).
    pub exposure: Option<u64>,
    /// Where that timestamp lies in the exposure (`--stamp`).
    pub stamp: Option<Stamp>,
    /// The trigger edge that begins an exposure (`--trigger-edge`).
    pub trigger_edge: Option<Edge>,
    /// The input whose triggers mark the exposures (`--trigger-channel`).
    pub trigger_channel: Option<u8>,
    /// Frame `i` has the trigger pulse `i + pulse_offset` (`--pulse-offset`).
    pub pulse_offset: Option<i64>,
    /// How many microseconds to take from the events' times, to put them on the frames' clock (`--time-offset`).
    pub time_offset: Option<i64>,
    /// The map from the events' pixels to those of the frames before any crop (`--homography`).
    pub homography: Option<Homography>,
    /// The part of the sensor that the frames show (`--crop-events`).
    pub crop_events: Option<Crop>,
    /// The part of the frames to keep (`--crop-frames`).
    pub crop_frames: Option<Crop>,
    /// Whether to keep the events of hot pixels (`--keep-hot-pixels`).
    pub keep_hot_pixels: bool,
    /// Up to this many events are kept in memory, and more are read again when needed. The default is a million.
    pub events_in_memory: Option<usize>,
}

impl ReadOptions {
    /// The time offset, within the range of times.
    pub(crate) fn lag(&self) -> i64 {
        self.time_offset.unwrap_or(0).clamp(-clock::LIMIT, clock::LIMIT)
    }
}

/// Where a frame's one timestamp lies in its exposure. Parses from `start`, `middle` or `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stamp {
    /// The shutter opens.
    Start,
    /// Halfway.
    Middle,
    /// The shutter closes.
    End,
}

impl Stamp {
    /// How much of an exposure lies before it.
    pub(crate) fn time_before(self, exposure: i64) -> i64 {
        match self {
            Self::Start => 0,
            Self::Middle => exposure / 2,
            Self::End => exposure,
        }
    }
}

impl FromStr for Stamp {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().to_lowercase().as_str() {
            "start" | "begin" => Ok(Self::Start),
            "middle" | "mid" | "centre" | "center" => Ok(Self::Middle),
            "end" => Ok(Self::End),
            _ => Err("a timestamp is at the start, middle or end".into()),
        }
    }
}

/// The direction of a trigger edge. Parses from `rising` or `falling`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edge {
    /// From low to high.
    Rising,
    /// From high to low.
    Falling,
}

impl FromStr for Edge {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().to_lowercase().as_str() {
            "rising" => Ok(Self::Rising),
            "falling" => Ok(Self::Falling),
            _ => Err("an edge is rising or falling".into()),
        }
    }
}

/// A time such as `5ms`, `-0.25s` or `0`, in microseconds. Any but zero needs its unit.
pub fn parse_time(text: &str) -> Result<i64, String> {
    let (number, unit) = text.trim().split_at(text.trim().trim_end_matches(char::is_alphabetic).len());
    match (Decimal::parse(number.trim().as_bytes(), true), unit.parse()) {
        (Some(zero), _) if zero == Decimal::default() && unit.is_empty() => Ok(0),
        (Some(number), Ok(unit)) => number.to_microseconds(unit).ok_or_else(|| "that time is too large".into()),
        _ => Err("a time is a number and its unit, which is s, ms, us or ns, as in 5ms".into()),
    }
}

/// The unit of a table's times. Parses from `s`, `ms`, `us` or `ns`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeUnit {
    /// `s`
    Seconds,
    /// `ms`
    Milliseconds,
    /// `us`
    Microseconds,
    /// `ns`
    Nanoseconds,
}

impl TimeUnit {
    pub(crate) const ALL: [Self; 4] = [Self::Seconds, Self::Milliseconds, Self::Microseconds, Self::Nanoseconds];

    /// The microseconds in one.
    pub(crate) fn microseconds(self) -> f64 {
        10_f64.powi(self.exponent())
    }

    /// One unit is ten to this power microseconds.
    pub(crate) const fn exponent(self) -> i32 {
        match self {
            Self::Seconds => 6,
            Self::Milliseconds => 3,
            Self::Microseconds => 0,
            Self::Nanoseconds => -3,
        }
    }
}

impl FromStr for TimeUnit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().to_lowercase().as_str() {
            "s" | "sec" | "secs" | "seconds" => Ok(Self::Seconds),
            "ms" | "msec" | "millis" | "milliseconds" => Ok(Self::Milliseconds),
            "us" | "\u{b5}s" | "\u{3bc}s" | "usec" | "micros" | "microseconds" => Ok(Self::Microseconds),
            "ns" | "nsec" | "nanos" | "nanoseconds" => Ok(Self::Nanoseconds),
            _ => Err("the unit of time must be s, ms, us or ns".into()),
        }
    }
}

impl fmt::Display for TimeUnit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Seconds => "s",
            Self::Milliseconds => "ms",
            Self::Microseconds => "us",
            Self::Nanoseconds => "ns",
        })
    }
}

/// Where an event table keeps each field. Parses from a list such as `x,y,t,p`, with `_` for a column to skip.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ColumnOrder {
    pub(crate) t: usize,
    pub(crate) x: usize,
    pub(crate) y: usize,
    pub(crate) p: usize,
}

impl Default for ColumnOrder {
    fn default() -> Self {
        Self { t: 0, x: 1, y: 2, p: 3 }
    }
}

impl FromStr for ColumnOrder {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.to_lowercase();
        let names: Vec<_> = text.split(',').map(str::trim).collect();
        let named = names.iter().filter(|&&name| name != "_").count();
        match ["t", "x", "y", "p"].map(|wanted| names.iter().position(|&name| name == wanted)) {
            [Some(t), Some(x), Some(y), Some(p)] if named == 4 => Ok(Self { t, x, y, p }),
            _ => Err("name t, x, y and p once each, as in x,y,t,p, with _ for a column to skip".into()),
        }
    }
}
