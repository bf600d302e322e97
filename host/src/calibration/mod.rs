//! Estimates the sensor's contrast threshold and its lag from a recording, with no ground truth.
//!
//! Frames measure log brightness and events count thresholds, so the threshold is the slope between the two. `change`
//! finds it between consecutive frames, and `motion` within one frame.

mod change;
mod fit;
mod gauge;
mod levels;
mod motion;
mod observation;
mod offset;
mod plane;
mod sweep;

use std::cmp::Reverse;

use evsharp_core::{Colour, Event, Samples, Shape, Size, Span};

use evsharp_models::Camera;

pub use self::change::gap_is_covered;
use self::fit::Fit;
pub(crate) use self::gauge::Gauge;
use self::observation::Observation;
pub use self::offset::OffsetSearch;
use crate::{Error, Result, deblurrer::check_range};

/// How many frames an estimate looks at, which bounds its cost.
const MOST_FRAMES: usize = 4;
/// Far beyond any camera: a size read from a damaged file must not exhaust memory.
const MOST_SENSOR_PIXELS: usize = 1 << 26;
const MOST_FRAME_PIXELS: usize = 1 << 30;

/// A frame and the time during which it was exposed.
#[derive(Clone, Copy, Debug)]
pub struct Capture<'a> {
    /// Rows of pixels, with red, green and blue interleaved if there is colour.
    pub frame: Samples<'a>,
    /// When the shutter was open.
    pub exposure: Span,
}

/// The indices, in time order, of the frames that are worth decoding for [`estimate_threshold`].
///
/// They are at most four: the two pairs of consecutive frames with the most events. `events` are sorted by time.
pub fn calibration_frames(exposures: &[Span], events: &[Event]) -> Vec<usize> {
    busiest_frames(exposures, &Vec::from_iter(exposures.iter().map(|exposure| exposure.select(events).len())))
}

/// The same as [`calibration_frames`], from the number of events in each exposure.
pub fn busiest_frames(exposures: &[Span], counts: &[usize]) -> Vec<usize> {
    let mut by_time: Vec<usize> = (0..exposures.len().min(counts.len())).collect();
    by_time.sort_by_key(|&frame| exposures[frame].start);
    if by_time.len() <= MOST_FRAMES {
        return by_time;
    }
    let counts: Vec<usize> = by_time.iter().map(|&frame| counts[frame]).collect();
    let mut pairs: Vec<[usize; 2]> = (1..counts.len()).map(|second| [second - 1, second]).collect();
    pairs.sort_by_key(|&[first, second]| Reverse(counts[first] + counts[second]));
    let mut chosen = Vec::new();
    for pair in pairs {
        if chosen.len() < MOST_FRAMES && !pair.iter().any(|position| chosen.contains(position)) {
            chosen.extend(pair);
        }
    }
    chosen.sort_unstable();
    chosen.into_iter().map(|position| by_time[position]).collect()
}

/// The change in natural log brightness that one event stands for, or `None` if the recording holds no evidence.
///
/// Of many captures, only those that [`calibration_frames`] picks are read. `events` are sorted by time, and should
/// cover the gaps between exposures where the recording does.
///
/// # Errors
/// If a size is empty or absurd, a frame has the wrong number of samples or floats outside [0, 1], an exposure runs
/// backwards, the events are not sorted, or one that is read lies outside the sensor. Also if the frames show the
/// events' polarity to be inverted.
pub fn estimate_threshold(
    frame: Size,
    colour: Colour,
    sensor: Size,
    captures: &[Capture<'_>],
    events: &[Event],
) -> Result<Option<f32>> {
    check_captures(frame, colour, sensor, captures)?;
    if !events.is_sorted_by_key(|event| event.t) {
        return Err(Error::Unsorted);
    }
    let exposures: Vec<Span> = captures.iter().map(|capture| capture.exposure).collect();
    let chosen: Vec<_> = calibration_frames(&exposures, events).into_iter().map(|index| captures[index]).collect();
    let (camera, white) = (Camera { frame, colour, sensor }, observation::wide_white(&chosen));
    let observe = |&capture| Observation::new(camera, capture, white, events);
    let observations: Vec<_> = chosen.iter().map(observe).collect::<Result<_>>()?;
    let pairs = change::linked_pairs(&observations, sensor, events)?;

    let between = Fit::settle(|threshold| pairs.iter().map(|pair| pair.fit(threshold)).sum());
    let motions: Vec<_> = observations.iter().map(motion::Motion::new).collect();
    let within = Fit::settle(|threshold| motions.iter().map(|motion| motion.fit(threshold)).sum());
    match Fit::consensus(between.into_iter().chain(within)) {
        Some(slope) if slope < 0.0 => Err(Error::InvertedPolarity),
        // Fits of opposite signs can cancel.
        slope => Ok(slope.filter(|&slope| fit::PLAUSIBLE.contains(&slope.into()))),
    }
}

fn check_captures(frame: Size, colour: Colour, sensor: Size, captures: &[Capture<'_>]) -> Result<()> {
    let expected = Shape::new(1, frame, colour.channels());
    for (shape, most) in [(expected, MOST_FRAME_PIXELS), (Shape::new(1, sensor, 1), MOST_SENSOR_PIXELS)] {
        if !(1..=most).contains(&shape.width.saturating_mul(shape.height)) {
            return Err(evsharp_core::Error::Extent(shape).into());
        }
    }
    for &Capture { frame, exposure } in captures {
        if frame.count() != expected.elements() {
            return Err(evsharp_core::Error::Length { found: frame.count(), expected }.into());
        }
        check_range(frame)?;
        if exposure.end < exposure.start {
            return Err(evsharp_core::Error::Exposure(exposure).into());
        }
    }
    Ok(())
}
