//! Exposures that the events do not cover.

use evsharp_core::{Event, Span};

use crate::{Recording, Result};

/// Fewer distinct times than this show no rate to compare a silence with.
const FEW_TIMES: usize = 16;
/// Chance does not leave a silence of this many usual steps.
const STEPS_IN_SILENCE: f64 = 20.0;

/// A tally of the exposures that have no events, or have them in only a part.
#[derive(Debug, Default)]
pub struct Coverage {
    exposures: usize,
    /// How many there are, and the first.
    empty: Option<(usize, Span)>,
    /// The same, with its longest silence.
    partial: Option<(usize, Span, Span)>,
}

impl Coverage {
    /// Counts an exposure. `events` are sorted by time.
    pub fn add(&mut self, exposure: Span, events: &[Event]) {
        self.exposures += 1;
        if exposure.duration() > 0 && exposure.select(events).is_empty() {
            self.empty.get_or_insert((0, exposure)).0 += 1;
        } else if let Some(silence) = silence(exposure, events) {
            self.partial.get_or_insert((0, exposure, silence)).0 += 1;
        }
    }

    /// The tally of all of a recording's exposures, for which it reads their events.
    pub fn of(recording: &Recording) -> Result<Self> {
        let mut coverage = Self::default();
        for exposure in recording.frames_by_time().into_iter().map(|frame| recording.exposures[frame]) {
            coverage.add(exposure, &recording.events.during(exposure)?);
        }
        Ok(coverage)
    }

    /// One line for the exposures with no events, and one for those with events in only a part.
    pub fn warnings(&self, recording: &Recording) -> Vec<String> {
        let time = |t| recording.format_time(t);
        let share = |count: usize| format!("{}: {count} of {} exposures", recording.path.display(), self.exposures);
        let empty = self.empty.map(|(count, first)| {
            format!(
                "{} hold no events and cannot be deblurred; the first starts at {}",
                share(count),
                time(first.start)
            )
        });
        let partial = self.partial.map(|(count, exposure, silence)| {
            let [start, end, from, to] = [exposure.start, exposure.end, silence.start, silence.end].map(time);
            format!(
                "{} hold events in only a part, and stay blurred if the rest were lost; \
                 the first runs from {start} to {end} and has none from {from} to {to}",
                share(count)
            )
        });
        empty.into_iter().chain(partial).collect()
    }
}

/// The longest stretch without events, if it is over a tenth of the exposure and out of step with the rest.
fn silence(exposure: Span, events: &[Event]) -> Option<Span> {
    let events = exposure.select(events);
    // A silence is no shorter among fewer events, so nearly always a few of them rule one out.
    let some = Vec::from_iter(events.iter().step_by(events.len() / 1000 + 1).map(|event| event.t));
    let bounds = [&[exposure.start], &some[..], &[exposure.end]].concat();
    if bounds.array_windows().all(|[from, to]| to.abs_diff(*from) <= exposure.duration() / 10) {
        return None;
    }
    let (mut longest, mut previous, mut steps) = (Span::new(0, 0), exposure.start, 0);
    for t in events.iter().map(|event| event.t).chain([exposure.end]) {
        if t.abs_diff(previous) > longest.duration() {
            longest = Span::new(previous, t);
        }
        steps += usize::from(t > previous);
        previous = t;
    }
    let (silent, whole) = (longest.duration() as f64, exposure.duration() as f64);
    let is_odd = steps >= FEW_TIMES && silent > STEPS_IN_SILENCE * (whole - silent) / steps as f64;
    (is_odd && 10.0 * silent > whole).then_some(longest)
}
