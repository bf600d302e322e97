//! HDF5 files: those of Metavision, DSEC and MVSEC, and any with t, x, y and p.
//!
//! `hdf5_reader` parses the groups, types and indices. The chunks are fetched and unpacked here, so that each is
//! decoded once and those before a cut are not lost.

mod chunks;
mod container;
mod events;
mod field;
mod filters;
mod frames;
mod index;
mod notes;
mod rows;
mod search;
mod triggers;

use std::{iter::successors, path::Path};

use self::{container::Container, events::Events, frames::Frames, notes::Notes, search::Form, triggers::Triggers};
use crate::{
    ColumnOrder, Image, ReadOptions, TimeUnit,
    error::Parsed,
    stream::{Batch, Bookmark, Description, Reader, columns::ASSUMED_ORDER},
};

const SIGNATURE: &[u8] = b"\x89HDF\r\n\x1a\n";
const MVSEC_ORDER: ColumnOrder = ColumnOrder { x: 0, y: 1, t: 2, p: 3 };

/// The signature may follow a block of the writer's own, as it does in MATLAB's files.
pub(super) fn recognises(start: &[u8]) -> bool {
    let offsets = successors(Some(0), |&offset| Some((2 * offset).max(512)));
    offsets.map_while(|offset| start.get(offset..)).any(|rest| rest.starts_with(SIGNATURE))
}

pub(super) fn open(path: &Path, options: &ReadOptions) -> Parsed<Box<dyn Reader>> {
    let container = Container::open(path)?;
    let reader =
        Hdf5::new(container.clone(), options).map_err(|cause| match container.cut().or(container.unclosed()) {
            Some(state) => format!("{state}; {cause}"),
            None => cause,
        })?;
    Ok(Box::new(reader))
}

/// The table that accompanies the events.
enum Companion {
    Triggers(Triggers),
    Frames(Box<Frames>),
}

struct Hdf5 {
    description: Description,
    container: Container,
    companion: Option<Companion>,
    events: Events,
}

impl Hdf5 {
    fn new(container: Container, options: &ReadOptions) -> Parsed<Self> {
        let mut description = Description::default();
        let source = search::choose(&container, options, &mut description.warnings)?;
        let is_matrix = matches!(source.form, Form::Matrix(_));
        let is_mvsec = is_matrix && matches!(source.path.as_str(), "/davis/left/events" | "/davis/right/events");
        let order = options.columns.or(is_mvsec.then_some(MVSEC_ORDER));
        if is_matrix && order.is_none() {
            description.order_hint = ASSUMED_ORDER;
        }
        let mut events = Events::open(&container, &source.form, order.unwrap_or_default())?;
        let notes = Notes::around(&container, &source)?;
        let time_offset = notes.time_offset()?;
        description.sensor = notes.sensor()?;

        let (layout, unit, companion) = if is_mvsec {
            let frames = Frames::open(&container, &source.group)?;
            // A DAVIS takes its frames with the pixels that give its events.
            description.sensor = description.sensor.or(frames.as_ref().map(|frames| frames.size));
            ("MVSEC HDF5", Some(TimeUnit::Seconds), frames.map(|frames| Companion::Frames(Box::new(frames))))
        } else if source.path == "/CD/events" && matches!(source.form, Form::Records(..)) {
            ("Metavision HDF5", Some(TimeUnit::Microseconds), Triggers::open(&container)?.map(Companion::Triggers))
        } else if events.has_whole_times() && (time_offset.is_some() || notes.has_millisecond_table()) {
            // Data sets from other cameras have taken up DSEC's layout, so it says nothing of the sensor.
            (if source.path == "/events" { "DSEC HDF5" } else { "HDF5" }, Some(TimeUnit::Microseconds), None)
        } else {
            ("HDF5", None, None)
        };
        description.format = format!("{layout}, {}", source.path);
        description.unit = notes.unit().or(unit);
        (events.unit, events.time_offset) = (description.unit, time_offset.unwrap_or(0));
        Ok(Self { description, container, companion, events })
    }

    /// Reads a batch of the companion, and gives the row of its next if there is one.
    fn read_companion(&mut self, first: u64, batch: &mut Batch) -> Parsed<Option<u64>> {
        let (read, claimed, things) = match &mut self.companion {
            Some(Companion::Triggers(triggers)) => (triggers.read(first, batch)?, triggers.rows.count, "triggers"),
            Some(Companion::Frames(frames)) => (frames.read(first, batch)?, frames.images.count, "frames"),
            None => return Ok(None),
        };
        let reached = first + read as u64;
        if reached < claimed && read == Batch::EVENTS {
            return Ok(Some(reached));
        }
        if reached < claimed && self.container.cut().is_none() {
            batch.warnings.push(unwritten(reached, claimed, things));
        }
        Ok(None)
    }

    /// The warning of the last batch.
    fn ending(&self, reached: u64) -> Option<String> {
        let claimed = self.events.count();
        match self.container.cut() {
            Some(cut) => Some(format!("{cut}; {reached} of its {claimed} events can be read")),
            None if reached < claimed => Some(unwritten(reached, claimed, "events")),
            None => self.container.unclosed(),
        }
    }
}

fn unwritten(reached: u64, claimed: u64, things: &str) -> String {
    format!("only the first {reached} of its {claimed} {things} were written in full")
}

/// The companion comes first, and the events start in its last batch. A bookmark has the row of the events, and as its
/// state the row of the companion, whether a polarity has meant darker, and the bits of that polarity.
impl Reader for Hdf5 {
    fn description(&self) -> &Description {
        &self.description
    }

    fn is_divisible(&self) -> bool {
        self.events.has_short_chunks()
    }

    fn guess(&mut self, place: Bookmark) -> Option<Bookmark> {
        let position = place.position + Batch::EVENTS as u64;
        (place.position > 0 && position < self.events.count()).then_some(Bookmark { position, ..place })
    }

    fn read(&mut self, place: Bookmark, batch: &mut Batch) -> Parsed<Option<Bookmark>> {
        let Bookmark { position, state: [companion_row, has_darker, darker] } = place;
        if position == 0
            && let Some(row) = self.read_companion(companion_row, batch)?
        {
            return Ok(Some(Bookmark { position, state: [row, 0, 0] }));
        }
        let mut darker = (has_darker != 0).then(|| f64::from_bits(darker));
        let read = self.events.read(position, &mut darker, batch)?;
        let position = position + read as u64;
        if read == Batch::EVENTS && position < self.events.count() {
            return Ok(Some(Bookmark {
                position,
                state: [0, darker.is_some().into(), darker.map_or(0, f64::to_bits)],
            }));
        }
        batch.warnings.extend(self.ending(position));
        Ok(None)
    }

    fn frame(&mut self, place: Bookmark) -> Parsed<Image> {
        match &mut self.companion {
            Some(Companion::Frames(frames)) => frames.decode(place),
            _ => Err("this file holds no frames".into()),
        }
    }
}
