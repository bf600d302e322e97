//! A recording's events: in order of time, on the sensor, and found by time wherever they are kept.

mod file;
pub(crate) mod hot;
mod index;
pub(crate) mod placement;

use std::{borrow::Cow, fmt};

use evsharp_core::{Event, Span};

use self::{file::EventFile, index::Index, placement::Placement};
use crate::{Result, TimeUnit, grid::Point, stream::Batch, survey::Survey};

/// Events that are in memory, or else are read from their file whenever they are asked for.
pub struct Events(Kind);

enum Kind {
    Held(Vec<Event>),
    Streamed { file: Box<EventFile>, shift: i64 },
}

impl From<Vec<Event>> for Events {
    /// They need not be in order.
    fn from(mut events: Vec<Event>) -> Self {
        sort(&mut events);
        Self(Kind::Held(events))
    }
}

impl Events {
    /// All of the survey's times must be in range in the placement's unit.
    pub(crate) fn new(mut survey: Survey, placement: Placement) -> Self {
        if let Some(held) = &mut survey.held {
            let mut events = Vec::new();
            placement.place(held, &mut events);
            return events.into();
        }
        Self(Kind::Streamed { file: Box::new(EventFile::new(survey, placement)), shift: 0 })
    }

    /// Those within `span`, sorted by time.
    pub fn during(&self, span: Span) -> Result<Cow<'_, [Event]>> {
        match &self.0 {
            Kind::Held(events) => Ok(span.select(events).into()),
            Kind::Streamed { file, shift } => file.during(unshifted(span, *shift), *shift).map(Cow::Owned),
        }
    }

    /// All of them, sorted by time. That takes 16 bytes each.
    pub fn all(&self) -> Result<Cow<'_, [Event]>> {
        self.during(Span::new(i64::MIN, i64::MAX))
    }

    /// How many lie within each of `spans`. Where they are not in memory it is an estimate, which reads nothing.
    pub fn counts(&self, spans: &[Span]) -> Vec<usize> {
        let count = |&span: &Span| match &self.0 {
            Kind::Held(events) => span.select(events).len(),
            Kind::Streamed { file, shift } => file.count(unshifted(span, *shift)),
        };
        spans.iter().map(count).collect()
    }

    /// Adds `microseconds` to every time.
    pub fn shift(&mut self, microseconds: i64) {
        match &mut self.0 {
            Kind::Held(events) => events.iter_mut().for_each(|event| event.t = event.t.saturating_add(microseconds)),
            Kind::Streamed { shift, .. } => *shift = shift.saturating_add(microseconds),
        }
    }
}

impl fmt::Debug for Events {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Events").field("count", &self.counts(&[Span::new(i64::MIN, i64::MAX)])[0]).finish()
    }
}

/// Where up to a few million of the events within `span` lie, before their grid is known.
pub(crate) fn points_during(survey: &mut Survey, unit: TimeUnit, span: Span) -> Result<Vec<Point>> {
    const ENOUGH: usize = 1 << 22;
    let (mut points, mut batch) = (Vec::new(), Batch::default());
    let take = |batch: &Batch, points: &mut Vec<Point>| {
        let events = batch.events.iter().filter(|event| span.contains(event.t));
        let rows = batch.rows.iter().filter(|row| row.t.to_microseconds(unit).is_some_and(|t| span.contains(t)));
        points.extend(events.map(Point::from).chain(rows.map(|row| row.point)));
    };
    if let Some(held) = &survey.held {
        take(held, &mut points);
        return Ok(points);
    }
    for part in Index::new(survey, unit).during(span) {
        if points.len() < ENOUGH {
            survey.stream.read(part.place, &mut batch)?;
            take(&batch, &mut points);
        }
    }
    Ok(points)
}

fn unshifted(span: Span, shift: i64) -> Span {
    Span::new(span.start.saturating_sub(shift), span.end.saturating_sub(shift))
}

fn sort(events: &mut [Event]) {
    if !events.is_sorted_by_key(|event| event.t) {
        events.sort_by_key(|event| event.t);
    }
}
