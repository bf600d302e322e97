//! What the user can say about a recording where its files do not.

use std::{fmt, str::FromStr};

use evsharp_core::Size;

/// Settles what a folder's tables leave open. An `.npz` sample leaves nothing open and takes no options.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// The size of the event grid (`--sensor`).
    pub sensor: Option<Size>,
    /// The unit of time in each table whose header does not name one (`--time-unit`).
    pub time_unit: Option<TimeUnit>,
    /// The order of the event table's columns (`--columns`). It overrides a header.
    pub columns: Option<ColumnOrder>,
    /// Part of the name of the camera, topic or group to read, in a file that has several (`--stream`).
    pub stream: Option<String>,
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
