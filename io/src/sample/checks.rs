//! Signs that a sample's keys contradict each other. The format converts nothing, so they would pass unseen.

use std::cell::LazyCell;

use evsharp_core::{Event, Size, Span};

use crate::{
    Image,
    clock::{self, FEW_EVENTS, SOME_OVERLAP},
    error::Parsed,
    grid::{Change, Extent, Point, SLIGHTLY, infer},
};

/// Refuses event times, as stored, that are in another unit than the exposures or on another clock.
pub(super) fn times(times: impl Iterator<Item = f64> + Clone, exposures: &[Span]) -> Parsed<()> {
    let (count, first, last) = times
        .clone()
        .fold((0, f64::INFINITY, f64::NEG_INFINITY), |(count, first, last), t| (count + 1, first.min(t), last.max(t)));
    let exposed = clock::hull(exposures);
    let (start, end) = (exposed.start as f64, exposed.end as f64);
    let share = |factor: f64| {
        let (first, last) = (first * factor, last * factor);
        (end.min(last) - start.max(first)) / (end.max(last) - start.min(first))
    };
    let fits_in_another_unit = [1e-9, 1e-6, 1e-3, 1e3, 1e6, 1e9].into_iter().any(|f| share(f) >= SOME_OVERLAP);
    let is_cut_flat = last.abs() < 1.0 || (exposures[0].duration() as f64) < clock::STEPS_PER_EXPOSURE;
    let cause = if is_cut_flat && times.into_iter().any(|t| t.fract() != 0.0) {
        "the times look like seconds, but a sample's times are cut to integers"
    } else if count >= FEW_EVENTS && share(1.0) < SOME_OVERLAP && fits_in_another_unit {
        "they seem to be in different units"
    } else if count > 0 && (last.trunc() < start || first.trunc() > end) {
        return Err(clock::different_clocks(&format!("{first} to {last}"), &exposed.to_string()));
    } else {
        return Ok(());
    };
    Err(format!(
        "the events run from {first} to {last} and the exposures from {exposed}: {cause}; store both in microseconds"
    ))
}

/// Refuses a `scale` that the events and the frames both show to be too small, and warns of one that is in doubt.
pub(super) fn scale_factor(scale: f64, sensor: Size, frames: [&Image; 2], events: &[Event]) -> Parsed<Vec<String>> {
    let frame = frames[0].size;
    let mut warnings = Vec::new();
    let leaves_over = |side: usize, pixels: usize| side as f64 - pixels as f64 * scale >= 0.5;
    if leaves_over(frame.width, sensor.width) || leaves_over(frame.height, sensor.height) {
        warnings.push(format!(
            "frames of {frame} do not divide by scale_factor {scale}, so the {sensor} sensor is stretched over them"
        ));
    }
    let points = events.iter().map(Point::from);
    let change = LazyCell::new(|| Change::between(frames[0], frames[1], points.clone()));
    let favours = |grid, rival, margin| change.as_ref().is_some_and(|change| change.favours(grid, rival, margin));
    // The size is stated, so only a definite other answer counts against it.
    let shown = infer::sensor(
        &Extent::of(points.clone().map(|point| (point, 1)), sensor, 1.0),
        sensor,
        favours,
        &mut Vec::new(),
    )
    .unwrap_or(sensor);
    let gives_shown = |ratio: &usize| shown == Size::new(frame.width / ratio, frame.height / ratio);
    if let Some(ratio) = (2..=16).find(gives_shown).filter(|_| shown != sensor) {
        let doubt = format!(
            "scale_factor {scale} makes a sensor of {sensor}, but the events keep to {shown}, as if it were {ratio}"
        );
        if favours(shown, sensor, SLIGHTLY) {
            return Err(format!("{doubt}, and the frames bear that out; correct scale_factor"));
        }
        warnings.push(doubt);
    }
    Ok(warnings)
}
