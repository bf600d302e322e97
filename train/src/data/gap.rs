//! The time between two exposures, whose events some recordings leave out.

use evsharp::{Event, Span};

pub(super) const UNLINKED: &str = "the events between the exposures are missing; export the whole stream";

/// Whether the change across the gap is known, or can be bridged. `events` are sorted by time.
pub(super) fn is_linked(exposures @ [first, second]: [Span; 2], events: &[Event]) -> bool {
    evsharp::gap_is_covered(first, second, events) || short(exposures).is_some_and(|gap| gap.select(events).is_empty())
}

/// Fills a short gap that has no events with copies of those beside it, as if the motion had gone on in place.
pub(super) fn bridge(exposures: [Span; 2], events: &mut Vec<Event>) {
    let Some(gap) = short(exposures).filter(|gap| !events.iter().any(|event| gap.contains(event.t))) else { return };
    let half = (gap.duration() / 2) as i64;
    let beside = events.iter().filter(|event| Span::new(gap.start - half, gap.end + half).contains(event.t));
    events.extend(Vec::from_iter(beside.map(|&event| Event { t: gap.start, ..event })));
}

/// The gap, if it is from a twentieth to a quarter of the shorter exposure. A shorter one may well have had no events.
fn short([first, second]: [Span; 2]) -> Option<Span> {
    let (gap, exposure) = (Span::new(first.end, second.start.max(first.end)), first.duration().min(second.duration()));
    (exposure / 20 + 1..=exposure / 4).contains(&gap.duration()).then_some(gap)
}
