//! One pass over a stream, which keeps only what does not grow with its events, and an index to find them again.

mod places;
mod times;

use std::path::Path;

use self::places::Places;
pub(crate) use self::times::EventTimes;
use crate::{
    Error, ReadOptions, Result, TimeUnit, clock,
    error::InFile,
    grid::Point,
    limits,
    stream::{Batch, Bookmark, EventRow, FrameEntry, Stream, Trigger},
    text::Decimal,
};

/// Up to this many events are kept in memory, unless the options say otherwise.
const HELD_EVENTS: usize = 1 << 20;
/// A fault that recurs all through a file is shown only so often.
const MOST_WARNINGS: usize = 8;

/// A batch that has events.
pub(crate) struct Part {
    pub(crate) place: Bookmark,
    pub(crate) count: usize,
    /// Its earliest time and its latest.
    pub(crate) range: [Decimal; 2],
}

pub(crate) struct Survey {
    pub(crate) stream: Stream,
    pub(crate) parts: Vec<Part>,
    /// All events, if they are few enough.
    pub(crate) held: Option<Batch>,
    pub(crate) times: EventTimes,
    /// The unit of those times, if the format or the file settles it.
    pub(crate) unit: Option<TimeUnit>,
    /// Whether the events come from a table, whose coordinates may have been through anything.
    pub(crate) is_table: bool,
    /// Each place that has events, with their number.
    pub(crate) places: Vec<(Point, usize)>,
    pub(crate) frames: Vec<FrameEntry>,
    pub(crate) triggers: Vec<Trigger>,
    /// These do not name the file.
    pub(crate) warnings: Vec<String>,
}

impl Survey {
    pub(crate) fn of(path: &Path, options: &ReadOptions) -> Result<Self> {
        let mut stream = Stream::open(path, options)?;
        let (mut warnings, hint) = (stream.description().warnings.clone(), stream.description().order_hint);
        let (mut times, mut places, mut held) = (EventTimes::default(), Places::new(), Some(Batch::default()));
        let (mut parts, mut frames, mut triggers, mut is_table) = (Vec::new(), Vec::new(), Vec::new(), false);
        stream.scan(|place, batch| {
            if !hint.is_empty() && parts.is_empty() && another_column_is_time(&batch.rows) {
                return Err(Error::new(
                    path,
                    format!("the first column is not in order of time, but a later one is{hint}"),
                ));
            }
            let count = batch.events.len() + batch.rows.len();
            parts.extend(times.add(batch).map(|range| Part { place, count, range }));
            places.add(&batch.events, &batch.rows);
            is_table |= !batch.rows.is_empty();
            held.take_if(|_| times.count > options.events_in_memory.unwrap_or(HELD_EVENTS) as u64);
            if let Some(held) = &mut held {
                held.events.extend_from_slice(&batch.events);
                held.rows.extend_from_slice(&batch.rows);
            }
            frames.append(&mut batch.frames);
            triggers.append(&mut batch.triggers);
            // The last, since that is where a file says that it was cut short.
            warnings.truncate(MOST_WARNINGS - batch.warnings.len().min(MOST_WARNINGS));
            warnings.extend(batch.warnings.drain(batch.warnings.len().saturating_sub(MOST_WARNINGS)..));
            limits::counts(times.count, frames.len(), triggers.len()).in_file(path)
        })?;
        if times.steps_back > 0 && is_table {
            warnings.push(format!("the events were sorted; time stepped back at {} rows", times.steps_back));
        }
        clock::check_epoch_precision(times.sample()).in_file(path)?;
        let unit = if is_table { stream.description().unit } else { Some(TimeUnit::Microseconds) };
        Ok(Self { stream, parts, held, times, unit, is_table, places: places.finish(), frames, triggers, warnings })
    }

    /// An error about the events' values.
    pub(crate) fn error(&self, cause: String) -> Error {
        Error::new(self.stream.path(), cause + self.stream.description().order_hint)
    }
}

/// Whether the supposed times jump about while a supposed coordinate climbs.
fn another_column_is_time(rows: &[EventRow]) -> bool {
    let steps_back =
        |is_back: fn(&EventRow, &EventRow) -> bool| rows.array_windows().filter(|[a, b]| is_back(a, b)).count();
    let late = steps_back(|a, b| b.t < a.t);
    let climbs = |is_back| 4 * steps_back(is_back) < late;
    late > 1 && 20 * late > rows.len() && (climbs(|a, b| b.point.x < a.point.x) || climbs(|a, b| b.point.y < a.point.y))
}
