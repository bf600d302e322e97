//! The time by which events lag frames.
//!
//! Two frames differ in log brightness as the events' mean level over their exposures does, but only if those
//! exposures are looked up at the right time. So the lag is the shift at which the two correlate best.

use evsharp_core::{Colour, Event, Size, Span};
use evsharp_models::Camera;

use super::{
    Capture, check_captures, gap_is_covered,
    observation::{Picture, wide_white},
    plane::Plane,
};
use crate::{Error, Result};

/// Pooling to about this many cells bounds the cost, and averages noise away.
const CELLS: f64 = 20_000.0;
/// The correlation falls off over about a frame period, so a few steps in each find its peak.
const STEPS_PER_PERIOD: u64 = 6;
const LEAST_CORRELATION: f64 = 0.4;
/// A shift must leave this much less of the change unexplained than none does.
const LEAST_GAIN: f64 = 1.1;

/// A search for the lag, which takes pairs of consecutive frames one at a time. Times are microseconds.
///
/// A few pairs from all over a recording are enough, and guard against a part whose events are missing.
#[derive(Debug)]
pub struct OffsetSearch {
    camera: Camera,
    step: i64,
    /// For each pair, its correlation at each shift.
    curves: Vec<Vec<f64>>,
}

impl OffsetSearch {
    /// The largest lag that is found, either way.
    pub const REACH: i64 = 50_000;

    /// For frames that come about every `period`.
    pub fn new(frame: Size, colour: Colour, sensor: Size, period: u64) -> Self {
        let step = (period / STEPS_PER_PERIOD).clamp(100, 2000) as i64;
        Self { camera: Camera { frame, colour, sensor }, step, curves: Vec::new() }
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
        if events.is_empty() || !gap_is_covered(first, second, events) {
            return Ok(());
        }
        let side = (sensor.area() as f64 / CELLS).sqrt().ceil() as usize;
        let cells = Size::new(sensor.width.div_ceil(side), sensor.height.div_ceil(side));
        let white = wide_white(&captures);
        let [before, after] = captures.map(|capture| Picture::new(self.camera, capture.frame, white, cells));
        let change = Plane::from_fn(cells, |at| after.log_frame[at] - before.log_frame[at]);

        let (mut sweep, weights) = (Sweep::new(exposures, events, sensor, cells), before.weights_with(&after));
        let shifts = (-self.steps()..=self.steps()).map(|step| step * self.step);
        let curve = shifts.map(|shift| Ok(correlation(sweep.level_change(shift)?, &change, &weights)));
        self.curves.push(curve.collect::<Result<_>>()?);
        Ok(())
    }

    /// How much to take from the events' times, or `None` unless that is clearly better than nothing.
    pub fn lag(&self) -> Option<i64> {
        let (none, count) = (self.steps() as usize, self.curves.len());
        let mean = |at: usize| (self.curves.iter().map(|curve| curve[at]).sum::<f64>() / count as f64).abs();
        let best =
            (0..=2 * none).max_by(|&a, &b| mean(a).total_cmp(&mean(b))).filter(|&best| 0 < best && best < 2 * none)?;
        let [before, peak, after] = [best - 1, best, best + 1].map(mean);
        let agreeing = self.curves.iter().filter(|curve| curve[best].abs() > curve[none].abs()).count();
        let is_clear = peak >= LEAST_CORRELATION && 1.0 - mean(none).powi(2) >= LEAST_GAIN * (1.0 - peak * peak);
        // The top of the parabola through the three.
        let between = 0.5 * (before - after) / (before - 2.0 * peak + after).min(-f64::MIN_POSITIVE);
        (is_clear && 2 * agreeing > count)
            .then(|| ((best as f64 - none as f64 + between) * self.step as f64).round() as i64)
    }

    fn steps(&self) -> i64 {
        Self::REACH / self.step
    }
}

/// Each cell's mean level over the second exposure less that over the first, as both slide later.
///
/// A mean level is the difference of two integrals of the level, and between events each of the four grows linearly.
struct Sweep<'a> {
    /// For each end of an exposure: its time, its factor, and the events that it has yet to pass.
    ends: [(i64, f64, &'a [Event]); 4],
    sensor: Size,
    /// The cell of each column, and the first cell of each row.
    columns: Vec<usize>,
    rows: Vec<usize>,
    /// Each cell's value at no shift, and its growth with the shift.
    lines: Vec<[f64; 2]>,
}

impl<'a> Sweep<'a> {
    fn new([first, second]: [Span; 2], events: &'a [Event], sensor: Size, cells: Size) -> Self {
        let ends = [(first, -1.0), (second, 1.0)].map(|(exposure, sign)| {
            let (end, factor) =
                (exposure.end.max(exposure.start.saturating_add(1)), sign / exposure.duration().max(1) as f64);
            [(exposure.start, -factor, events), (end, factor, events)]
        });
        let cell = |at: usize, from: usize, to: usize| (2 * at + 1) * to / (2 * from);
        Self {
            ends: [ends[0][0], ends[0][1], ends[1][0], ends[1][1]],
            sensor,
            columns: (0..sensor.width).map(|x| cell(x, sensor.width, cells.width)).collect(),
            rows: (0..sensor.height).map(|y| cell(y, sensor.height, cells.height) * cells.width).collect(),
            lines: vec![[0.0; 2]; cells.area()],
        }
    }

    /// Each `shift` must be larger than the last.
    fn level_change(&mut self, shift: i64) -> Result<impl Iterator<Item = f32>> {
        for (time, factor, ahead) in &mut self.ends {
            let passed;
            (passed, *ahead) = ahead.split_at(ahead.partition_point(|event| event.t < time.saturating_add(shift)));
            for event in passed {
                event.pixel(self.sensor)?;
                let step = *factor * f64::from(2 * i8::from(event.brighter) - 1);
                let [value, growth] =
                    &mut self.lines[self.rows[usize::from(event.y)] + self.columns[usize::from(event.x)]];
                (*value, *growth) = (*value + step * time.saturating_sub(event.t) as f64, *growth + step);
            }
        }
        Ok(self.lines.iter().map(move |[value, growth]| (value + growth * shift as f64) as f32))
    }
}

/// Zero if either does not vary.
fn correlation(xs: impl Iterator<Item = f32>, ys: &Plane, weights: &Plane) -> f64 {
    let mut sums = [0.0; 6];
    for ((x, &y), &weight) in xs.zip(&ys.values).zip(&weights.values) {
        let terms = [1.0, x, y, x * x, x * y, y * y];
        sums = std::array::from_fn(|at| sums[at] + f64::from(weight * terms[at]));
    }
    let [total, x, y, xx, xy, yy] = sums;
    let [spread_x, spread_y] = [xx - x * x / total, yy - y * y / total];
    // What is left of a constant is rounding.
    if spread_x > 1e-5 * xx + 1e-9 && spread_y > 1e-5 * yy {
        (xy - x * y / total) / (spread_x * spread_y).sqrt()
    } else {
        0.0
    }
}
