//! A recording's events: in order of time, on the sensor, and found by time wherever they are kept.

pub(crate) mod hot;
pub(crate) mod placement;

use std::{
    borrow::Cow,
    fmt,
    sync::{Mutex, PoisonError},
};

use evsharp_core::{Event, Span};

use self::placement::Placement;
use crate::{
    Error, Result, TimeUnit,
    grid::Point,
    limits,
    stream::{Batch, Bookmark, Stream},
    survey::Survey,
};

/// Events that are in memory, or else are read from their file whenever they are asked for.
pub struct Events(Kind);

enum Kind {
    Held(Vec<Event>),
    Streamed { parts: Vec<Part>, shift: i64, source: Mutex<Box<Source>> },
}

struct Part {
    place: Bookmark,
    count: usize,
    /// On the file's clock.
    span: Span,
}

struct Source {
    stream: Stream,
    placement: Placement,
    batch: Batch,
    /// The latest part that was read, since the next request usually begins in it.
    latest: Option<Bookmark>,
    events: Vec<Event>,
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
    pub(crate) fn new(survey: Survey, placement: Placement) -> Self {
        let mut events = Vec::new();
        if let Some(held) = &survey.held {
            placement.place(held, &mut events);
            return events.into();
        }
        let parts = parts(&survey, placement.unit).collect();
        let source = Source { stream: survey.stream, placement, batch: Batch::default(), latest: None, events };
        Self(Kind::Streamed { parts, shift: 0, source: Mutex::new(Box::new(source)) })
    }

    /// Those within `span`, sorted by time.
    pub fn during(&self, span: Span) -> Result<Cow<'_, [Event]>> {
        let (parts, shift, source) = match &self.0 {
            Kind::Held(events) => return Ok(span.select(events).into()),
            Kind::Streamed { parts, shift, source } => (parts, *shift, source),
        };
        let mut source = source.lock().unwrap_or_else(PoisonError::into_inner);
        let (wanted, mut events) = (unshifted(span, shift), Vec::new());
        for part in parts.iter().filter(|part| overlap(part.span, wanted) > 0) {
            let found = wanted.select(source.read(part)?);
            if events.len() + found.len() > limits::EVENTS_AT_ONCE {
                let cause = format!("{span} us holds more events than the limit of {} at once", limits::EVENTS_AT_ONCE);
                return Err(Error::new(source.stream.path(), cause));
            }
            events.extend(found.iter().map(|&event| Event { t: event.t + shift, ..event }));
        }
        sort(&mut events);
        Ok(events.into())
    }

    /// All of them, sorted by time. That takes 16 bytes each.
    pub fn all(&self) -> Result<Cow<'_, [Event]>> {
        self.during(Span::new(i64::MIN, i64::MAX))
    }

    /// How many lie within each of `spans`. Where they are not in memory it is an estimate, which reads nothing.
    pub fn counts(&self, spans: &[Span]) -> Vec<usize> {
        let (parts, shift) = match &self.0 {
            Kind::Held(events) => return spans.iter().map(|span| span.select(events).len()).collect(),
            Kind::Streamed { parts, shift, .. } => (parts, *shift),
        };
        let share =
            |part: &Part, span| part.count as f64 * overlap(part.span, span) as f64 / part.span.duration() as f64;
        let count = |span| parts.iter().map(|part| share(part, span)).sum::<f64>().ceil() as usize;
        spans.iter().map(|&span| count(unshifted(span, shift))).collect()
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

impl Source {
    fn read(&mut self, part: &Part) -> Result<&[Event]> {
        if self.latest.take() != Some(part.place) {
            self.stream.read(part.place, &mut self.batch)?;
            if self.batch.events.len() + self.batch.rows.len() < part.count {
                return Err(Error::new(self.stream.path(), "the file changed while it was being read"));
            }
            self.events.clear();
            self.placement.place(&self.batch, &mut self.events);
            sort(&mut self.events);
        }
        self.latest = Some(part.place);
        Ok(&self.events)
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
    for part in Vec::from_iter(parts(survey, unit).filter(|part| overlap(part.span, span) > 0)) {
        if points.len() < ENOUGH {
            survey.stream.read(part.place, &mut batch)?;
            take(&batch, &mut points);
        }
    }
    Ok(points)
}

fn parts(survey: &Survey, unit: TimeUnit) -> impl Iterator<Item = Part> {
    survey.parts.iter().map(move |part| {
        let [earliest, latest] = part.range.map(|t| t.to_microseconds(unit).unwrap_or_default());
        Part { place: part.place, count: part.count, span: Span::new(earliest, latest + 1) }
    })
}

fn unshifted(span: Span, shift: i64) -> Span {
    Span::new(span.start.saturating_sub(shift), span.end.saturating_sub(shift))
}

fn overlap(a: Span, b: Span) -> i64 {
    a.end.min(b.end).saturating_sub(a.start.max(b.start)).max(0)
}

fn sort(events: &mut [Event]) {
    if !events.is_sorted_by_key(|event| event.t) {
        events.sort_by_key(|event| event.t);
    }
}
