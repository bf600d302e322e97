//! A folder of images with `frames.csv` and `events.csv`.

mod event_table;
mod frame_table;
mod units;

use std::path::Path;

use evsharp_core::{Colour, Event, Size, Span};

use self::{event_table::EventTable, frame_table::FrameTable, units::Units};
use crate::{
    Error, Image, ReadOptions, Recording, Result, TimeUnit, clock,
    error::{InFile, Parsed},
    grid::{Change, Grid},
    recording::{Frame, same_format},
    text::Decimal,
};

pub(crate) fn read(folder: &Path, options: &ReadOptions) -> Result<Recording> {
    let (frames_path, events_path) = (folder.join("frames.csv"), folder.join("events.csv"));
    if let Some(missing) = [&frames_path, &events_path].into_iter().find(|path| !path.exists()) {
        return Err(Error::new(missing, "not found; a recording's folder holds images, frames.csv and events.csv"));
    }
    let mut warnings = Vec::new();
    let frames = FrameTable::read(&frames_path, &mut warnings)?;
    // Before the events, which may take long.
    let (size, colour) = common_format(&frames)?;
    let table = EventTable::read(&events_path, options.columns, &mut warnings)?;

    let hint = table.order_hint;
    let in_events = |cause: String| Error::new(&events_path, cause + hint);
    let mut notes = Vec::new();
    let units = Units::settle(&frames, &table, options.time_unit, &mut notes).map_err(in_events)?;
    let exposures = exposures(&frames, units.frames).in_file(&frames_path)?;
    // The rows are sorted, so if the first and last times are in range then all are.
    for row in [table.rows.first(), table.rows.last()].into_iter().flatten() {
        microseconds(row.t, units.events).map_err(in_events)?;
    }
    let time = |row: &event_table::EventRow| row.t.to_microseconds(units.events).unwrap_or_default();

    let points = table.rows.iter().map(|row| row.point);
    let change = || {
        // The first two frames that have events during them.
        let (index, during) = exposures.windows(2).map(clock::hull).enumerate().find_map(|(index, span)| {
            let [start, end] = [span.start, span.end].map(|t| table.rows.partition_point(|row| time(row) < t));
            (start < end).then_some((index, start..end))
        })?;
        let [before, after] = [index, index + 1].map(|index| Image::read(&frames.rows[index].path).ok());
        Change::between(&before?, &after?, table.rows[during].iter().map(|row| row.point))
    };
    let grid = Grid::fit(points, size, options.sensor.or(table.sensor), change, &mut notes).map_err(in_events)?;
    warnings.extend(notes.iter().map(|note| format!("{}: {note}", events_path.display())));

    // Collecting from the rows' own vector reuses its memory.
    let event = |row: event_table::EventRow| {
        grid.place(row.point).map(|(x, y)| Event { t: time(&row), x, y, brighter: row.brighter })
    };
    let mut events: Vec<Event> = table.rows.into_iter().filter_map(event).collect();
    events.shrink_to_fit();
    Ok(Recording {
        size,
        colour,
        sensor: grid.sensor,
        exposures,
        events,
        warnings,
        path: folder.to_owned(),
        frames: frames.rows.into_iter().map(|row| Frame::File(row.path)).collect(),
        unit: units.frames,
    })
}

fn common_format(frames: &FrameTable) -> Result<(Size, Colour)> {
    let first = Image::read_format(&frames.rows[0].path)?;
    for row in &frames.rows[1..] {
        same_format(Image::read_format(&row.path)?, first).in_file(&row.path)?;
    }
    Ok(first)
}

fn microseconds(time: Decimal, unit: TimeUnit) -> Parsed<i64> {
    time.to_microseconds(unit).ok_or_else(|| format!("the time {time} {unit} is too large; check --time-unit"))
}

fn exposures(frames: &FrameTable, unit: TimeUnit) -> Parsed<Vec<Span>> {
    let exposure = |row: &frame_table::FrameRow| {
        let span = Span::new(microseconds(row.start, unit)?, microseconds(row.end, unit)?);
        if span.duration() == 0 && row.start < row.end {
            let (start, end) = (row.start, row.end);
            return Err(format!("the exposure {start} to {end} {unit} is under a microsecond; check --time-unit"));
        }
        Ok(span)
    };
    frames.rows.iter().map(exposure).collect()
}

/// Refuses times since 1970 that a 32-bit float has flattened to a few values. This needs no unit.
fn check_epoch_precision(times: impl Iterator<Item = Decimal> + Clone) -> Parsed<()> {
    match times.clone().min().zip(times.clone().max()) {
        Some((first, last)) if first.to_f64() >= 1e9 => {
            clock::check_precision(times.map(Decimal::to_f64), last.minus(first))
        }
        _ => Ok(()),
    }
}
