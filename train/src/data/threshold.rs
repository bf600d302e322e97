//! The contrast threshold of a whole recording.

use evsharp::Capture;
use evsharp_io::{Image, Recording};

/// [`evsharp::estimate_threshold`] on the frames that are worth decoding. The outer error is that of reading one.
pub fn measure_threshold(recording: &Recording) -> evsharp_io::Result<evsharp::Result<Option<f32>>> {
    let Recording { size, colour, sensor, exposures, events, .. } = recording;
    let chosen = evsharp::calibration_frames(exposures, events);
    let frames = chosen.iter().map(|&index| recording.frame(index)).collect::<Result<Vec<_>, _>>()?;
    let capture = |(frame, index): (_, usize)| Capture { frame: Image::samples(frame), exposure: exposures[index] };
    let captures = Vec::from_iter(frames.iter().zip(chosen).map(capture));
    Ok(evsharp::estimate_threshold(*size, *colour, *sensor, &captures, events))
}
