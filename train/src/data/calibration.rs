//! The contrast threshold and the time offset of a whole recording, from a few of its frames.
//!
//! In each result, the outer error is that of reading a file.

use std::cmp::Reverse;

use evsharp::{Capture, OffsetSearch, Span};
use evsharp_io::{Image, Recording};
use rayon::prelude::*;

/// How many pairs of frames the offset is measured on.
const OFFSET_PAIRS: usize = 6;
/// Pairs are measured side by side as long as they have no more events than this together.
const EVENTS_AT_ONCE: usize = 2_000_000;

/// [`evsharp::estimate_threshold`] on the frames that are worth decoding.
pub fn measure_threshold(recording: &Recording) -> evsharp_io::Result<evsharp::Result<Option<f32>>> {
    let Recording { size, colour, sensor, exposures, .. } = recording;
    let chosen = evsharp::busiest_frames(exposures, &recording.events.counts(exposures));
    let frames = recording.frames(&chosen)?;

    // Those of the frames, and those between any two that are consecutive.
    let (mut events, mut reached) = (Vec::new(), None);
    for exposure in chosen.iter().map(|&index| exposures[index]) {
        let lies_between = |end: i64| exposures.iter().any(|other| end <= other.start && other.start < exposure.start);
        let start = reached.filter(|&end| !lies_between(end)).unwrap_or(exposure.start);
        events.extend_from_slice(&recording.events.during(Span::new(start, exposure.end.max(start)))?);
        reached = Some(exposure.end.max(start));
    }
    let capture = |(frame, index): (_, usize)| Capture { frame: Image::samples(frame), exposure: exposures[index] };
    let captures = Vec::from_iter(frames.iter().zip(chosen).map(capture));
    Ok(evsharp::estimate_threshold(*size, *colour, *sensor, &captures, &events))
}

/// The microseconds by which the events lag the frames, if that is clear. See [`OffsetSearch`].
pub fn measure_time_offset(recording: &Recording) -> evsharp_io::Result<evsharp::Result<Option<i64>>> {
    let Recording { size, colour, sensor, exposures, events, .. } = recording;
    let pairs = Vec::from_iter(recording.frames_by_time().array_windows().copied());
    let spans =
        Vec::from_iter(pairs.iter().map(|&[first, second]| Span::new(exposures[first].start, exposures[second].end)));
    let counts = events.counts(&spans);
    // The busiest in each stretch that holds an equal share of the events.
    let (total, mut before, mut stretches) = (counts.iter().sum::<usize>(), 0, [const { Vec::new() }; OFFSET_PAIRS]);
    for (index, &count) in counts.iter().enumerate().filter(|(_, count)| **count > 0) {
        stretches[(before + count / 2) * OFFSET_PAIRS / total].push(index);
        before += count;
    }
    let chosen = Vec::from_iter(
        stretches.iter().filter_map(|stretch| stretch.iter().copied().min_by_key(|&index| Reverse(counts[index]))),
    );

    let periods =
        chosen.iter().map(|&index| pairs[index].map(|frame| exposures[frame].start)).map(|[a, b]| b.abs_diff(a));
    let period = periods.min().unwrap_or(0);
    let new_search = || OffsetSearch::new(*size, *colour, *sensor, period);
    let around =
        |index: usize| Span::new(spans[index].start - OffsetSearch::REACH, spans[index].end + OffsetSearch::REACH);
    let measure = |&index: &usize| {
        let (frames, mut search) = (pairs[index], new_search());
        let images = recording.frames(&frames)?;
        let captures =
            [0, 1].map(|which| Capture { frame: images[which].samples(), exposure: exposures[frames[which]] });
        Ok(search.add(captures, &events.during(around(index))?).map(|()| search))
    };
    let busiest = events.counts(&Vec::from_iter(chosen.iter().copied().map(around))).into_iter().max().unwrap_or(0);
    let at_once = if recording.is_video() { 1 } else { (EVENTS_AT_ONCE / busiest.max(1)).max(1) };
    let mut search = new_search();
    for measured in chosen.chunks(at_once).flat_map(|group| group.par_iter().map(measure).collect::<Vec<_>>()) {
        match measured? {
            Ok(pair) => search.merge(pair),
            Err(error) => return Ok(Err(error)),
        }
    }
    Ok(Ok(search.lag()))
}
