//! The time by which events lag frames.
//!
//! Two frames differ in log brightness as the events' mean level over their exposures does, but only if those
//! exposures are looked up at the right time. So the lag is the shift at which the two correlate best.
//! Their gradients are compared, since a blur's edges mark its ends in time, and its broad areas do not.

use evsharp_core::{Colour, Event, Size, Span};
use evsharp_models::Camera;

use super::{
    Capture, check_captures, gap_is_covered,
    observation::{Picture, wide_white},
    plane::Plane,
    sweep::Sweep,
};
use crate::{Error, Result};

/// The side of a cell, which averages noise away. A sensor of more than `MOST_CELLS` gets larger ones, to bound the cost.
const CELL_SIDE: usize = 3;
const MOST_CELLS: f64 = 60_000.0;
/// The correlation falls off over about a frame period, so a few steps in each find its peak.
const STEPS_PER_PERIOD: u64 = 6;
const LEAST_CORRELATION: f64 = 0.4;
/// How much lower the correlation must be without a shift.
const LEAST_LOSS: f64 = 0.012;
/// An event comes only once a whole threshold has been crossed, so even perfect ones trail the light by about their
/// spacing. SAN expects that. A lag of up to this many spacings needs a far larger loss to be believed.
const DOUBTFUL_SPACINGS: f64 = 1.8;
const CLEAR_LOSS: f64 = 0.08;
/// For the same reason, events that seem to lead need only a small one.
const LEAD_LOSS: f64 = 0.003;
/// In microseconds. This much of the trailing cannot be told from a sensor's latency, and counts as lag.
const LATENCY: f64 = 1500.0;
const SPACINGS_PER_PAIR: usize = 4096;

/// A search for the lag, which takes pairs of consecutive frames one at a time. Times are microseconds.
///
/// A few pairs from all over a recording are enough, and guard against a part whose events are missing.
#[derive(Debug)]
pub struct OffsetSearch {
    camera: Camera,
    step: i64,
    /// For each pair, its correlation at each shift.
    curves: Vec<Vec<f64>>,
    /// Times from an event to its pixel's next of the same polarity.
    spacings: Vec<u64>,
}

impl OffsetSearch {
    /// The largest lag that is found, either way.
    pub const REACH: i64 = 50_000;

    /// For frames that come about every `period`.
    pub fn new(frame: Size, colour: Colour, sensor: Size, period: u64) -> Self {
        let step = (period / STEPS_PER_PERIOD).clamp(100, 2000) as i64;
        Self { camera: Camera { frame, colour, sensor }, step, curves: Vec::new(), spacings: Vec::new() }
    }

    /// Adds two frames. `events` are sorted by time, and reach [`OffsetSearch::REACH`] beyond both exposures.
    ///
    /// # Errors
    /// As [`estimate_threshold`](super::estimate_threshold), but for the polarity.
    pub fn add(&mut self, captures: [Capture<'_>; 2], events: &[Event]) -> Result<()> {
        let Camera { frame, colour, sensor } = self.camera;
        check_captures(frame, colour, sensor, &captures)?;
        if !events.is_sorted_by_key(|event| event.t) {
            return Err(Error::Unsorted);
        }
        let exposures @ [first, second] = captures.map(|capture| capture.exposure);
        let both = Span::new(first.start, second.end.max(first.start));
        let Some((earliest, latest)) =
            events.first().zip(events.last()).filter(|_| gap_is_covered(first, second, events))
        else {
            return Ok(());
        };
        events.iter().try_for_each(|event| event.pixel(sensor).map(drop))?;
        let side = CELL_SIDE.max((sensor.area() as f64 / MOST_CELLS).sqrt().ceil() as usize);
        let cells = Size::new(sensor.width.div_ceil(side), sensor.height.div_ceil(side));
        let white = wide_white(&captures);
        let [before, after] = captures.map(|capture| Picture::new(self.camera, capture.frame, white, cells));
        let change = Plane::from_fn(cells, |at| after.log_frame[at] - before.log_frame[at]).smoothed();

        let (mut sweep, weights) = (Sweep::new(exposures, events, sensor, cells), before.weights_with(&after));
        // A shift that leaves half of the pair without events may correlate by chance.
        let is_covered = |shift: i64| (earliest.t..=latest.t).contains(&both.time_at(0.5).saturating_add(shift));
        let at = |shift| {
            if is_covered(shift) { correlation(&sweep.level_change(shift).smoothed(), &change, &weights) } else { 0.0 }
        };
        let curve = (-self.steps()..=self.steps()).map(|step| step * self.step).map(at).collect();
        self.curves.push(curve);
        self.spacings.extend(spacings(both.select(events), sensor));
        Ok(())
    }

    /// Takes over the pairs of a search that was made with the same arguments, as one on another thread may be.
    ///
    /// # Panics
    /// If it was not.
    pub fn merge(&mut self, mut other: Self) {
        assert_eq!((self.camera, self.step), (other.camera, other.step), "the searches differ");
        self.curves.append(&mut other.curves);
        self.spacings.append(&mut other.spacings);
    }

    /// How much to take from the events' times, or `None` unless that is clearly better than nothing.
    pub fn lag(&self) -> Option<i64> {
        let (none, count) = (self.steps() as usize, self.curves.len());
        let mean = |at: usize| self.curves.iter().map(|curve| curve[at]).sum::<f64>() / count as f64;
        // A trough that is deeper than the peak comes from inverted polarity.
        let best = (0..=2 * none).max_by(|&a, &b| mean(a).abs().total_cmp(&mean(b).abs()))?;
        if !(0 < best && best < 2 * none && mean(best) >= LEAST_CORRELATION) {
            return None;
        }
        // The top of the parabola through three steps.
        let [before, peak, after] = [best - 1, best, best + 1].map(mean);
        let between = 0.5 * (before - after) / (before - 2.0 * peak + after).min(-f64::MIN_POSITIVE);
        let shift = (best as f64 - none as f64 + between) * self.step as f64;

        let mut spacings = self.spacings.clone();
        spacings.sort_unstable();
        let spacing = spacings.get(spacings.len() / 2).map_or(0.0, |&median| median as f64);
        let needed = match shift {
            ..0.0 => LEAD_LOSS,
            _ if shift < DOUBTFUL_SPACINGS * spacing => CLEAR_LOSS,
            _ => LEAST_LOSS,
        };
        let agreeing = self.curves.iter().filter(|curve| curve[best] > curve[none]).count();
        let trailing = (spacing - LATENCY).clamp(0.0, shift.abs() / 2.0);
        (mean(none) <= peak - needed && 2 * agreeing > count).then(|| (shift - trailing).round() as i64)
    }

    fn steps(&self) -> i64 {
        Self::REACH / self.step
    }
}

/// Some of the times from an event to its pixel's next, where that has the same polarity.
fn spacings(events: &[Event], sensor: Size) -> impl Iterator<Item = u64> {
    let mut latest = vec![None::<(i64, bool)>; sensor.area()];
    let spacing = move |event: &Event| {
        let pixel = usize::from(event.y) * sensor.width + usize::from(event.x);
        let (t, brighter) = latest[pixel].replace((event.t, event.brighter))?;
        (brighter == event.brighter).then(|| event.t.abs_diff(t))
    };
    events.iter().filter_map(spacing).step_by(events.len() / SPACINGS_PER_PAIR + 1)
}

/// That of the two planes' gradients. It is zero if either is flat.
fn correlation(levels: &Plane, change: &Plane, weights: &Plane) -> f64 {
    let (width, mut sums) = (levels.size.width, [0.0; 3]);
    for first in (0..levels.size.area() - width).step_by(width) {
        // Each cell of a row but the last, and its neighbours across and down.
        let cells = |plane| Plane::row_of(plane, first, width - 1);
        let neighbours = |plane| [1, width].map(|step| Plane::row_of(plane, first + step, width - 1));
        for (next_levels, next_change) in neighbours(levels).into_iter().zip(neighbours(change)) {
            let mut row = [0.0_f32; 3];
            let [xs, ys] =
                [(next_levels, levels), (next_change, change)].map(|(next, plane)| next.iter().zip(cells(plane)));
            for (((next_x, x), (next_y, y)), weight) in xs.zip(ys).zip(cells(weights)) {
                let (x, y) = (next_x - x, next_y - y);
                row = [row[0] + weight * x * x, row[1] + weight * x * y, row[2] + weight * y * y];
            }
            sums = [0, 1, 2].map(|term| sums[term] + f64::from(row[term]));
        }
    }
    let [xx, xy, yy] = sums;
    // What is left of events that cancel is rounding.
    if xx > 1e-6 && yy > 0.0 { xy / (xx * yy).sqrt() } else { 0.0 }
}
