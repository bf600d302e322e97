//! Setting events beside frames: one clock, and one view.

use evsharp_core::{Size, Span};

use crate::{
    Crop, Error, Events, Homography, ReadOptions, Recording, Result, TimeUnit, clock,
    error::{InFile, Parsed, about},
    events::{hot::HotPixels, placement::Placement, points_during},
    frames::{Frames, Timing},
    grid::{Change, Grid, Warp, same_aspect},
    sources::Sources,
    survey::Survey,
    units::Units,
};

/// `timing` is that of `frames`, which were taken from `sources`.
pub(crate) fn assemble(
    sources: Sources,
    mut frames: Frames,
    timing: &Timing,
    options: &ReadOptions,
) -> Result<Recording> {
    let Sources { path, events: mut survey, mut warnings, .. } = sources;
    timing.check(options).in_file(&timing.path)?;
    frames.crop =
        options.crop_frames.map(|crop| crop.within(frames.size, "--crop-frames")).transpose().in_file(&frames.path)?;

    let mut notes = Vec::new();
    let units = Units::settle(timing, &survey, options, &mut notes).map_err(|cause| survey.error(cause))?;
    let exposures = timing.exposures(units.frames, options).in_file(&timing.path)?;
    let range = survey.times.range().unwrap_or_default().map(|t| clock::microseconds(t, units.events));
    let [first, last] = range.map(|t| t.map_err(|cause| survey.error(cause)));
    let (seconds, offset) = (last?.abs_diff(first?) as f64 / 1e6, options.lag());

    let mut is_rig = options.homography.is_some() || options.crop_events.is_some();
    if let Some(crop) = frames.crop.filter(|crop| !is_rig && crop.size != frames.size) {
        // A camera that has both kinds of pixel loses the same part of each.
        is_rig = frames.path == survey.stream.path();
        if !is_rig && options.sensor.or(survey.stream.description().sensor) == Some(frames.size) {
            let whole = Crop::whole(frames.size);
            let cause = format!(
                "its sensor has the size of the uncropped frames; add --crop-events {crop} if they share their pixels, or {whole} if the crop is all that it sees"
            );
            return Err(Error::new(survey.stream.path(), cause));
        }
    }
    let grid = match is_rig {
        true => own_grid(&survey, options, &mut notes),
        false => shared_grid(&mut survey, &frames, &exposures, units.events, options, &mut notes),
    };
    let grid = grid.map_err(|cause| survey.error(cause))?;
    let warp = is_rig
        .then(|| Warp::new(grid.sensor, to_frames(grid.sensor, &frames, options)?, frames.shown_size(), &mut notes));
    let warp = warp.transpose().in_file(survey.stream.path())?;
    let hot = if options.keep_hot_pixels { HotPixels::NONE } else { HotPixels::find(&survey.places, &grid, seconds) };
    warnings.extend(about(survey.stream.path(), &notes));

    let placement = Placement { unit: units.events, grid, is_hot: hot.is_hot, warp };
    let (sensor, events_path) = (placement.sensor(), survey.stream.path().to_owned());
    let mut events = Events::new(survey, placement);
    events.shift(-offset);
    Ok(Recording {
        size: frames.shown_size(),
        colour: frames.colour,
        sensor,
        exposures,
        events,
        warnings,
        hot_pixels: (hot.pixels, hot.events),
        is_sample: false,
        unit: units.frames,
        unit_is_guessed: units.is_guess,
        tables: vec![events_path, timing.path.clone(), frames.path.clone()],
        path,
        frames,
    })
}

/// The grid of a sensor that has a view of its own.
fn own_grid(survey: &Survey, options: &ReadOptions, notes: &mut Vec<String>) -> Parsed<Grid> {
    let sensor = options.sensor.or(survey.stream.description().sensor);
    Grid::own(&survey.places, sensor.ok_or("it does not state the sensor's size; give it with --sensor WxH")?, notes)
}

/// The grid of a sensor that has the frames' view.
fn shared_grid(
    survey: &mut Survey,
    frames: &Frames,
    exposures: &[Span],
    unit: TimeUnit,
    options: &ReadOptions,
    notes: &mut Vec<String>,
) -> Parsed<Grid> {
    let (frame, declared) = (frames.shown_size(), options.sensor.or(survey.stream.description().sensor));
    if let Some(sensor) = declared.filter(|&sensor| !survey.is_table && same_aspect(frame, sensor)) {
        return Grid::own(&survey.places, sensor, notes);
    }
    let (places, [first, last]) = (std::mem::take(&mut survey.places), survey.times.range().unwrap_or_default());
    let fired = [first, last].map(|t| t.to_microseconds(unit).unwrap_or_default());
    let change = || {
        // The first two frames that have events during them.
        let spans = exposures
            .windows(2)
            .map(clock::hull)
            .map(|span| Span::new(span.start + options.lag(), span.end + options.lag()));
        let (index, points) = spans
            .enumerate()
            .filter(|(_, span)| fired[0] < span.end && span.start <= fired[1])
            .find_map(|(index, span)| {
                points_during(survey, unit, span).ok().filter(|points| !points.is_empty()).map(|points| (index, points))
            })?;
        Change::between(&frames.get(index).ok()?, &frames.get(index + 1).ok()?, points.into_iter())
    };
    let grid = Grid::fit(&places, frame, declared, change, notes);
    survey.places = places;
    grid
}

/// The map from the sensor's pixels to those of the frames, once they are cropped.
fn to_frames(sensor: Size, frames: &Frames, options: &ReadOptions) -> Parsed<Homography> {
    let (kept, shown) = (frames.crop.unwrap_or(Crop::whole(frames.size)), Crop::whole(frames.shown_size()));
    match (options.homography, options.crop_events) {
        (Some(_), Some(_)) => Err("give either --homography or --crop-events".into()),
        (Some(homography), None) => Ok(homography.then(Homography::between(kept, shown))),
        (None, None) => {
            Ok(Homography::between(Crop::whole(sensor), Crop::whole(frames.size))
                .then(Homography::between(kept, shown)))
        }
        (None, Some(crop)) => match crop.within(sensor, "--crop-events")? {
            crop if same_aspect(shown.size, crop.size) => Ok(Homography::between(crop, shown)),
            crop => Err(format!("--crop-events {crop} has another aspect ratio than the {} frames", shown.size)),
        },
    }
}
