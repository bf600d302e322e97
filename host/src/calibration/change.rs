//! The threshold from two frames: their log brightness differs by the threshold times the change in mean level.

use evsharp_core::{Event, Size, Span};

use super::fit::Fit;
use super::levels::Levels;
use super::observation::Observation;
use super::plane::Plane;
use crate::Result;

/// Two consecutive frames with no events missing between them.
pub(super) struct Pair<'a> {
    first: &'a Observation,
    second: &'a Observation,
    level_change: Plane,
    weights: Plane,
}

/// The pairs among `observations`, which are in time order.
pub(super) fn linked_pairs<'a>(
    observations: &'a [Observation],
    sensor: Size,
    events: &[Event],
) -> Result<Vec<Pair<'a>>> {
    let neighbours = || observations.iter().zip(observations.iter().skip(1));
    let period = |(first, second): (&Observation, &Observation)| second.exposure.start.abs_diff(first.exposure.start);
    // Levels drift, and take longer to sum, across skipped frames.
    let shortest = neighbours().map(period).min().unwrap_or(0);
    neighbours()
        .filter(|&pair| period(pair) - shortest <= shortest / 2)
        .filter(|(first, second)| gap_is_covered(first.exposure, second.exposure, events))
        .map(|(first, second)| Pair::new(first, second, sensor, events))
        .collect()
}

/// Whether `events`, which are sorted by time, tell what happened between two exposures.
///
/// Some recordings keep only the events within exposures. That shows as a gap that is far quieter than they are.
pub fn gap_is_covered(first: Span, second: Span, events: &[Event]) -> bool {
    let gap = Span::new(first.end, second.start.max(first.end));
    let rate = |span: Span| span.select(events).len() as f64 / span.duration().max(1) as f64;
    gap.duration() <= first.duration() / 20 || rate(gap) >= 0.25 * rate(first).min(rate(second))
}

impl<'a> Pair<'a> {
    fn new(first: &'a Observation, second: &'a Observation, sensor: Size, events: &[Event]) -> Result<Self> {
        let cells = first.picture.log_frame.size;
        let (end, start) = (first.exposure.end, second.exposure.start);
        let gap = Levels::new(events, Span::new(end.min(start), end.max(start)), sensor, cells)?;
        // Where exposures overlap, the way from one's end to the other's start leads back in time.
        let direction = if end <= start { 1.0 } else { -1.0 };
        let level_change = Plane::from_fn(cells, |at| {
            first.levels.last[at] - first.levels.mean[at] + direction * gap.last[at] + second.levels.mean[at]
        });
        let weights = first.picture.weights_with(&second.picture);
        Ok(Self { first, second, level_change: level_change.smoothed(), weights })
    }

    pub fn fit(&self, threshold: f32) -> Fit {
        let (before, after) = (self.first.mean_log(threshold), self.second.mean_log(threshold));
        let log_change = Plane::from_fn(before.size, |at| after[at] - before[at]).smoothed();
        // A change common to all cells comes from gain, exposure time or unequal polarities.
        let (common_level, common_log) = (self.mean(&self.level_change), self.mean(&log_change));
        (0..before.size.area())
            .map(|at| Fit::point(self.level_change[at] - common_level, log_change[at] - common_log, self.weights[at]))
            .sum()
    }

    fn mean(&self, plane: &Plane) -> f32 {
        let (mut sum, mut total) = (0.0, f64::MIN_POSITIVE);
        for (&value, &weight) in plane.values.iter().zip(&self.weights.values) {
            sum += f64::from(weight * value);
            total += f64::from(weight);
        }
        (sum / total) as f32
    }
}
