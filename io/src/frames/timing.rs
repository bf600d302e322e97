//! When frames were taken, from how their source has it to exposures in microseconds.

use std::path::PathBuf;

use evsharp_core::Span;

use super::median;
use crate::{ReadOptions, TimeUnit, clock, error::Parsed, text::Decimal};

const NO_EXPOSURE: &str = "each frame has one time and no exposure. How long is the exposure, and is the time its \
    start, middle or end? Say so, as in --exposure 5ms --stamp middle, or give both ends, as file,start,end";

pub(crate) struct Timing {
    /// Each frame's start and end, or its stamp twice. There is at least one.
    pub(crate) spans: Vec<[Decimal; 2]>,
    pub(crate) are_stamps: bool,
    /// If the format or the file settles it.
    pub(crate) unit: Option<TimeUnit>,
    /// The file that they come from.
    pub(crate) path: PathBuf,
}

impl Timing {
    pub(super) fn in_microseconds(spans: impl Iterator<Item = Span>, are_stamps: bool, path: PathBuf) -> Self {
        let spans = spans.map(|span| [span.start, span.end].map(Decimal::whole)).collect();
        Self { spans, are_stamps, unit: Some(TimeUnit::Microseconds), path }
    }

    /// The usual exposure, in the times' own unit. It is zero for stamps.
    pub(crate) fn duration(&self) -> f64 {
        median(self.spans.iter().map(|[start, end]| end.minus(*start))).unwrap_or(0.0)
    }

    /// The usual time from one frame to the next, in the times' own unit.
    pub(crate) fn period(&self) -> Option<f64> {
        median(self.spans.array_windows().map(|[a, b]| b[0].minus(a[0]).abs())).filter(|&period| period > 0.0)
    }

    /// Fails unless the options say just what the source leaves open.
    pub(crate) fn check(&self, options: &ReadOptions) -> Parsed<()> {
        match (self.are_stamps, options.exposure, options.stamp) {
            (true, Some(_), Some(_)) | (true, Some(0), None) | (false, None, None) => Ok(()),
            (true, ..) => Err(NO_EXPOSURE.into()),
            (false, ..) => Err("it has both ends of each exposure, so --exposure and --stamp do not apply".into()),
        }
    }

    pub(crate) fn exposures(&self, unit: TimeUnit, options: &ReadOptions) -> Parsed<Vec<Span>> {
        let length = options.exposure.unwrap_or(0).min(clock::LIMIT as u64) as i64;
        let before = options.stamp.map_or(0, |stamp| stamp.time_before(length));
        if let Some(period) = self.period().map(|period| period * unit.microseconds())
            && length as f64 > 1.05 * period
        {
            return Err(format!(
                "an exposure of {length} us is longer than the {period:.0} us between frames, whose times were read \
                 as {unit}; check --exposure and --time-unit"
            ));
        }
        let exposure = |&[start, end]: &[Decimal; 2]| {
            let span = Span::new(clock::microseconds(start, unit)?, clock::microseconds(end, unit)?);
            if span.duration() == 0 && start < end {
                return Err(format!("the exposure {start} to {end} {unit} is under a microsecond; check --time-unit"));
            }
            let [start, end] = [span.start - before, span.end + (length - before)];
            Ok(Span::new(start.max(-clock::LIMIT), end.min(clock::LIMIT)))
        };
        self.spans.iter().map(exposure).collect()
    }
}
