//! Exposures that the events do not cover.

use evsharp_core::{Event, Span};

use crate::Recording;

/// Fewer distinct times than this show no rate to compare a silence with.
const FEW_TIMES: usize = 16;
/// Chance does not leave a silence of this many usual steps.
const STEPS_IN_SILENCE: f64 = 20.0;

/// One line for the exposures with no events, and one for those with events in only a part.
pub(crate) fn warnings(recording: &Recording) -> Vec<String> {
    let Recording { path, exposures, events, .. } = recording;
    let time = |t| recording.format_time(t);
    let share = |others: usize| format!("{}: {} of {} exposures", path.display(), 1 + others, exposures.len());
    let mut warnings = Vec::new();

    let mut empty = exposures.iter().filter(|exposure| exposure.duration() > 0 && exposure.select(events).is_empty());
    if let Some(first) = empty.next() {
        let (share, start) = (share(empty.count()), time(first.start));
        warnings.push(format!("{share} hold no events and cannot be deblurred; the first starts at {start}"));
    }
    let mut partial = exposures.iter().filter_map(|exposure| Some((exposure, silence(*exposure, events)?)));
    if let Some((exposure, silence)) = partial.next() {
        let [start, end, from, to] = [exposure.start, exposure.end, silence.start, silence.end].map(time);
        warnings.push(format!(
            "{} hold events in only a part, and stay blurred if the rest were lost; \
             the first runs from {start} to {end} and has none from {from} to {to}",
            share(partial.count())
        ));
    }
    warnings
}

/// The longest stretch without events, if it is over a tenth of the exposure and out of step with the rest.
fn silence(exposure: Span, events: &[Event]) -> Option<Span> {
    let (mut longest, mut previous, mut steps) = (Span::new(0, 0), exposure.start, 0);
    for t in exposure.select(events).iter().map(|event| event.t).chain([exposure.end]) {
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
