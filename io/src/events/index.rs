//! The batches of a file, found by time.

use evsharp_core::Span;

use crate::{TimeUnit, stream::Bookmark, survey::Survey};

pub(super) struct Part {
    pub(super) place: Bookmark,
    pub(super) count: usize,
    /// On the file's clock.
    span: Span,
    /// The earliest start from this part on, and the latest end up to it. Unlike spans, these are always in order.
    envelope: Span,
}

pub(super) struct Index(Vec<Part>);

impl Index {
    pub(super) fn new(survey: &Survey, unit: TimeUnit) -> Self {
        let mut end = i64::MIN;
        let mut parts = Vec::from_iter(survey.parts.iter().map(|part| {
            let [earliest, latest] = part.range.map(|t| t.to_microseconds(unit).unwrap_or_default());
            end = end.max(latest + 1);
            let (span, envelope) = (Span::new(earliest, latest + 1), Span::new(earliest, end));
            Part { place: part.place, count: part.count, span, envelope }
        }));
        parts.iter_mut().rfold(i64::MAX, |start, part| {
            part.envelope.start = start.min(part.span.start);
            part.envelope.start
        });
        Self(parts)
    }

    /// The parts that may have events within `span`, in the file's order.
    pub(super) fn during(&self, span: Span) -> impl Iterator<Item = &Part> {
        let later = &self.0[self.0.partition_point(|part| part.envelope.end <= span.start)..];
        let near = later.iter().take_while(move |part| part.envelope.start < span.end);
        near.filter(move |part| part.overlap(span) > 0)
    }
}

impl Part {
    /// How many of its events lie within `span`, if they are spread evenly.
    pub(super) fn share(&self, span: Span) -> f64 {
        self.count as f64 * self.overlap(span) as f64 / self.span.duration() as f64
    }

    fn overlap(&self, span: Span) -> i64 {
        self.span.end.min(span.end).saturating_sub(self.span.start.max(span.start)).max(0)
    }
}
